"""Finds the component of the stack that a reading follows. Pure.

A component explains a reading if runs that agree in the component agree in the value.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from devstate.model.counts import grouped
from devstate.model.libraries import LIBRARIES
from devstate.model.results import Scope
from devstate.model.stack import DRIVER_FACTS, LEARNT_ON_DEMAND, RUNTIME_FACTS, Stack, version_of

Facts = Mapping[str, str]
# A value, with the facts under which it was read.
Point = tuple[Facts, str]


class Component(Enum):
    RUNTIME = "runtime"
    DRIVER = "driver"
    CUBLAS = "cuBLAS"
    CUDNN = "cuDNN"
    CUPTI = "CUPTI"
    CURAND = "cuRAND"
    CUSOLVER = "cuSOLVER"
    CUSPARSE = "cuSPARSE"
    NCCL = "NCCL"
    NPP = "NPP"
    NVJITLINK = "nvJitLink"
    NVRTC = "NVRTC"
    GPU = "GPU"
    OPENCL = "OpenCL platform"
    ENVIRONMENT = "environment"

    @property
    def is_library(self) -> bool:
        return self in _LIBRARIES

    @property
    def has_versions(self) -> bool:
        return self.is_library or self in (Component.RUNTIME, Component.DRIVER)

    @property
    def in_words(self) -> str:
        return self.value if self.is_library else f"the {self.value}"

    @property
    def fact(self) -> str:
        """The one that it is known by. The environment has none."""
        return _FACTS[self][0]


_LIBRARIES = grouped(LIBRARIES, lambda name: Component(LIBRARIES[name].title))
# The first fact of each is the one that it is known by. All other facts are the environment.
_FACTS: Mapping[Component, tuple[str, ...]] = {
    Component.RUNTIME: RUNTIME_FACTS,
    Component.DRIVER: DRIVER_FACTS,
    Component.GPU: ("gpu", "architecture"),
    Component.OPENCL: ("opencl",),
    **{component: tuple(names) for component, names in _LIBRARIES.items()},
}
_OF_A_GPU = ("gpu", "architecture", "mig", "compute_mode", "mps", "addressing", "peers")
# Where one of these is empty the run did not learn it, which is not another value.
_MAY_BE_UNKNOWN = (*LEARNT_ON_DEMAND, "kernel_driver", "compute_mode", "addressing", "mig", "mps")


@dataclass(frozen=True)
class Step:
    """Two neighbouring states of a component, between which the value changes."""

    component: Component
    before: str
    after: str
    old: str
    new: str


@dataclass(frozen=True)
class Cause:
    follows: tuple[Component, ...] = ()
    steps: tuple[Step, ...] = ()
    # These changed together, so that the runs cannot tell them apart.
    candidates: tuple[Component, ...] = ()
    # One stack gave more than one value, so no component explains it.
    is_unsteady: bool = False


def step_title(step: Step) -> str:
    name = step.component.value
    title = name.capitalize() if name.islower() else name
    return f"{title} {step.before} → {step.after}"


def attribute(evidence: Iterable[tuple[Stack, str]], scope: Scope) -> Cause:
    """The fewest components that explain the values, if there is only one such choice."""
    distinct = {(id(stack), value): stack for stack, value in evidence}
    points = [(stack.facts(), value) for (_, value), stack in distinct.items()]
    varying = _varying(points, scope)
    for size in range(1, len(varying) + 1):
        choices = [
            choice
            for choice in itertools.combinations(varying, size)
            if _explains([fact for component in choice for fact in varying[component]], points)
        ]
        if len(choices) > 1:
            return Cause(candidates=tuple(c for c in varying if any(c in one for one in choices)))
        if choices:
            chosen = {component: varying[component] for component in choices[0]}
            steps = (step for component in chosen for step in _steps(component, chosen, points))
            return Cause(choices[0], tuple(dict.fromkeys(steps)))
    return Cause(is_unsteady=True)


def _matters(fact: str, scope: Scope) -> bool:
    if fact == "opencl" or fact.startswith("POCL"):
        return scope is Scope.OPENCL
    if scope is Scope.OPENCL:
        return fact not in _FACTS[Component.RUNTIME]
    return scope is not Scope.HOST or fact not in _OF_A_GPU


def _varying(points: Sequence[Point], scope: Scope) -> dict[Component, list[str]]:
    """The facts that differ and could matter, by component."""
    names = {name for facts, _ in points for name in facts}
    rest = sorted(names.difference(*_FACTS.values()))

    def varies(fact: str) -> bool:
        seen = {facts.get(fact, "") for facts, _ in points}
        return len(seen) > 1 and not ("" in seen and fact in _MAY_BE_UNKNOWN)

    found = {
        component: [f for f in _FACTS.get(component, rest) if _matters(f, scope) and varies(f)]
        for component in Component
    }
    return {component: facts for component, facts in found.items() if facts}


def _state(facts: Facts, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(facts.get(name, "") for name in names)


def _explains(names: Sequence[str], points: Sequence[Point]) -> bool:
    seen: dict[tuple[str, ...], str] = {}
    return all(seen.setdefault(_state(facts, names), value) == value for facts, value in points)


def _steps(
    component: Component, chosen: Mapping[Component, list[str]], points: Sequence[Point]
) -> Iterator[Step]:
    others = [fact for other, facts in chosen.items() if other is not component for fact in facts]
    names = chosen[component]
    enough = [fact for fact in names if _explains([fact, *others], points)]
    names = (enough if component is Component.ENVIRONMENT else enough[:1]) or names

    # Only runs that agree in the other components show what this one does.
    series: dict[tuple[str, ...], dict[tuple[str, ...], str]] = {}
    for facts, value in points:
        series.setdefault(_state(facts, others), {})[_state(facts, names)] = value
    for values in series.values():
        states = list(values)
        if component.has_versions:
            states.sort(key=lambda state: [version_of(part) for part in state])
        for low, high in itertools.pairwise(states):
            if values[low] != values[high]:
                before, after = (_label(component, names, state) for state in (low, high))
                yield Step(component, before, after, values[low], values[high])


def _label(component: Component, names: Sequence[str], state: Sequence[str]) -> str:
    if tuple(names) == _FACTS.get(component, ())[:1]:
        return state[0] or "(none)"
    return ", ".join(f"{name}={part or '(none)'}" for name, part in zip(names, state, strict=True))
