"""A function's card: what it waits for and leaves behind, where it works, and what has changed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from devstate.explain import changes, effects
from devstate.explain.knowledge import Answer, Knowledge, Line, Section
from devstate.model import waits
from devstate.model.catalogue import Case
from devstate.model.counts import collected
from devstate.model.functions import CONTROL, RESULT, SUCCESSES, Function
from devstate.model.grounds import Ground
from devstate.model.ids import SWEEP
from devstate.model.results import COMPLETED, OUTCOME
from devstate.model.stack import Stack
from devstate.output import calls, validity, versions
from devstate.output.calls import BREAKS, FORKED
from devstate.output.text import listed
from devstate.output.validity import Readings

_FIRST_CALL, _CAPTURE = f"{SWEEP}.AsFirstCall", f"{SWEEP}.DuringGlobalCapture"
_FIRST_WAIT = f"{SWEEP}.FirstWait"
# The driver reads the mask as it starts.
_STARTS, _MAKES_CONTEXT = "freezes the mask", "creates the primary context"
# The readings that the opening sentence rests on.
_HEADLINE = {
    CONTROL: (RESULT,),
    waits.WAITS_FOR: tuple(each.reading for each in waits.Trait if each.table == waits.WAITS_FOR),
    waits.HOLDS_UP: tuple(each.reading for each in waits.Trait if each.table == waits.HOLDS_UP),
    _FIRST_WAIT: (calls.FIRST_WAIT,),
    _FIRST_CALL: (_STARTS, _MAKES_CONTEXT, FORKED),
    _CAPTURE: (RESULT, BREAKS),
}
# The sweep gives a call one kind of memory. These tables show what it waits for with the others.
_BY_MEMORY = {
    "cu(da)?Memcpy": "waits.Copy",
    "cu(da)?Memset": "waits.Memset",
    "cudaFree$": "waits.Free",
}
# By section: each question, with the table and the reading that answer it.
_QUESTIONS = {
    "As the first call of a process, with null handles": (
        ("works", "AsFirstCall", RESULT),
        ("starts the driver", "AsFirstCall", _STARTS),
        ("makes a context", "AsFirstCall", _MAKES_CONTEXT),
        ("poisons a fork", "AsFirstCall", FORKED),
    ),
    "During a stream capture": (
        ("in global mode", "DuringGlobalCapture", BREAKS),
        ("in thread-local mode", "DuringThreadLocalCapture", BREAKS),
        ("in relaxed mode", "DuringRelaxedCapture", BREAKS),
        ("beside another thread's, global", "BesideGlobalCapture", BREAKS),
    ),
    "Does it work?": (
        ("with a context", "WithContext", RESULT),
        ("on a thread with none", "OnThreadWithoutContext", RESULT),
        ("in a forked child", "InForkedChild", RESULT),
        ("after a reset, with null handles", "AfterReset", RESULT),
        ("after a kernel has faulted", "AfterStickyError", RESULT),
    ),
}


def answer(function: Function, knowledge: Knowledge) -> Answer:
    cases = knowledge.about(function.name)
    rows = [case for case in cases if function.name in (case.function, case.id.partition("/")[2])]
    control = _by_stack(CONTROL, function, knowledge)
    sections = [
        Section("What it waits for", [*_waiting(function, knowledge)]),
        Section("What a valid call does", [*effects.lines(function, control.values())]),
        *(Section(t, [*_asked(asked, function, knowledge)]) for t, asked in _QUESTIONS.items()),
        Section("What changed between versions", [*changes.lines(rows, knowledge.recorded)]),
        Section("Cases that call it", [*_written(cases, rows, knowledge)]),
    ]
    summary = [opening(function, knowledge), function.prototype]
    return Answer(function.name, [*filter(None, summary)], [s for s in sections if s.lines])


def opening(function: Function, knowledge: Knowledge) -> str:
    """One sentence, and the versions on which all of it holds."""
    if function.excluded:
        return f"{function.name} is not recorded, as the sweep leaves it out: {function.excluded}."
    tables = {table: _by_stack(table, function, knowledge) for table in _HEADLINE}
    seen = {
        name: {table: each[name] for table, each in tables.items() if name in each}
        for name in sorted(set[str]().union(*tables.values()))
    }
    if not seen:
        return f"{function.name} has never run on hardware."
    stacks = knowledge.recorded.stacks
    newest = max(seen, key=lambda name: (len(seen[name]), stacks[name].recency))
    waiting = waits.of(knowledge.recorded, function.name, stacks[newest])
    words = waiting.words if waiting else "succeeds with a context"
    first_wait = seen[newest].get(_FIRST_WAIT, {}).get(calls.FIRST_WAIT, "")
    if waiting and _by_memory(function):
        words += ", though that may differ with the kind of memory"
    elif waiting and not waiting.blocks and first_wait.isdigit():
        words += f", until call {first_wait} in a context waits for the device"
    sentence = "; ".join(_clauses(seen[newest], words))
    rests_on = [
        Ground(name, readings[name], (calls.situation(table),))
        for table, readings in seen[newest].items()
        for name in (OUTCOME, *_HEADLINE[table])
        if name in readings
    ]
    by_situation = {
        name: {calls.situation(table): readings for table, readings in rows.items()}
        for name, rows in seen.items()
    }
    swept = (case for case in knowledge.about(function.name) if case.function)
    case = next(swept, Case(f"{CONTROL}/{function.name}", ""))
    held = validity.in_words(case, rests_on, by_situation, stacks)
    invalid = function.invalid and f"The sweep has no valid call for it: {function.invalid}."
    return " ".join(filter(None, [f"{function.name} {sentence}.", held, invalid]))


def _written(cases: Iterable[Case], rows: Sequence[Case], knowledge: Knowledge) -> Iterator[Line]:
    """Those with a symptom come first, since people have met them."""
    # The sections above tell what the tables of calls read.
    written = (case for case in cases if not case.function and not calls.situation(case.id))
    for case in sorted(written, key=lambda case: not case.symptoms):
        wanted = case.id if case in rows else case.table
        yield Line(partial(knowledge.statement, wanted), case=case.id)


def _by_stack(table: str, function: Function, knowledge: Knowledge) -> dict[str, Readings]:
    records = knowledge.recorded.cases.get(f"{table}/{function.name}", {})
    return {name: record.readings for name, record in records.items() if record.ran}


def _clauses(rows: Mapping[str, Readings], if_valid: str) -> Iterator[str]:
    """The first follows the function's name."""
    control = rows.get(CONTROL, {})
    is_valid = control.get(RESULT) in SUCCESSES
    yield if_valid if is_valid else "has no recorded call that succeeds with a context"
    if first := rows.get(_FIRST_CALL):
        told = {name: first[name] for name in (OUTCOME, *_HEADLINE[_FIRST_CALL]) if name in first}
        verbs = calls.verbs(told) or ["does not start the driver"]
        yield f"as the first call of a process it {listed(verbs)}"
    if is_valid and _CAPTURE in rows:
        yield f"during a stream capture it {_in_capture(rows[_CAPTURE], control)}"


def _in_capture(readings: Readings, control: Readings) -> str:
    if readings[OUTCOME] != COMPLETED:
        return calls.verb(OUTCOME, readings[OUTCOME])
    result, breaks = readings.get(RESULT, ""), readings.get(BREAKS) == "true"
    if result in SUCCESSES:
        return "succeeds, but breaks the capture" if breaks else "works"
    if breaks:
        return "is refused, and breaks the capture"
    if result == control.get(RESULT):
        return "is not known to work, as the sweep's call fails anyway"
    if "capture" in result.lower():
        return f"is refused with {result}"
    return f"is refused with {result}, given objects from before the capture"


def _by_memory(function: Function) -> str:
    return next((table for name, table in _BY_MEMORY.items() if re.match(name, function.name)), "")


def _waiting(function: Function, knowledge: Knowledge) -> Iterator[Line]:
    found = waits.of(knowledge.recorded, function.name)
    if not found:
        return
    yield Line(found.words, "while a kernel runs")
    if (table := _by_memory(function)) in knowledge.tables:
        yield Line(f"{knowledge.statement(table)} ({table})", "by kind of memory")
    questions = (
        ("when called many times", "FirstWait", calls.FIRST_WAIT),
        ("keeps to its stream's order", "InStreamOrder", calls.IN_ORDER),
    )
    yield from _asked(questions, function, knowledge)
    stacks = knowledge.recorded.stacks
    read = [stacks[name] for name in _by_stack(waits.WAITS_FOR, function, knowledge)]
    since = " ".join(changes.of_waiting(function.name, knowledge.recorded))
    yield Line(since or f"no change seen on {versions.covered(read, read)}", "since when")


def _asked(
    questions: Iterable[tuple[str, str, str]], function: Function, knowledge: Knowledge
) -> Iterator[Line]:
    """The newest stack's answer, and then any others with their versions."""
    stacks, control = knowledge.recorded.stacks, _by_stack(CONTROL, function, knowledge)
    for label, table, reading in questions:
        rows = _by_stack(f"{SWEEP}.{table}", function, knowledge)
        names = sorted(rows, key=lambda name: stacks[name].recency, reverse=True)
        replies = ((_reply(reading, rows[n], control.get(n, {})), stacks[n]) for n in names)
        if by_reply := collected(pair for pair in replies if pair[0]):
            yield Line(_with_exceptions(by_reply), label)


def _with_exceptions(by_reply: Mapping[str, Sequence[Stack]]) -> str:
    among = [stack for group in by_reply.values() for stack in group]
    usual, *others = by_reply
    return "; ".join([usual, *(f"on {versions.telling(by_reply[o], among)}: {o}" for o in others)])


def _reply(reading: str, readings: Readings, control: Readings) -> str:
    if readings[OUTCOME] != COMPLETED:
        return f"it {calls.verb(OUTCOME, readings[OUTCOME]) or 'fails a check'}"
    if reading not in readings:
        return ""
    value = readings[reading]
    if reading == BREAKS:
        return f"it {_in_capture(readings, control)}"
    if reading == calls.FIRST_WAIT:
        return f"it {calls.verb(reading, value)}"
    if reading == RESULT:
        return "yes" if value in SUCCESSES else f"no, {value}"
    return "yes" if calls.verb(reading, value) else "no"
