"""Puts the kernels that a case uses into its program. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from devstate.model.catalogue import Case
from devstate.repro import cxx
from devstate.repro.cxx import Piece
from devstate.repro.recipe import Part
from devstate.repro.shaking import shaken

_IN_C = 'extern "C" {'
# A case that makes one of these calls depends on every kernel of a module.
_LIST_KERNELS = ("cuModuleGetFunctionCount", "cuLibraryGetKernelCount")


def used_by(
    case: Case, file: Path, source: Sequence[Piece], host: Sequence[Piece]
) -> tuple[Part, list[Piece]] | None:
    """What the host code uses of a file of kernels, and in which forms."""
    used = {name for piece in host if not piece.is_prototype for name in piece.uses}
    defined = [piece for piece in source if piece not in host and not piece.is_prototype]
    prototypes = {name for piece in host if piece.is_prototype for name in piece.names}
    linked = {name for piece in defined for name in piece.names} & prototypes & used
    as_image = f"devstate_image_{file.stem}" in used
    roots = set(linked)
    if as_image:
        # The driver API asks by name. An image from which nothing is asked still holds a kernel.
        on_device = [p for p in defined if p.uses & {"__global__", "__device__"}]
        asked = {text for piece in host for text in cxx.strings(piece.code)}
        roots |= {name for piece in on_device for name in piece.names} & asked
        kernels = [piece.names for piece in on_device if "__global__" in piece.uses]
        if not used.isdisjoint(_LIST_KERNELS):
            roots = roots.union(*kernels)
        elif kernels and not any(names & roots for names in kernels):
            roots |= kernels[0]
    if not roots:
        return None
    kept = shaken(source, roots, own=case.own)
    return Part(file, bool(linked), as_image), kept if case.own else _without_prototypes(kept)


def _without_prototypes(kernels: Sequence[Piece]) -> list[Piece]:
    """Each definition says itself that its name is unmangled, and nvcc includes the runtime."""
    unmangled = {name for piece in kernels if _IN_C in piece.scope for name in piece.names}
    return [
        replace(piece, code=f'extern "C" {piece.code}', scope=())
        if piece.is_function and piece.names & unmangled
        else piece
        for piece in kernels
        if not piece.is_prototype and not piece.included.startswith("<cuda_runtime")
    ]


def joined_with(host: Sequence[Piece], parts: Mapping[Part, Sequence[Piece]]) -> list[Piece] | None:
    """One program for nvcc, if there is just one module and it is only linked."""
    if [part.has_kernels and not part.as_image for part in parts] != [True]:
        return None
    # The front end of nvcc spells this in a way of its own.
    if any("__PRETTY_FUNCTION__" in piece.uses for piece in host):
        return None
    [kernels] = parts.values()
    defined = {name for piece in kernels for name in piece.names}
    headers = [piece for piece in (*host, *kernels) if piece.included]
    rest = [piece for piece in host if not piece.included and piece.names.isdisjoint(defined)]
    return [*dict.fromkeys(headers), *(piece for piece in kernels if not piece.included), *rest]


def embedded(kernels: Part, host: Sequence[Piece]) -> list[Piece]:
    """The host code, with the fat binary for the driver API where that is declared."""
    symbol = f"devstate_image_{kernels.name}"
    definition = (
        f'\nasm(".section .rodata; .balign 64; .globl {symbol}; {symbol}:"\n'
        f'    ".incbin \\"{kernels.name}.fatbin\\"; .previous");'
    )
    declaration = next(piece for piece in host if symbol in piece.names)
    return [replace(p, code=p.code + definition) if p is declaration else p for p in host]
