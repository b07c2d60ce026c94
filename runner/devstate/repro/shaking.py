"""Keeps only the pieces of source that some code needs, going by names. Pure."""

import re
from collections.abc import Iterable, Sequence, Set

from devstate.repro import includes
from devstate.repro.cxx import Piece


def reached(source: Sequence[Piece], roots: Iterable[str]) -> list[Piece]:
    """The pieces that declare the roots and what those use, in the order of the source."""
    declared = {name for piece in source for name in piece.names}
    used, kept = set(roots), set[int]()
    while fresh := [
        number
        for number, piece in enumerate(source)
        if number not in kept and _is_wanted(piece, used, declared)
    ]:
        kept.update(fresh)
        used.update(name for number in fresh for name in source[number].uses)
    return [source[number] for number in sorted(kept)]


def _is_wanted(piece: Piece, used: set[str], declared: set[str]) -> bool:
    if piece.wanted:
        return True
    # In a namespace that no code names, it is only a namesake.
    if not used.issuperset(piece.namespaces):
        return False
    if "PrintTo" in piece.names:
        # It is called by the type that it prints.
        printed = re.findall(r"PrintTo\((?:const )?(\w+)", piece.code)[0]
        return printed in used or (printed not in declared and "PrintTo" in used)
    return not piece.names.isdisjoint(used)


def shaken(source: Sequence[Piece], roots: Set[str], *, own: bool) -> list[Piece]:
    """The pieces that are reached, after the system headers that they need."""
    kept = reached(source, roots)
    used = set(roots).union(*(piece.uses for piece in kept))
    # A user's code may need any header, and may lean on one that the harness includes.
    spared = set() if own else includes.spared(used, {piece.included for piece in source})
    others = _system_directives(source, spared)
    standard = [Piece(f"#include {header}") for header in includes.needed_for(used)]
    # Other directives may well stand twice.
    hoisted = [*others, *standard]
    hoisted = [p for n, p in enumerate(hoisted) if not p.included or p not in hoisted[:n]]
    return [*hoisted, *(piece for piece in kept if piece not in others or piece.wanted)]


def _system_directives(source: Sequence[Piece], by_use: Set[str]) -> list[Piece]:
    """The includes that do not go by use, with the macros that configure them."""
    found: list[Piece] = []
    settings: list[Piece] = []
    for piece in source:
        if re.fullmatch(r"#(define|undef) \w+( \w+)?(\s*//.*)?", piece.code):
            settings.append(piece)
            continue
        wanted = piece.included and piece.included not in by_use
        if wanted or (piece.code.startswith("#pragma GCC") and not piece.wanted):
            found += [*settings, Piece(piece.code, scope=piece.scope)]
        elif piece.included:
            found += [setting for setting in settings if setting.editable]
        # A case's setting may be meant for a header that the harness includes much later.
        settings = [setting for setting in settings if setting.editable and not piece.included]
    return found
