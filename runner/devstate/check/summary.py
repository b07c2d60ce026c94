"""A check's conclusion in words."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from devstate.check.session import Session
from devstate.diff import causes
from devstate.diff.samples import Sample
from devstate.judging import score
from devstate.judging.conclusion import Conclusion
from devstate.judging.evidence import BASELINE
from devstate.judging.finding import Finding, Verdict
from devstate.judging.judge import Judgement
from devstate.judging.references import OWN
from devstate.model.counts import counted, grouped
from devstate.model.errors import Exit
from devstate.model.ids import case_id_of, table_of
from devstate.model.results import Obstacle, Result
from devstate.model.stack import SIMULATED
from devstate.output import findings as words
from devstate.output.report import Report, Section, room_left
from devstate.probing.options import rerun_arguments

OUTPUT_LINES = 6
REASONS_NAMED = 3
WANTED_NAMED = 5
PREDECESSORS_NAMED = 3


@dataclass(frozen=True)
class Summary:
    session: Session
    conclusion: Conclusion
    # How the user starts devstate, for the commands that it suggests.
    program: str = "./devstate"
    # The file that the run was recorded in.
    run: Path | None = None
    verbose: bool = False

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        return {judgement.result.id: judgement for judgement in self.conclusion.judgements}

    @property
    def problems(self) -> list[str]:
        earlier = (f"in {BASELINE}: {text}" for text in self.conclusion.baseline_problems)
        return [*self.conclusion.problems, *earlier]

    def report(self) -> Report:
        conclusion, node = self.conclusion, self.session.node
        findings = self._placed(conclusion.findings)
        closing = [
            *self._swept_rerun_line(findings),
            *self._quiet_lines(),
            *not_run_lines(conclusion, self.verbose),
            *self._score_lines(),
            *self._one_gpu_line(),
            *words.remark_lines(conclusion.remarks),
            *(f"Warning: {text}" for text in self.session.warnings),
            *(f"Problem: {text}" for text in self.problems),
        ]
        title = f"devstate on {node.name}" if node.name else "devstate"
        answer, totals = words.answer(conclusion.exit, findings, "as expected"), self._totals()
        opening, advice = list(self._stack_lines()), " ".join(self._advice())
        frame = Report(title, opening, [], closing, totals, conclusion.exit, answer, advice)
        cases, room = self.session.cases, room_left(frame)
        sections = words.sections(findings, cases, self.verbose, self.details, room)
        return replace(frame, sections=sections)

    def sections_of(self, judgements: Iterable[Judgement]) -> list[Section]:
        """One for each case, even in the sweep."""
        found = (each for j in judgements for each in j.findings if each.is_reported)
        return words.by_case(self._placed(found), self.session.cases, self.verbose, self.details)

    def _placed(self, findings: Iterable[Finding]) -> list[Finding]:
        placed = []
        for finding in findings:
            gpus = self.judgements[finding.id].result.gpus if finding.id in self.judgements else ()
            if gpus and len(self.session.node.gpus) > 1 and not finding.function:
                finding = replace(finding, where=f"on GPU {', '.join(map(str, gpus))}")
            placed.append(self._with_cause(finding))
        return placed

    def _with_cause(self, finding: Finding) -> Finding:
        """What a change from the baseline follows, if anything in the stack has changed."""
        explained = causes.with_cause(finding, self._samples)
        return finding if explained.cause.is_unsteady else explained

    @cached_property
    def _samples(self) -> list[Sample]:
        criteria = self.session.criteria
        earlier = (Sample(n, run.node.stacks, run.results) for n, run in criteria.baselines.items())
        return [*earlier, Sample(criteria.run_name, self.session.node.stacks, self._results)]

    @cached_property
    def _results(self) -> dict[str, Result]:
        return {job_id: judgement.result for job_id, judgement in self.judgements.items()}

    def details(self, job_id: str) -> Iterator[str]:
        if (judgement := self.judgements.get(job_id)) is None:
            return
        result = judgement.result
        for violation in result.violations:
            said = f"{violation.text}: expected {violation.expected}, seen {violation.seen}"
            yield f"{said} ({violation.where})" if violation.where else said
        if result.after:
            yield _only_after(result)
        output = result.output.strip().split("\n")[-OUTPUT_LINES:]
        yield from (f"| {line[-200:]}" for line in output if line)
        yield self.rerun_line(job_id)
        is_tried = result.own or case_id_of(job_id) in self.session.criteria.shipped.cases
        if not is_tried and judgement.fails and result.ran and result.rerun is None:
            yield "untried: this case has never run on real hardware, so it may be at fault"
            yield f"to accept it: {self._accept_command(job_id)}"

    def rerun_line(self, job_id: str) -> str:
        return f"rerun: {shlex.join(self._rerun(job_id))}"

    def _swept_rerun_line(self, findings: Iterable[Finding]) -> Iterator[str]:
        """One row is a pattern for the others: the worst of those with the shortest command."""
        failing = [self.judgements[f.id].result for f in findings if f.function and f.fails]
        if not failing:
            return
        row = min(failing, key=lambda result: len(result.after))
        if self.verbose or len(row.after) <= PREDECESSORS_NAMED:
            yield self.rerun_line(row.id)
        else:
            yield f"{row.id} differs {_only_after(row)}; -v gives the command that reruns them"

    def _rerun(self, job_id: str) -> list[str]:
        ids = [*self.judgements[job_id].result.after, job_id]
        return [self.program, *rerun_arguments(self.session.options, ids)]

    def _accept_command(self, job_id: str) -> str:
        run = str(self.run.absolute()) if self.run else "untried.jsonl"
        folder = (self.session.options.expected or Path("known")).absolute()
        accept = [self.program, "accept", run, "--id", job_id, "--expected", str(folder)]
        command = shlex.join([*accept, "--reason", "the case is untried"])
        if self.run:
            return command
        return f"{shlex.join([*self._rerun(job_id), '--out', run])}; {command}"

    def _stack_lines(self) -> Iterator[str]:
        node, criteria = self.session.node, self.session.criteria
        if node.simulated:
            yield SIMULATED
        for described, count in Counter(map(str, node.stacks)).items():
            yield f"Stack: {count} x {described}" if count > 1 else f"Stack: {described}"
        if node.driver_failure and not self.session.options.gpus:
            yield f"CUDA did not start: {node.driver_failure}"

        uses = Counter(j.against for j in self.conclusion.judgements if j.compared)
        for name, baseline in criteria.baselines.items():
            change = words.stack_change(baseline.node.stacks, node.stacks)
            yield f"Compared with {name} ({counted(uses[name], 'case')}): {change}"
        own = {OWN + name: stack for name, stack in criteria.own.stacks.items()}
        recorded = {**criteria.shipped.stacks, **own}
        for name in sorted(recorded.keys() & uses.keys(), key=lambda name: (-uses[name], name)):
            change = words.stack_change([recorded[name]], [node.stack()])
            yield f"Compared with {name} ({counted(uses[name], 'case')}): {change}"

    def _quiet_lines(self) -> Iterator[str]:
        for job_id, judgement in self.judgements.items() if self.verbose else ():
            is_quiet = not any(finding.is_reported for finding in judgement.findings)
            if is_quiet and judgement.verdict in (Verdict.KNOWN, Verdict.NEW):
                yield f"{judgement.verdict.value.title()}: {job_id}: {judgement.note}"

    def _one_gpu_line(self) -> Iterator[str]:
        gpus = self.session.node.gpus
        odd = [j for j in self.conclusion.judgements if j.fails or j.verdict is Verdict.BROKEN]
        shared = set(range(len(gpus))).intersection(*(j.result.gpus for j in odd))
        if len(odd) > 1 and len(shared) == 1 and len(gpus) > 1:
            position = shared.pop()
            yield f"Every difference involves GPU {position} ({gpus[position].uuid})"

    @cached_property
    def grades(self) -> dict[str, str]:
        """By function, for a whole run over a replaced or wrapped libcuda."""
        session, options = self.session, self.session.options
        is_layer = options.target.driver or "LD_PRELOAD" in session.node.variables
        if not is_layer or self.conclusion.unfinished:
            return {}
        jobs = map(session.jobs.__getitem__, self._results)
        return score.grades(jobs, self._results, session.criteria.shipped, options.selection.faults)

    def _score_lines(self) -> Iterator[str]:
        if counts := Counter(self.grades.values()):
            rest = "".join(f", {counts[each]} {each}" for each in score.GRADES[1:])
            yield f"Score: {counts[score.WORKS]} of {len(self.grades)} functions work{rest}"
            if wanted := score.wanted(j.result for j in self.conclusion.judgements)[:WANTED_NAMED]:
                named = ", ".join(f"{name} ({counted(count, 'case')})" for name, count in wanted)
                yield f"Implement next: {named}"

    def _totals(self) -> str:
        counts = ", ".join(f"{n} {verdict.value}" for verdict, n in self.conclusion.counts.items())
        counts += what_is_counted(list(self.judgements))
        said = f"{counts or 'no results'}; {counted(self.conclusion.compared, 'reading')} compared"
        return f"{said} on SIMULATED GPUs" if self.session.node.simulated else said

    def _advice(self) -> Iterator[str]:
        """The rest of the last line."""
        session, program, code = self.session, shlex.quote(self.program), self.conclusion.exit
        if code is Exit.NO_ANSWER:
            no_start = session.node.driver_failure and session.options.gpus
            doctor = f"`{program} doctor` says why CUDA does not start."
            yield doctor if no_start else "Mend each Problem above, then check again."
            return
        reported = {finding.id for finding in self.conclusion.findings}
        new = [j for j in self.judgements.values() if j.verdict is Verdict.NEW]
        if unrecorded := sum(j.result.id not in reported for j in new):
            yield f"Not judged for want of a record: {counted(unrecorded, 'case')}."
        if code is Exit.DIFFERENT:
            yield f"Review what differs; `{program} explain ID` gives a case's history."
        if session.criteria.baselines:
            return
        folders = session.criteria.shipped, session.criteria.own
        recorded = {stack.gpu for folder in folders for stack in folder.stacks.values()}
        if unknown := sorted({stack.gpu for stack in session.node.stacks} - recorded - {""}):
            yield f"Nobody has recorded this GPU ({', '.join(unknown)}), so use your own baseline."
        if not unknown and code is Exit.DIFFERENT:
            return
        if self.run:
            baseline = shlex.quote(str(self.run))
            yield f"To compare a later check with this one, give it --baseline {baseline}"
        else:
            yield "Before an upgrade, record a baseline with --full --out RUN."


def _only_after(result: Result) -> str:
    return f"only after {counted(len(result.after), 'other case')} in the same process"


def not_run_lines(conclusion: Conclusion, every_id: bool) -> Iterator[str]:
    """A line for each reason with its ids, or else one line for them all."""

    def reason(judgement: Judgement) -> str:
        is_outside = judgement.result.obstacle is Obstacle.OUTSIDE_MODEL
        return "outside the simulator's model" if is_outside and not every_id else judgement.note

    not_run = [j for j in conclusion.judgements if j.verdict is Verdict.NOT_RUN]
    groups = sorted(grouped(not_run, reason).items(), key=lambda item: -len(item[1]))
    if every_id:
        for why, group in groups:
            yield f"Not run, {len(group)}: {why} ({', '.join(j.result.id for j in group)})"
    elif groups:
        parts = [f"{why} ({len(group)})" for why, group in groups[:REASONS_NAMED]]
        if rest := sum(len(group) for _, group in groups[REASONS_NAMED:]):
            parts.append(f"other reasons ({rest})")
        yield f"Not run, {len(not_run)}: {'; '.join(parts)}. --verbose names them all"


def what_is_counted(ids: Sequence[str]) -> str:
    """Follows a count of these ids, if that is not the number of cases that `list` gives."""
    cases = len({table_of(id_) for id_ in ids})
    said = f" (counting each row and repeat of {counted(cases, 'case')})"
    return said if cases < len(ids) else ""
