"""The libraries that a run is aimed at, and the environment that makes children load them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from devstate.model.errors import BadInput
from devstate.system.installation import Installation

WORK_QUEUES = "CUDA_DEVICE_MAX_CONNECTIONS"


@dataclass(frozen=True)
class Target:
    driver: Path | None = None
    cudart: Path | None = None
    simulate: int = 0
    fast: bool = False
    # By the name of an optional library, the folder to take it from.
    libraries: Mapping[str, Path] = field(default_factory=dict)


def search_first(folder: Path, environment: Mapping[str, str]) -> str:
    """LD_LIBRARY_PATH with this folder in front."""
    if any(mark in str(folder) for mark in ":;$"):
        raise BadInput(f"{folder}: the loader cannot search a path that holds : ; or $")
    return os.pathsep.join(filter(None, [str(folder), environment.get("LD_LIBRARY_PATH")]))


def environment_for(
    target: Target, installation: Installation, inherited: Mapping[str, str]
) -> dict[str, str]:
    # GoogleTest's variables could skip or repeat a case. The others write GPU core dumps, or stop
    # a faulting process to wait for a debugger.
    dropped = ("GTEST_", "CUDA_ENABLE_COREDUMP", "CUDA_ENABLE_CPU_COREDUMP", "CUDA_DEVICE_WAITS")
    environment = {k: v for k, v in inherited.items() if not k.startswith(dropped)}
    # The last two are Bazel's, and make GoogleTest write or delete the file that they name.
    for name in ("DEVSTATE_SIM_GPUS", "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"):
        environment.pop(name, None)
    if installation.library_folders:
        # Last, so that like a RUNPATH they yield to the user's own path.
        found = [search_first(folder, {}) for folder in installation.library_folders]
        folders = filter(None, [environment.get("LD_LIBRARY_PATH"), *found])
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(folders)
    if target.fast:
        environment[WORK_QUEUES] = "1"
    if target.simulate:
        if not (installation.simulator / "libcuda.so.1").exists():
            raise BadInput("--simulate: the simulator is built only in a checkout")
        environment["DEVSTATE_SIM_GPUS"] = str(target.simulate)
        environment["LD_LIBRARY_PATH"] = search_first(installation.simulator, environment)
        if kind := environment.get("DEVSTATE_SIM_NODE"):
            environment["LD_LIBRARY_PATH"] = search_first(_node(installation, kind), environment)
    # A later one goes in front, since a toolkit's folder holds the optional libraries too.
    wanted = {
        "--cudart": (target.cudart, "libcudart.so.*"),
        "--driver": (target.driver, "libcuda.so.1"),
        **{f"--library {n}": (folder, f"lib{n}.so.*") for n, folder in target.libraries.items()},
    }
    for flag, (folder, library) in wanted.items():
        if folder is not None:
            if not any(file.exists() for file in folder.glob(library)):
                raise BadInput(f"{flag} {folder}: holds no {library}")
            environment["LD_LIBRARY_PATH"] = search_first(folder.absolute(), environment)
    return environment


def _node(installation: Installation, kind: str) -> Path:
    """The folder with the libcuda and the system files of a kind of simulated node."""
    folders = {folder.name: folder for folder in installation.simulator.glob("nodes/*")}
    if kind not in folders:
        raise BadInput(f"DEVSTATE_SIM_NODE={kind}: choose from {', '.join(sorted(folders))}")
    return folders[kind]


def require_loaded(flag: str, folder: Path | None, libraries: Mapping[str, str], name: str) -> None:
    """Refuses a run that did not get the library that was asked for."""
    loaded = libraries.get(name, f"no {name}")
    if folder and loaded not in {str(file.resolve()) for file in folder.glob(f"{name}.so*")}:
        said = f"{flag} {folder}: the probes loaded {loaded} instead"
        if name != "libcuda" and name in libraries:
            said += " (a build takes only the major version that it was made for)"
        raise BadInput(said)
