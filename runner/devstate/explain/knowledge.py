"""What answers are made from, and what they consist of."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from devstate.model.catalogue import Case, Symptom, Tables
from devstate.model.expectations import Expectations
from devstate.model.functions import CALL, Function
from devstate.model.ids import JobId, function_of_row, table_of
from devstate.output import answers


@dataclass(frozen=True)
class Line:
    # Its text, or what makes that. A terminal shows only the first few of many lines.
    said: str | Callable[[], answers.Statement]
    label: str = ""
    # The case that shows it.
    case: str = ""

    @property
    def text(self) -> str:
        return self.said if isinstance(self.said, str) else str(self.said())


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[Line]
    fix: str = ""


@dataclass(frozen=True)
class Answer:
    title: str
    summary: Sequence[str]
    sections: Sequence[Section]


@dataclass(frozen=True)
class Knowledge:
    tables: Tables
    # Only from real stacks.
    recorded: Expectations
    functions: Mapping[str, Function] = field(default_factory=dict)
    symptoms: Mapping[str, Symptom] = field(default_factory=dict)
    evidence: answers.Evidence = field(default_factory=dict)

    def case(self, case_id: str) -> Case | None:
        table = self.tables.get(table_of(case_id))
        return table.get(case_id) if table else None

    def about(self, function: str) -> list[Case]:
        """The rows that are named after it, then the cases that call it."""
        named, calling, as_row = [], [], f"/{function}"
        for table in self.tables.values():
            for case_id in sorted(case_id for case_id in table if as_row in case_id):
                if function_of_row(case_id.partition("/")[2]) == function:
                    named.append(table[case_id])
            may_call = function in table.code and not table.is_swept
            if may_call and function in re.findall(CALL, table.code):
                calling.append(table.first)
        return named + calling

    def statement(self, wanted: str) -> answers.Statement:
        """The answer of a case, a table, a row or a repeat."""
        id_ = JobId.parse(wanted)
        table = self.tables[id_.table]
        if id_.case in table:
            rows: Sequence[Case] = [table[id_.case]]
        else:
            # A table that is not built is listed without its rows.
            rows = [replace(table.first, id=id_.case)] if id_.row else table.rows
        return answers.of(rows, self.recorded, self.evidence, id_.repeat)

    def symptom(self, text: str) -> Symptom:
        """A user's own case may name one that is not listed."""
        return self.symptoms.get(text, Symptom())

    def readings(self, case_id: str) -> Iterator[Mapping[str, str]]:
        """Those of the stacks that ran it. Stacks that share a record count as one."""
        records = self.recorded.cases.get(case_id, {}).values()
        distinct = {id(record): record for record in records}.values()
        return (record.readings for record in distinct if record.ran)

    def values(self, case_id: str, name: str) -> list[str]:
        return list(dict.fromkeys(each[name] for each in self.readings(case_id) if name in each))
