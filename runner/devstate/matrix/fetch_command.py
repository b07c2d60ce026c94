"""`devstate fetch`: downloads runtimes, user-mode drivers and libraries into the cache."""

import argparse
import sys

from devstate.matrix import cache, download, releases
from devstate.matrix.cache import Component, Wheel
from devstate.matrix.releases import OLDEST_RUNTIME
from devstate.model import expectations
from devstate.model.errors import BadInput, Exit
from devstate.model.stack import dotted, version_of
from devstate.output.text import printable
from devstate.probing import options
from devstate.system import installation

DETAILS = """\
With no version, it lists the cache, which is under $XDG_CACHE_HOME if that is
set. A version is a prefix: 12.4 gets the newest 12.4.x. If the cache holds a
match, nothing is downloaded; delete its folder to get a newer one.

A runtime (11.8 or newer, 5 to 8 MB) is the headers and libcudart from NVIDIA's
wheels, with nvml.h, and needs pip. So does a library (up to 900 MB), which is
taken for the major version of CUDA that devstate is built with; a checkout is
built first. A driver (about 200 MB) is libcuda and its compilers from
conda-forge's cuda-compat-impl, and needs micromamba, mamba or conda. Those
tools' mirrors and proxies apply. A failed download exits 3 and leaves nothing
in the cache. The files are under NVIDIA's licence terms.

For a node with no network, fetch into --cache DIR on a machine with the same
CPU architecture. Copy DIR with a tool that keeps symbolic links, such as tar,
and give `matrix` the same flag."""


def _version(text: str) -> str:
    if not cache.VERSION.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no version such as 12.4 or 590")
    return text


def _library(text: str) -> tuple[str, str]:
    name, version = options.library(text)
    return name, _version(version)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for flag, kind, name, text in (
        ("--runtime", _version, "V", "CUDA versions, such as 11.8 12.4"),
        ("--driver", _version, "V", "user-mode drivers, such as 590 595"),
        ("--library", _library, "NAME=V", "libraries, such as nccl=2.27 nvJitLink=13.1"),
    ):
        add(flag, type=kind, nargs="+", action="extend", default=[], metavar=name, help=text)
    add("--cache", type=options.path, metavar="DIR", help="fetch into DIR, not ~/.cache/devstate")
    unrecorded = "list the releases that are published and not recorded (default: of both kinds)"
    add("--unrecorded", nargs="*", choices=[each.value for each in Component], help=unrecorded)


def run(arguments: argparse.Namespace) -> int:
    if arguments.unrecorded is not None:
        if arguments.runtime or arguments.driver or arguments.library:
            raise BadInput("--unrecorded fetches nothing, so it takes no versions")
        return _list_unrecorded(arguments.unrecorded)
    folder = arguments.cache or cache.default_folder()
    for version in arguments.runtime:
        numbers = version_of(version)
        if numbers < OLDEST_RUNTIME[: len(numbers)]:
            oldest = dotted(OLDEST_RUNTIME)
            raise BadInput(f"--runtime {version}: the probes need {oldest} or newer")
    wanted: list[tuple[Component | Wheel, str]] = [
        *((part, version) for part in Component for version in getattr(arguments, part.value)),
        *((cache.wheel_of(name), version) for name, version in arguments.library),
    ]
    for component, version in wanted:
        entry = cache.find(folder, component, version)
        if entry is None:
            print(f"devstate: fetching {component.value} {version}", file=sys.stderr)
            entry = download.fetch(folder, component, version)
        _show(entry)
    if not wanted:
        kinds: list[Component | Wheel] = [*Component, *cache.wheels_in(folder)]
        held = [entry for kind in kinds for entry in cache.entries(folder, kind)]
        for entry in held:
            _show(entry)
        if not held:
            print(printable(f"{folder} holds nothing; name versions, as with --runtime"))
    return Exit.AS_EXPECTED


def _list_unrecorded(kinds: list[str]) -> int:
    stacks = releases.broadly_recorded(expectations.load(installation.locate().expected))
    for component in (each for each in Component if each.value in kinds or not kinds):
        for release in releases.unrecorded(component, releases.published(component), stacks):
            print(component.value, dotted(release))
    return Exit.AS_EXPECTED


def _show(entry: cache.Entry) -> None:
    print(printable(f"{entry!s:<18} {entry.folder}"), flush=True)
