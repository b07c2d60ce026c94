"""What a node is made of."""

import dataclasses
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from devstate.model.libraries import LIBRARIES
from devstate.model.results import Result
from devstate.model.unusable import Occupancy, StartFailure

Version = tuple[int, ...]

# CU_DEVICE_ATTRIBUTE numbers, which the driver's ABI fixes.
COMPUTE_MODE, CAPABILITY_MAJOR, CAPABILITY_MINOR, MPS_ENABLED = 20, 75, 76, 133
INTEGRATED, PAGEABLE_ACCESS, HOST_PAGE_TABLES, NUMA_CONFIG, NUMA_ID = 18, 88, 100, 130, 131
COMPUTE_MODES = {0: "default", 2: "prohibited", 3: "exclusive-process"}

SIMULATED = "SIMULATED: this run says nothing about hardware"

RUNTIME_FACTS = ("cudart", "toolkit")
DRIVER_FACTS = ("libcuda", "kernel_driver", "driver_api")
VERSION_FACTS = frozenset({*RUNTIME_FACTS, *DRIVER_FACTS, "opencl", *LIBRARIES})
# A run learns these only if its selection loads them.
LEARNT_ON_DEMAND = frozenset({"cudart", "opencl", *LIBRARIES})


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
    occupied: Occupancy | None = None
    # The inherited mask lists it, but under MIG the driver does not show it beside the others.
    apart: bool = False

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
    system: str = ""
    library_versions: Mapping[str, str] = field(default_factory=dict)

    @functools.cached_property
    def key(self) -> str:
        """Stands for the stack where a hash is needed."""
        return repr(self)

    @property
    def runtime(self) -> Version:
        """The toolkit stands in, so that a case meets the same record whatever else is selected."""
        return version_of(self.cudart or self.toolkit)

    @property
    def opencl_names(self) -> list[str]:
        return [platform.partition(":")[0] for platform in self.opencl]

    def facts(self) -> dict[str, str]:
        plain = {name: getattr(self, name) for name in _PLAIN_FACTS}
        return {
            **plain,
            "opencl": "; ".join(self.opencl),
            **self.library_versions,
            **self.variables,
        }

    def loading(self, libraries: tuple[str, ...]) -> "Stack":
        """As it is for a case that loads these, on which no other library's version bears."""
        if libraries not in self._narrowed:
            versions = {name: v for name, v in self.library_versions.items() if name in libraries}
            self._narrowed[libraries] = dataclasses.replace(self, library_versions=versions)
        return self._narrowed[libraries]

    @functools.cached_property
    def _narrowed(self) -> dict[tuple[str, ...], "Stack"]:
        return {}

    @property
    def libcuda_is_swapped(self) -> bool:
        """Then the driver's other libraries, such as OpenCL, are of another version than it."""
        return bool(self.libcuda and self.kernel_driver) and self.libcuda != self.kernel_driver

    @property
    def runtime_is_ahead(self) -> bool:
        """Then the runtime may ask the driver for what it does not have yet."""
        return bool(self.driver_api) and self.runtime > version_of(self.driver_api)

    @property
    def recency(self) -> tuple[bool, Version, Version]:
        """The greatest is the newest stack whose driver is made for its runtime."""
        return not self.runtime_is_ahead, self.runtime, version_of(self.libcuda)

    def completed_by(self, other: "Stack") -> "Stack":
        """A run learns nothing of a library that its selection does not load."""
        cudart, opencl = self.cudart or other.cudart, self.opencl or other.opencl
        versions = dict(sorted({**other.library_versions, **self.library_versions}.items()))
        return dataclasses.replace(self, cudart=cudart, opencl=opencl, library_versions=versions)

    def __str__(self) -> str:
        driver = self.libcuda or (self.driver_api and f"for CUDA {self.driver_api}")
        parts = [self.gpu or "no GPU", driver and f"libcuda {driver}"]
        if self.kernel_driver != self.libcuda:
            parts.append(self.kernel_driver and f"kernel module {self.kernel_driver}")
        return ", ".join(filter(None, [*parts, self.cudart and f"cudart {self.cudart}"]))


_PLAIN_FACTS = [each.name for each in dataclasses.fields(Stack) if each.type is str]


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
    # "WSL" or "Jetson", whose drivers are not the one for plain Linux.
    system: str = ""
    # NVML lists GPUs of several models, inside the allocation or not.
    mixed: bool = False
    # Of the optional libraries that the selected cases load.
    library_versions: Mapping[str, str] = field(default_factory=dict)

    @functools.cached_property
    def stacks(self) -> tuple[Stack, ...]:
        """One for each GPU, or the host's alone."""
        return tuple(map(self._stack, range(len(self.gpus) or 1)))

    def stack(self, position: int = 0) -> Stack:
        return self.stacks[position] if 0 <= position < len(self.stacks) else self._stack(position)

    def _stack(self, position: int) -> Stack:
        host = Stack(
            kernel_driver=self.kernel_driver,
            libcuda=self.libcuda,
            driver_api=self.driver_api,
            cudart=self.cudart,
            toolkit=self.toolkit,
            cpu=self.cpu,
            opencl=tuple(f"{each.name}: {each.version}" for each in self.opencl if each.devices),
            variables=self.variables,
            system=self.system,
            library_versions=self.library_versions,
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
        return self.stack(result.gpus[0] if result.gpus else 0).loading(result.loads)


def is_same_node(one: str, other: str) -> bool:
    """By their names, of which one may leave out the domain."""
    return one == other or one.startswith(f"{other}.") or other.startswith(f"{one}.")


def changes(before: Stack, after: Stack) -> dict[str, tuple[str, str]]:
    old, new = before.facts(), after.facts()
    pairs = {name: (old.get(name, ""), new.get(name, "")) for name in {**old, **new}}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
