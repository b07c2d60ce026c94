"""Compares runs in their order, or recorded stacks, and says what it amounts to. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from devstate.diff import changes
from devstate.diff.changes import Change
from devstate.diff.samples import Sample, require_one_kind
from devstate.model.errors import BadInput, Exit
from devstate.model.expectations import Expectations
from devstate.model.results import Scope, State


@dataclass(frozen=True)
class Group:
    """Samples that were compared with each other: all of them, or a fleet's of one hardware."""

    samples: tuple[Sample, ...]
    changes: tuple[Change, ...]
    compared: int
    hardware: str = ""
    # In a fleet, each node's runs before and after.
    pairs: tuple[tuple[Sample, Sample], ...] = ()


@dataclass(frozen=True)
class Problem:
    """Why the answer is not whole."""

    text: str
    # The runs or nodes that have it.
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    groups: tuple[Group, ...]
    problems: tuple[Problem, ...] = ()
    simulated: bool = False
    strict: bool = False
    # Differences between recorded stacks were all accepted, so that none of them fails.
    recorded: bool = False

    @property
    def changes(self) -> list[Change]:
        return [change for group in self.groups for change in group.changes]

    @property
    def compared(self) -> int:
        return sum(group.compared for group in self.groups)

    def fails(self, change: Change) -> bool:
        return not self.recorded and change.fails(self.strict)

    @property
    def exit(self) -> Exit:
        if any(map(self.fails, self.changes)):
            return Exit.DIFFERENT
        return Exit.NO_ANSWER if self.problems else Exit.AS_EXPECTED


def troubles(sample: Sample, known: Expectations) -> Iterator[str]:
    if not sample.complete:
        yield "the run is partial"
    yield from sample.problems
    broken = [result for result in sample.results.values() if result.state is State.BROKEN]
    if ids := sorted(r.id for r in broken if not changes.excuse(sample, r, known)):
        yield f"{len(ids)} case(s) broken: {', '.join(ids[:3])}" + ", ..." * (len(ids) > 3)


def problems_of(found: Iterable[tuple[str, str]], groups: Iterable[Group]) -> tuple[Problem, ...]:
    """Each distinct problem once, from pairs of a name and a problem."""
    names: dict[str, list[str]] = {}
    for name, text in found:
        names.setdefault(text, []).append(name)
    if not any(group.compared for group in groups):
        names["nothing was compared"] = []
    return tuple(Problem(text, tuple(each)) for text, each in names.items())


def _explained(found: Iterable[Change], samples: Sequence[Sample]) -> Iterator[Change]:
    for change in found:
        names = {name for value in change.values for name in value.shown_by}
        yield changes.with_cause(change, (sample for sample in samples if sample.name in names))


def of_runs(samples: Sequence[Sample], known: Expectations, strict: bool = False) -> Comparison:
    """The first run is the baseline."""
    require_one_kind(samples)
    if not samples[0].complete:
        raise BadInput(f"{samples[0].name}: a partial run is no baseline; finish it with --resume")
    found: list[Change] = []
    compared = 0
    for case_id in changes.case_ids(samples):
        changed, count = changes.changed_readings(case_id, samples, known)
        found += _explained(changed, samples)
        found += (changes.with_cause(each, samples) for each in changes.lost(case_id, samples))
        compared += count
    group = Group(tuple(samples), changes.most_serious_first(found), compared)
    named = [(sample.name, text) for sample in samples for text in troubles(sample, known)]
    for sample in samples[1:] if compared else ():
        if not _shares_a_case(sample, samples):
            named.append((sample.name, "no case of it ran in another run"))
    return Comparison((group,), problems_of(named, [group]), samples[0].simulated, strict)


def _shares_a_case(sample: Sample, samples: Sequence[Sample]) -> bool:
    ran = (result.id for result in sample.results.values() if result.ran)
    return any(
        other is not sample and case_id in other.results and other.results[case_id].ran
        for case_id in ran
        for other in samples
    )


def of_stacks(samples: Sequence[Sample]) -> Comparison:
    """Stacks have no order in time, so a case that one of them lacks is no difference."""
    found: list[Change] = []
    compared = 0
    for case_id in changes.case_ids(samples):
        counts = []
        for peers in _alike(case_id, samples):
            changed, count = changes.changed_readings(case_id, peers, Expectations(), ordered=False)
            found += _explained(changed, peers)
            counts.append(count)
        compared += max(counts)
    group = Group(tuple(samples), changes.most_serious_first(found), compared)
    return Comparison((group,), problems_of((), [group]), recorded=True)


def _alike(case_id: str, samples: Sequence[Sample]) -> Iterable[list[Sample]]:
    """Another vendor's OpenCL, a machine with no GPU or the simulator is no other version."""
    families: dict[object, list[Sample]] = {}
    for sample in samples:
        if result := sample.results.get(case_id):
            platforms = frozenset(each.partition(":")[0] for each in sample.stack.opencl)
            family = platforms if result.scope is Scope.OPENCL else bool(sample.stack.gpu)
            families.setdefault((family, sample.simulated), []).append(sample)
    return families.values()
