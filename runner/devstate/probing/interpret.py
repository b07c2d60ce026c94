"""Reads what a probe process left behind as a result. Pure.

The runner knows a built probe only through this contract, which is at version 1. For a script, see
model/script.py.

    catalogue    NAME.cases.json beside the program: its executable, toolkit, api (the libraries
                 that it links), any variant, and its tables, each with a case's id, claim and
                 source, its distinct sets of needs, and which set each row has
    command      PROGRAM --gtest_filter=ID, or PROGRAM --cases ID... for cases that declare the
                 same Shares()
    environment  CUDA_VISIBLE_DEVICES; DEVSTATE_GPUS, the UUIDs of the GPUs given; DEVSTATE_EVENTS,
                 a file to append events to; and what the case's needs set
    ending       an exit status, a signal or a hang; after "end", anything but status 0 is trouble
                 at exit

An event is a line with one JSON object of strings, at most 8 MiB in all. Its "event" is one of:

    library                name, path: a CUDA library that is loaded
    start, end             the case's body began, and returned
    reading                kind (observed or hardware), name, value
    cost                   name, unit (ns, ns a call or bytes), amount
    held, violated         text; if violated also expected, seen, symbolic, where. With "data", the
                           check is of what memory holds, and needs no citation
    set-up, ready, broken  text: a step began, worked or failed; if broken also seen, where
    child-ended            ending: how a forked child ended
    not-run                reason, which starts "needs an argument from FUNCTION" if that one is
                           missing or refused; it excuses no crash
    turn                   id, at (monotonic nanoseconds): the events that follow are this case's
    unfit                  reason: why the process ends before its last case

Under --cases the ending belongs to the last case that began, and the runner starts a new process
for the rest. Before each case but the first, the probe prints "devstate: next case" between two
bytes 0x1E. That starts the case's own timeout, and drops the output of the one before.
"""

import itertools
import json
import re
import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from devstate.model import schema, storage
from devstate.model.costs import Cost, Unit, least
from devstate.model.ending import CLEAN, Ending, Stop
from devstate.model.ids import NO_DEVICES
from devstate.model.libraries import with_linked
from devstate.model.results import (
    AS_DOCUMENTED,
    COMPLETED,
    HARDWARE,
    OBSERVED,
    OUTCOME,
    THEN,
    VIOLATED,
    WRONG_DATA,
    Obstacle,
    Result,
    Scope,
    State,
    Violation,
)
from devstate.model.stack import Node
from devstate.probing.plan import Job
from devstate.system.child import MAX_EVENT_BYTES, Ended, Event

# A result has to fit on a line of a run file, even with the readings of a rerun.
MAX_RESULT_BYTES = storage.MAX_LINE // 4
# JSON takes up to 12 for one, and an event's text can stand twice in its result, between keys.
_MOST_BYTES_A_CHARACTER = 32
# Under no devices a case is expected to be refused, and this reading says how.
REFUSAL = "first failure"
# What devstate/process.h requires of the other end of a channel.
_CHANNEL_CHECKS = ("other_process_listens", "other_process_answered")


def _blank(job: Job, state: State) -> Result:
    case = job.case
    result = Result(job.id, state, {}, case.scope, job.used_gpus, bool(case.undefined))
    modes = tuple(sorted(mode.value for mode in case.depends_on))
    loads = with_linked(case.needs.loads)
    return replace(result, grows=case.grows, own=case.own, depends_on=modes, loads=loads)


def not_run(job: Job, reason: str, obstacle: Obstacle | None = None) -> Result:
    return replace(_blank(job, State.NOT_RUN), reason=reason, obstacle=obstacle)


def broken(job: Job, reason: str, obstacle: Obstacle | None = None) -> Result:
    readings = {OUTCOME: f"{State.BROKEN.value}: {reason}"}
    return replace(_blank(job, State.BROKEN), readings=readings, reason=reason, obstacle=obstacle)


def interpret(job: Job, ended: Ended, node: Node) -> Result:
    ended = _without_closed_channels(ended)
    result = _not_run(job, ended, node) or _untrustworthy(job, ended, node) or _ran(job, ended)
    if _is_too_large(result, ended):
        result = broken(job, f"read more than {MAX_RESULT_BYTES >> 20} MiB")
    went_wrong = result.state is State.BROKEN or (
        result.state is not State.NOT_RUN and ended.ending != CLEAN and not ended.named("broken")
    )
    if not went_wrong and not ended.survivors:
        return result
    return replace(result, output=ended.output if went_wrong else "", survivors=ended.survivors)


def _is_too_large(result: Result, ended: Ended) -> bool:
    """Encoding is slow, and nearly every case says far too little to need it."""
    characters = sum(len(text) for event in ended.events for text in event.values())
    if characters * _MOST_BYTES_A_CHARACTER <= MAX_RESULT_BYTES:
        return False
    return len(json.dumps(schema.encode(result))) > MAX_RESULT_BYTES


def turns_in(jobs: Sequence[Job], ended: Ended) -> list[Ended]:
    """What a shared process left behind for each job that it reached, and at least the first.

    Its ending and its output belong to the last of them.
    """
    starts: list[int] = []
    for place, event in enumerate(ended.events):
        is_turn = event["event"] == "turn" and len(starts) < len(jobs)
        if is_turn and event["id"] == jobs[len(starts)].case.id:
            starts.append(place)
    if not starts:
        return [ended]
    common = ended.events[: starts[0]]
    earlier = [Ended(CLEAN, common + ended.events[a:b]) for a, b in itertools.pairwise(starts)]
    return [*earlier, replace(ended, events=common + ended.events[starts[-1] :])]


def _without_closed_channels(ended: Ended) -> Ended:
    """A child that outlives a crashed probe finds its channel closed, which would hide why."""
    if ended.ending.stop not in (Stop.SIGNAL, Stop.HANG):
        return ended
    kept = (event for event in ended.events if event.get("text") not in _CHANNEL_CHECKS)
    return replace(ended, events=tuple(kept))


def _ran(job: Job, ended: Ended) -> Result:
    if job.mask_kind == NO_DEVICES:
        return _without_devices(job, ended)
    case, failed = job.case, ended.named("violated")
    checks = len(failed) + len(ended.named("held"))
    readings = _readings(ended.events)
    try:
        costs = _costs(ended)
    except ValueError:
        return broken(job, "gave a cost with an unknown unit, or an amount that is no count")
    # A failed set-up ends the process, which is no crash.
    crash = None if ended.named("broken") else _crash(ended)
    # What a user checks is a promise that they need, whoever has made it.
    uncited = bool(checks) and not (case.documented or case.implied)
    only_data = all("data" in event for event in (*failed, *ended.named("held")))
    if uncited and not case.own and not only_data:
        return broken(job, "checks a promise but cites no source with Documented()")
    # A check that was seen to fail stands, whatever went wrong after it.
    if not failed and (reason := _why_set_up_failed(ended)):
        return replace(broken(job, reason), crash=crash)
    if not crash and not checks and (case.documented or case.implied or not (readings or costs)):
        lost = _lost_child(ended.events)
        return broken(job, f"{lost} before any check" if lost else "checks nothing")

    promised = (bool(case.documented) or uncited) and not job.unpromised
    violations = [_violation(job, event) for event in failed if promised]
    state = State.CRASHED if crash else State.COMPLETED
    if failed:
        # With the crash in it, a known violation does not excuse a new crash behind it.
        what = "; ".join(dict.fromkeys(map(_summary, failed))) + (f"{THEN}{crash}" if crash else "")
        outcome = (VIOLATED if promised else OBSERVED) + what
    elif crash and promised and not case.undefined:
        violations = [Violation("the probe", "to complete", str(crash))]
        outcome = f"{VIOLATED}{crash}"
    else:
        outcome = str(crash or (AS_DOCUMENTED if promised and not uncited else COMPLETED))
    result = replace(
        _blank(job, State.VIOLATED if violations else state),
        readings={OUTCOME: outcome, **readings},
        checks=checks if promised else 0,
        violations=tuple(violations),
        crash=crash,
        unpromised=job.unpromised,
        costs=costs,
    )
    is_silent = all(event["event"] == "start" for event in ended.events)
    gave_up = case.program.is_script and is_silent and ended.ending.stop is Stop.EXIT
    return result.as_given_up() if gave_up else result


def _not_run(job: Job, ended: Ended, node: Node) -> Result | None:
    if ended.named("violated"):
        return None
    outside = re.search(r"devstate-simulator: (outside the model: .*)", ended.output)
    if node.simulated and outside:
        return not_run(job, outside[1], Obstacle.OUTSIDE_MODEL)
    if (library := ended.missing_library) and not library.startswith("libcuda"):
        return not_run(job, f"needs {library}")
    # Saying so excuses no crash. A parent whose child said so only fails in set-up.
    if (skips := ended.named("not-run")) and (ended.ending == CLEAN or ended.named("broken")):
        reason = skips[0]["reason"] or "skipped itself"
        lacked = re.match(r"needs an argument from (\w+)", reason)
        return replace(not_run(job, reason), lacked_function=lacked[1] if lacked else "")
    return None


def _untrustworthy(job: Job, ended: Ended, node: Node) -> Result | None:
    if symbol := ended.missing_symbol:
        return replace(broken(job, f"missing symbol {symbol}"), lacked_function=symbol)
    if ended.ending.stop is Stop.FLOOD:
        return broken(job, f"wrote more than {MAX_EVENT_BYTES >> 20} MiB of events")
    too_large = ended.ending == Ending(Stop.SIGNAL, signal.SIGXFSZ)
    if too_large or "devstate: cannot write an event" in ended.output:
        return broken(job, "could not write its events")
    if ended.named("junk"):
        return broken(job, "wrote junk into its stream of events")
    if not ended.named("start"):
        return replace(broken(job, f"{ended.ending} before the case began"), crash=ended.ending)
    needs = job.case.needs
    names = ("cudart", *needs.loads) if needs.libcuda else ("cuda", "cudart", *needs.loads)
    for name in names:
        path, discovered = ended.libraries.get(f"lib{name}"), node.libraries.get(f"lib{name}")
        if path and discovered and path != discovered:
            return broken(job, f"loaded {path}, not {discovered}")
    return None


def _why_set_up_failed(ended: Ended) -> str:
    for event in ended.named("broken"):
        reason = f"set-up failed: {event['text']} gave {event['seen']}"
        lost = _lost_child(ended.events[: ended.events.index(event)])
        return f"{reason}, after {lost}" if lost else reason
    begun, finished = (Counter(e["text"] for e in ended.named(n)) for n in ("set-up", "ready"))
    unfinished = list(begun - finished)
    if unfinished and not ended.named("end"):
        return f"{ended.ending} in set-up: {unfinished[-1]}"
    return ""


def _lost_child(events: Sequence[Event]) -> str:
    """What became of the last forked child that did not end well."""
    for event in reversed(events):
        if event["event"] == "child-ended" and (ending := Ending.parse(event["ending"])):
            return "a child hung" if ending.hung else f"a child ended by {ending}"
    return ""


def _crash(ended: Ended) -> Ending | None:
    if not ended.named("end"):
        return ended.ending
    return None if ended.ending == CLEAN else replace(ended.ending, at_exit=True)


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


def _costs(ended: Ended) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}
    for event in ended.named("cost"):
        name, cost = event["name"], Cost(Unit(event["unit"]), int(event["amount"]))
        costs.update(least({name: costs.get(name, cost)}, {name: cost}))
    return costs


def _violation(job: Job, event: Event) -> Violation:
    where = Path(event["where"])
    where = where.relative_to(job.case.root) if where.is_relative_to(job.case.root) else where
    return Violation(event["text"], event["expected"], event["seen"], str(where))


def _summary(event: Event) -> str:
    """Numbers stay out, since an id or an address would make one violation look like many."""
    if "data" in event:
        return WRONG_DATA + event["text"]
    return event["text"] + (f" is {event['seen']}" if event["symbolic"] != "no" else "")


def _without_devices(job: Job, ended: Ended) -> Result:
    events = list(ended.events)
    first = next((e for e in events if e["event"] in ("violated", "broken")), None)
    if first is None:
        crash, refusal = _crash(ended), "none"
    else:
        events = events[: events.index(first)]
        crash, refusal = None, first["seen"] if first["symbolic"] != "no" else first["text"]
    return replace(
        _blank(job, State.CRASHED if crash else State.COMPLETED),
        readings={OUTCOME: str(crash or COMPLETED), **_readings(events), REFUSAL: refusal},
        scope=Scope.HOST,
        crash=crash,
    )
