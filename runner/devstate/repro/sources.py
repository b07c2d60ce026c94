"""Reads a case's file, its headers and its kernels."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from devstate.model import storage
from devstate.model.catalogue import Case
from devstate.model.errors import BadInput
from devstate.model.ids import JobId
from devstate.repro import cxx
from devstate.repro.cxx import Piece
from devstate.system.installation import Installation

# The prelude takes the place of this header, and of GoogleTest behind it.
REPLACED = "devstate/check.h"
# A user's case may lean on what that header includes.
_BEHIND_REPLACED = [Piece("#include <cuda.h>"), Piece("#include <driver_types.h>")]
# How a program spells what a case does. The harness has no namespace there.
_IN_PROGRAM = (
    (r"(?:::)?\bdevstate::(?=\w)", ""),
    (r"\btesting::PrintToString\b", "Printed"),
    (r"(?m)^using namespace devstate;", ""),
    (r"\bShowOnly\(\{\}\)", 'setenv("CUDA_VISIBLE_DEVICES", "", 1)'),
    # The suite tells a broken case from one that is not run, which a program need not.
    (r"const CUresult cuCtxGetCurrent_result = (.*)\n.*\n.*\n  \}", r"\1"),
    (r"if \(cuCtxGetId == nullptr\) \{\n.*\n  \}", "REQUIRE(cuCtxGetId != nullptr);"),
)
# How the few pieces of shipped cases start that count although nothing names them.
_UNNAMED = ("__attribute__((constructor))", "using namespace")
# Nothing has to name a function of this kind: the loader or the compiler finds it.
_FOUND_UNNAMED = re.compile(
    r"(?:con|de)structor|\boperator\b|^template ?< ?>|^extern \"C\""
    r"|\b(?:begin|end|get|swap|cu(?:da)?[A-Z]\w*|[mc]alloc|realloc|free|dlopen|dlsym) ?\("
)


def translation_unit(
    file: Path, case: Case, installation: Installation, above: Sequence[Path] = ()
) -> list[Piece]:
    """The pieces of a file, with those of each header of the project where it is included.

    Those of the files `above` come first, as if it included them.
    """
    seen: set[Path] = set()

    def expand(path: Path, scope: tuple[str, ...]) -> list[Piece]:
        if path.resolve() in seen:
            return []
        seen.add(path.resolve())
        in_harness = path.is_relative_to(installation.headers) or path == installation.kernels
        found = []
        for piece in _placed(path, in_harness, case.own and not in_harness):
            if not piece.included.startswith('"'):
                found.append(replace(piece, scope=scope + piece.scope) if scope else piece)
            elif piece.included[1:-1] == REPLACED:
                found += _BEHIND_REPLACED if case.own and case.program.links else []
            elif header := _header(piece.included[1:-1], path, installation):
                found += expand(header, scope + piece.scope)
            else:
                # It is a library's, which the build finds on its include path.
                found.append(replace(piece, code=f"#include <{piece.included[1:-1]}>"))
        return found

    return [piece for path in (*above, file) for piece in expand(path, ())]


@cache
def _placed(path: Path, in_harness: bool, own: bool) -> list[Piece]:
    if own:
        return [replace(p, editable=True, wanted=_may_matter(p)) for p in pieces_of(path)]
    found = [piece.outside(["namespace {"]) for piece in pieces_of(path)]
    if in_harness:
        return [replace(p, code=re.sub(r"\n *//.*|  // .*", "", p.code), comment="") for p in found]
    return [replace(p, editable=True, wanted=p.code.startswith(_UNNAMED)) for p in found]


def _may_matter(piece: Piece) -> bool:
    """Of a user's code, only the cases and the ordinary functions that nothing names can go."""
    if piece.code.startswith(("PROBE", "TEST", "#include", "#pragma once")):
        return False
    if not piece.is_function or not piece.names:
        return True
    in_block = any(not opener.startswith(("#if", "namespace {")) for opener in piece.scope)
    is_macro = bool(re.match(r"[A-Z_0-9]+ ?\(", piece.code))
    return in_block or is_macro or bool(_FOUND_UNNAMED.search(piece.code.partition("{")[0]))


def linked_with(case: Case) -> list[Path]:
    """The other C++ files of a user's executable."""
    names = _listed(case, ".sources") if case.own else []
    return [case.root / name for name in names if name != case.file]


def flags_of(case: Case) -> list[str]:
    """What a user's build gave the compiler and the linker for its LIBRARIES."""
    return [flag for flag in dict.fromkeys(_listed(case, ".flags")) if flag not in ("-I", "-D")]


def _listed(case: Case, suffix: str) -> list[str]:
    """The lines of a file that the build writes beside the executable."""
    listing = Path("".join(case.program.command[:1]) + suffix)
    return storage.LINE.findall(os.fsdecode(listing.read_bytes())) if listing.is_file() else []


def header_of_row(case: Case) -> Path | None:
    """A row of a shipped table may have a header of its own, whose last function gives it."""
    header = (case.root / case.file).parent / "rows" / f"{JobId.parse(case.id).row}.h"
    return header if not case.own and header.is_file() else None


def kernel_files(file: Path, installation: Installation) -> list[Path]:
    """The files of kernels that a case's executable is linked with."""
    area = file.parents[1] if file.parent.name in ("driver", "no_driver") else file.parent
    return [installation.kernels, *sorted(area.glob("*.cu"))]


def _header(name: str, including: Path, installation: Installation) -> Path | None:
    places = including.parent / name, installation.headers / name
    return next((path for path in places if path.is_file()), None)


@cache
def pieces_of(path: Path) -> list[Piece]:
    text = storage.read_text(path)
    for pattern, replacement in _IN_PROGRAM:
        text = re.sub(pattern, replacement, text)
    try:
        return [piece.outside(["namespace devstate {"]) for piece in cxx.pieces(text)]
    except IndexError:
        raise BadInput(f"{path}: its brackets or #if lines do not pair up") from None
