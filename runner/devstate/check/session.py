"""One check, from its options to jobs that any process can run and judge."""

import functools
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from devstate import __version__
from devstate.check import batches, reruns
from devstate.check.triage import Triage
from devstate.doctor import diagnosis
from devstate.judging.conclusion import Conclusion, conclude, require_baseline
from devstate.judging.evidence import BASELINE, Criteria
from devstate.judging.judge import Judgement, judge
from devstate.model import catalogue, record, revisions
from devstate.model.catalogue import Case, Program
from devstate.model.counts import counted
from devstate.model.errors import BadInput
from devstate.model.ids import case_id_of
from devstate.model.record import Header, Run
from devstate.model.results import GONE, Result, Scope, State
from devstate.model.stack import Node, is_same_node
from devstate.probing import plan, survey
from devstate.probing.execute import Executor
from devstate.probing.options import Options
from devstate.probing.plan import Job
from devstate.system import host
from devstate.system.child import launcher_for
from devstate.system.installation import Installation


@dataclass(frozen=True)
class Session:
    options: Options
    executor: Executor
    criteria: Criteria
    jobs: Mapping[str, Job]
    problems: tuple[str, ...]
    # Results that were taken before the workers started.
    early: dict[str, Result] = field(default_factory=dict)
    triage: Triage = field(default_factory=Triage)
    # Signs that this is not the check that the user meant.
    warnings: tuple[str, ...] = ()

    @property
    def node(self) -> Node:
        return self.executor.node

    @property
    def digest(self) -> str:
        """Stands for what is run and what it is judged by, which a resumed run has to share."""
        jobs = sorted((job.id, bool(job.unmet)) for job in self.jobs.values())
        judged_by = [self.options.strict, bool(self.options.baseline), bool(self.options.expected)]
        return hashlib.sha256(repr((jobs, judged_by)).encode()).hexdigest()[:16]

    def sourceless_results(self) -> list[Result]:
        """Of the baseline's cases that no longer exist, which pytest and CTest have no test for."""
        return list(self.run(job.id for job in self.jobs.values() if not job.case.file))

    @functools.cached_property
    def cases(self) -> Mapping[str, Case]:
        return {job.case.id: job.case for job in self.jobs.values()}

    def judge(self, result: Result) -> Judgement:
        """Results are judged as they come, while probes run, and so need not be at the end."""
        known = self._judged.get(result.id)
        if known is None or known.result is not result:
            known = self._judged[result.id] = judge(result, self.node, self.criteria)
        return known

    @functools.cached_property
    def _judged(self) -> dict[str, Judgement]:
        return {}

    def conclude(
        self, selected: Collection[str], results: Iterable[Result], stopped: str = ""
    ) -> Conclusion:
        """`stopped` says what cut the run short, if anything did."""
        by_id = {result.id: result for result in sorted(results, key=lambda result: result.id)}
        unfinished = tuple(sorted(set(selected) - by_id.keys()))
        header = Header(self.node, problems=self.problems, gpus_wanted=self.options.gpus)
        run = Run(header, by_id, complete=not unfinished and not stopped)
        why = f"{stopped or 'the run stopped'}, with {counted(len(unfinished), 'case')} to go"
        concluded = conclude(run, list(map(self.judge, by_id.values())), self.criteria, why)
        return replace(concluded, unfinished=unfinished)

    def batches(self, job_ids: Iterable[str]) -> list[list[Job]]:
        jobs = (self.jobs[job_id] for job_id in job_ids)
        return batches.divide(jobs, self.executor.launcher.environment, self.options.isolate)

    def run(self, job_ids: Iterable[str]) -> Iterator[Result]:
        """Raises NoAnswer if the run cannot go on."""
        for batch in self.batches(job_ids):
            if batch[0].id in self.early:
                yield self.early[batch[0].id]
                continue
            results = reruns.confirmed_in_turn(self.executor, self.triage, batch, self._is_doubtful)
            yield from map(self._marked_if_lost, results)

    def _is_doubtful(self, result: Result) -> bool:
        judgement = self.judge(result)
        # Another case of its process may have caused a crash, which would then be recorded.
        new_crash = result.crash is not None and not result.undefined and not judgement.against
        return judgement.is_surprising or new_crash

    def _marked_if_lost(self, result: Result) -> Result:
        earlier = (run.results.get(result.id) for run in self.criteria.baselines.values())
        lost = result.state is State.NOT_RUN and any(before and before.ran for before in earlier)
        return replace(result, lost=True) if lost and not self.problems else result

    @contextmanager
    def warmed_up(self, job_ids: Sequence[str]) -> Iterator[None]:
        """Runs those of the jobs that need a cold driver, then keeps the driver initialised."""
        for job_id in job_ids:
            if self.jobs[job_id].case.needs.cold_start:
                (self.early[job_id],) = self.run([job_id])
        with self.executor.driver_kept_open(plan.usable_gpus(self.node, self.options.share)):
            yield


def prepare(options: Options, installation: Installation) -> Session:
    """Reads every input before it touches the node, then discovers and plans."""
    cases = catalogue.load(installation.probes, options.cases)
    criteria, set_aside = _criteria(options, installation)
    baseline = criteria.baselines.get(BASELINE)
    options.selection.matcher()

    launcher = launcher_for(installation, options.target, options.timeout, options.deadline)
    node = survey.driver(launcher, options.target, options.node_name)
    # A child that the deadline cut short looks as if it hung.
    launcher.time_left()
    if options.target.driver and "libcuda" not in node.libraries:
        raise BadInput(f"--driver {options.target.driver}: not loaded: {node.driver_failure}")
    if baseline and baseline.node.simulated != node.simulated:
        raise BadInput(f"{options.baseline}: simulated and real runs cannot be compared")

    jobs = list(plan.expand(cases, len(node.gpus)))
    jobs += _vanished(jobs, baseline)
    warnings = (*_warnings(options, jobs, node, baseline), *set_aside)
    jobs = _selected(jobs, options)
    executor = Executor(launcher, replace(node, toolkit=jobs[0].case.program.toolkit))
    cudart = any(job.case.loads_cudart for job in jobs)
    opencl = any(job.case.scope is Scope.OPENCL for job in jobs)
    selected = [job.case for job in jobs]
    node = survey.rest(executor, options.target, cudart=cudart, opencl=opencl, cases=selected)
    launcher.time_left()
    gone, jobs = [job for job in jobs if job.unmet], [job for job in jobs if not job.unmet]
    faults, named = options.selection.faults, options.selection.ids
    jobs = plan.place(jobs, node, faults=faults, share=options.share, named=named) + gone
    if node.driver_failure and node.driver_failure.hung:
        jobs = [replace(job, unmet=job.unmet or "needs a driver that answers") for job in jobs]
    failure = node.driver_failure or node.runtime_failure
    # The node's files are evidence only for a cause, and a wedged node may not give them.
    files = host.inspect() if failure and not failure.hung and not node.simulated else None
    problems = diagnosis.problems(node, options.gpus, options.require_driver, options.share, files)
    by_id = {job.id: job for job in jobs}
    criteria = replace(criteria, node_has_problem=bool(problems))
    executor = Executor(launcher, node)
    return Session(options, executor, criteria, by_id, tuple(problems), warnings=warnings)


def _warnings(
    options: Options, jobs: Sequence[Job], node: Node, baseline: Run | None
) -> Iterator[str]:
    yield from options.selection.idle_words((job.id, job.case.labels()) for job in jobs)
    if baseline and not is_same_node(baseline.node.name, node.name):
        said = f"the baseline is of the node {baseline.node.name}, and this is {node.name}"
        has_costs = any(result.costs for result in baseline.results.values())
        yield f"{said}, so costs are not compared" if has_costs else said


def _criteria(options: Options, installation: Installation) -> tuple[Criteria, list[str]]:
    """With a warning if part of the baseline is set aside."""
    criteria = Criteria.read(installation.expected, options.expected, options.strict)
    if not options.baseline:
        return criteria, []
    baseline = record.read(options.baseline)
    require_baseline(baseline, options.baseline)
    baseline, warnings = revisions.comparable_part(baseline, __version__)
    return replace(criteria, baselines={BASELINE: baseline}), warnings


def _vanished(jobs: Sequence[Job], baseline: Run | None) -> list[Job]:
    """Stand-ins for what the baseline ran and this node has no job for, such as a lost GPU's."""
    cases = {job.id: job.case for job in jobs}
    unknown = Case("", "", program=Program(links=catalogue.LINKS["driver"]))
    ran = [result.id for result in baseline.results.values() if result.is_owed] if baseline else []
    bases = {id_: cases.get(case_id_of(id_), unknown) for id_ in ran if id_ not in cases}
    return [Job(replace(base, id=id_), unmet=GONE) for id_, base in bases.items()]


def _selected(jobs: Sequence[Job], options: Options) -> list[Job]:
    selection = options.selection
    if unknown := set(selection.ids) - {job.id for job in jobs}:
        raise BadInput(f"there is no case {min(unknown)}; `list` shows them")
    if selected := plan.select(jobs, selection, options.strict):
        return selected
    hint = "; with --full it would" if plan.select(jobs, replace(selection, full=True)) else ""
    raise BadInput(f"-k {selection.keyword!r} selects no case{hint}")
