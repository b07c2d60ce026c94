"""Makes a relocatable bundle for offline nodes that have only glibc and a driver."""

import argparse
import functools
import os
import platform
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import elf
import interpreter
import toolchain
from steps import output_of, say, with_scratch
from toolchain import GLIBC, NVCC, TARGETS, Toolchain

from devstate.matrix import cache
from devstate.matrix.cache import Component
from devstate.model.errors import BadInput, Exit, NoAnswer
from devstate.output.text import printable
from devstate.probing import options
from devstate.system.build import folder_label
from devstate.system.installation import CHECKOUT

TOP = "devstate-bundle"
PIP = ("-m", "pip", "--disable-pip-version-check", "--no-input")
DETAILS = """\
The build needs Python 3.10, PyPI and micromamba, and qemu-user-static for
another CPU. Its compilers, glibc and Python come from conda-forge. GoogleTest
comes from the system's package googletest, or else from GitHub. The build
fails if a file needs a glibc newer than 2.28, or any library besides glibc and
those under test.

the bundle carries:
  Python 3.12  with its packages, but no OpenSSL or pip; it ignores PYTHONPATH
  libstdc++    linked into each probe, under the GCC Runtime Library Exception
  cudart 12.0  no driver from 525 on is older, so it serves both sides of an
               upgrade; on aarch64 it is 12.3, NVIDIA's oldest wheel
  kernels      SASS for sm_70, 75, 80, 90, 100 and 120, and PTX; they come from
               nvcc 12, as those of nvcc 13 need driver 580
  licences     NVIDIA-CUDA-LICENSE.txt, licences/, each package's .dist-info
               and python/devstate/installed/licences/

Cases that the runtime's headers cannot express, such as those of green
contexts under 12.0, are not run. A newer --runtime has them, and relies on
NVIDIA's minor-version compatibility under older drivers: before 545 for 12.3,
and before 575 for 12.9. With --toolkit the bundle has the cases of a checkout,
takes the optional libraries from the node, and needs a driver of that
toolkit's major version or newer."""


def _runtime_version(text: str) -> str:
    if not re.fullmatch(r"12(\.[0-9]{1,9}){1,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no CUDA 12 version such as 12.4")
    return text


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("packaging/bundle", description=__doc__, allow_abbrev=False)
    parser.epilog, parser.formatter_class = DETAILS, argparse.RawDescriptionHelpFormatter
    add, path = parser.add_argument, options.path
    defaults = ", ".join(f"{target.runtime} for {cpu}" for cpu, target in TARGETS.items())
    add("out", type=path, metavar="OUT.tar.gz", help="a new file")
    add("--cpu", choices=TARGETS, default=platform.machine(), help="the nodes' (default: this one)")
    add(
        "--runtime",
        type=_runtime_version,
        metavar="V",
        help=f"the CUDA 12 runtime to build for and carry (default {defaults})",
    )
    add("--nvcc", type=path, metavar="FILE", help=f"an nvcc 12 (default: conda-forge's {NVCC})")
    add(
        "--toolkit",
        type=path,
        metavar="DIR",
        help="build with this whole CUDA toolkit, as a checkout does, and carry its runtime",
    )
    add("--areas", nargs="+", default=[], metavar="AREA", help="build only these areas")
    add("--wheel", type=path, metavar="DIR", help="also put a wheel of the same probes here")
    add("--work", type=path, metavar="DIR", help="keep downloads and the build here for next time")
    return parser.parse_args()


def _release(nvcc: Path) -> str:
    """Such as 12.9, or empty if the file is no nvcc."""
    said = output_of([nvcc.absolute(), "-V"]) if shutil.which(nvcc.absolute()) else ""
    found = re.search(r"release ([0-9]+\.[0-9]+)", said)
    return found[1] if found else ""


def _check_input(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if os.path.lexists(out):
        raise BadInput(f"{out}: exists, and is not overwritten")
    for written, folder in ((out, out.parent), (arguments.wheel, arguments.wheel)):
        if folder and not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise BadInput(f"cannot write {written}")
    areas = {folder.name for folder in (CHECKOUT / "cases").iterdir() if folder.is_dir()}
    if unknown := set(arguments.areas) - areas:
        raise BadInput(f"--areas: there is no area {min(unknown)}")
    if toolkit := arguments.toolkit:
        if arguments.runtime or arguments.nvcc or arguments.cpu != platform.machine():
            raise BadInput("--toolkit decides the runtime, the nvcc and the CPU")
        if not _release(toolkit / "bin/nvcc"):
            raise BadInput(f"--toolkit {toolkit}: has no bin/nvcc")
    if (nvcc := arguments.nvcc) and not _release(nvcc).startswith("12."):
        raise BadInput(f"--nvcc {nvcc}: is no nvcc 12, so its kernels would not load on CUDA 12")
    if platform.machine() not in TARGETS:
        raise NoAnswer(f"a bundle can be built only on {' or '.join(TARGETS)}")
    if not all(map(shutil.which, TARGETS[arguments.cpu].emulator)):
        raise NoAnswer(f"cannot list the cases of {arguments.cpu} probes: install qemu-user-static")


def _wheel(
    arguments: argparse.Namespace, tools: Toolchain, runtime: Path, work: Path, scratch: Path
) -> Path:
    defines = tools.cmake_settings() | {"DEVSTATE_AREAS": ";".join(arguments.areas)}
    if arguments.toolkit:
        toolkit = arguments.toolkit.resolve()
        defines["CUDAToolkit_ROOT"] = toolkit
        build, variables = folder_label(toolkit), {}
    else:
        defines |= tools.cuda_settings() | {"DEVSTATE_TOOLKIT": runtime}
        defines["DEVSTATE_CUPTI_INCLUDE"] = toolchain.watcher_headers(work)
        if arguments.nvcc:
            defines["DEVSTATE_NVCC"] = arguments.nvcc.absolute()
        build, variables = runtime.name, tools.variables()
    settings = [f"cmake.define.{name}={value}" for name, value in defines.items()]
    settings.append(f"build-dir={work / f'build-{build}'}")
    flags = [f"--config-settings={setting}" for setting in settings]
    output_of(
        [sys.executable, *PIP, "wheel", "--no-deps", *flags, "-w", scratch / "wheel", CHECKOUT],
        **variables,
    )
    return next((scratch / "wheel").glob("*.whl"))


def _install(wheel: Path, tools: Toolchain, packages: Path) -> None:
    # pip chooses dependencies by the version of the Python that runs it.
    flags = ["--no-compile", "--only-binary=:all:", *tools.target.pip_flags]
    output_of([tools.python, "-I", *PIP, "install", *flags, "--target", packages, wheel])
    # These name folders of this machine.
    shutil.rmtree(packages / "bin")
    for origin in packages.glob("*.dist-info/direct_url.json"):
        origin.unlink()


def _assemble(top: Path, wheel: Path, tools: Toolchain, runtime: Path, work: Path) -> None:
    _install(wheel, tools, top / "python")
    interpreter.carry(tools, work, top)
    static = shutil.ignore_patterns("*.a")
    shutil.copytree(runtime / "lib", top / "python/devstate/installed/lib", ignore=static)
    shutil.copyfile(runtime / "License.txt", top / "NVIDIA-CUDA-LICENSE.txt")
    shutil.copy(CHECKOUT / "packaging/start.py", top)
    launcher = (CHECKOUT / "packaging/launcher").read_text()
    (top / "devstate").write_text(
        launcher.replace("@CPU@", tools.target.cpu).replace("@GLIBC@", GLIBC)
    )
    (top / "devstate").chmod(0o755)
    # A read-only folder starts as fast as any, and a copy with new dates keeps its caches.
    compiling = ["-m", "compileall", "-q", "-j0", "--invalidation-mode=checked-hash"]
    output_of([tools.python, "-I", *compiling, "-s", top, top / "python", top / "interpreter"])


def _verify(top: Path, tools: Toolchain) -> None:
    if excess := list(elf.excess(top, tools.tool("readelf"), tools.target.elf_machine)):
        raise NoAnswer(f"it would not run on every node: {'; '.join(excess[:5])}")
    start = [top / "interpreter/bin/python3", top / "start.py"]
    output_of([*tools.emulator, *start, GLIBC, "devstate", "list"])


def _for_any_user(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def make(arguments: argparse.Namespace, scratch: Path) -> int:
    _check_input(arguments)
    target = TARGETS[arguments.cpu]
    work = (arguments.work or scratch).resolve() / target.cpu
    wanted = arguments.runtime or target.runtime
    if arguments.toolkit:
        wanted = _release(arguments.toolkit / "bin/nvcc")
    runtime = cache.find(work, Component.RUNTIME, wanted)
    if runtime is None:
        say(f"fetching runtime {wanted}")
        runtime = toolchain.fetch_runtime(work, wanted, target)
    tools = toolchain.fetch(target, work)
    say(f"building the probes for {target.cpu} and {runtime}")
    wheel = _wheel(arguments, tools, runtime.folder, work, scratch)
    say("adding Python and its packages")
    top = scratch / TOP
    _assemble(top, wheel, tools, runtime.folder, work)
    _verify(top, tools)

    # The file appears whole or not at all.
    with tempfile.TemporaryDirectory(prefix=".bundling-", dir=arguments.out.parent) as aside:
        draft = Path(aside, "bundle.tar.gz")
        with tarfile.open(draft, "w:gz", compresslevel=6) as archive:
            archive.add(top, TOP, filter=_for_any_user)
        if arguments.wheel:
            shutil.copy(wheel, arguments.wheel)
        draft.rename(arguments.out)
    size = arguments.out.stat().st_size / 2**20
    print(printable(f"{arguments.out}: {size:.1f} MiB, {target.cpu}, {runtime}"))
    return Exit.AS_EXPECTED


if __name__ == "__main__":
    sys.exit(with_scratch(functools.partial(make, _arguments())))
