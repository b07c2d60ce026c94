"""What the atlas is made from, gathered once for all its pages. Pure."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from devstate.diff.recorded import compare
from devstate.diff.samples import Sample, reasons_for, version_order
from devstate.judging.finding import Finding
from devstate.model.case_index import covering
from devstate.model.catalogue import Case, Gap
from devstate.model.counts import grouped
from devstate.model.ids import case_id_of, function_of
from devstate.model.requirements import unmet_by_promise
from devstate.model.results import Result, State
from devstate.model.stack import Node, Stack
from devstate.output.text import name_list

T = TypeVar("T")


@dataclass(frozen=True)
class Content:
    cases: Mapping[str, Case]
    gaps: Sequence[Gap]
    samples: Sequence[Sample]
    # The samples that are runs rather than recorded stacks.
    run_names: frozenset[str]
    # The swept rows, which are too many for the other pages, and are kept out of them.
    sweep: "Content | None" = None

    @property
    def parts(self) -> list["Content"]:
        """The written cases, then the sweep if there is one."""
        return [self, *filter(None, [self.sweep])]

    @functools.cached_property
    def all_changes(self) -> Sequence[Finding]:
        """A reading may have one for each GPU model, or each prototype of its function."""
        return compare(self.samples).changes

    @functools.cached_property
    def changes(self) -> Mapping[tuple[str, str], Finding]:
        """By id and reading, most serious first."""
        return {(c.id, c.reading): c for c in self.all_changes}

    @functools.cached_property
    def differing(self) -> frozenset[str]:
        """The ids that have a change."""
        return frozenset(job_id for job_id, _ in self.changes)

    @functools.cached_property
    def ids(self) -> Mapping[str, list[str]]:
        """Each case's own id, then those of its repeats that ran."""
        ran = {r.id for sample in self.samples for r in sample.results.values() if r.ran}
        found = {case_id: [case_id] for case_id in self.cases}
        for job_id in sorted(ran - found.keys()):
            found[case_id_of(job_id)].append(job_id)
        return found

    @functools.cached_property
    def by_area(self) -> Mapping[str, list[Case]]:
        return grouped(self.cases.values(), lambda case: case.area)

    @functools.cached_property
    def real(self) -> list[Sample]:
        return [sample for sample in self.samples if not sample.simulated]

    def case_of(self, job_id: str) -> Case:
        return self.cases[case_id_of(job_id)]

    def tried(self, job_id: str) -> list[tuple[Sample, Result]]:
        """Simulated and broken results too."""
        results = ((sample, sample.results.get(job_id)) for sample in self.samples)
        return [
            (s, result) for s, result in results if result and result.state is not State.NOT_RUN
        ]

    def on_hardware(self, case_id: str) -> list[tuple[Sample, Result]]:
        tried = (pair for job_id in self.ids[case_id] for pair in self.tried(job_id))
        return [(sample, result) for sample, result in tried if result.ran and not sample.simulated]

    def label(self, sample: Sample) -> str:
        if sample.name not in self.run_names:
            return sample.name
        label = f"run {sample.name}, SIMULATED" if sample.simulated else f"run {sample.name}"
        return label if sample.complete else f"{label}, partial"

    def ending(self, state: State) -> list[str]:
        """The cases that ended so on real hardware, each by the first of its ids that did."""
        found = []
        for case in self.cases.values():
            ids = [
                result.id
                for sample, result in self.on_hardware(case.id)
                if result.state is state
                and (state is not State.VIOLATED or _is_promised(case, sample.stack))
            ]
            found += ids[:1]
        return found

    def reasons(self, job_id: str) -> list[str]:
        return reasons_for(job_id, self.samples)


def _is_promised(case: Case, stack: Stack) -> bool:
    """A record may call a violation what the catalogue has since found to be no promise there."""
    node = Node(driver_api=stack.driver_api, cudart=stack.cudart, system=stack.system)
    node = replace(node, libraries={"libcuda": ""})
    only_implied = case.implied and not case.documented
    return not only_implied and not unmet_by_promise(case, (), node)


def gather(
    cases: Iterable[Case], gaps: Sequence[Gap], recorded: Sequence[Sample], runs: Sequence[Sample]
) -> Content:
    # The GPU model with the most stacks goes first, so that values come in the order of versions.
    counts = Counter(sample.stack.gpu for sample in recorded if sample.stack.gpu)
    stacks = sorted(recorded, key=lambda s: (-counts[s.stack.gpu], version_order(s)))
    samples = _named_apart([*stacks, *sorted(_folded(runs), key=version_order)])
    known = covering((id_ for sample in samples for id_ in sample.results), cases)
    run_names = frozenset(s.name for s in samples[len(stacks) :])

    def part(swept: bool) -> Content:
        narrowed = [replace(s, results=_of_kind(s.results, swept)) for s in samples]
        return Content(_of_kind(known, swept), gaps, narrowed, run_names)

    sweep = part(swept=True)
    return replace(part(swept=False), sweep=sweep if sweep.cases else None)


def _of_kind(by_id: Mapping[str, T], swept: bool) -> dict[str, T]:
    return {id_: each for id_, each in by_id.items() if bool(function_of(id_)) == swept}


def _folded(runs: Sequence[Sample]) -> list[Sample]:
    """Runs that differ in nothing but their names are shown as one."""
    nameless = [replace(run, name="") for run in runs]
    alike = grouped(runs, lambda run: nameless.index(replace(run, name=""))).values()
    return [replace(same[0], name=name_list(run.name for run in same)) for same in alike]


def _named_apart(samples: Sequence[Sample]) -> list[Sample]:
    taken: dict[str, Sample] = {}
    for sample in samples:
        name = sample.name
        while name in taken:
            name += "'"
        taken[name] = replace(sample, name=name)
    return list(taken.values())
