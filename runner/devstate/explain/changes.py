"""What changed about one function between the recorded versions, as lines of its card."""

from collections.abc import Iterator, Mapping

from devstate.diff import recorded, samples
from devstate.explain.knowledge import Line
from devstate.judging import cause
from devstate.judging.cause import Step
from devstate.judging.finding import Finding
from devstate.model.catalogue import Case
from devstate.model.counts import collected
from devstate.model.expectations import Expectations
from devstate.model.results import NOT_TAKEN, SIGNATURE, Scope
from devstate.output import calls, findings
from devstate.output.text import listed


def lines(cases: Mapping[str, Case], everything: Expectations) -> list[Line]:
    """`cases` are the function's recorded rows, by id."""
    narrowed = Expectations(everything.stacks, {id_: everything.cases[id_] for id_ in cases})
    return [*_of_prototype(narrowed), *_of_behaviour(narrowed, cases)]


def _of_prototype(rows: Expectations) -> Iterator[Line]:
    signatures = {
        name: record.readings[SIGNATURE]
        for records in rows.cases.values()
        for name, record in records.items()
        if SIGNATURE in record.readings
    }
    if len(set(signatures.values())) < 2:
        return
    evidence = ((rows.stacks[name], value) for name, value in signatures.items())
    steps = cause.attribute(evidence, Scope.GPU).steps
    for step in steps:
        yield Line(f"{_since(step)}, the header gives it another prototype or symbol.")
    if not steps:
        yield Line("Its prototype or symbol differs between the recorded stacks.")


def _of_behaviour(rows: Expectations, cases: Mapping[str, Case]) -> Iterator[Line]:
    """A line for each version at which a row changes. Rows that change alike share it."""
    found = recorded.compare(samples.of_expectations(rows, cases)).changes
    said = (pair for change in found if change.reading != SIGNATURE for pair in _told(change))
    by_row = collected(((since, id_), what) for id_, (since, what) in said)
    alike = collected(((since, listed(what)), id_) for (since, id_), what in by_row.items())
    for (since, what), ids in alike.items():
        # What follows a comma only says which arguments were given.
        named = (calls.situation(id_).partition(",")[0] for id_ in ids)
        situations = list(dict.fromkeys(filter(None, named)))
        text = f"{since}, it {what}"
        yield Line(f"{text} ({'; '.join(situations)})." if situations else f"{text}.", case=ids[0])


def _told(change: Finding) -> Iterator[tuple[str, tuple[str, str]]]:
    steps = [step for step in change.cause.steps if step.component.has_versions]
    if not steps:
        cause_of = findings.cause(change)
        yield change.id, ("Between stacks", f'differs in "{change.reading}": {cause_of}')
    # A call that crashes takes none of its readings, which is not worth saying of each.
    for step in (step for step in steps if step.new != NOT_TAKEN):
        verb = calls.contrast(change.reading, step.new)
        yield change.id, (_since(step), verb or f'reads "{change.reading}" as {step.new}')


def _since(step: Step) -> str:
    return f"From {step.component.value} {step.after}, unlike {step.before}"
