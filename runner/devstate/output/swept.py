"""Puts the changes of thousands of swept rows into a few lines, a function at a time. Pure.

What fails comes first, under a title in capitals. Under each title crashes come first, then calls
that no longer succeed. Functions that changed alike share a line, and those for which there is no
room are only named.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from devstate.judging.finding import LOST, Finding, Verdict, most_serious_first
from devstate.model.counts import counted, grouped
from devstate.model.ending import Ending
from devstate.model.functions import EXPORTS, RESULT, SUCCESSES, situation_of
from devstate.model.ids import case_id_of, table_of
from devstate.model.results import COMPLETED, NOT_TAKEN, OUTCOME, SIGNATURE
from devstate.output.report import GAP, Section, wrapped
from devstate.output.text import WIDTH, shortened, some_of

# Leaves room on a screen of 40 lines for what a report says before and after.
MOST_LINES = 26
# Between recorded stacks, where there are many steps.
LINES_A_STEP = 18
LINES_A_FUNCTION = 2
LONGEST_VALUE = 80
NOT_JUDGED = " (not judged)"


def sections(
    findings: Iterable[Finding], verbose: bool = False, most: int = MOST_LINES, judged: bool = True
) -> list[Section]:
    """They fit `most` lines, unless `verbose` asks for a line a row.

    If the findings were `judged`, each title says whether they fail.
    """
    parts = list(grouped(most_serious_first(findings), lambda f: (f.fails, _heading(f))).values())
    if verbose:
        return [_section(part, list(_every_row(part)), judged) for part in parts]
    entries = [_entries(part) for part in parts]
    found, left = [], most - len(parts)
    for place, part in enumerate(parts):
        # Each later section keeps room for its first lines.
        kept = sum(min(_height(_whole(later)), 3) for later in entries[place + 1 :])
        lines = _fitted(entries[place], left - kept)
        left -= _height(lines)
        found.append(_section(part, lines, judged))
    return found


def strictness(finding: Finding) -> str:
    """Ends the title of a finding that was not judged."""
    return NOT_JUDGED if finding.is_unjudged else ""


def _heading(finding: Finding) -> str:
    if finding.verdict is not Verdict.CHANGED:
        return str(finding.verdict.value)
    if finding.kind == LOST:
        return "no longer run"
    if finding.kind == "undefined":
        return "changed under undefined arguments"
    return "changed under valid arguments" if finding.function else "changed in written cases"


def _subject(finding: Finding) -> str:
    return finding.function or case_id_of(finding.id)


def _is_about_the_row(finding: Finding) -> bool:
    """Then a few words say what is the matter, and no reading does."""
    return finding.kind == LOST or finding.verdict in (Verdict.BROKEN, Verdict.KNOWN)


def _section(findings: Sequence[Finding], lines: Sequence[str], judged: bool) -> Section:
    first, rows = findings[0], len({each.id for each in findings})
    functions = {each.function for each in findings}
    extent = counted(rows, "case")
    if "" not in functions:
        libraries = {each.function for each in findings if table_of(each.id) == EXPORTS}
        parts = [counted(len(functions - libraries), "function")] if functions - libraries else []
        if libraries:
            parts.append(f"the exports of {' and '.join(sorted(libraries))}")
        extent = ", and ".join(parts)
        if first.kind == LOST or first.verdict is Verdict.BROKEN:
            extent = f"{counted(rows, 'row')} of {extent}"
    if first.cause.follows and all(each.cause.follows == first.cause.follows for each in findings):
        extent += f"; follows {' and '.join(each.in_words for each in first.cause.follows)}"
    heading = _heading(first).capitalize()
    if first.fails or first.verdict is Verdict.BROKEN:
        heading = heading.upper()
    elif judged:
        heading += strictness(first)
    return Section(f"{heading}: {extent}", lines, first.fails, is_brief=True)


def _rows(findings: Iterable[Finding]) -> list[list[Finding]]:
    rows = grouped(findings, lambda each: (_subject(each), each.id, each.where))
    return [rows[key] for key in sorted(rows)]


def _every_row(findings: Iterable[Finding]) -> Iterator[str]:
    for row in _rows(findings):
        yield f"{row[0].id}{GAP}{_said(row, verbose=True)}"


def _said(row: Sequence[Finding], verbose: bool = False) -> str:
    """What has changed in one row."""
    first = row[0]
    values = {each.reading: tuple(value.text for value in each.values) for each in row}
    if _is_about_the_row(first):
        parts = [first.note or first.seen.removeprefix(f"{LOST}: ")]
    else:
        parts = ["another prototype"] if values.pop(SIGNATURE, None) else []
        parts += _parts(_with_crash_as_result(values), verbose)
    return f"{'; '.join(parts)} ({first.where})" if first.where else "; ".join(parts)


def _with_crash_as_result(values: Mapping[str, Sequence[str]]) -> Mapping[str, Sequence[str]]:
    """A call that crashes takes none of its readings, which is not worth saying of each."""
    if OUTCOME not in values:
        return values
    returned = [value for value in values.get(RESULT, ()) if value != NOT_TAKEN]
    stand_in = " or ".join(returned) or COMPLETED
    ends = [stand_in if end == COMPLETED else end for end in values[OUTCOME] if end != NOT_TAKEN]
    rest = {n: each for n, each in values.items() if n != OUTCOME and NOT_TAKEN not in each}
    return {"": ends, **rest}


def _parts(values: Mapping[str, Sequence[str]], verbose: bool) -> Iterator[str]:
    gone = [name for name, each in values.items() if each[1:] == (NOT_TAKEN,)]
    added = [name for name, each in values.items() if each[:-1] == (NOT_TAKEN,)]
    for name in sorted(values.keys() - {*gone, *added}, key=lambda n: (n not in ("", RESULT), n)):
        texts = (shortened(v) if verbose else shortened(v, LONGEST_VALUE) for v in values[name])
        yield " -> ".join(texts) if name in ("", RESULT) else f"{name}: {' -> '.join(texts)}"
    for word, names in (("gone", gone), ("added", added)):
        if names:
            listed = ", ".join(sorted(names)) if verbose else _names(sorted(names), WIDTH * 3 // 2)
            yield f"{word}: {listed}"


def _names(names: Sequence[str], width: int) -> str:
    """As many as fit, and at least one."""
    most = 1
    while most < len(names) and len(some_of(names, most + 1)) <= width:
        most += 1
    return some_of(names, most)


def _gravity(row: Sequence[Finding]) -> int:
    """First a call that has come to crash, then one that no longer succeeds."""
    last = {each.reading: each.seen for each in row}
    first = {each.reading: each.expected for each in row}
    if Ending.parse(last.get(OUTCOME, "")):
        return 0
    return 1 if first.get(RESULT) in SUCCESSES or NOT_TAKEN in last.values() else 2


@dataclass(frozen=True)
class _Entry:
    """Functions that have changed alike."""

    names: Sequence[str]
    # Each change with its situations, most serious first.
    changes: Sequence[tuple[str, Sequence[str]]]

    def lines(self, most: int) -> list[str]:
        names = _names(self.names, WIDTH // 2)
        hidden = len(self.changes) - most
        lines = []
        for place, (said, situations) in enumerate(self.changes[:most], 1):
            if hidden > 0 and place == most:
                said += f" (and {hidden} more)"
            where = _listed(situations)
            if len(situations) > 1 and len(f"  {names}{GAP}{where}: {said}") > WIDTH:
                where = f"{len(situations)} situations"
            lines.append(f"{names}{GAP}{': '.join(filter(None, [where, said]))}")
        return lines


def _listed(situations: Sequence[str]) -> str:
    """`null argument 1, 3` for `null argument 1` and `null argument 3`."""
    alike = grouped(situations, lambda text: re.sub(r"[0-9]+$", "", text))
    return ", ".join(
        stem + ", ".join(text.removeprefix(stem) for text in each) for stem, each in alike.items()
    )


def _entries(findings: Iterable[Finding]) -> list[_Entry]:
    alike: dict[tuple[tuple[str, tuple[str, ...]], ...], list[str]] = {}
    order = {}
    for subject, rows in grouped(_rows(findings), lambda row: _subject(row[0])).items():
        by_change = grouped(sorted(rows, key=_gravity), _said)
        changes = tuple((said, _situations(each)) for said, each in by_change.items())
        alike.setdefault(changes, []).append(subject)
        order[changes] = min(map(_gravity, rows))
    return [_Entry(alike[key], key) for key in sorted(alike, key=lambda key: order[key])]


def _situations(rows: Iterable[Sequence[Finding]]) -> tuple[str, ...]:
    firsts = (row[0] for row in rows if not _is_about_the_row(row[0]))
    named = (each.id for each in firsts if each.reading != SIGNATURE)
    return tuple(dict.fromkeys(filter(None, map(situation_of, named))))


def _height(lines: Iterable[str]) -> int:
    return sum(1 for _ in wrapped(lines))


def _whole(entries: Iterable[_Entry], most: int = LINES_A_FUNCTION) -> list[str]:
    return [line for entry in entries for line in entry.lines(most)]


def _fitted(entries: Sequence[_Entry], room: int) -> list[str]:
    """Two lines a function if they fit, else one, and else only the names of the last ones."""
    for most in (LINES_A_FUNCTION, 1):
        if len(entries) <= room and _height(lines := _whole(entries, most)) <= room:
            return lines

    def rest(start: int, width: int) -> list[str]:
        names = [name for entry in entries[start:] for name in entry.names]
        return [f"Also{GAP}{_names(names, width)} (-v shows all)"] if names else []

    # At least half of the room goes to saying what changed, even if some names then lack.
    width = max(room // 2, 1) * (WIDTH - 30)
    for count in range(min(len(entries), room), 1, -1):
        if _height(lines := [*_whole(entries[:count], 1), *rest(count, width)]) <= room:
            return lines
    return [shortened(entries[0].lines(1)[0], WIDTH * 3 // 2), *rest(1, WIDTH - 30)]
