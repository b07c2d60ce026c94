"""Tells a change that a node shares with its like from one of its own. Pure.

It takes two nodes to share a change, and a tie holds back the nodes that changed. A node that has
no like is compared with other hardware on the same versions. A cost counts only as having risen or
not, and a node that stayed fast is never held back for it.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from devstate.diff import changes, strays
from devstate.diff.polls import Poll, Question
from devstate.diff.standing import Member, NodeVerdict, Standing
from devstate.model.counts import counted

# A node that was set up otherwise before the upgrade may well take it otherwise.
SETTINGS = ("cpu", "system", "compute_mode", "mps", "addressing")


def standings(members: Sequence[Member]) -> Iterator[Standing]:
    """For nodes that gave a whole answer, and have the versions that they should."""
    for same_versions in strays.with_same_versions(members):
        # For a node that has no like, other hardware is the best witness there is.
        wider = Poll(same_versions)
        for like in strays.grouped(same_versions, _likeness):
            yield from _among(like, Poll(like) if len(like) > 1 else wider)


def _likeness(member: Member) -> Hashable:
    assert member.before and member.after
    return member.after.hardware, *(getattr(member.before.stack, fact) for fact in SETTINGS)


def _among(like: Sequence[Member], poll: Poll) -> Iterator[Standing]:
    apart: dict[str, list[Question]] = {}
    shared: Counter[Question] = Counter()
    failing = {member.name: _failing(member) for member in like}
    for member in like:
        for question in failing[member.name]:
            if poll.confirms(member, question):
                shared[question] += 1
            else:
                apart.setdefault(member.name, []).append(question)
    for question, count in shared.items():
        # One node's return to the fold must not accuse another that was always apart.
        if count > 1 and count > len(dissenters := poll.dissenters(question)):
            for member in dissenters:
                apart.setdefault(member.name, []).append(question)
    for member in like:
        if member.name in apart:
            yield Standing(member, NodeVerdict.DIFFERS, poll.cause(member, apart[member.name]))
        elif own := failing[member.name]:
            cause = f"{counted(len(own), 'change')} that like nodes share, first {own[0].id}"
            yield Standing(member, NodeVerdict.WITH_GROUP, cause)
        else:
            yield Standing(member, NodeVerdict.AS_BEFORE, _as_before(member))


def _failing(member: Member) -> list[Question]:
    failing = changes.most_serious_first(change for change in member.changes if change.fails)
    return list(dict.fromkeys(map(Question.of, failing)))


def _as_before(member: Member) -> str:
    assert member.before
    old, new = member.before.header.node, member.node
    said = "no reading has changed"
    if member.changes:
        said = f"{counted(len(member.changes), 'change')}, accepted or only shown"
    same_driver = (old.kernel_driver, old.libcuda) == (new.kernel_driver, new.libcuda)
    return said + "; it has the same driver" * same_driver
