"""Names some of the recorded stacks by their versions. Pure."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

from devstate.model.counts import grouped
from devstate.model.libraries import LIBRARIES
from devstate.model.stack import Stack, version_of
from devstate.output.text import listed

VersionOf = Callable[[Stack], str]
_PARTS: Mapping[str, VersionOf] = {
    "runtime": lambda stack: stack.cudart,
    "driver": lambda stack: stack.libcuda.partition(".")[0],
}


def covered(stacks: Collection[Stack], among: Collection[Stack], runtime: bool = True) -> str:
    """`runtimes 12.0 to 13.5 with driver 580`. No range takes in a version of only the others."""
    if models := _own_models(stacks, among):
        return f"{models}, {covered(stacks, stacks, runtime)}"
    parts = [part for part in _PARTS if runtime or part != "runtime"]
    named = (_named(part, _PARTS[part], stacks, among) for part in parts)
    return " with ".join(filter(None, named))


def of_libraries(
    stacks: Collection[Stack], among: Collection[Stack], loads: Sequence[str]
) -> list[str]:
    """`cuBLAS 12.4.5 to 13.1.0` for each of these libraries whose version is known."""
    parts = _libraries(loads).items()
    return [*filter(None, (_named(title, version, stacks, among) for title, version in parts))]


def telling(stacks: Collection[Stack], among: Collection[Stack], loads: Sequence[str] = ()) -> str:
    """Only what sets them apart from the others: `runtime 11.8`, or a library that is loaded."""
    if models := _own_models(stacks, among):
        return models
    others = [stack for stack in among if stack not in stacks]
    known = [name for name in loads if all(name in stack.library_versions for stack in among)]
    for part, version in {**_libraries(known), **_PARTS}.items():
        own = set(map(version, stacks))
        if "" not in own and own.isdisjoint(map(version, others)):
            return _named(part, version, stacks, among)
    return covered(stacks, among)


def platforms(stacks: Collection[Stack]) -> str:
    """A record does not say which of a node's OpenCL platforms the case used."""
    names = sorted({name for stack in stacks for name in stack.opencl_names})
    return f"nodes with OpenCL from {listed(names)}"


def _own_models(stacks: Collection[Stack], among: Collection[Stack]) -> str:
    """Their GPUs, if it takes those to set them apart from the others."""
    others = [stack for stack in among if stack not in stacks]
    models = {stack.gpu or "a machine with no GPU" for stack in stacks}
    shared = set(map(_versions, stacks)) & set(map(_versions, others))
    return listed(sorted(models)) if shared and models.isdisjoint(s.gpu for s in others) else ""


def _versions(stack: Stack) -> tuple[str, ...]:
    return tuple(version(stack) for version in _PARTS.values())


def _libraries(loads: Sequence[str]) -> Mapping[str, VersionOf]:
    """By title. Libraries that are released together count as the first of them."""

    def version(name: str) -> VersionOf:
        return lambda stack: stack.library_versions.get(name, "")

    by_title = grouped(loads, lambda name: LIBRARIES[name].title)
    return {title: version(names[0]) for title, names in by_title.items()}


def _named(
    part: str, version: VersionOf, stacks: Collection[Stack], among: Collection[Stack]
) -> str:
    """Empty if none of the stacks has a version of it."""
    own = set(map(version, stacks)) - {""}
    if not own:
        return ""
    every = sorted(set(map(version, among)), key=version_of)
    said = []
    for is_own, run in itertools.groupby(every, own.__contains__):
        versions = list(run) if is_own else []
        said += [f"{versions[0]} to {versions[-1]}"] if len(versions) > 2 else versions
    is_plural = len(own) > 1 and part in _PARTS
    return f"{part}s {listed(said)}" if is_plural else f"{part} {listed(said)}"
