"""A reading that differs between samples, with its values and what it follows. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from devstate.diff.cause import Cause, Step, attribute
from devstate.diff.samples import Sample
from devstate.model.costs import COST
from devstate.model.results import (
    HARDWARE,
    NEW,
    NOT_TAKEN,
    OUTCOME,
    SIGNATURE,
    Result,
    Scope,
    State,
    behaviour,
)

LOST = "not run"
# Most serious first.
KINDS = ("documented", "observed", COST, LOST, "hardware", "undefined", NEW)
RAN = "ran"

# Samples, each with its result of one case.
Taken = Sequence[tuple[Sample, Result]]


@dataclass(frozen=True)
class Value:
    text: str
    # The runs or stacks that showed it.
    shown_by: tuple[str, ...]


@dataclass(frozen=True)
class Change:
    id: str
    reading: str
    kind: str
    # In the order in which the samples first show them.
    values: tuple[Value, ...]
    cause: Cause = field(default_factory=Cause)
    # A later sample breaks a promise or crashes where the first did not.
    worse: bool = False
    flaky: bool = False
    # The reason with which the user accepted it.
    known: str = ""
    # In a fleet, where it was seen.
    nodes: tuple[str, ...] = ()
    fails: bool = False
    # Stands in place of a cause, where there is none to look for.
    note: str = ""

    @property
    def rank(self) -> tuple[bool, int, bool]:
        return bool(self.known), KINDS.index(self.kind), not self.worse

    @property
    def steps_as_shown(self) -> list[Step]:
        """Each leads from an earlier value to a later one, even if that is to an older version."""
        place = {value.text: number for number, value in enumerate(self.values)}
        return [
            step
            if place.get(step.old, len(place)) <= place.get(step.new, len(place))
            else Step(step.component, step.after, step.before, step.new, step.old)
            for step in self.cause.steps
        ]


def most_serious_first(changes: Iterable[Change]) -> tuple[Change, ...]:
    return tuple(sorted(changes, key=lambda change: (change.rank, change.id, change.reading)))


def value_of(result: Result, reading: str) -> str:
    first = result.readings.get(reading, NOT_TAKEN)
    again = first if result.rerun is None else result.rerun.get(reading, NOT_TAKEN)
    return first if again == first else f"{first}, then {again} on a rerun"


def comparable(ran: Taken, reading: str) -> Iterable[Taken]:
    """The groups within which the reading should agree."""
    prototypes = {result.readings.get(SIGNATURE) for _, result in ran} - {None}
    if len(prototypes) > 1 and reading != SIGNATURE:
        return [
            peers
            for each in sorted(map(str, prototypes))
            for peers in comparable(
                [pair for pair in ran if pair[1].readings.get(SIGNATURE, each) == each], reading
            )
        ]
    if not reading.endswith(HARDWARE):
        return [ran]
    by_model: dict[str, list[tuple[Sample, Result]]] = {}
    for sample, result in ran:
        by_model.setdefault(sample.stack_of(result).gpu, []).append((sample, result))
    return by_model.values()


def values_of(reading: str, shown: Iterable[tuple[Sample, str]]) -> tuple[Value, ...]:
    found: dict[str, tuple[str, list[str]]] = {}
    for sample, text in shown:
        found.setdefault(behaviour(reading, text), (text, []))[1].append(sample.name)
    return tuple(Value(text, tuple(names)) for text, names in found.values())


def differ(peers: Taken, reading: str) -> bool:
    texts = {value_of(result, reading) for _, result in peers}
    return len({behaviour(reading, text) for text in texts}) > 1


def described(peers: Taken, reading: str) -> Change:
    first = peers[0][1]
    later = [result for _, result in peers if value_of(result, reading) != value_of(first, reading)]
    return Change(
        first.id,
        reading,
        min((result.kind_of(reading) for _, result in peers), key=KINDS.index),
        values_of(reading, ((sample, value_of(result, reading)) for sample, result in peers)),
        worse=first.state is State.COMPLETED and any(r.state is not first.state for r in later),
        flaky=any(value_of(r, reading) != r.readings.get(reading, NOT_TAKEN) for _, r in peers),
    )


def presence(sample: Sample, case_id: str) -> str:
    """Empty where the sample cannot say: the case is broken, or the run never got to it."""
    result = sample.results.get(case_id)
    if result is None:
        return f"{LOST}: not in the run" if sample.complete else ""
    if result.state is State.NOT_RUN:
        return f"{LOST}: {result.reason}"
    return RAN if result.ran else ""


def cause_of(change: Change, samples: Iterable[Sample]) -> Cause:
    """`samples` are all that bear on the change, whether they show it or not."""
    if change.flaky or change.note:
        return Cause()
    spelling = {behaviour(change.reading, value.text): value.text for value in change.values}
    evidence, scopes = [], set()
    for sample in samples:
        result = sample.results.get(change.id)
        if change.kind == LOST:
            if not (text := presence(sample, change.id)):
                continue
            text = RAN if text == RAN else LOST
        elif result and result.ran and result.rerun is None:
            text = value_of(result, change.reading)
            if text == NOT_TAKEN and text not in spelling:
                continue
            text = spelling.setdefault(behaviour(change.reading, text), text)
        else:
            continue
        evidence.append((sample.stack_of(result), text))
        scopes |= {result.scope} if result else set()
    # Whether a case can run at all may hang on the GPU, even if its readings do not.
    widened = len(scopes) != 1 or (change.kind == LOST and Scope.OPENCL not in scopes)
    return attribute(evidence, Scope.GPU if widened else scopes.pop())


def with_cause(change: Change, samples: Sequence[Sample]) -> Change:
    """From the samples that show one of its values, or from all for a case that was lost."""
    names = {name for value in change.values for name in value.shown_by}
    bearing = (sample for sample in samples if change.kind == LOST or sample.name in names)
    return replace(change, cause=cause_of(change, bearing))


def shared_readings(ran: Taken, absent_too: bool = False) -> Iterator[tuple[str, Taken]]:
    """Each reading with each group of samples that took it, and that should agree on it."""
    distinct = {id(result): result for _, result in ran}.values()
    for reading in dict.fromkeys(name for result in distinct for name in result.readings):
        having = [pair for pair in ran if reading in pair[1].readings]
        having = list(ran) if absent_too and reading != SIGNATURE else having
        for peers in comparable(having, reading):
            if len(peers) > 1:
                yield reading, peers


def count_compared(ran: Taken) -> int:
    compared = {reading for reading, _ in shared_readings(ran)} - {SIGNATURE}
    # How a case ended counts as a reading only where it is all that the case has to show.
    return len(compared - {OUTCOME}) or len(compared)
