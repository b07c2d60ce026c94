"""The versions that a matrix is asked for, and what their checks amount to."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devstate.matrix import cache
from devstate.matrix.cache import Component
from devstate.model.counts import collected
from devstate.model.errors import BadInput, Exit
from devstate.system import build
from devstate.system.target import search_first

INSTALLED = "installed"
LIBRARY = {Component.RUNTIME: "libcudart.so.*", Component.DRIVER: "libcuda.so.1"}
# A difference that was found stays one, whatever else gave no answer.
MILDEST_FIRST = (Exit.AS_EXPECTED, Exit.NO_ANSWER, Exit.DIFFERENT, Exit.BAD_INPUT, Exit.FAULT)


@dataclass(frozen=True)
class Choice:
    """A runtime, a driver or a library. The installed one has no folders."""

    label: str = INSTALLED
    libraries: Path | None = None
    # What its probes are built against, if not the installed toolkit.
    toolkit: Path | None = None


@dataclass(frozen=True)
class Combination:
    runtime: Choice
    driver: Choice
    # Of the optional libraries that were named, each name with its choice.
    libraries: tuple[tuple[str, Choice], ...] = ()

    @property
    def name(self) -> str:
        parts = (("runtime", self.runtime), ("driver", self.driver), *self.libraries)
        return "_".join(f"{name}-{choice.label}" for name, choice in parts)


def choose(part: Component | str, text: str, cache_folder: Path) -> Choice:
    """`part` may be a library's name. `text` is "installed", a fetched version or a folder."""
    if isinstance(part, Component):
        flag, file_name = f"--{part.value} {text}", LIBRARY[part]
    else:
        flag, file_name = f"--library {part}={text}", f"lib{part}.so.*"
    if text == INSTALLED:
        return Choice()
    if cache.VERSION.fullmatch(text):
        kind = part if isinstance(part, Component) else cache.wheel_of(part)
        entry = cache.find(cache_folder, kind, text)
        if entry is None:
            raise BadInput(f"{flag}: is not in {cache_folder}; `fetch {flag}` gets it")
        label, folder = entry.version, entry.folder
    elif text and Path(text).is_dir():
        label, folder = build.folder_label(Path(text)), Path(text).resolve()
    else:
        raise BadInput(f"{flag}: is neither a version, a folder nor `{INSTALLED}`")

    is_toolkit = part is Component.RUNTIME and (folder / "include/cuda.h").exists()
    for libraries in (folder / "lib64", folder / "lib") if is_toolkit else (folder,):
        if any(file.exists() for file in libraries.glob(file_name)):
            search_first(libraries, {})
            return Choice(label, libraries, folder if is_toolkit else None)
    raise BadInput(f"{flag}: {folder} holds no {file_name}")


def combine(
    runtimes: Sequence[str],
    drivers: Sequence[str],
    cache_folder: Path,
    libraries: Iterable[tuple[str, str]] = (),
) -> list[Combination]:
    """Every runtime with every driver and every release of each library, each combination once."""
    each_runtime = [choose(Component.RUNTIME, t, cache_folder) for t in runtimes or [INSTALLED]]
    each_driver = [choose(Component.DRIVER, t, cache_folder) for t in drivers or [INSTALLED]]
    each_library = [
        [(name, choose(name, text, cache_folder)) for text in texts]
        for name, texts in collected(libraries).items()
    ]
    found = itertools.product(each_runtime, each_driver, itertools.product(*each_library))
    return list(dict.fromkeys(itertools.starmap(Combination, found)))


def worst(exits: Iterable[Exit]) -> Exit:
    return max(exits, key=MILDEST_FIRST.index)
