"""A library's card: what its handle costs, waits for and survives, and the cases that load it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from devstate.explain.knowledge import Answer, Knowledge, Line, Section
from devstate.model.catalogue import Case
from devstate.output import handles
from devstate.output.handles import AREA, CALLS


class Library(NamedTuple):
    # That of its file, and of its row in each table.
    name: str

    @property
    def calls(self) -> handles.Calls:
        return CALLS[self.name]

    @property
    def opening(self) -> str:
        create, work, destroy = self.calls
        return (
            f"The cases make one handle of lib{self.name} with {create}, give it a little work with"
            f" {work}, and end it with {destroy}. They show how it treats device state, and not"
            " what it computes or how fast."
        )


def known(knowledge: Knowledge) -> list[Library]:
    """Those that have a row."""
    return [Library(name) for name in CALLS if any(_row_ids(name, knowledge))]


def answer(library: Library, knowledge: Knowledge) -> Answer:
    rows = [*filter(None, map(knowledge.case, _row_ids(library.name, knowledge)))]
    costs_first = sorted(rows, key=lambda row: row.id not in knowledge.recorded.costs)
    sections = [
        Section(f"The cases {AREA}.*/{library.name}", [_line(r, knowledge) for r in costs_first]),
        Section("Other cases that load it", [*_others(library, rows, knowledge)]),
    ]
    return Answer(library.name, [library.opening], [each for each in sections if each.lines])


def _row_ids(name: str, knowledge: Knowledge) -> Iterator[str]:
    tables = (table for table in knowledge.tables.values() if table.area == AREA)
    return (f"{table.id}/{name}" for table in tables if f"{table.id}/{name}" in table)


def _line(row: Case, knowledge: Knowledge) -> Line:
    said = str(knowledge.statement(row.id))
    text = f"Undefined behaviour. {said}" if row.undefined else said
    return Line(text, row.table.removeprefix(f"{AREA}."), row.id)


def _others(library: Library, rows: list[Case], knowledge: Knowledge) -> Iterator[Line]:
    told = {row.table for row in rows}
    for table in knowledge.tables.values():
        if table.id not in told and not table.is_swept and library.name in table.first.needs.loads:
            yield Line(partial(knowledge.statement, table.id), case=table.first.id)
