"""Puts the program for a case together."""

import functools
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from devstate.model import variants
from devstate.model.catalogue import Case
from devstate.model.errors import BadInput
from devstate.probing.invocation import GIVEN_GPUS
from devstate.probing.plan import Job
from devstate.repro import (
    cxx,
    includes,
    inlining,
    kernels,
    prelude,
    recipe,
    recorded,
    rows,
    sources,
    swept,
)
from devstate.repro.cxx import Piece
from devstate.repro.recipe import Part, Recipe
from devstate.repro.shaking import reached, shaken
from devstate.system.installation import Installation

_CASE = "void RunCase()"
_GOOGLETEST = re.compile(r"testing|GTEST_\w+|ASSERT_\w+|EXPECT_\w+")


@dataclass(frozen=True)
class Program:
    recipe: Recipe
    text: str


def for_job(job: Job, installation: Installation, seen: recorded.Seen = ()) -> Program:
    case = job.case
    file = case.root / case.file
    if case.program.is_script:
        raise BadInput(f"{case.id} is a script, and so a program already: {file}")
    if file.suffix == ".py":
        raise BadInput(f"{case.id} is a line of Python, which `explain {case.id}` shows")
    read = functools.partial(sources.translation_unit, case=case, installation=installation)
    above, first_step = [], ""
    if job.variant == variants.TWO_RUNTIMES:
        above = [installation.headers / "devstate/second_runtime.h"]
        first_step = "\n  StartSecondRuntime();"
    if case.needs.shares == "context" and case.links_libcuda:
        above.append(installation.headers / "devstate/driver.h")
    if header := sources.header_of_row(case):
        above.append(header)
    source = read(file, above=above)
    if swept.is_asked_by(source) and not case.own:
        above += swept.files_of(case)
        source = swept.completed(case, read(file, above=above), installation)
    if not case.own:
        source = swept.with_getters(case, source, installation)

    companions = {path: read(path) for path in sources.linked_with(case)}
    shared = _shared_functions([source, *companions.values()]) if companions else set()

    host = _host(job, source, first_step, shared)
    others = [_companion(job, path, pieces, host, shared) for path, pieces in companions.items()]
    for path in sources.kernel_files(file, installation):
        others.append(kernels.used_by(case, path, read(path), host))
    parts = dict(filter(None, others))
    flags = sources.flags_of(case)
    if not case.own and (whole := kernels.joined_with(host, parts)):
        host, parts, flags = whole, {}, recipe.for_kernels(job)

    for part in parts:
        host = kernels.embedded(part, host) if part.as_image else host
    code, summary = recorded.annotated(cxx.joined(host), seen)
    if parts:
        branches = [f"defined({part.macro})\n{cxx.joined(kept)}" for part, kept in parts.items()]
        code = f"#if {'#elif '.join(branches)}#else\n{code}#endif\n"
    headers = (piece.included for kept in (host, *parts.values()) for piece in kept)
    flags += [f"-l{name}" for name in includes.libraries_of(headers)]
    made = recipe.for_job(job, list(parts), flags, reads_uuids=GIVEN_GPUS in cxx.strings(code))
    return Program(made, recipe.head_comment(job, made, summary) + code)


def _host(job: Job, source: Sequence[Piece], first_step: str, shared: Set[str]) -> list[Piece]:
    """The helpers, the case and main."""
    case = job.case
    probe, arguments, body = _declaration(case, source)
    # What the case needs of a toolkit is said in the head comment, and by no #if.
    conditions = [opener for opener in probe.scope if opener.startswith("#if")]
    # The case keeps its place, on which the meaning of its names may depend.
    place = replace(probe, code=f"{_CASE};", comment="").outside(conditions)
    source = [
        place if piece is probe else piece.outside(conditions)
        for piece in source
        if piece is probe or not piece.code.startswith("PROBE")
    ]
    if probe.code.startswith("PROBE_TABLE") and "row" in cxx.words(body):
        name = case.id.partition("/")[2]
        if not name:
            raise BadInput(f"{case.id}: its rows are known only to {case.needs.unbuilt}")
        if header := sources.header_of_row(case):
            row = f"{min(sources.pieces_of(header)[-1].names)}()"
        else:
            source, row = rows.narrowed(source, arguments[2], name, body)
        body = f"{{\n  const auto row = {row};{body[1:]}"
    first_step += _shared_context(case, reached(source, cxx.words(body)), body)
    function = replace(place, code=f"{_CASE} {{{first_step}{body[1:]}", wanted=True)
    source = [function if piece is place else piece for piece in source]

    if not case.own:
        source = inlining.inlined(source)
    return _with_main(_standalone(job, source, shared), place)


def _shared_context(case: Case, helpers: Sequence[Piece], body: str) -> str:
    """A case that shares the primary context finds it active, and with references to spare."""
    if case.needs.shares != "context" or not case.links_libcuda:
        return ""
    code = body + "".join(piece.code for piece in helpers)
    if "cuDevicePrimaryCtxRelease" in code:
        return "\n  for (int i = 0; i < 16; ++i) RetainPrimary(0);"
    makes_it = re.search(r"\b(cuDevicePrimaryCtxRetain|cuda[A-Z]\w*)\(", code)
    return "" if makes_it else "\n  RetainPrimary(0);"


def _standalone(job: Job, source: Sequence[Piece], roots: Set[str]) -> list[Piece]:
    """What is wanted of the source, with the prelude in place of the harness's checks."""
    kept = shaken(prelude.standing_in(job, source, roots), {"std::cout", *roots}, own=job.case.own)
    declared = {name for piece in kept for name in piece.names}
    for name in sorted({name for piece in kept for name in piece.uses} - declared):
        if _GOOGLETEST.fullmatch(name):
            raise BadInput(f"{job.id}: uses GoogleTest's {name}, so it cannot stand alone")
    return kept


def _with_main(kept: Sequence[Piece], place: Piece) -> list[Piece]:
    """The case becomes main itself, unless it may go on after its last line, or stop before."""
    ending = '  std::cout << "completed" << std::endl;\n'
    if any("any_violated" in piece.names for piece in kept):
        ending += "  return any_violated ? 1 : 0;\n"
    last = kept[-1]
    is_simple = "return;" not in last.code and last.uses.isdisjoint(inlining.with_destructor(kept))
    if last.code.startswith(_CASE) and not place.scope and is_simple:
        body = last.code.removeprefix(_CASE)[:-1].rstrip()
        return [*kept[:-1], Piece(f"int main(){body}\n{ending}}}")]
    run = "::".join([*place.namespaces, "RunCase();"])
    return [*kept, Piece(f"int main() {{\n  {run}\n{ending}}}")]


def _declaration(case: Case, source: Sequence[Piece]) -> tuple[Piece, list[str], str]:
    """The case's PROBE, with its arguments and its body."""
    for piece in source:
        if piece.code.startswith("PROBE"):
            opening = piece.code.index("(")
            end = cxx.closing(piece.code, opening)
            arguments = cxx.elements(piece.code[opening + 1 : end])
            if ".".join(arguments[:2]) == case.table:
                return piece, arguments, piece.code[end + 1 :].strip()
    raise BadInput(f"{case.root / case.file}: no longer holds {case.table}; build the probes again")


def _shared_functions(files: Sequence[Sequence[Piece]]) -> set[str]:
    """Those that one of a user's files may call in another."""
    declared = (piece for file in files for piece in file if piece.editable and piece.is_prototype)
    return {name for piece in declared for name in piece.names}


def _companion(
    job: Job, file: Path, source: Sequence[Piece], host: Sequence[Piece], shared: Set[str]
) -> tuple[Part, list[Piece]] | None:
    """What another C++ file of the executable brings: functions, and variables to start up."""
    source = [piece for piece in source if not piece.code.startswith("PROBE")]
    its_own = [piece for piece in source if piece.editable and piece not in host]
    if not any(piece.wanted or piece.names & shared for piece in its_own):
        return None
    return Part(file), _standalone(job, source, shared)
