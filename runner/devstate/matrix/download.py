"""Gets runtimes and libraries through pip and drivers through conda, as those tools are set up."""

import functools
import importlib.util
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from devstate.matrix import cache
from devstate.matrix.cache import Component, Entry, Wheel
from devstate.model import storage
from devstate.model.errors import NoAnswer
from devstate.model.stack import Version, dotted, version_of

CONDA_TOOLS = ("micromamba", "mamba", "conda")
DRIVER_PACKAGE = "cuda-compat-impl"
# NVML comes with the driver, so every runtime gets the header that its getters were recorded with.
NVML = "13.0"
# What is kept of a wheel, under the name in the group. The node's own OpenCL serves every runtime.
OF_A_RUNTIME = (
    r"nvidia/\w+/(include/(?!CL/)(?:\w+/)*\w[\w.]*|lib/libcudart(?:\.so\.[0-9.]+|_static\.a))"
)
OF_A_LIBRARY = r"nvidia/\w+/lib/(lib[\w.-]+\.so[0-9.]*)"
LICENCE = r"[^/]+\.dist-info/(licenses/)?(License\.txt|LICENSE)"
RUNTIME_FILES = ("lib/libcudart.so.*", "include/cuda.h", "include/crt/host_defines.h")
DRIVER_FILES = ("libcuda.so.1", "libnvidia-ptxjitcompiler.so.1")


def fetch(folder: Path, component: Component | Wheel, wanted: str) -> Entry:
    if isinstance(component, Wheel):
        return cache.add(folder, component, functools.partial(_library, component, wanted))
    fill = fill_runtime if component is Component.RUNTIME else _driver
    return cache.add(folder, component, functools.partial(fill, wanted))


def wheel_names(major: int) -> tuple[str, str]:
    """The wheel of the runtime, and the one with the crt/ headers that its own headers include."""
    if major < 13:
        return f"nvidia-cuda-runtime-cu{major}", f"nvidia-cuda-nvcc-cu{major}"
    return "nvidia-cuda-runtime", "nvidia-cuda-crt"


def fill_runtime(wanted: str, entry: Path, scratch: Path, flags: Sequence[str] = ()) -> str:
    runtime, crt = wheel_names(version_of(wanted)[0])
    wheel = fetch_wheel(runtime, wanted, scratch / "runtime", *flags)
    version = _version(wheel)[:3]
    # The two wheels of a release differ in their third number.
    unpack(fetch_wheel(crt, dotted(version[:2]), scratch / "crt", *flags), entry)
    unpack(fetch_wheel("nvidia-nvml-dev", NVML, scratch / "nvml"), entry)
    unpack(wheel, entry)
    _require(entry, RUNTIME_FILES, f"runtime {dotted(version)}")
    return dotted(version)


def _library(kind: Wheel, wanted: str, entry: Path, scratch: Path) -> str:
    name, _, major = kind.value.rpartition("-cu")
    # From CUDA 13 on, only the libraries that are no part of the toolkit have it in their name.
    is_plain = int(major) >= 13 and name not in ("cudnn", "nccl")
    wheel = fetch_wheel(f"nvidia-{name if is_plain else kind.value}", wanted, scratch)
    unpack(wheel, entry, OF_A_LIBRARY)
    _require(entry, ["lib*.so.*"], wheel.name)
    return dotted(_version(wheel))


def _version(wheel: Path) -> Version:
    return version_of(wheel.name.split("-")[1])


def fetch_wheel(name: str, wanted: str, folder: Path, *flags: str) -> Path:
    requirement = f"{name}=={wanted}.*"
    only = ["--no-deps", "--only-binary=:all:"]
    pip(["download", *flags, *only, "-d", str(folder), requirement], requirement)
    _require(folder, ["*.whl"], requirement)
    return next(folder.glob("*.whl"))


def unpack(wheel: Path, entry: Path, kept: str = OF_A_RUNTIME) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.namelist():
                if re.fullmatch(LICENCE, member):
                    (entry / "License.txt").write_bytes(archive.read(member))
                elif (found := re.fullmatch(kept, member)) and not member.endswith(".py"):
                    file = entry / found[1]
                    file.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(member) as source, file.open("wb") as copy:
                        shutil.copyfileobj(source, copy)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise NoAnswer(f"{wheel.name} is damaged: {error}") from None


def pip(arguments: Sequence[str], what: str) -> str:
    # A bundle's Python has no pip, and no TLS.
    python = sys.executable if importlib.util.find_spec("pip") else "python3"
    return run([python, "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments], what)


def conda(verb: str, arguments: Sequence[str], what: str) -> str:
    tool = next(filter(None, map(shutil.which, CONDA_TOOLS)), None)
    if tool is None:
        raise NoAnswer(f"cannot fetch {what}: install one of {', '.join(CONDA_TOOLS)}")
    return run([tool, verb, "--override-channels", "-c", "conda-forge", *arguments], what)


def _driver(wanted: str, entry: Path, scratch: Path) -> str:
    prefix, package = scratch / "prefix", f"{DRIVER_PACKAGE}={wanted}"
    conda("create", ["-y", "-p", str(prefix), "--no-deps", package], package)

    for file in (prefix / "cuda-compat").glob("lib*.so.*"):
        if file.name.startswith("libcudadebugger"):
            continue
        # The link leads to the versioned name, from which a run reads the driver's version.
        if file.is_symlink():
            (entry / file.name).symlink_to(file.resolve().name)
        else:
            shutil.copy(file, entry)
    _require(entry, DRIVER_FILES, package)
    name = (entry / "libcuda.so.1").resolve().name
    version = name.removeprefix("libcuda.so.")
    if not cache.VERSION.fullmatch(version) or not cache.matches(version, wanted):
        raise NoAnswer(f"cannot fetch {package}: it brought {name}")
    return version


def _require(folder: Path, patterns: Sequence[str], what: str) -> None:
    for pattern in patterns:
        if not any(file.exists() for file in folder.glob(pattern)):
            raise NoAnswer(f"cannot fetch {what}: it brought no {pattern}")


def run(command: Sequence[str], what: str) -> str:
    with storage.or_fail(f"cannot start {command[0]}", NoAnswer):
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    if done.returncode:
        # The last lines give the cause, and with pip the versions that there are.
        lines = (done.stderr.strip() or done.stdout).strip().splitlines()[-3:]
        cause = "; ".join(line.strip() for line in lines) or f"exit {done.returncode}"
        raise NoAnswer(f"cannot fetch {what}: {cause}")
    return done.stdout
