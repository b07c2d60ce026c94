"""Each error's names and messages, and the situations in which real GPUs returned it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from devstate.explain import guides
from devstate.explain.knowledge import Answer, Knowledge, Line, Section
from devstate.model.catalogue import Case, Table
from devstate.model.counts import grouped
from devstate.model.functions import CONTROL, RESULT
from devstate.model.ids import SWEEP
from devstate.model.results import AS_DOCUMENTED, OUTCOME
from devstate.output.text import some_of

# The cases that read "NUMBER: MESSAGE" under each error's name.
LISTS = ("errors.RuntimeMessages", "errors.DriverMessages")
NO_START = "CUDA does not start on a node that looks healthy"
FUNCTIONS_NAMED = 4
# A case was written because programs meet its situation, so it counts as this many swept rows.
WRITTEN_CASE = 10

# A name may come from a user's run, and becomes that of a page.
_NAME = (
    r"\b(?:cudaError(?=[A-Z])|(?:CUDA|NVML|CUPTI)_ERROR_|CU[A-Z]{1,9}_STATUS_(?!SUCCESS))"
    r"[A-Za-z0-9_]{1,80}"
)
_NAMED = re.compile(_NAME)
_ASSERTED = re.compile(rf"EXPECT_EQ\([^;]*,\s*({_NAME})\);")


@dataclass(frozen=True)
class Error:
    # The runtime and the driver share their numbers. Another library's error has none here.
    number: int | None
    names: tuple[str, ...]
    messages: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return self.names[0] if self.number is None else f"Error {self.number}"


def known(knowledge: Knowledge) -> list[Error]:
    """Those that CUDA lists, then the others that a written case read."""
    listed: dict[int, dict[tuple[str, str], None]] = {}
    for readings in (each for case_id in LISTS for each in knowledge.readings(case_id)):
        for name, value in readings.items():
            if found := re.fullmatch(r"([0-9]{1,9}): (.*)", value):
                listed.setdefault(int(found[1]), {})[name, found[2]] = None
    errors = [
        Error(number, *(tuple(dict.fromkeys(each)) for each in zip(*listed[number], strict=True)))
        for number in sorted(listed)
    ]
    written = (table for table in knowledge.tables.values() if not table.is_swept)
    others = {name for table in written for name in _returned(table, table, knowledge)}
    others -= {name for error in errors for name in error.names}
    return errors + [Error(None, (name,)) for name in sorted(others)]


def sightings(knowledge: Knowledge, only: Error | None = None) -> Mapping[str, Sequence[Case]]:
    """By an error's name, the cases and rows in which a real stack returned it."""
    results = knowledge.recorded.ever_read(SWEEP, RESULT, only.names if only else ())
    wanted = only.names.__contains__ if only else _NAMED.fullmatch
    found: dict[str, list[Case]] = {}
    for table in knowledge.tables.values():
        is_swept = table.is_swept
        for case_id in sorted(results.keys() & table if is_swept else table):
            if is_swept:
                names = {*results[case_id]} - _returned_anyway(table[case_id], results)
            else:
                names = _returned(table, [case_id], knowledge)
            for name in filter(wanted, names):
                found.setdefault(name, []).append(table[case_id])
    return found


def _returned(table: Table, ids: Iterable[str], knowledge: Knowledge) -> set[str]:
    """The errors that those of its rows read, or were seen to assert."""
    readings = [each for case_id in ids for each in knowledge.readings(case_id)]
    values = {value for each in readings for value in each.values()}
    held = any(each.get(OUTCOME) == AS_DOCUMENTED for each in readings)
    return {*_NAMED.findall(" ".join(values)), *_ASSERTED.findall(table.code if held else "")}


def _returned_anyway(row: Case, results: Mapping[str, Collection[str]]) -> set[str]:
    """What the function returns for a valid call, or for the null handles of a row without CUDA."""
    if row.table == CONTROL:
        return set()
    tables = [CONTROL] if row.undefined else [CONTROL, f"{SWEEP}.ZeroArguments"]
    usual = (f"{table}/{row.function}" for table in tables)
    return {value for each in usual for value in results.get(each, ())}


def answer(error: Error, seen: Mapping[str, Sequence[Case]], knowledge: Knowledge) -> Answer:
    """A symptom is taken to be the likelier, the more calls return the error under it."""
    cases = {case.id: case for name in error.names for case in seen.get(name, ())}
    by_symptom = grouped(cases.values(), lambda case: next(iter(case.symptoms), ""))
    # It loads all of `doctor`, which no other answer needs.
    from devstate.doctor.usual_causes import START_UP_ERRORS

    if error.number in START_UP_ERRORS:
        by_symptom.setdefault(NO_START, [])
    sections = [
        Section(
            symptom or "Seen in these cases",
            [*_lines(cases, knowledge)],
            knowledge.symptom(symptom).fix,
        )
        for symptom, cases in sorted(by_symptom.items(), key=lambda item: -_weight(item[1]))
    ]
    if guide := guides.of_error(error.number):
        opening = [guide.answer, guide.advice]
    elif any(by_symptom.values()):
        opening = ["The cases met it in the situations below. No case covers any other cause."]
    else:
        opening = ["No case covers it: no recorded GPU has returned it."]
    messages = (f'"{message}"' for message in error.messages)
    return Answer(error.title, [" ".join(opening), ", ".join(error.names), *messages], sections)


def _weight(cases: Sequence[Case]) -> int:
    written = {case.table for case in cases if not case.function}
    return WRITTEN_CASE * len(written) + sum(1 for case in cases if case.function)


def _lines(cases: Iterable[Case], knowledge: Knowledge) -> Iterator[Line]:
    for rows in sorted(grouped(cases, lambda case: case.table).values(), key=_weight, reverse=True):
        if functions := list(dict.fromkeys(filter(None, (row.function for row in rows)))):
            yield Line(f"Returned by {some_of(functions, FUNCTIONS_NAMED)}.", case=rows[0].id)
        else:
            yield Line(partial(knowledge.statement, rows[0].id), case=rows[0].id)
