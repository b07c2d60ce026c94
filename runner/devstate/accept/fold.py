"""Folds a run into expectations. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from devstate.judging.references import differing, narrowed, nearest
from devstate.model.costs import least
from devstate.model.ending import Ending
from devstate.model.errors import BadInput
from devstate.model.expectations import Expectations, Record
from devstate.model.record import Run
from devstate.model.results import OF_THE_NODE, OUTCOME, VIOLATED, Obstacle, Result, State
from devstate.model.stack import Stack
from devstate.output.text import some_of


@dataclass(frozen=True)
class Change:
    id: str
    stack: str
    old: Record | None
    new: Record
    # What this stack read, or else the nearest recorded one.
    before: Mapping[str, str]
    # By reading, the crashes and hangs that it brings in.
    crashes: Mapping[str, Ending]


def fold(
    run: Run,
    results: Iterable[Result],
    into: Expectations,
    beneath: Expectations | None,
    reason: str,
) -> tuple[Expectations, list[Change]]:
    """`beneath` is the shipped folder when `into` is a user's own.

    A case that was not run is recorded only if it is lost, and only in a user's folder.
    """
    if run.node.simulated:
        raise BadInput("a simulated run is no evidence of what hardware does")
    if not run.complete:
        raise BadInput("the run is partial: finish it with `check --resume`")
    if beneath is None and "LD_PRELOAD" in run.node.variables:
        raise BadInput("a run under LD_PRELOAD belongs in a folder of your own: give --expected")
    stacks, cases = dict(into.stacks), {id_: dict(records) for id_, records in into.cases.items()}
    costs = {id_: dict(figures) for id_, figures in into.costs.items()}
    changes, refusals = [], []
    # Knows the names of the stacks so far.
    named = Expectations(dict(stacks))
    for result in results:
        stack = run.node.stack_of(result)
        if result.state is State.NOT_RUN and (beneath is None or not result.lost):
            continue
        try:
            _require_recordable(result, shipped=beneath is None)
            excuse = _reason_for(result, stack, into, beneath, reason)
        except BadInput as refusal:
            refusals.append(f"{result.id} {refusal}")
            continue
        name = named.name_for(stack)
        old = into.cases.get(result.id, {}).get(name)
        readings = result.all_readings
        if beneath is None:
            readings = {n: value for n, value in readings.items() if not n.endswith(OF_THE_NODE)}
            if result.costs:
                figures = costs.setdefault(result.id, {})
                figures[name] = least(figures.get(name, {}), result.costs)
        new = Record(readings, excuse)
        if stacks.get(name) != (whole := stack.completed_by(stacks.get(name, stack))):
            stacks[name] = whole
            named = Expectations(dict(stacks))
        if new != old:
            cases.setdefault(result.id, {})[name] = new
            near = nearest(into, result, stack) or nearest(beneath or into, result, stack)
            before = old.readings if old else near.record.readings if near else {}
            crashes = {
                reading: ending
                for reading, ending in result.crashes.items()
                if excuse or before.get(reading) != new.readings[reading]
            }
            changes.append(Change(result.id, name, old, new, before, crashes))
    if refusals:
        more = f" (and {len(refusals) - 1} more: {_ids(refusals[1:])})" if refusals[1:] else ""
        raise BadInput(f"nothing accepted: {refusals[0]}{more}")
    return Expectations(stacks, cases, costs), changes


def _ids(refusals: list[str]) -> str:
    return some_of([refusal.split()[0] for refusal in refusals], 8)


def _require_recordable(result: Result, shipped: bool) -> None:
    if result.rerun is not None:
        raise BadInput("is flaky, so it has no value to record; leave it out with -k")
    if result.after and shipped:
        raise BadInput("reads otherwise alone than after other cases; leave it out with -k")
    if result.state is State.BROKEN and (shipped or result.obstacle is Obstacle.SICK_NODE):
        raise BadInput(f"is broken ({result.reason}); leave it out with -k")


def _on_this_stack(expectations: Expectations, result: Result, stack: Stack) -> Record | None:
    return expectations.cases.get(result.id, {}).get(expectations.name_for(stack))


def _reason_for(
    result: Result, stack: Stack, into: Expectations, beneath: Expectations | None, given: str
) -> str:
    """The reason to record: the one given, one that already covers the result, or none."""
    shipped = beneath or Expectations()
    old = _on_this_stack(into, result, stack) or _on_this_stack(shipped, result, stack)
    overwritten = differing(result, old.readings) if old else []
    # Where the arguments are undefined or generated, a crash is a reading like any other.
    may_crash = result.undefined or bool(result.function)
    sound = result.state is State.COMPLETED or (result.state is State.CRASHED and may_crash)

    def reason_of(record: Record) -> str:
        """Where a promise is withdrawn, the same behaviour needs no excuse."""
        withdrawn = sound and record.readings[OUTCOME].startswith(VIOLATED)
        return "" if withdrawn and beneath is None else record.reason

    if old and not overwritten and (sound or old.reason):
        return reason_of(old)
    if overwritten and not given:
        raise BadInput("would overwrite a recorded value; say why with --reason")

    # A user's reason holds on its own hardware. The shipped ones say what CUDA does anywhere.
    ours = nearest(into, result, stack, same_hardware=beneath is not None)
    references = [nearest(shipped, result, stack), ours]
    for reference in filter(None, references):
        agrees = not differing(result, narrowed(reference, result, stack).record.readings)
        if agrees and (sound or reference.record.reason):
            other_hardware = reference.stack.gpu != stack.gpu
            return "" if sound and other_hardware else reason_of(reference.record)
    if not sound:
        if not given:
            raise BadInput(f"is {result.all_readings[OUTCOME]!r}; excuse it with --reason")
        return given
    if overwritten:
        # A promise that is kept again needs no excuse.
        mended = all(result.kind_of(name) == "documented" for name in overwritten)
        return "" if mended else given
    # What a new stack reads is a plain fact in the shipped folder, and a difference in a user's.
    return given if beneath is not None and any(references) else ""
