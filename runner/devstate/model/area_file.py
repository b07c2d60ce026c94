"""The file that holds the records of one area.

The stacks that ran most cases stand once, at the top, so that a new stack changes only the lines
of the cases that it reads differently. A file of version 1 has no such list, and spells out every
case's stacks and outcome.

    "stacks": ["A", "B", "C"],
    "cases": {
      "area.Case": {
        "readings": {
          "result": "cudaSuccess",
          "a context is current": {"true": "others", "false": ["A"]}
        }
      }
    }

A plain value holds on all the case's stacks. Otherwise each value lists its stacks, and "others"
stands for the rest. With no "(outcome)", the case completed. "not on" and "also on" say how the
case's stacks differ from the file's, and "stacks" replaces them. "known" holds the reason for which
the readings were accepted, in either form of a value.
"""

import functools
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from devstate.model import schema, storage
from devstate.model.counts import grouped
from devstate.model.errors import BadInput
from devstate.model.ids import area_of, function_of
from devstate.model.results import COMPLETED, OUTCOME, State, behaviour

FORMAT = "devstate-expected"
# Stands for the stacks of a case that no other value lists.
OTHERS = "others"
# A swept row with more readings, such as an inventory, gets a line for each.
MOST_ON_A_LINE = 24
_FIELDS = frozenset({"stacks", "not on", "also on", "readings", "known"})
# How `text_of` opens the cases, begins each one, and ends the file.
_OPENING, _ID, _END = '"cases": {', re.compile(r'\n    "([^"\\]*)": '), "\n  }\n}\n"
_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True)
class Record:
    """One case on one stack."""

    readings: Mapping[str, str]
    # Why these readings are accepted although they are a violation or a change.
    reason: str = ""

    @property
    def behaviour(self) -> dict[str, str]:
        return {name: behaviour(name, value) for name, value in self.readings.items()}

    @property
    def ran(self) -> bool:
        """Otherwise it records that a case is accepted as no longer run."""
        return not self.readings.get(OUTCOME, "").startswith(_NOT_RUN)


_NOT_RUN = State.NOT_RUN.value
# By the name of the stack.
Records = Mapping[str, Record]


@dataclass(frozen=True)
class _Content:
    cases: dict  # type: ignore[type-arg]
    stacks: tuple[str, ...] = ()


def _split(text: str) -> _Content:
    """With each entry as JSON text. Parsing them all would take longer than a look-up does."""
    head, *parts = _ID.split(text)
    ids, entries = parts[::2], parts[1::2]
    if ids and head.endswith(_OPENING) and text.endswith(_END):
        entries[-1] = entries[-1].removesuffix(_END)
        cases = dict(zip(ids, entries, strict=True))
        # Otherwise a case stands twice, or hides in the text of another.
        if len(cases) == len(ids) == text.count('"readings"'):
            return replace(_parsed(head + _END), cases=cases)
    whole = _parsed(text)
    return replace(whole, cases={id_: _json(entry) for id_, entry in whole.cases.items()})


def _parsed(text: str) -> _Content:
    return schema.decode(_Content, storage.parse_document(text, FORMAT))


class Area(Mapping[str, Records]):
    """By case id. The file is read, and each entry parsed and checked, at its first use."""

    def __init__(self, file: Path, stacks: Collection[str]) -> None:
        """`stacks` are the names that the folder defines."""
        self._file, self._name, self._stacks = file, file.stem, stacks
        self._decoded: dict[str, Records] = {}

    @functools.cached_property
    def _content(self) -> _Content:
        with storage.parsing(self._file):
            content = _split(storage.read_text(self._file))
            _defined(content.stacks, self._stacks)
        return content

    def __getitem__(self, case_id: str) -> Records:
        if case_id not in self._decoded:
            if area_of(case_id) != self._name:
                raise KeyError(case_id)
            self._decoded[case_id] = self._decode(case_id, self._entry(case_id))
        return self._decoded[case_id]

    def __iter__(self) -> Iterator[str]:
        for case_id in self._content.cases:
            if area_of(case_id) != self._name:
                raise BadInput(f"{self._file}: {case_id}: belongs in {area_of(case_id)}.json")
            yield case_id

    def __len__(self) -> int:
        return len(self._content.cases)

    def _entry(self, case_id: str) -> Any:
        try:
            return storage.JSON.decode(self._content.cases[case_id].removesuffix(","))
        except (ValueError, RecursionError) as error:
            raise storage.refusal(f"{self._file}: {case_id}", error) from None

    def _decode(self, case_id: str, entry: Any) -> Records:
        usual = self._content.stacks
        # A version 1 file that lacks an outcome is damaged.
        implied = {OUTCOME: COMPLETED} if usual else {}
        try:
            return _records(entry, _stacks_of(entry, usual, self._stacks), implied)
        except ValueError as error:
            raise storage.refusal(f"{self._file}: {case_id}", error) from None

    def values_by_case(self, name: str, only: Collection[str]) -> dict[str, Collection[str]]:
        """Of one reading. An entry is passed over if its text lacks that, or all of `only`."""
        texts = self._content.cases
        # The usual outcome goes without saying.
        if name != OUTCOME:
            for words in filter(None, (only, [name])):
                quoted = [*map(_json, words)]
                texts = {
                    id_: text for word in quoted for id_, text in texts.items() if word in text
                }
        return {case_id: self._values_of(case_id, name) for case_id in texts}

    def _values_of(self, case_id: str, name: str) -> Collection[str]:
        """Where every stack completed the case, its entry lists the values as it stands."""
        entry = self._entry(case_id)
        stated = entry.get("readings") if type(entry) is dict else None
        if type(stated) is dict and name != OUTCOME and OUTCOME not in stated:
            values = stated.get(name, {})
            if type(values) in (str, dict):
                return (values,) if type(values) is str else values.keys()
        return values_in(self.get(case_id, {}), name)


def values_in(records: Records, name: str) -> Collection[str]:
    """Those of one reading, on the stacks that ran the case."""
    return {r.readings[name] for r in records.values() if r.ran and name in r.readings}


def _names(value: Any) -> tuple[str, ...]:
    return schema.decode(tuple[str, ...], value)


def _defined(names: Sequence[str], stacks: Collection[str]) -> Sequence[str]:
    if unlisted := set(names).difference(stacks):
        raise schema.Malformed(f"the stack {min(unlisted)} is not in stacks.json")
    return names


def _stacks_of(entry: Any, usual: Sequence[str], stacks: Collection[str]) -> Sequence[str]:
    if type(entry) is dict and len(entry) == 1 and "readings" in entry:
        return usual
    if unknown := schema.decode(dict, entry).keys() - _FIELDS:
        raise schema.Malformed(f"unknown field {min(unknown)!r}")
    listed, less, more = (
        _defined(_names(entry[key]), stacks) if key in entry else default
        for key, default in (("stacks", usual), ("not on", ()), ("also on", ()))
    )
    return [name for name in (*listed, *more) if name not in less]


def _by_stack(entry: Any, ran: Sequence[str]) -> dict[str, str]:
    """Reads either one value for all the stacks, or each value with its stacks."""
    if isinstance(entry, str):
        return dict.fromkeys(ran, entry)
    values: dict[str, str] = {}
    for value, names in sorted(schema.decode(dict, entry).items(), key=lambda v: v[1] == OTHERS):
        listed = [name for name in ran if name not in values] if names == OTHERS else _names(names)
        if names == OTHERS and not listed:
            raise schema.Malformed(f"no stack is left for the value {value!r:.60}")
        for name in listed:
            if name in values or name not in ran:
                raise schema.Malformed(f"{name} has two values, or is not among the case's stacks")
            values[name] = value
    return values


def _records(entry: dict[str, Any], ran: Sequence[str], implied: Mapping[str, str]) -> Records:
    stated = entry.get("readings")
    stated = {**implied, **(stated if type(stated) is dict else schema.decode(dict, stated))}
    plain = "known" not in entry and set(map(type, stated.values())) == {str}
    if plain and ran and OUTCOME in stated:
        return dict.fromkeys(ran, Record(stated))
    readings = {name: _by_stack(values, ran) for name, values in stated.items()}
    if not ran or readings.get(OUTCOME, {}).keys() != set(ran):
        raise schema.Malformed(f"needs at least one stack, and an {OUTCOME} for each")
    reasons = _by_stack(entry.get("known", {}), ran)
    # Most stacks read the same, and those share one record.
    rows = list(zip(*(map(each.get, ran) for each in (reasons, *readings.values())), strict=True))
    records = {
        row: Record(
            {n: v for n, v in zip(readings, row[1:], strict=True) if v is not None}, row[0] or ""
        )
        for row in set(rows)
    }
    return {stack: records[row] for stack, row in zip(ran, rows, strict=True)}


def _grouped(values: Mapping[str, str], stack_count: int) -> str | dict[str, list[str] | str]:
    whole = len(values) == stack_count
    if whole and len(distinct := set(values.values())) == 1:
        return distinct.pop()
    groups = grouped(sorted(values), lambda stack: values[stack])
    if not whole:
        return dict(sorted(groups.items()))
    commonest = max(groups, key=lambda value: len(groups[value]))
    del groups[commonest]
    return {commonest: OTHERS, **dict(sorted(groups.items()))}


def _entry(records: Records, usual: frozenset[str]) -> dict[str, Any]:
    less, more = sorted(usual - records.keys()), sorted(records.keys() - usual)
    entry: dict[str, Any] = {key: n for key, n in (("not on", less), ("also on", more)) if n}
    if len(less) + len(more) >= len(records):
        entry = {"stacks": sorted(records)}
    readings = entry["readings"] = {}
    for name in sorted({name for record in records.values() for name in record.readings}):
        values = {s: r.readings[name] for s, r in records.items() if name in r.readings}
        readings[name] = _grouped(values, len(records))
    if readings.get(OUTCOME) == COMPLETED:
        del readings[OUTCOME]
    if reasons := {stack: record.reason for stack, record in records.items() if record.reason}:
        entry["known"] = _grouped(reasons, len(records))
    return entry


class _Line(str):
    """JSON that is laid out already."""


def laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each key and lists on one line, which keeps diffs small."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, _Line) else _json(value)
    inner = indent + "  "
    lines = (f"{inner}{_json(key)}: {laid_out(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def text_of(cases: Mapping[str, Records]) -> str:
    """Swept rows take a line each, and those of one function stand together."""
    counts = Counter(map(frozenset, cases.values()))
    usual = min(counts, key=lambda stacks: (-counts[stacks], sorted(stacks)))
    entries: dict[str, object] = {}
    for function, case_id in sorted((function_of(case_id), case_id) for case_id in cases):
        entry = entries[case_id] = _entry(cases[case_id], usual)
        if function and len(entry["readings"]) > MOST_ON_A_LINE:
            entry["readings"] = {name: _Line(_json(v)) for name, v in entry["readings"].items()}
        elif function:
            entries[case_id] = _Line(_json(entry))
    return laid_out(storage.wrap(FORMAT, {"stacks": sorted(usual), "cases": entries})) + "\n"
