"""Compilers that build for an old glibc and either CPU, whatever this machine has."""

import functools
import platform
from dataclasses import dataclass
from pathlib import Path

import conda
from steps import output_of

from devstate.matrix import cache, download

GLIBC = "2.28"
PYTHON = "3.12"
# The last nvcc whose SASS loads on CUDA 12 drivers, and so the one that knows the most GPUs.
NVCC = "12.9"
# The newest that this nvcc takes.
GCC = "14"
# The watcher links no CUDA and meets the watched program's CUPTI, so it gets the newest headers.
CUPTI = "13.5"
# Debian's and Ubuntu's. A GoogleTest that is already compiled would bring its own glibc's symbols.
GOOGLETEST_SOURCES = Path("/usr/src/googletest")


@dataclass(frozen=True)
class Target:
    cpu: str
    elf_machine: int
    conda_platform: str
    # The oldest CUDA 12 runtime that NVIDIA has a wheel of, so that the most drivers take it.
    runtime: str
    # The folder under targets/ in a CUDA toolkit.
    cuda_folder: str

    @property
    def emulator(self) -> list[str]:
        return [] if self.cpu == platform.machine() else [f"qemu-{self.cpu}-static"]

    @property
    def pip_flags(self) -> list[str]:
        # pip takes a tag as it stands, and not as one that covers the older glibcs too.
        newest = int(GLIBC.partition(".")[2])
        tags = ("linux", "manylinux2014", *(f"manylinux_2_{n}" for n in range(17, newest + 1)))
        return [f"--platform={tag}_{self.cpu}" for tag in tags]

    @property
    def sysroot_package(self) -> str:
        return f"sysroot_{self.conda_platform}={GLIBC}"

    def sysroot(self, prefix: Path) -> Path:
        return prefix / f"{self.cpu}-conda-linux-gnu" / "sysroot"


TARGETS = {
    "x86_64": Target("x86_64", 62, "linux-64", "12.0", "x86_64-linux"),
    "aarch64": Target("aarch64", 183, "linux-aarch64", "12.3", "sbsa-linux"),
}


@dataclass(frozen=True)
class Toolchain:
    target: Target
    prefix: Path

    def tool(self, name: str) -> Path:
        return self.prefix / "bin" / f"{self.target.cpu}-conda-linux-gnu-{name}"

    @property
    def python(self) -> Path:
        """Of the carried one's version, for this machine."""
        return self.prefix / "bin" / f"python{PYTHON}"

    @property
    def cuda(self) -> Path:
        return self.prefix / "targets" / TARGETS[platform.machine()].cuda_folder

    @property
    def emulator(self) -> list[str]:
        """What goes before a command of the target's."""
        qemu = self.target.emulator
        return qemu and [*qemu, "-L", str(self.target.sysroot(self.prefix))]

    def variables(self) -> dict[str, str]:
        return {
            # nvcc would look for a toolkit of the target's. This one's headers serve both.
            "NVCC_APPEND_FLAGS": f"--target-directory {self.cuda.name}",
            # For the wheel's name.
            "_PYTHON_HOST_PLATFORM": f"linux-{self.target.cpu}",
        }

    def cmake_settings(self) -> dict[str, str | Path]:
        settings: dict[str, str | Path] = {
            "CMAKE_C_COMPILER": self.tool("gcc"),
            "CMAKE_CXX_COMPILER": self.tool("g++"),
            # Before glibc 2.34, threads, dlopen and shared memory are libraries of their own.
            "CMAKE_CXX_STANDARD_LIBRARIES": "-pthread -ldl -lrt",
            # What cuBLAS and the like need in their turn is for the node to supply.
            "CMAKE_EXE_LINKER_FLAGS": (
                "-static-libstdc++ -static-libgcc -Wl,--allow-shlib-undefined"
            ),
            "CMAKE_CROSSCOMPILING_EMULATOR": ";".join(self.emulator),
            "CMAKE_DISABLE_FIND_PACKAGE_GTest": "ON",
            "DEVSTATE_OPENCL_LIBRARY": self._stand_in(self.prefix / "lib/libOpenCL.so"),
            "DEVSTATE_OPENCL_INCLUDE": self.prefix / "include",
        }
        if GOOGLETEST_SOURCES.is_dir():
            settings["FETCHCONTENT_SOURCE_DIR_GOOGLETEST"] = GOOGLETEST_SOURCES
        return settings

    def cuda_settings(self) -> dict[str, str | Path]:
        return {
            "CUDAToolkit_ROOT": self.cuda,
            "DEVSTATE_NVCC": self.prefix / "bin" / "nvcc",
            "DEVSTATE_STUB": self._stand_in(self.cuda / "lib/stubs/libcuda.so"),
        }

    def _stand_in(self, library: Path) -> Path:
        """A library of empty functions of the same names, for the target's linker alone."""
        made = self.prefix / "stand-ins" / f"{library.name}.1"
        if not made.exists():
            symbols = output_of([self.tool("readelf"), "--dyn-syms", "--wide", library])
            rows = (line.split() for line in symbols.splitlines())
            names = {row[7].split("@")[0] for row in rows if "FUNC" in row and "UND" not in row}
            source = made.with_suffix(".c")
            source.parent.mkdir(exist_ok=True)
            source.write_text("".join(f"void {name}(void) {{}}\n" for name in sorted(names)))
            flags = ["-shared", "-fPIC", f"-Wl,-soname,{made.name}"]
            output_of([self.tool("gcc"), *flags, source, "-o", made])
        return made


def fetch(target: Target, work: Path) -> Toolchain:
    packages = [
        *(f"gxx_impl_{target.conda_platform}={GCC}", target.sysroot_package),
        *(f"cuda-nvcc-impl={NVCC}", "cuda-driver-dev", "ocl-icd", "opencl-headers", "clhpp"),
        *(f"python={PYTHON}", "pip"),
    ]
    prefix = conda.environment(work / "toolchain", packages)
    # All that conda's specs add is the toolchain's own folder to each program's search path.
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        specs.unlink()
    return Toolchain(target, prefix)


def fetch_runtime(folder: Path, wanted: str, target: Target) -> cache.Entry:
    """For the target's CPU."""
    fill = functools.partial(download.fill_runtime, wanted, flags=target.pip_flags)
    return cache.add(folder, cache.Component.RUNTIME, fill)


def watcher_headers(work: Path) -> Path:
    """CUPTI's, and those of CUDA that they include."""

    def fill(entry: Path, scratch: Path) -> str:
        wheel = download.fetch_wheel("nvidia-cuda-cupti", CUPTI, scratch / "cupti")
        download.unpack(wheel, entry)
        return download.fill_runtime(CUPTI, entry, scratch)

    folder, kind = work / "cupti", cache.Component.RUNTIME
    return (cache.find(folder, kind, CUPTI) or cache.add(folder, kind, fill)).folder / "include"
