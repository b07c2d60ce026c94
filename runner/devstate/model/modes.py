"""What, beside the runtime and the driver, gives reason to expect other readings.

CPU architecture                    affects every case
compute capability, WSL, Jetson,    cases that use a GPU
  MIG profile, MPS
peer access                         cases on several GPUs
OpenCL platforms                    OpenCL cases
an optional library's version       cases that load it
addressing, compute mode, module    cases that declare DependsOn() for it; for addressing, also
  loading, CUDA_LAUNCH_BLOCKING     whether a swept call is refused, and what it does with
                                    pageable memory
whether the documentation makes     that case
  its promise for this stack
"""

import re
from collections.abc import Collection, Mapping
from enum import Enum

from devstate.model.libraries import LIBRARIES
from devstate.model.results import Scope
from devstate.model.stack import Stack, version_of


class Mode(Enum):
    """These bear only on the cases that declare DependsOn()."""

    ADDRESSING = "addressing"
    COMPUTE = "compute-mode"
    LOADING = "loading"
    BLOCKING = "blocking"


# Each fact of a GPU, with its mode, or None if it may bear on any case.
_GPU_FACTS = {
    "architecture": None,
    "system": None,
    "mig": None,
    "mps": None,
    "compute_mode": Mode.COMPUTE,
    "addressing": Mode.ADDRESSING,
}
# Each variable likewise, and the value that is the same as leaving it unset.
_VARIABLES = {
    "CUDA_DISABLE_PTX_JIT": (Mode.LOADING, "0"),
    "CUDA_FORCE_PRELOAD_LIBRARIES": (Mode.LOADING, "0"),
    "CUDA_FORCE_PTX_JIT": (Mode.LOADING, "0"),
    "CUDA_LAUNCH_BLOCKING": (Mode.BLOCKING, "0"),
    "CUDA_MANAGED_FORCE_DEVICE_ALLOC": (Mode.ADDRESSING, "0"),
    "CUDA_MODULE_DATA_LOADING": (Mode.LOADING, "LAZY"),
    "CUDA_MODULE_LOADING": (Mode.LOADING, "LAZY"),
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": (None, "100"),
}
POCL_DEVICES = "basic pthread"
LAZY_BY_DEFAULT_SINCE = (12, 2)
# The others are recorded, but excuse no difference: a preloaded layer is what is under test.
RECORDED_VARIABLES = (
    *_VARIABLES,
    "POCL_DEVICES",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_INJECTION64_PATH",
    "LD_PRELOAD",
)


def _setting(stack: Stack, variable: str) -> str:
    """The value that is in force, whether the variable is set or not."""
    value = stack.variables.get(variable, "")
    if variable == "POCL_DEVICES":
        return value or POCL_DEVICES
    default = _VARIABLES[variable][1]
    if variable == "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE" and stack.mps != "on":
        return default
    if default != "LAZY":
        return str(int(value)) if re.fullmatch("[0-9]{1,9}", value) else default
    if value in ("LAZY", "EAGER"):
        return value
    if variable == "CUDA_MODULE_DATA_LOADING":
        return _setting(stack, "CUDA_MODULE_LOADING")
    is_older = stack.driver_api and version_of(stack.driver_api) < LAZY_BY_DEFAULT_SINCE
    return "EAGER" if is_older else "LAZY"


def other_mode(
    recorded: Stack, stack: Stack, scope: Scope, modes: Collection[Mode] = tuple(Mode)
) -> list[str]:
    """The facts that differ, and may explain another reading of a case.

    `modes` are those that the case depends on.
    """
    facts = ["cpu"]
    if scope is not Scope.HOST:
        facts += [fact for fact, mode in _GPU_FACTS.items() if mode is None or mode in modes]
    if scope is Scope.GPUS:
        facts.append("peers")
    pairs = {fact: (getattr(recorded, fact), getattr(stack, fact)) for fact in facts}
    # An empty fact could not be queried, but for the system, where it stands for plain Linux.
    found = [
        f for f, (old, new) in pairs.items() if old != new and (f == "system" or (old and new))
    ]
    found += _other_libraries(recorded, stack)
    if scope is Scope.OPENCL:
        variables = ["POCL_DEVICES"]
        if recorded.opencl_names != stack.opencl_names:
            found.append("opencl")
    else:
        variables = [v for v, (mode, _) in _VARIABLES.items() if mode is None or mode in modes]
    if _setting(recorded, "CUDA_MODULE_LOADING") != _setting(stack, "CUDA_MODULE_LOADING"):
        variables = [name for name in variables if name != "CUDA_MODULE_DATA_LOADING"]
    return found + [name for name in variables if _setting(recorded, name) != _setting(stack, name)]


def _other_libraries(recorded: Stack, stack: Stack) -> list[str]:
    """A version that either side does not know is taken to be the same."""
    old, new = recorded.library_versions, stack.library_versions
    differing = (
        name for name in LIBRARIES if name in old and old[name] != new.get(name, old[name])
    )
    return list(dict.fromkeys(LIBRARIES[name].title for name in differing))


def opencl_settings(environment: Mapping[str, str]) -> dict[str, str]:
    """PoCL shows one device unless it is asked for two."""
    return {"POCL_DEVICES": environment.get("POCL_DEVICES", POCL_DEVICES)}
