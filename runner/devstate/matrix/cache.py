"""The folder of what was fetched. It holds no absolute path, so it can be moved."""

import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from devstate.model import catalogue, storage
from devstate.model.libraries import LIBRARIES
from devstate.model.stack import version_of
from devstate.system import build

VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})*")


class Component(Enum):
    RUNTIME = "runtime"
    DRIVER = "driver"


@dataclass(frozen=True)
class Wheel:
    """That of an optional library."""

    # With the major version of CUDA that it is for: nccl-cu13.
    value: str


@dataclass(frozen=True)
class Entry:
    component: Component | Wheel
    # As NVIDIA spells it: 590.48.01.
    version: str
    folder: Path

    def __str__(self) -> str:
        return f"{self.component.value} {self.version}"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "devstate"


def wheel_of(library: str) -> Wheel:
    """For the CUDA that the probes are built with."""
    toolkit = catalogue.load(build.built().probes)[0].program.toolkit
    return Wheel(f"{LIBRARIES[library].wheel}-cu{version_of(toolkit)[0]}")


def wheels_in(cache: Path) -> list[Wheel]:
    names = {folder.name.rpartition("-")[0] for folder in cache.glob("[!.]*-cu[0-9][0-9]-*")}
    return [Wheel(name) for name in sorted(names)]


def entries(cache: Path, component: Component | Wheel) -> list[Entry]:
    """Oldest first."""
    with storage.or_fail(cache):
        if not cache.exists():
            return []
        folders = [folder for folder in cache.absolute().iterdir() if folder.is_dir()]
    found = [
        Entry(component, folder.name.rpartition("-")[2], folder)
        for folder in folders
        if re.fullmatch(f"{re.escape(component.value)}-{VERSION.pattern}", folder.name)
    ]
    return sorted(found, key=lambda entry: version_of(entry.version))


def matches(version: str, wanted: str) -> bool:
    numbers = version_of(wanted)
    return version_of(version)[: len(numbers)] == numbers


def find(cache: Path, component: Component | Wheel, wanted: str) -> Entry | None:
    """The newest entry whose version begins with the wanted numbers."""
    matching = [e for e in entries(cache, component) if matches(e.version, wanted)]
    return matching[-1] if matching else None


def add(cache: Path, component: Component | Wheel, fill: Callable[[Path, Path], str]) -> Entry:
    """`fill` gets the entry's empty folder and a scratch one. The entry appears whole or not."""
    with storage.or_fail(f"cannot write {cache}"):
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fetching-", dir=cache.absolute()) as aside:
            draft, scratch = Path(aside, "entry"), Path(aside, "scratch")
            draft.mkdir()
            scratch.mkdir()
            version = fill(draft, scratch)
            folder = cache.absolute() / f"{component.value}-{version}"
            try:
                draft.rename(folder)
            except OSError:
                # Another fetch of the same version may have come first.
                if not folder.is_dir():
                    raise
    return Entry(component, version, folder)
