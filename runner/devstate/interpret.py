"""Reads what a probe process left behind as a result. Pure."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from devstate.model.results import (
    AS_DOCUMENTED,
    COMPLETED,
    HARDWARE,
    OUTCOME,
    Result,
    Scope,
    State,
    Violation,
)
from devstate.model.stack import Node
from devstate.plan import NO_DEVICES, Job
from devstate.system.child import MAX_EVENT_BYTES, Ended, Event

# Under no devices a case is expected to be refused, and this reading says how.
REFUSAL = "first failure"


def _blank(job: Job, state: State) -> Result:
    return Result(job.id, state, {}, job.case.scope, job.gpus, bool(job.case.undefined))


def not_run(job: Job, reason: str) -> Result:
    return replace(_blank(job, State.NOT_RUN), reason=reason)


def broken(job: Job, reason: str) -> Result:
    return replace(
        _blank(job, State.BROKEN), readings={OUTCOME: f"broken: {reason}"}, reason=reason
    )


def interpret(job: Job, ended: Ended, node: Node) -> Result:
    result = _interpret(job, ended, node)
    went_wrong = result.state is State.BROKEN or (
        result.state is not State.NOT_RUN and ended.how != "exit 0" and not ended.named("broken")
    )
    return replace(result, output=ended.output if went_wrong else "", survivors=ended.survivors)


def _interpret(job: Job, ended: Ended, node: Node) -> Result:
    if reason := _why_not_run(job, ended, node):
        return not_run(job, reason)
    if reason := _why_untrustworthy(job, ended, node):
        return broken(job, reason)
    if job.mask_kind == NO_DEVICES:
        return _without_devices(job, ended)

    failed, documented = ended.named("violated"), bool(job.case.documented)
    checks = len(failed) + len(ended.named("held"))
    readings = _readings(ended.events)
    crash = _crash(ended)
    if checks and not documented:
        return broken(job, "checks a promise but cites no source with Documented()")
    # A promise that was seen to fail stands, whatever went wrong after it.
    if not failed and (reason := _why_set_up_failed(ended)):
        return broken(job, reason)
    if not crash and not checks and (documented or not readings):
        return broken(job, "checks nothing")

    violations = [_violation(job, event) for event in failed]
    if failed:
        summaries = list(dict.fromkeys(map(_summary, failed)))
        # Otherwise a known violation would excuse a new crash behind it.
        if crash and not ended.named("broken"):
            summaries.append(f"then {crash}")
        state, outcome = State.VIOLATED, "violated: " + "; ".join(summaries)
    elif crash and documented and not job.case.undefined:
        violations = [Violation("the probe", "to complete", crash)]
        state, outcome = State.VIOLATED, f"violated: {crash}"
    elif crash:
        state, outcome = State.CRASHED, crash
    else:
        state, outcome = State.COMPLETED, AS_DOCUMENTED if documented else COMPLETED
    return replace(
        _blank(job, state),
        readings={OUTCOME: outcome, **readings},
        checks=checks,
        violations=tuple(violations),
    )


def _why_not_run(job: Job, ended: Ended, node: Node) -> str:
    if ended.named("violated"):
        return ""
    outside = re.search(r"devstate-simulator: (outside the model: .*)", ended.output)
    if node.simulated and outside:
        return outside[1]
    library = re.search(r"error while loading shared libraries: (\S+): cannot open", ended.output)
    if library and not ended.events and not library[1].startswith("libcuda"):
        return f"needs {library[1]}"
    return next((event["reason"] or "skipped itself" for event in ended.named("not-run")), "")


def _why_untrustworthy(job: Job, ended: Ended, node: Node) -> str:
    if symbol := ended.missing_symbol:
        return f"missing symbol {symbol}"
    if ended.how == "flood":
        return f"wrote more than {MAX_EVENT_BYTES >> 20} MiB of events"
    if ended.how == "SIGXFSZ" or "devstate: cannot write an event" in ended.output:
        return "could not write its events"
    if ended.named("junk"):
        return "wrote junk into its stream of events"
    if not ended.named("start"):
        return f"{ended.how} before the case began"
    for name, path in ended.libraries.items():
        discovered = node.libraries.get(name, path)
        if path != discovered and not (name == "libcuda" and job.case.needs.libcuda):
            return f"loaded {path}, not {discovered}"
    return ""


def _why_set_up_failed(ended: Ended) -> str:
    for event in ended.named("broken"):
        return f"set-up failed: {event['text']} gave {event['seen']}"
    begun, finished = (Counter(e["text"] for e in ended.named(n)) for n in ("set-up", "ready"))
    unfinished = list(begun - finished)
    if unfinished and not ended.named("end"):
        return f"{ended.how} in set-up: {unfinished[-1]}"
    return ""


def _crash(ended: Ended) -> str:
    if not ended.named("end"):
        return ended.how
    return "" if ended.how == "exit 0" else f"{ended.how} at exit"


def _readings(events: Iterable[Event]) -> dict[str, str]:
    readings = {}
    taken = Counter([OUTCOME])
    for event in events:
        if event["event"] == "reading":
            taken[event["name"]] += 1
            again = f" #{taken[event['name']]}" if taken[event["name"]] > 1 else ""
            suffix = HARDWARE if event["kind"] == "hardware" else ""
            readings[event["name"] + again + suffix] = event["value"]
    return readings


def _violation(job: Job, event: Event) -> Violation:
    where = Path(event["where"])
    where = where.relative_to(job.case.root) if where.is_relative_to(job.case.root) else where
    return Violation(event["text"], event["expected"], event["seen"], str(where))


def _summary(event: Event) -> str:
    """Numbers stay out, since an id or an address would make one violation look like many."""
    return event["text"] + (f" is {event['seen']}" if event["symbolic"] != "no" else "")


def _without_devices(job: Job, ended: Ended) -> Result:
    events = list(ended.events)
    first = next((e for e in events if e["event"] in ("violated", "broken")), None)
    if first is None:
        crash, refusal = _crash(ended), "none"
    else:
        events = events[: events.index(first)]
        crash, refusal = "", first["seen"] if first["symbolic"] != "no" else first["text"]
    return replace(
        _blank(job, State.CRASHED if crash else State.COMPLETED),
        readings={OUTCOME: crash or COMPLETED, **_readings(events), REFUSAL: refusal},
        scope=Scope.HOST,
    )
