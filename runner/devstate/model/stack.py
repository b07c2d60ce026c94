"""What a node is made of, and how far one stack is from another."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from devstate.model.results import Result, Scope

Version = tuple[int, ...]

# CU_DEVICE_ATTRIBUTE numbers, which the driver's ABI fixes.
COMPUTE_MODE, CAPABILITY_MAJOR, CAPABILITY_MINOR, MPS_ENABLED = 20, 75, 76, 133
COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive-process"}

# Variables that put CUDA in another mode, in which other readings are to be expected.
MODE_VARIABLES = (
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_FORCE_PRELOAD_LIBRARIES",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MANAGED_FORCE_DEVICE_ALLOC",
    "CUDA_MODULE_DATA_LOADING",
    "CUDA_MODULE_LOADING",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    "POCL_DEVICES",
)
# These are recorded too, but excuse no difference: a preloaded layer is what is under test.
RECORDED_VARIABLES = (
    *MODE_VARIABLES,
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_INJECTION64_PATH",
    "LD_PRELOAD",
)
RUNTIME_FACTS = ("cudart", "toolkit")
DRIVER_FACTS = ("libcuda", "kernel_driver", "driver_api")
VERSION_FACTS = frozenset({*RUNTIME_FACTS, *DRIVER_FACTS, "opencl"})


def version_of(text: str) -> Version:
    return tuple(int(number) for number in re.findall(r"[0-9]{1,9}", text))


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


@dataclass(frozen=True)
class Gpu:
    """In these classes an empty string is a fact that could not be queried."""

    model: str = ""
    # As a mask spells it: "GPU-..." or "MIG-...".
    uuid: str = ""
    # The number that selects it in a mask, where the inherited mask shows that.
    index: int | None = None
    bus_id: str = ""
    attributes: Mapping[str, int] = field(default_factory=dict)
    # Positions in the allocation of the GPUs whose memory it can reach.
    peers: tuple[int, ...] = ()
    addressing: str = ""
    # Why it should be left alone.
    occupied: str = ""

    def attribute(self, number: int) -> int | None:
        return self.attributes.get(str(number))

    @property
    def mig(self) -> bool:
        return self.uuid.startswith("MIG-")

    @property
    def capability(self) -> Version:
        parts = (self.attribute(CAPABILITY_MAJOR), self.attribute(CAPABILITY_MINOR))
        return tuple(part for part in parts if part is not None)

    @property
    def compute_mode(self) -> str:
        mode = self.attribute(COMPUTE_MODE)
        return "" if mode is None else COMPUTE_MODES.get(mode, str(mode))


@dataclass(frozen=True)
class StartFailure:
    call: str
    error: str
    code: int | None = None

    @property
    def hung(self) -> bool:
        return self.error.startswith("never returned")

    def __str__(self) -> str:
        return f"{self.call}: {self.error}" + ("" if self.code is None else f" ({self.code})")


@dataclass(frozen=True)
class Platform:
    """An OpenCL platform, with the number of its devices that may be used."""

    name: str
    version: str
    devices: int


@dataclass(frozen=True)
class Stack:
    """The facts that readings are recorded under. None of them identifies a machine."""

    gpu: str = ""
    architecture: str = ""
    kernel_driver: str = ""
    libcuda: str = ""
    driver_api: str = ""
    cudart: str = ""
    toolkit: str = ""
    cpu: str = ""
    mig: str = ""
    compute_mode: str = ""
    mps: str = ""
    addressing: str = ""
    peers: str = ""
    opencl: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def facts(self) -> dict[str, str]:
        plain = {name: getattr(self, name) for name in _PLAIN_FACTS}
        return {**plain, "opencl": "; ".join(self.opencl), **self.variables}

    @property
    def libcuda_is_swapped(self) -> bool:
        """Then the driver's other libraries, such as OpenCL, are of another version than it."""
        return bool(self.libcuda and self.kernel_driver) and self.libcuda != self.kernel_driver

    @property
    def runtime_is_ahead(self) -> bool:
        """Then the runtime may ask the driver for what it does not have yet."""
        return bool(self.driver_api) and _runtime(self) > version_of(self.driver_api)

    def completed_by(self, other: "Stack") -> "Stack":
        """A run learns nothing of a library that its selection does not load."""
        return dataclasses.replace(
            self, cudart=self.cudart or other.cudart, opencl=self.opencl or other.opencl
        )

    def __str__(self) -> str:
        driver = self.libcuda or (self.driver_api and f"for CUDA {self.driver_api}")
        parts = [self.gpu or "no GPU", driver and f"libcuda {driver}"]
        if self.kernel_driver != self.libcuda:
            parts.append(self.kernel_driver and f"kernel module {self.kernel_driver}")
        return ", ".join(filter(None, [*parts, self.cudart and f"cudart {self.cudart}"]))


_PLAIN_FACTS = [f.name for f in dataclasses.fields(Stack) if f.name not in ("opencl", "variables")]


@dataclass(frozen=True)
class Node:
    name: str = ""
    # The inherited CUDA_VISIBLE_DEVICES.
    mask: str | None = None
    gpus: tuple[Gpu, ...] = ()
    kernel_driver: str = ""
    libcuda: str = ""
    driver_api: str = ""
    cudart: str = ""
    toolkit: str = ""
    cpu: str = ""
    mps: bool = False
    # The real path of each library that was loaded.
    libraries: Mapping[str, str] = field(default_factory=dict)
    opencl: tuple[Platform, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    simulated: bool = False
    driver_failure: StartFailure | None = None
    runtime_failure: StartFailure | None = None

    def stack(self, position: int = 0) -> Stack:
        host = Stack(
            kernel_driver=self.kernel_driver,
            libcuda=self.libcuda,
            driver_api=self.driver_api,
            cudart=self.cudart,
            toolkit=self.toolkit,
            cpu=self.cpu,
            opencl=tuple(f"{each.name}: {each.version}" for each in self.opencl if each.devices),
            variables=self.variables,
        )
        if position not in range(len(self.gpus)):
            return host
        gpu, others = self.gpus[position], len(self.gpus) - 1
        return dataclasses.replace(
            host,
            gpu=gpu.model or "unnamed GPU",
            architecture=dotted(gpu.capability),
            mig=gpu.model.rpartition("MIG ")[2] if gpu.mig else "off",
            compute_mode=gpu.compute_mode,
            mps="on" if self.mps else "off",
            addressing=gpu.addressing,
            peers=f"{len(gpu.peers)} of {others}" if others else "",
        )

    def stack_of(self, result: Result) -> Stack:
        return self.stack(result.gpus[0] if result.gpus else 0)


def changes(before: Stack, after: Stack) -> dict[str, tuple[str, str]]:
    old, new = before.facts(), after.facts()
    pairs = {name: (old.get(name, ""), new.get(name, "")) for name in {**old, **new}}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def other_mode(recorded: Stack, stack: Stack, scope: Scope) -> list[str]:
    """The facts beside versions that differ, and may explain another reading."""
    facts = ["cpu"]
    if scope is not Scope.HOST:
        facts += ["architecture", "mig", "compute_mode", "mps", "addressing"]
    if scope is Scope.GPUS:
        facts.append("peers")
    pairs = {fact: (getattr(recorded, fact), getattr(stack, fact)) for fact in facts}
    found = [fact for fact, (old, new) in pairs.items() if old and new and old != new]
    if scope is Scope.OPENCL and _platform_names(recorded) != _platform_names(stack):
        found.append("opencl")
    variables = [v for v in MODE_VARIABLES if v.startswith("POCL") == (scope is Scope.OPENCL)]
    return found + [v for v in variables if recorded.variables.get(v) != stack.variables.get(v)]


def _platform_names(stack: Stack) -> list[str]:
    return [platform.partition(":")[0] for platform in stack.opencl]


def _gap(recorded: Version, current: Version) -> tuple[int, ...]:
    """Behaviour carries forward, so an older version is nearer than a newer one of its major."""
    if not current or not recorded:
        return (1000,) if current else (0,)
    newer, minor = recorded > current, (*recorded, 0)[1]
    return abs(recorded[0] - current[0]), newer, minor if newer else -minor


def _runtime(stack: Stack) -> Version:
    """The toolkit stands in, so that a case meets the same record whatever else is selected."""
    return version_of(stack.cudart or stack.toolkit)


def _branch(stack: Stack) -> Version:
    return version_of(stack.libcuda)[:1]


def distance(
    recorded: Stack, stack: Stack, scope: Scope, driver_first: bool = False
) -> tuple[object, ...]:
    """Orders recorded stacks, nearest first: by runtime, then driver branch, then architecture."""
    mode = len(other_mode(recorded, stack, scope))
    rest = len(changes(recorded, stack.completed_by(recorded)))
    if scope is Scope.OPENCL:
        same_swap = stack.libcuda_is_swapped and _branch(recorded) == _branch(stack)
        return (
            mode,
            recorded.libcuda_is_swapped and not same_swap,
            recorded.opencl != stack.opencl,
            rest,
        )
    runtime = _gap(_runtime(recorded), _runtime(stack))
    driver = _gap(_branch(recorded), _branch(stack))
    return (
        *((driver, runtime) if driver_first else (runtime, driver)),
        _gap(version_of(recorded.architecture), version_of(stack.architecture)),
        mode,
        recorded.gpu != stack.gpu,
        _gap(version_of(recorded.driver_api), version_of(stack.driver_api)),
        rest,
    )
