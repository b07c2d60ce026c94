"""Says in one sentence what a case shows, and works out on which versions that holds. Pure.

The sentence is the first of the case's claim, if a promise or the readings that the claim names
bear it out on some stack. Otherwise, and for costs, it is made from the newest recording, so it is
never stale.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from devstate.model.catalogue import Case
from devstate.model.costs import Costs
from devstate.model.counts import counted, grouped
from devstate.model.expectations import Expectations
from devstate.model.grounds import Ground
from devstate.model.ids import NO_DEVICES, JobId
from devstate.model.results import AS_DOCUMENTED, COMPLETED, HARDWARE, OUTCOME, SIGNATURE
from devstate.model.stack import Stack
from devstate.output import calls, handles, validity, versions
from devstate.output.text import listed
from devstate.output.validity import Readings, Rows

READINGS_TOLD = 4
# By the column "support" of cases/evidence.tsv.
_SUPPORT = {
    "confirmed": "but public tests or reports confirm it",
    "confirmed in part": "but public tests or reports confirm part of it",
    "documented only": "and only the documentation supports it",
    "open": "and nothing public settles it",
}

Evidence = Mapping[str, tuple[str, str]]


@dataclass(frozen=True)
class Statement:
    sentence: str
    # Where it holds and what happens elsewhere, or that it never ran and what supports it.
    versions: str
    # What the claim says besides.
    detail: str = ""
    ran: bool = True
    # False if the sentence is made from the recordings.
    is_claim: bool = True

    def __str__(self) -> str:
        parts = (self.sentence, self.versions) if self.ran else (self.versions, self.sentence)
        return " ".join(filter(None, parts))


def of(
    cases: Sequence[Case], recorded: Expectations, evidence: Evidence, repeat: str = ""
) -> Statement:
    """Of one case or row, or of a table, given all its rows."""
    case = cases[0]
    sentence, *detail = re.split(r"(?<=[.?]) ", case.claim, maxsplit=1)
    seen = _by_stack(cases, recorded, repeat)
    if not seen:
        if case.function:
            subject = case.function if len(cases) == 1 else "each call"
            sentence, detail = f"Nothing is known of {subject} in this situation.", [case.claim]
        return Statement(sentence, _never_run(cases, evidence), "".join(detail), ran=False)

    if len(cases) == 1 and (figures := recorded.costs.get(case.id + repeat)):
        newest_first = sorted(figures, key=lambda name: recorded.stacks[name].recency, reverse=True)
        by_model = grouped(newest_first, lambda name: recorded.stacks[name].gpu).values()
        first, *others = (_of_costs(case, recorded.stacks[n], figures[n]) for n, *_ in by_model)
        own = f"These are the least that were recorded; `check --id {case.id}` measures your own."
        return Statement(first, " ".join([*others, own]), case.claim, is_claim=False)

    # The rows of a table may each load another library.
    loads = [name for name in case.needs.loads if all(name in each.needs.loads for each in cases)]

    def where(rests_on: Sequence[Ground]) -> str:
        return validity.in_words(case, rests_on, seen, recorded.stacks, loads)

    unrun = _unrun_rows(cases, seen)
    # With no GPU to use, a case fails before it comes to its claim.
    has_gpu = JobId.parse(case.id + repeat).mask != NO_DEVICES
    if has_gpu and _claim_may_answer(cases, seen) and (held := where(case.grounds)):
        return Statement(sentence, held + unrun, "".join(detail))
    newest = max(seen, key=lambda name: (len(seen[name]), recorded.stacks[name].recency))
    if len(cases) > 1:
        counted_on = versions.covered([recorded.stacks[newest]], [recorded.stacks[newest]])
        sentence, held = _of_table(case, seen[newest]), f"Counted on {counted_on or newest}."
    else:
        sentence, told = _of_readings(case, *seen[newest].values())
        held = where([Ground(name, value) for name, value in told.items()])
    return Statement(sentence, held + unrun, case.claim, is_claim=False)


def _by_stack(cases: Sequence[Case], recorded: Expectations, repeat: str) -> Mapping[str, Rows]:
    """Each reading has the name that the case's code gives it."""
    seen: dict[str, dict[str, Readings]] = {}
    for case in cases:
        row = JobId.parse(case.id).row
        for name, record in recorded.cases.get(case.id + repeat, {}).items():
            if record.ran:
                readings = {n.removesuffix(HARDWARE): v for n, v in record.readings.items()}
                seen.setdefault(name, {})[row] = readings
    return seen


def _never_run(cases: Sequence[Case], evidence: Evidence) -> str:
    if cases[0].own:
        return "Not recorded on any stack."
    known = (evidence.get(case.id) or evidence.get(case.table) for case in cases)
    supports = {each[0].partition(".")[0] for each in known if each}
    # A table is supported only as well as its weakest row.
    weakest = [words for support, words in _SUPPORT.items() if support in supports][-1:]
    return ", ".join(["Never run on hardware", *weakest]) + "."


def _unrun_rows(cases: Sequence[Case], seen: Mapping[str, Rows]) -> str:
    ran = {row for rows in seen.values() for row in rows}
    unrun = [row for case in cases if (row := JobId.parse(case.id).row) not in ran]
    if not unrun:
        return ""
    if len(unrun) == 1:
        return f" Its row {unrun[0]} has never run on hardware."
    return f" {len(unrun)} of its {len(cases)} rows have never run on hardware."


def _claim_may_answer(cases: Sequence[Case], seen: Mapping[str, Rows]) -> bool:
    """The claim of a table does not say what one of its rows read."""
    case = cases[0]
    taken = {name for rows in seen.values() for readings in rows.values() for name in readings}
    if taken <= {OUTCOME, SIGNATURE}:
        return not case.function
    is_row = len(cases) == 1 and case.id != case.table
    return bool(case.grounds or case.documented) and not is_row


def _of_readings(case: Case, readings: Readings) -> tuple[str, Readings]:
    """A sentence, and the readings that it tells."""
    id_ = JobId.parse(case.id)
    if situation := calls.situation(case.id):
        verbs = calls.verbs(readings) or ["has none of the side effects that the case looks for"]
        told = {name: readings[name] for name in calls.TOLD if name in readings}
        return f"{_capital(situation)}, {case.function or id_.row} {listed(verbs)}.", told
    told = {name: value for name, value in readings.items() if name != SIGNATURE}
    ended_well = len(told) > 1 and told[OUTCOME] in (COMPLETED, AS_DOCUMENTED)
    said = [
        validity.reading_in_words(handles.with_calls(name, case.id), value)
        for name, value in told.items()
        if name != OUTCOME or not ended_well
    ]
    return f"For {id_.row or 'this case'}, {listed(said, READINGS_TOLD)}.", told


def _of_costs(case: Case, stack: Stack, costs: Costs) -> str:
    taken = [f"{handles.with_calls(name, case.id)} takes {cost}" for name, cost in costs.items()]
    parts = [f"driver {stack.libcuda}", *versions.of_libraries([stack], [stack], case.needs.loads)]
    return f"On the {stack.gpu} with {listed(parts)}, {listed(taken)}."


def _of_table(case: Case, rows: Rows) -> str:
    situation = calls.situation(case.table)
    if situation and (tally := calls.tally(rows.values())):
        return f"Of {counted(len(rows), 'call')} {situation}, {listed(tally)}."
    return f"Each of its {counted(len(rows), 'recorded row')} has an answer of its own."


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
