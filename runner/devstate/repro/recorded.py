"""Says in a program's comments what each stack gave, and where they differ. Pure."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from devstate.diff.samples import Sample
from devstate.model.counts import counted, grouped
from devstate.model.errors import BadInput
from devstate.model.expectations import Expectations
from devstate.model.results import (
    AS_DOCUMENTED,
    COMPLETED,
    HARDWARE,
    NOT_TAKEN,
    OUTCOME,
    SIGNATURE,
    behaviour,
    value_of,
)
from devstate.model.stack import Stack, version_of
from devstate.output.text import printable
from devstate.repro import cxx

# An inventory has hundreds.
_MOST_READINGS = 20
# Those that give the commonest value are only counted, if there are more.
_MOST_STACKS = 3
# A line with a reading, outside macros: its indent, whether it is of hardware, and its name.
_OBSERVE = re.compile(r'(?m)(?<!\\\n)^( *)(?!//)(?:\S.*?)?\bObserve(Hardware)?\("([^"\\]*)",.*$')


@dataclass(frozen=True)
class Taken:
    """The readings of one stack."""

    name: str
    stack: Stack
    values: Mapping[str, str]


Seen = Sequence[Taken]


def gathered(
    job_id: str, recorded: Iterable[Expectations], runs: Sequence[Sample] = ()
) -> list[Taken]:
    """In the order of their versions."""
    found = [
        Taken(name, each.stacks[name], record.readings)
        for each in recorded
        for name, record in each.cases.get(job_id, {}).items()
        if record.ran
    ]
    for run in runs:
        result = run.results.get(job_id)
        if run.simulated:
            raise BadInput(f"{run.name}: is simulated, and so shows nothing about a stack")
        if not result or not result.ran:
            raise BadInput(f"{run.name}: did not run {job_id}")
        stack = run.stack_of(result)
        values = {name: value_of(result, name) for name in result.all_readings}
        found.append(Taken(f"{Expectations().name_for(stack)} ({run.name})", stack, values))
    return sorted(found, key=lambda each: (each.stack.runtime, version_of(each.stack.libcuda)))


def annotated(code: str, seen: Seen) -> tuple[str, list[str]]:
    """The code with each reading's value beside its call, and the lines for the head comment."""
    if not seen:
        return code, []
    names = dict.fromkeys(name for each in seen for name in each.values if name != SIGNATURE)
    values = {name: _by_value(name, seen) for name in names}
    calls = grouped(_OBSERVE.finditer(code), _reading_of)
    # A call in a loop has several values, which are numbered.
    placed = {n for n in names if len(calls.get(n, ())) == 1 and f"{n} #2" not in names}

    def with_value(call: re.Match[str]) -> str:
        if (name := _reading_of(call)) not in placed:
            return call[0]
        first, *others = values[name]
        note = cxx.comment("DIFFERS: see the top" if others else printable(f"gave {first}"))
        fits = call[0].endswith(";") and len(call[0]) + len(note) <= 98
        return f"{call[0]}  {note}" if fits else f"{call[1]}{note}\n{call[0]}"

    differing = [name for name in names if len(values[name]) > 1]
    ended_well = behaviour(OUTCOME, seen[0].values[OUTCOME]) == COMPLETED
    told = {*differing, *placed, *([OUTCOME] if ended_well else [])}
    listed = [name for name in names if name not in told]
    lines = [_headline(seen, differing=bool(differing))]
    shown = [*differing, *listed]
    for name in shown[:_MOST_READINGS]:
        lines += _lines_of(name, values[name])
    if len(shown) > _MOST_READINGS:
        lines.append(f"  and {counted(len(shown) - _MOST_READINGS, 'more reading')}")
    return _OBSERVE.sub(with_value, code), lines


def _reading_of(call: re.Match[str]) -> str:
    return call[3] + HARDWARE if call[2] else call[3]


def _by_value(name: str, seen: Seen) -> dict[str, list[Taken]]:
    alike = grouped(seen, lambda each: behaviour(name, each.values.get(name, NOT_TAKEN)))
    return {group[0].values.get(name, NOT_TAKEN): group for group in alike.values()}


def _headline(seen: Seen, *, differing: bool) -> str:
    stacks = [each.stack for each in seen]
    spans = [
        " and ".join(sorted({each.name.partition("/")[0] for each in seen})),
        _span("driver", (stack.libcuda for stack in stacks)),
        _span("runtime", (stack.cudart for stack in stacks)),
    ]
    held = all(each.values[OUTCOME] == AS_DOCUMENTED for each in seen)
    verb = "DIFFERS among" if differing else "As documented on" if held else "The same on"
    return f"{verb} {counted(len(seen), 'stack')}: {', '.join(filter(None, spans))}."


def _span(what: str, versions: Iterable[str]) -> str:
    known = sorted(set(filter(None, versions)), key=version_of)
    return f"{what} {' to '.join(dict.fromkeys([known[0], known[-1]]))}" if known else ""


def _lines_of(name: str, values: Mapping[str, Sequence[Taken]]) -> Iterator[str]:
    if len(values) == 1:
        yield f"  {name} = {next(iter(values))}"
        return
    *rarer, usual = sorted(values, key=lambda value: len(values[value]))
    for value in rarer:
        yield f"  {name} = {value} on {_names(values[value])}"
    count = len(values[usual])
    where = _names(values[usual]) if count <= _MOST_STACKS else f"the other {count}"
    yield f"  {name} = {usual} on {where}"


def _names(stacks: Seen) -> str:
    return ", ".join(each.name for each in stacks)
