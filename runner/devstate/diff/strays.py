"""Finds the nodes that have other versions or fewer GPUs than most with their GPU model. Pure."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from devstate.diff.standing import Member
from devstate.model.counts import counted
from devstate.model.stack import version_of

PARTS = {"kernel_driver": "kernel module", "libcuda": "libcuda", "cudart": "cudart"}


def grouped(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[list[Member]]:
    groups: dict[Hashable, list[Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return list(groups.values())


def with_same_versions(members: Sequence[Member]) -> list[list[Member]]:
    """A version that a run did not learn is taken to be the most common one."""
    known = {
        part: Counter(filter(None, (getattr(m.node, part) for m in members))) for part in PARTS
    }
    usual = {part: max(sorted(n), key=n.__getitem__, default="") for part, n in known.items()}
    return grouped(members, lambda m: tuple(getattr(m.node, part) or usual[part] for part in PARTS))


def _models(member: Member) -> frozenset[str]:
    return frozenset(gpu.model for gpu in member.node.gpus)


def by_version(members: Iterable[Member], upgraded_only: bool) -> dict[str, str]:
    """Each one's cause, by name. With `upgraded_only`, a version that no node came to is no aim."""
    found: dict[str, str] = {}
    for group in grouped(members, _models):
        for part in PARTS:
            for name, cause in _off_version(group, part, upgraded_only):
                found.setdefault(name, cause)
    return found


def _off_version(
    group: Sequence[Member], part: str, upgraded_only: bool
) -> Iterator[tuple[str, str]]:
    # An empty version is one that the run did not learn.
    now = {m.name: version for m in group if (version := getattr(m.node, part))}
    old = {m.name: getattr(m.before.header.node, part) for m in group if m.before}
    # A node that failed --require-driver is known not to have the version that is wanted.
    voters = [m.name for m in group if m.name in now and m.after and not m.after.problems]
    votes = Counter(now[name] for name in voters)
    reached = {now[name] for name in voters if old.get(name, "") not in ("", now[name])}
    usual = max(votes, key=lambda v: (votes[v], v in reached, version_of(v)), default="")
    if not usual or (upgraded_only and usual not in reached):
        return
    others = f"{votes[usual]} of {len(now)} nodes with its GPU model have {usual}"
    for name, version in now.items():
        if version != usual:
            missed = old.get(name) == version
            has = "missed the upgrade: its {} is still {}" if missed else "its {} is {}"
            yield name, f"{has.format(PARTS[part], version)}, and {others}"


def by_size(members: Sequence[Member]) -> dict[str, str]:
    """Each one's cause, by name, where no earlier run says how many GPUs a node should have."""
    found = {}
    without = [member.name for member in members if not member.node.gpus]
    if len(without) <= (having := len(members) - len(without)):
        found = dict.fromkeys(without, f"it has no GPU, and {having} of {len(members)} nodes do")
    for group in grouped(members, _models):
        sizes = Counter(len(member.node.gpus) for member in group)
        _, usual = max((count, size) for size, count in sizes.items())
        for member in group:
            size = len(member.node.gpus)
            # Every check asks for one GPU, unless it is told otherwise.
            asked_for = size > 1 and member.after and member.after.header.gpus_wanted == size
            if size < usual and not asked_for and (sizes[size] == 1 or usual % size):
                others = f"{sizes[usual]} of {len(group)} nodes with its GPU model have {usual}"
                found[member.name] = f"it has {counted(size, 'GPU')}, and {others}"
    return found
