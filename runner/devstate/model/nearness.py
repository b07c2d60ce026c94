"""How far a recorded stack is from another."""

from devstate.model.modes import other_mode
from devstate.model.results import Scope
from devstate.model.stack import Stack, Version, changes, version_of


def _gap(recorded: Version, current: Version) -> tuple[int, ...]:
    """Behaviour carries forward, so an older version is nearer than a newer one of its major."""
    if not current or not recorded:
        return (1000,) if current else (0,)
    newer, minor = recorded > current, (*recorded, 0)[1]
    return abs(recorded[0] - current[0]), newer, minor if newer else -minor


def branch(stack: Stack) -> Version:
    """Of its driver, such as 580."""
    return version_of(stack.libcuda)[:1]


def distance(
    recorded: Stack, stack: Stack, scope: Scope, driver_first: bool = False
) -> tuple[object, ...]:
    """Orders recorded stacks, nearest first: by runtime, then driver branch, then architecture."""
    mode = len(other_mode(recorded, stack, scope))
    rest = len(changes(recorded, stack.completed_by(recorded)))
    if scope is Scope.OPENCL:
        same_swap = stack.libcuda_is_swapped and branch(recorded) == branch(stack)
        return (
            mode,
            recorded.libcuda_is_swapped and not same_swap,
            recorded.opencl != stack.opencl,
            rest,
        )
    runtime = _gap(recorded.runtime, stack.runtime)
    driver = _gap(branch(recorded), branch(stack))
    return (
        *((driver, runtime) if driver_first else (runtime, driver)),
        _gap(version_of(recorded.architecture), version_of(stack.architecture)),
        mode,
        recorded.gpu != stack.gpu,
        _gap(version_of(recorded.driver_api), version_of(stack.driver_api)),
        rest,
    )
