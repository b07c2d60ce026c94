"""Examines a node step by step, so that a deadline leaves what was learnt before it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from devstate.doctor import diagnosis, gpu_causes
from devstate.model import catalogue
from devstate.model.errors import BadInput
from devstate.model.stack import Node
from devstate.model.unusable import StartFailure
from devstate.probing import discover, exercise, survey
from devstate.probing.execute import Executor
from devstate.system import background, host
from devstate.system.child import Launcher
from devstate.system.host import Host
from devstate.system.target import Target

# Time for a guard to end its child at the deadline, and to say which call it was in.
GRACE = 3.0


@dataclass(frozen=True)
class Examination:
    # None on a simulated node, of which the real files say nothing.
    host: Host | None = None
    node: Node | None = None
    # By position, the GPUs on which a context was tried, and how that failed.
    contexts: Mapping[int, StartFailure | None] = field(default_factory=dict)
    bad_links: Mapping[exercise.Link, StartFailure] = field(default_factory=dict)
    # The step that was under way or next, if the examination did not finish.
    pending: str = "the node's files"
    # Why it did not.
    stopped: str = ""


def examine(launcher: Launcher, target: Target, share: bool) -> Examination:
    """Returns by the deadline even if a child cannot be killed, or a read never returns."""
    steps = _steps(launcher, target, share)
    examined, stopped = background.follow(Examination(), steps, launcher.deadline + GRACE)
    return replace(examined, stopped=stopped)


def _steps(launcher: Launcher, target: Target, share: bool) -> Iterator[Examination]:
    found = Examination(None if target.simulate else host.inspect(), pending="the driver")
    yield found
    node = survey.driver(launcher, target)
    found = replace(found, node=node, host=None if node.simulated else found.host)
    if node.driver_failure and node.driver_failure.hung:
        yield replace(found, pending="")
        return
    if found.host:
        # cuInit loads modules and creates device files, so what was missing may be there now.
        yield replace(found, pending="the node's files")
        found = replace(found, host=host.inspect())
    yield replace(found, pending="cudart, OpenCL and other users of the GPUs")
    cases = _built_cases(launcher)
    node = survey.rest(Executor(launcher, node), target, cudart=True, opencl=True, cases=cases)
    found, executor = replace(found, node=node), Executor(launcher, node)
    # Error 46 and a sick GPU show only now. A GPU that is someone else's is left alone.
    for position, gpu in enumerate(node.gpus):
        if share or not gpu.occupied:
            yield replace(found, pending=f"a context on GPU {position}")
            with executor.holding([position], alone=False):
                failure = discover.try_context(launcher, executor.mask_showing([position]))
            found = replace(found, contexts={**found.contexts, position: failure})
    found = replace(found, pending="the links between the GPUs")
    yield found
    sound = [position for position, failure in found.contexts.items() if not failure]
    links = exercise.links_among(node, sound)
    with executor.holding(sound, alone=False):
        for link, failure in exercise.try_links(launcher, node, links):
            if failure:
                found = replace(found, bad_links={**found.bad_links, link: failure})
                yield found
    yield replace(found, pending="")


def _built_cases(launcher: Launcher) -> list[catalogue.Case]:
    """They show which libraries there are. A node is examined even if it has only the tools."""
    try:
        return catalogue.load(launcher.installation.probes)
    except BadInput:
        return []


def problems(examined: Examination, share: bool) -> list[str]:
    node = examined.node
    found = []
    if node and not node.gpus and not node.driver_failure:
        found.append("the driver starts, but no GPU is visible")
    if node:
        gpus = 1 if node.gpus or node.driver_failure else 0
        found += diagnosis.problems(node, gpus, "", share, examined.host)
        found += _refusals(examined, node)
        for (source, target), failure in examined.bad_links.items():
            why = diagnosis.explained(failure, node, examined.host)
            found.append(f"data does not get from GPU {source} to GPU {target}: {why}")
    if examined.stopped:
        found.append(f"{examined.stopped}, with no answer yet about {examined.pending}")
    return found


def _refusals(examined: Examination, node: Node) -> Iterator[str]:
    for position, gpu in enumerate(node.gpus):
        left_alone = gpu.occupied and position not in examined.contexts
        if failure := examined.contexts.get(position):
            why = diagnosis.explained(failure, replace(node, gpus=(gpu,)), examined.host)
            yield f"GPU {position} gives no working context: {why}"
        elif left_alone and (refusal := gpu_causes.refusal(gpu)):
            why = f"{refusal.cause}. Next: {refusal.next_step}"
            yield f"GPU {position} would refuse a context: {why}"
