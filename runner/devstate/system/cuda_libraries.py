"""Finds the node's CUDA libraries for a package, whose probes hold no path to them.

After --cudart, LD_LIBRARY_PATH and a bundle's own copy, the order is: NVIDIA's wheels in this
Python environment; the toolkit of TOOLKIT_VARIABLES or of the nvcc on PATH; /usr/local/cuda and
/usr/local/cuda-*, newest first; the loader's own folders.
"""

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

TOOLKIT_VARIABLES = ("CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH")
USUAL_PARENT = Path("/usr/local")
# Before CUDA 13, each library's wheel has a folder of its own.
WHEEL_FOLDERS = (
    "cublas",
    "cusolver",
    "cusparse",
    "curand",
    "npp",
    "cuda_cupti",
    "cuda_nvrtc",
    "nvjitlink",
)
# These keep theirs, whichever version of CUDA they are for. The wheel's name says which.
FOLDERS_OF_ANY_VERSION = ("cudnn", "nccl")


def folders(
    cudart: str, carried: Path, python_path: Sequence[str], environment: Mapping[str, str]
) -> list[Path]:
    """The first folder that holds this soname, then those of the libraries that go with it."""
    # A bundle carries cudart alone, so cuBLAS and the like are still the node's.
    found = [carried] if _holds(carried, cudart) else []
    for first, *others in _candidates(python_path, environment):
        # A folder that also holds a driver would change which one is tested.
        if _holds(first, cudart) and not _holds(first, "libcuda.so.1"):
            found += [first, *(folder for folder in others if _holds(folder, "."))]
            break
    major = cudart.split(".")[2]
    for packages in (Path(entry).absolute() for entry in python_path if entry):
        for name in FOLDERS_OF_ANY_VERSION:
            folder = packages / "nvidia" / name / "lib"
            if _holds(folder, ".") and any(packages.glob(f"nvidia_{name}_cu{major}-*.dist-info")):
                found.append(folder)
    return found


def holding(pattern: str, python_path: Sequence[str], environment: Mapping[str, str]) -> list[Path]:
    """Every folder with such a file, in the same order."""
    candidates = itertools.chain(*_candidates(python_path, environment))
    return list(dict.fromkeys(folder for folder in candidates if any(folder.glob(pattern))))


def _holds(folder: Path, name: str) -> bool:
    # Path.exists raises for a folder that is closed.
    return os.path.exists(folder / name)  # noqa: PTH110


def _candidates(python_path: Sequence[str], environment: Mapping[str, str]) -> Iterator[list[Path]]:
    for wheels in (Path(entry, "nvidia").absolute() for entry in python_path if entry):
        yield from ([folder] for folder in sorted(wheels.glob("cu[0-9]*/lib")))
        yield [wheels / name / "lib" for name in ("cuda_runtime", *WHEEL_FOLDERS)]
    for toolkit in _toolkits(environment):
        for folder in (*sorted(toolkit.glob("targets/*/lib")), toolkit / "lib64", toolkit / "lib"):
            yield [folder, toolkit / "extras/CUPTI/lib64"]


def _toolkits(environment: Mapping[str, str]) -> Iterator[Path]:
    for name in TOOLKIT_VARIABLES:
        if environment.get(name):
            yield Path(environment[name]).absolute()
    if nvcc := shutil.which("nvcc", path=environment.get("PATH", "")):
        yield Path(nvcc).resolve().parent.parent
    yield USUAL_PARENT / "cuda"
    # It is slow to load, and `health` comes here before it starts the driver.
    from devstate.model.stack import version_of

    yield from sorted(USUAL_PARENT.glob("cuda-*"), key=lambda p: version_of(p.name), reverse=True)
