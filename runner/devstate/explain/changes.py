"""What changed about one function between the recorded versions, as lines of its card."""

from collections.abc import Iterator, Mapping, Sequence

from devstate.explain.knowledge import Line
from devstate.judging import cause
from devstate.judging.cause import Step
from devstate.model import waits
from devstate.model.catalogue import Case
from devstate.model.counts import collected, counted
from devstate.model.expectations import Expectations
from devstate.model.results import COMPLETED, NOT_TAKEN, OUTCOME, SIGNATURE, Scope
from devstate.model.stack import Stack
from devstate.model.waits import Trait
from devstate.output import calls
from devstate.output.text import listed


def lines(rows: Sequence[Case], everything: Expectations) -> Iterator[Line]:
    """What it waits for has a section of its own."""
    kept = (row for row in rows if row.table not in (waits.WAITS_FOR, waits.HOLDS_UP))
    cases = {row.id: row for row in kept if row.id in everything.cases}
    narrowed = Expectations(everything.stacks, {id_: everything.cases[id_] for id_ in cases})
    found = [*_of_prototype(narrowed)]
    if any(_may_differ(row, narrowed) for row in cases.values()):
        found += _of_behaviour(narrowed, cases)
    yield from found
    if cases and not found:
        count = len({name for each in narrowed.cases.values() for name in each})
        yield Line(f"Nothing, on the {counted(count, 'recorded stack')} that ran it.")


def of_waiting(function: str, everything: Expectations) -> Iterator[str]:
    """A sentence for each version at which it gains or loses a trait, or that stacks differ."""
    for trait in Trait:
        seen = waits.by_stack(everything, function, trait)
        if len(set(seen.values())) < 2:
            continue
        words = {True: trait.words, False: f"no longer {trait.words}"}
        steps = _steps({name: words[has] for name, has in seen.items()}, everything.stacks)
        steps = [step for step in steps if step.component.has_versions]
        yield from (f"From {step.component.value} {step.after}, it {step.new}." for step in steps)
        if not steps:
            yield f"Whether it {trait.words} differs between the recorded stacks."


def _steps(values: Mapping[str, str], stacks: Mapping[str, Stack]) -> Sequence[Step]:
    """`values` are by the name of the stack. The sweep loads no optional library."""
    evidence = ((stacks[name].loading(()), value) for name, value in values.items())
    return cause.attribute(evidence, Scope.GPU).steps


def _of_prototype(rows: Expectations) -> Iterator[Line]:
    signatures = {
        name: record.readings[SIGNATURE]
        for records in rows.cases.values()
        for name, record in records.items()
        if SIGNATURE in record.readings
    }
    if len(set(signatures.values())) < 2:
        return
    steps = _steps(signatures, rows.stacks)
    for step in steps:
        yield Line(f"{_since(step)}, the header gives it another prototype or symbol.")
    if not steps:
        yield Line("Its prototype or symbol differs between the recorded stacks.")


def _may_differ(row: Case, recorded: Expectations) -> bool:
    """A reading that some stacks lack counts only in an inventory, or where the call crashes."""
    taken = [record.readings for record in recorded.cases[row.id].values()]
    pairs = {pair for readings in taken for pair in readings.items()}
    if row.grows or (OUTCOME, COMPLETED) not in pairs:
        return any(readings != taken[0] for readings in taken)
    return len(pairs) > len(dict(pairs))


def _of_behaviour(rows: Expectations, cases: Mapping[str, Case]) -> Iterator[Line]:
    """A line for each version at which a row changes. Rows that change alike share it."""
    by_row = collected(((since, id_), what) for id_, since, what in _told(rows, cases))
    alike = collected(((since, listed(what)), id_) for (since, id_), what in by_row.items())
    for (since, what), ids in alike.items():
        # What follows a comma only says which arguments were given.
        named = (calls.situation(id_).partition(",")[0] for id_ in ids)
        situations = list(dict.fromkeys(filter(None, named)))
        text = f"{since}, it {what}"
        yield Line(f"{text} ({'; '.join(situations)})." if situations else f"{text}.", case=ids[0])


def _told(rows: Expectations, cases: Mapping[str, Case]) -> Iterator[tuple[str, str, str]]:
    """The row, the version and the words of each change."""
    # These load most of the judge, and most functions never changed.
    from devstate.diff import recorded, samples
    from devstate.output import findings

    changes = recorded.compare(samples.of_expectations(rows, cases)).changes
    for change in (change for change in changes if change.reading != SIGNATURE):
        steps = [step for step in change.cause.steps if step.component.has_versions]
        if not steps:
            cause_of = findings.cause(change)
            yield change.id, "Between stacks", f'differs in "{change.reading}": {cause_of}'
        # A call that crashes takes none of its readings, which is not worth saying of each.
        for step in (step for step in steps if step.new != NOT_TAKEN):
            verb = calls.contrast(change.reading, step.new)
            yield change.id, _since(step), verb or f'reads "{change.reading}" as {step.new}'


def _since(step: Step) -> str:
    return f"From {step.component.value} {step.after}, unlike {step.before}"
