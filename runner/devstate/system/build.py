"""Builds the probes of a checkout when their sources have changed."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path

from devstate.model.errors import BadInput, NoAnswer
from devstate.system.capacity import usable_cpus
from devstate.system.installation import CHECKOUT, IS_PACKAGE, Installation, locate

SOURCE_FOLDERS = ("harness", "cases", "tests/simulator", "tests/mutants", "tests/probes")


def built(toolkit: Path | None = None) -> Installation:
    """The installation, or its twin for another toolkit than the node's, brought up to date."""
    installation = locate()
    if IS_PACKAGE:
        if toolkit:
            raise BadInput(
                f"{toolkit}: a build for another toolkit needs a checkout; to swap in a cudart of"
                " this package's major version, name the folder of that library"
            )
        return installation
    if toolkit:
        installation = replace(installation, build=folder_for(toolkit, installation.build))
    stamp = installation.build / "built.stamp"
    if not _is_current(stamp):
        try:
            installation.build.mkdir(parents=True, exist_ok=True)
            with (installation.build / "build.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _is_current(stamp):
                    started = time.time_ns()
                    _build(installation.build, toolkit)
                    stamp.touch()
                    os.utime(stamp, ns=(started, started))
        except OSError as error:
            raise NoAnswer(f"cannot build in {installation.build}: {error.strerror}") from error
    return installation


def folder_label(folder: Path) -> str:
    """A plain name that tells this folder from others of the same name."""
    real = folder.resolve()
    name = re.sub(r"[^\w.-]", "_", real.name, flags=re.ASCII)[:40]
    return f"{name}-{zlib.crc32(bytes(real)):08x}"


def folder_for(toolkit: Path, main_build: Path) -> Path:
    # A build holds its toolkit's path, so a toolkit that has moved gets a new one.
    return main_build.with_name(f"{main_build.name}-{folder_label(toolkit)}")


def _is_current(stamp: Path) -> bool:
    # A folder's own time shows a file that was deleted from it.
    paths = [str(CHECKOUT / "CMakeLists.txt")]
    for top in SOURCE_FOLDERS:
        for folder, subfolders, files in os.walk(CHECKOUT / top):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            paths += [folder, *(f"{folder}/{name}" for name in files)]
    try:
        return stamp.stat().st_mtime_ns >= max(Path(path).lstat().st_mtime_ns for path in paths)
    except FileNotFoundError:
        return False


def missing_tools(toolkit: Path | None = None) -> list[str]:
    toolkits = (toolkit, *(os.environ.get(name) for name in ("CUDAToolkit_ROOT", "CUDA_PATH")))
    found = {
        "cmake": shutil.which("cmake"),
        "g++": shutil.which(os.environ.get("CXX", "c++")) or shutil.which("g++"),
        "ninja-build or make": shutil.which("ninja") or shutil.which("make"),
        "the CUDA toolkit (nvcc)": shutil.which("nvcc")
        or any(Path(root, "bin/nvcc").exists() for root in (*toolkits, "/usr/local/cuda") if root),
    }
    return [package for package, path in found.items() if not path]


def _build(folder: Path, toolkit: Path | None) -> None:
    steps = [["cmake", "--build", str(folder), "--parallel", str(usable_cpus())]]
    if not (folder / "build.ninja").exists() and not (folder / "Makefile").exists():
        if missing := missing_tools(toolkit):
            raise NoAnswer(f"cannot build the probes: install {', '.join(missing)}")
        generator = "Ninja" if shutil.which("ninja") else "Unix Makefiles"
        configure = ["cmake", "-S", str(CHECKOUT), "-B", str(folder), "-G", generator]
        configure.append(f"-DPython3_EXECUTABLE={sys.executable}")
        if toolkit:
            configure.append(f"-DDEVSTATE_TOOLKIT={toolkit.resolve()}")
        steps.insert(0, configure)
    print(f"devstate: building the probes in {folder}", file=sys.stderr)
    # A preloaded CUDA layer is meant for the probes, not for the compiler.
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    log = folder / "build.log"
    with log.open("wb") as output:
        for step in steps:
            if subprocess.run(step, stdout=output, stderr=output, env=environment).returncode:
                tail = log.read_text(errors="replace").splitlines()[-30:]
                print(*tail, sep="\n", file=sys.stderr)
                raise NoAnswer(f"the build failed; {log} has all of its output")
