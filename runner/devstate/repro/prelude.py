"""Chooses the parts of prelude.h that suit a program, going by the text of its code."""

import re
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path

from devstate.probing.plan import Job
from devstate.repro import cxx, sources
from devstate.repro.cxx import Piece
from devstate.repro.shaking import reached

FILE = Path(__file__).with_name("prelude.h")

# A status may be printed unless it goes straight to REQUIRE_OK, or is thrown away.
_KEPT = r"(?<!REQUIRE_OK\()(?<![;{}] )\b"
_TRAITS = {
    "DRIVER_STATUS": rf"{_KEPT}cu[A-Z]|\bCUresult\b",
    "RUNTIME_STATUS": rf"{_KEPT}cuda[A-Z]\w*[(>]|\bcuda(Error|Success)|\bLaunch\(",
    "MEMORY_TYPE": r"cudaMemoryType|cudaPointerAttributes",
    "CAPTURE_STATUS": r"cudaStreamCaptureStatus",
    "FORKS": r"\b(fork|InForkedChild)\(",
    "CHILDREN": r"\bclass Child\b",
    "GRIDS": r"\bLaunch\((?!void |[\w.]+, \{[\w.()]*\})",
    "COMPARES_LISTS": r"using (?!Needs)\w+ = std::vector|EXPECT_(EQ|NE)\([^;]*std::vector",
    "ARRAYS": r"std::(vector|array)|\w \w+\[\w*\]",
}
# A reading that may be such a status, as it is no call of the other API. A plain program names
# only those, and its checks print numbers.
_MAY_BE_READ = {
    "DRIVER_STATUS": r"Observe\w*\([^,]*, (?!cuda[A-Z]|Launch\()",
    "RUNTIME_STATUS": r"Observe\w*\([^,]*, (?!cu[A-Z]|DriverLaunch\()",
    "MEMORY_TYPE": r"Observe",
    "CAPTURE_STATUS": r"Observe",
}
# Values that a stream may be unable to print.
_OWN_TYPES = re.compile(r"\b(Printed|PrintTo|enum class)\b|operator==|std::(pair|tuple|set)\b")
# Ways to run code as the process ends, when the driver no longer names a status.
_RUNS_AT_EXIT = re.compile(r"\bstd::(at)?exit\(|\(destructor\)|\bthread_local\b")
# Ways to see whether cudaGetErrorName has started the driver.
_SEES_START = re.compile(r"\b(fork|InForkedChild|setenv|dlopen)\(")


def standing_in(job: Job, source: Sequence[Piece], roots: Set[str]) -> list[Piece]:
    """The source, with the prelude above it and in place of its namesakes in the harness."""

    def beside(chosen: Sequence[Piece]) -> list[Piece]:
        replaced = {name for piece in chosen for name in piece.names}
        return [piece for piece in source if piece.editable or piece.names.isdisjoint(replaced)]

    def kept(chosen: Sequence[Piece]) -> list[Piece]:
        found = reached(beside(chosen), roots)
        # A reading may be a library's status, whose type no code names.
        reads = any("Observe" in piece.uses for piece in found)
        return reached(beside(chosen), {*roots, "PrintTo"}) if reads else found

    chosen = _suiting(job, kept(sources.pieces_of(FILE)))
    # A stand-in that does not suit leaves its namesake, which may have traits of its own.
    chosen = _suiting(job, kept(chosen))
    # A case that does without a helper of the harness may give its name to a type.
    taken = {n for p in source if p.editable and p.code.startswith("using ") for n in p.names}
    return [*(piece for piece in chosen if piece.names.isdisjoint(taken)), *beside(chosen)]


def _traits_of(job: Job, kept: Sequence[Piece]) -> set[str]:
    """A PLAIN program prints with the stream's own operators, and asks CUDA to name a status."""
    case = job.case
    code = " ".join(word for piece in kept for word in cxx.without_comments(piece.code).split())
    traits = {name for name, pattern in _TRAITS.items() if re.search(pattern, code)}
    if traits & _MAY_BE_READ.keys():
        traits.add("ENUMERATORS")
    if job.gpu_count:
        traits.add("KNOWN_GPU_COUNT")
    if case.own:
        # Its libraries may do anything.
        traits |= {"FORKS", "ARRAYS", "GRIDS", "ENUMERATORS"}
        traits |= {"DRIVER_STATUS", "RUNTIME_STATUS"} if case.program.links else set()
    elif not (case.needs.libcuda or _OWN_TYPES.search(code) or _RUNS_AT_EXIT.search(code)):
        unread = {name for name, pattern in _MAY_BE_READ.items() if not re.search(pattern, code)}
        may_ask = case.loads_cudart and not _SEES_START.search(code)
        if may_ask or "RUNTIME_STATUS" not in traits - unread:
            traits = (traits - unread) | {"PLAIN"}
    return traits


def _suiting(job: Job, kept: Sequence[Piece]) -> list[Piece]:
    traits = _traits_of(job, kept)

    def holds(opener: str) -> bool:
        return (opener.removeprefix("#if ").strip("!()") in traits) != ("!" in opener)

    blanks = {"ID_OF_THE_CASE": f'"{job.case.id}"', "NUMBER_OF_GPUS": str(job.gpu_count)}
    chosen = []
    for piece in sources.pieces_of(FILE):
        conditions = [opener for opener in piece.scope if opener.startswith("#if")]
        if not piece.included and all(map(holds, conditions)):
            text = piece.code
            if "PLAIN" in traits:
                text = re.sub(r"Printed\((\w+)\)", r"\1", text)
            if not piece.uses.isdisjoint(blanks):
                text = cxx.renamed(text, blanks)
            wanted = "operator<<" in text
            chosen.append(replace(piece.outside(conditions), code=text, wanted=wanted))
    return chosen
