"""Findings in words, for every report."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from devstate.judging.cause import Step
from devstate.judging.conclusion import Remark
from devstate.judging.finding import LOST, Finding, Verdict
from devstate.model.case_index import case_for
from devstate.model.catalogue import Case
from devstate.model.counts import counted, grouped
from devstate.model.errors import Exit
from devstate.model.ids import JobId, case_id_of, function_of
from devstate.model.results import HARDWARE
from devstate.model.stack import LEARNT_ON_DEMAND, Stack, changes
from devstate.output import swept
from devstate.output.report import Section
from devstate.output.text import name_list, shortened, some_of

MOST_SECTIONS = 40
CASES_NAMED = 40
FUNCTIONS_NAMED = 2
REASONS_NAMED = 2
# What else a command knows of a case, by its id.
Details = Callable[[str], Iterable[str]]


def sections(
    findings: Iterable[Finding],
    cases: Mapping[str, Case],
    verbose: bool = False,
    details: Details = lambda _: (),
    swept_lines: int = swept.MOST_LINES,
) -> list[Section]:
    """One for each written case, and then the swept rows by function."""
    by_kind = grouped(findings, lambda finding: bool(finding.function))
    written = by_case(by_kind.get(False, ()), cases, verbose, details)
    return written + swept.sections(by_kind.get(True, ()), verbose, swept_lines)


def by_case(
    findings: Iterable[Finding], cases: Mapping[str, Case], verbose: bool, details: Details
) -> list[Section]:
    """A case's repeats share one if they read alike, and so do cases that one thing stopped."""

    def likeness(found: Sequence[Finding]) -> tuple[Finding, ...]:
        if found[0].kind == LOST or found[0].verdict is Verdict.BROKEN:
            return tuple(replace(f, id="", kind=LOST, values=f.values[-1:]) for f in found)
        return tuple(replace(each, id=case_id_of(each.id)) for each in found)

    alike = list(grouped(grouped(findings, lambda each: each.id).values(), likeness).values())
    shown = alike if verbose else alike[:MOST_SECTIONS]
    found = [_section(group, cases, verbose, details) for group in shown]
    if rest := alike[len(shown) :]:
        ids = [each[0].id for group in rest for each in group]
        title = f"{counted(len(ids), 'more case')}; -v shows them all"
        found.append(Section(title, [some_of(ids, CASES_NAMED)], rest[0][0][0].fails))
    return found


def _section(
    group: Sequence[Sequence[Finding]], cases: Mapping[str, Case], verbose: bool, details: Details
) -> Section:
    ids, findings = [each[0].id for each in group], group[0]
    worst, lines = findings[0], []
    if len(set(map(case_id_of, ids))) > 1:
        lines.append(f"cases: {some_of(ids, len(ids) if verbose else CASES_NAMED)}")
    elif case := case_for(worst.id, cases):
        said = [("claim", case.claim), *(("source", source) for source in case.sources)]
        lines += [f"{label}: {text}" for label, text in said if text]
    for finding in findings:
        if finding.verdict is not Verdict.BROKEN:
            lines += _reading_lines(finding, worst.where)
    lines += dict.fromkeys(finding.note for finding in findings if finding.note)
    title = " ".join(filter(None, [worst.verdict.value.upper(), subject(ids), worst.where]))
    return Section(title + swept.strictness(worst), [*lines, *details(worst.id)], worst.fails)


def _reading_lines(finding: Finding, where: str) -> Iterator[str]:
    label = f"{finding.reading.removesuffix(HARDWARE)} [{finding.kind}]"
    yield f"{label}: {' -> '.join(values(finding))}"
    if why := cause(finding):
        yield f"  {why}"
    if finding.where != where:
        yield f"  {finding.where or 'everywhere'}"


def subject(ids: Sequence[str]) -> str:
    """One id, a case with its repeats, or a number of cases."""
    if len(ids) == 1:
        return ids[0]
    case_id = case_id_of(ids[0])
    if any(case_id_of(each) != case_id for each in ids):
        return f"{len(ids)} cases"
    repeats = " ".join(filter(None, (JobId.parse(each).repeat for each in ids)))
    return f"{case_id}, also {repeats}" if case_id in ids else f"{case_id} {repeats}"


def values(finding: Finding) -> list[str]:
    shown = (value for value in finding.values if value.shown_by)
    return [f"{shortened(value.text)} ({name_list(value.shown_by)})" for value in shown]


def cause(finding: Finding) -> str:
    found = finding.cause
    if found.candidates:
        names = " or ".join(component.in_words for component in found.candidates)
        return f"the runs cannot tell whether it follows {names}"
    if found.is_unsteady:
        return "the runs cannot tell what it follows: one stack gave more than one value"
    parts = []
    for component in found.follows:
        steps = "; ".join(_step(step) for step in found.steps if step.component is component)
        parts.append(": ".join(filter(None, [f"follows {component.in_words}", steps])))
    return "; ".join(parts)


def _step(step: Step) -> str:
    old, new = shortened(step.old), shortened(step.new)
    if step.component.has_versions:
        return f"changed between {step.before} ({old}) and {step.after} ({new})"
    return f"{old} with {step.before}, {new} with {step.after}"


def stack_change(before: Sequence[Stack], after: Sequence[Stack]) -> str:
    """Each side has a stack for each GPU."""
    changed = [
        f"{fact} {old or '(none)'} -> {new or '(none)'}"
        for fact, (old, new) in changes(before[0], after[0]).items()
        if (fact not in LEARNT_ON_DEMAND or (old and new))
        # With no GPU, all else that is missing follows from that.
        and (new or fact == "gpu" or after[0].gpu or not before[0].gpu)
    ]
    old_count, new_count = (sum(bool(each.gpu) for each in side) for side in (before, after))
    if old_count != new_count and max(old_count, new_count) > 1:
        changed.append(f"GPUs {old_count} -> {new_count}")
    return "; ".join(changed) or "nothing in the stack has changed"


def remark_lines(remarks: Mapping[Remark, Collection[str]]) -> Iterator[str]:
    for remark in (remark for remark in Remark if remark in remarks):
        # An entry starts with its id.
        entries = grouped(sorted(remarks[remark]), lambda e: function_of(e.partition(" ")[0]))
        parts = [some_of(entries.pop(""), CASES_NAMED)] if "" in entries else []
        if entries:
            rows = counted(sum(map(len, entries.values())), "swept row")
            parts.append(f"{rows} of {some_of(sorted(entries), FUNCTIONS_NAMED)}")
        yield f"{remark.value}, {len(remarks[remark])}: {'; '.join(parts)}"


def answer(code: Exit, findings: Iterable[Finding], sound: str) -> str:
    """It is `sound`, such as "as expected", only if every difference was judged."""
    unjudged = [finding for finding in findings if finding.is_unjudged]
    words = {Exit.AS_EXPECTED: "Nothing fails" if unjudged else sound.capitalize()}
    words |= {Exit.DIFFERENT: f"NOT {sound}", Exit.NO_ANSWER: "No answer"}
    said = f"{words[code]} (exit {code.value})"
    if not unjudged:
        return said
    count = len({finding.id for finding in unjudged})
    reasons = Counter(finding.note or finding.verdict.value for finding in unjudged)
    why = some_of([reason for reason, _ in reasons.most_common()], REASONS_NAMED)
    differ = "1 case differs and was" if count == 1 else f"{count} cases differ and were"
    return f"{said}; {differ} not judged: {why}"
