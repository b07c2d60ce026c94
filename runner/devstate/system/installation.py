"""Where the probes, the tools and the shipped expectations are."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from devstate.system import cuda_libraries

CHECKOUT = Path(__file__).resolve().parents[3]
# A wheel or a bundle has this folder, laid out as a checkout and its build in one.
PACKAGED = Path(__file__).resolve().parents[1] / "installed"
IS_PACKAGE = PACKAGED.is_dir()
SOURCES = PACKAGED if IS_PACKAGE else CHECKOUT
CMAKE_CONFIG = SOURCES / "harness" / "cmake"


@dataclass(frozen=True)
class Installation:
    build: Path
    expected: Path
    # The list of claims that have no case.
    gaps: Path
    # The harness's include folder and its kernels, of which `repro` makes programs.
    headers: Path = SOURCES / "harness" / "include"
    kernels: Path = SOURCES / "harness" / "src" / "kernels.cu"
    # Where the probes get cudart and its kin, if they do not know themselves.
    library_folders: tuple[Path, ...] = ()

    @property
    def probes(self) -> Path:
        return self.build / "probes"

    @property
    def symptoms(self) -> Path:
        """The fix for each symptom."""
        return self.gaps.with_name("symptoms.tsv")

    @property
    def highlights(self) -> Path:
        """The recorded changes that a programmer most needs to know."""
        return self.gaps.with_name("highlights.tsv")

    @property
    def simulator(self) -> Path:
        return self.build / "simulator"

    def tool(self, name: str) -> Path:
        return self.build / "tools" / name

    def libcuda_stand_in(self, kind: str) -> Path:
        """A folder whose libcuda.so.1 is the toolkit's "stub", or "none" that can be loaded."""
        return self.build / {"stub": "stub", "none": "no-libcuda"}[kind]


def locate() -> Installation:
    expected, gaps = SOURCES / "expected", SOURCES / "cases" / "gaps.tsv"
    if not IS_PACKAGE:
        build = Path(os.environ.get("DEVSTATE_BUILD") or CHECKOUT / "build").absolute()
        return Installation(build, expected, gaps)
    cudart = (PACKAGED / "cudart.txt").read_text().strip()
    folders = cuda_libraries.folders(cudart, PACKAGED / "lib", sys.path, os.environ)
    return Installation(PACKAGED, expected, gaps, library_folders=tuple(folders))
