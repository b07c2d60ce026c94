"""A library's card: what its handle costs, waits for and survives, and the cases that load it."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from devstate.explain.knowledge import Answer, Knowledge, Line, Section
from devstate.model.catalogue import Case
from devstate.model.ids import JobId
from devstate.output import handles
from devstate.output.answers import Statement
from devstate.output.handles import AREA, CALLS
from devstate.output.text import listed

_BROKEN, _POISONED = "cudaErrorStreamCaptureInvalidated", "CUDA_ERROR_NOT_INITIALIZED"
# What each step is said to do, if a table's reading has this value on every recorded stack.
_EFFECTS = {
    "create": [
        ("poisons a fork", "DriverAfterCreatingAHandle", "a fork after create", _POISONED),
        ("makes a context", "ContextAfterCreatingAHandle", "primary context is active", "true"),
        ("replaces your context", "HandleInAUserContext", "still current after create", "false"),
        ("breaks a capture", "CreatingAHandleDuringCapture", "end capture", _BROKEN),
        ("waits for the device", "HandleWaitsForTheDevice", "create waits", "true"),
    ],
    "work": [
        ("poisons a fork", "DriverAfterCreatingAHandle", "a fork after compiling", _POISONED),
        ("at first breaks a capture", "FirstCallDuringCapture", "end capture", _BROKEN),
        ("at first waits for the device", "HandleWaitsForTheDevice", "work waits", "true"),
    ],
    "destroy": [
        ("breaks a capture", "DestroyingAHandleDuringCapture", "end capture", _BROKEN),
        ("waits for the device", "HandleWaitsForTheDevice", "destroy waits", "true"),
    ],
}


class Library(NamedTuple):
    # That of its file, and of its row in each table.
    name: str

    @property
    def calls(self) -> handles.Calls:
        return CALLS[self.name]

    @property
    def scope(self) -> str:
        create, work, destroy = self.calls
        return (
            f"The cases make one handle of lib{self.name} with {create}, give it a little work with"
            f" {work}, and end it with {destroy}. They show how it treats device state, and not"
            " what it computes or how fast."
        )


def known(knowledge: Knowledge) -> list[Library]:
    """Those that have a row."""
    return [Library(name) for name in CALLS if any(_row_ids(name, knowledge))]


def opening(library: Library, knowledge: Knowledge) -> str:
    """What its calls do besides their job."""
    clauses = []
    for step, call in library.calls._asdict().items():
        verbs = [
            verb
            for verb, table, reading, value in _EFFECTS[step]
            if knowledge.values(f"{AREA}.{table}/{library.name}", reading) == [value]
        ]
        if verbs:
            clauses.append(f"{call} {listed(verbs)}")
    return f"{'; '.join(clauses)}." if clauses else ""


def answer(library: Library, knowledge: Knowledge) -> Answer:
    rows = [*filter(None, map(knowledge.case, _row_ids(library.name, knowledge)))]
    rows.sort(key=lambda row: row.id not in knowledge.recorded.costs)
    said = [knowledge.statement(row.id) for row in rows]
    # What most rows say of their versions stands once, at the top.
    counts = Counter(each.versions for each in said if each.ran)
    usual = next((text for text, rows in counts.most_common(1) if rows > 1), "")
    lines = [_line(row, statement, usual) for row, statement in zip(rows, said, strict=True)]
    sections = [
        Section(f"The cases {AREA}.*/{library.name}", lines),
        Section("Other cases that load it", [*_others(library, rows, knowledge)]),
    ]
    summary = [f"{opening(library, knowledge)} {usual}".strip(), library.scope]
    return Answer(library.name, [*filter(None, summary)], [each for each in sections if each.lines])


def _row_ids(name: str, knowledge: Knowledge) -> Iterator[str]:
    tables = (table for table in knowledge.tables.values() if table.area == AREA)
    return (f"{table.id}/{name}" for table in tables if f"{table.id}/{name}" in table)


def _line(row: Case, statement: Statement, usual_versions: str) -> Line:
    said = statement.sentence if statement.versions == usual_versions else str(statement)
    said = said.removeprefix(f"For {JobId.parse(row.id).row}, ")
    text = f"Undefined behaviour: {said}" if row.undefined else said
    return Line(text, row.table.removeprefix(f"{AREA}."), row.id)


def _others(library: Library, rows: list[Case], knowledge: Knowledge) -> Iterator[Line]:
    told = {row.table for row in rows}
    for table in knowledge.tables.values():
        if table.id not in told and not table.is_swept and library.name in table.first.needs.loads:
            yield Line(partial(knowledge.statement, table.id), case=table.first.id)
