"""Gives a reading as its distinct values, each with the versions on which it holds. Pure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from devstate.atlas.content import Content
from devstate.diff.samples import Sample
from devstate.judging.finding import KINDS
from devstate.model.counts import collected
from devstate.model.results import (
    AS_DOCUMENTED,
    COMPLETED,
    HARDWARE,
    NOT_TAKEN,
    OUTCOME,
    Result,
    Scope,
    State,
    value_of,
)
from devstate.output import versions

# How many colours the style sheet has for the values of a reading that differs.
COLOURS = 4


@dataclass(frozen=True)
class Value:
    text: str
    # The class that gives it its colour and its sign.
    tone: str = ""
    # Empty if it is the only value, and a recorded stack has it.
    where: str = ""


NOT_RUN, ABSENT = Value("not run", "absent"), Value("not taken", "absent")


@dataclass(frozen=True)
class Reading:
    name: str
    kind: str
    values: Sequence[Value]


def readings(content: Content, job_id: str, only: Sequence[str] = ()) -> list[Reading]:
    results = [result for _, result in content.tried(job_id)]
    return [
        Reading(
            name.removesuffix(HARDWARE),
            min((each.kind_of(name) for each in results if each.ran), key=KINDS.index, default=""),
            of_reading(content, job_id, name),
        )
        for name in only or names_in(results)
    ]


def names_in(results: Iterable[Result]) -> list[str]:
    """The outcome is left out where it only says that the other readings were taken."""
    results = list(results)
    names = dict.fromkeys(name for each in results for name in each.readings if name != OUTCOME)
    is_plain = names and all(value_of(result, OUTCOME) == COMPLETED for result in results)
    return list(names) if is_plain else [OUTCOME, *names]


def of_reading(content: Content, job_id: str, reading: str) -> list[Value]:
    """A stack that did not take the reading is left out, unless that is itself the change."""
    change = content.changes.get((job_id, reading))
    absence_counts = change and any(value.text == NOT_TAKEN for value in change.values)

    def value(result: Result) -> Value | None:
        if reading == OUTCOME and result.state is State.BROKEN:
            return Value("broken", "absent")
        if reading in result.readings:
            return plain(reading, result.readings[reading], result.state)
        return ABSENT if absence_counts else None

    return distinct(content, job_id, value)


def plain(reading: str, text: str, state: State = State.COMPLETED) -> Value:
    if reading == OUTCOME and state is not State.COMPLETED:
        return Value(text, state.value)
    if (reading, text) == (OUTCOME, AS_DOCUMENTED):
        return Value(text, "kept")
    # What a reader scans for is a yes or an error.
    if text == "true":
        return Value(text, "yes")
    return Value(text, "error" if "ERROR" in text or text.startswith("cudaError") else "")


def distinct(content: Content, job_id: str, value: Callable[[Result], Value | None]) -> list[Value]:
    """What `value` makes of each stack's result, from the oldest stack on."""
    if not (tried := content.tried(job_id)):
        return [NOT_RUN]
    # Stacks that read alike share one result.
    made = {key: value(result) for key, result in {id(r): r for _, r in tried}.items()}
    showing = collected((each, s) for s, result in tried if (each := made[id(result)]))
    if len(showing) == 1:
        [(only, samples)] = showing.items()
        is_recorded = any(sample.name not in content.run_names for sample in samples)
        return [only if is_recorded else replace(only, where=_where(content, samples, ""))]

    recorded = [[s for s in each if s.name not in content.run_names] for each in showing.values()]
    told = _told_apart(recorded, content.case_of(job_id).needs.loads, tried[0][1].scope)
    return [
        Value(
            each.text,
            f"v{place % COLOURS}" if each.tone in ("", "yes", "no", "error") else each.tone,
            _where(content, samples, told[place]),
        )
        for place, (each, samples) in enumerate(showing.items())
    ] or [ABSENT]


def _told_apart(
    groups: Sequence[Sequence[Sample]], loads: Sequence[str], scope: Scope
) -> list[str]:
    """By their versions where those suffice, and else by their names."""
    among = [sample.stack for group in groups for sample in group]

    def words(group: Sequence[Sample]) -> str:
        if scope is Scope.OPENCL:
            return ", ".join(sorted({" + ".join(s.stack.opencl_names) for s in group}))
        return versions.telling([sample.stack for sample in group], among, loads)

    told = [words(group) if group else "" for group in groups]
    return [
        each if each and told.count(each) == 1 else ", ".join(sample.name for sample in group)
        for each, group in zip(told, groups, strict=True)
    ]


def _where(content: Content, samples: Iterable[Sample], recorded: str) -> str:
    runs = [content.label(sample) for sample in samples if sample.name in content.run_names]
    return "; ".join(filter(None, [recorded, *runs]))
