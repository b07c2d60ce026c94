"""Unpacks a wheel and all that it depends on into one folder that serves every Python from 3.10."""

import email
import itertools
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement

from devstate.versions import download

OLDEST_PYTHON = "3.10"
PYTHONS = [f"3.{minor}" for minor in range(10, 20)]


def needed_by_any_python(requirements: Iterable[str]) -> set[str]:
    """Without their markers, which pip would judge by the Python that runs it."""
    needed = set()
    for requirement in map(Requirement, requirements):
        marker, requirement.marker = requirement.marker, None
        if marker is None or any(
            marker.evaluate({"python_version": v, "python_full_version": f"{v}.0", "extra": ""})
            for v in PYTHONS
        ):
            needed.add(str(requirement))
    return needed


def _requirements(wheel: Path) -> list[str]:
    with zipfile.ZipFile(wheel) as archive:
        name = next(n for n in archive.namelist() if n.endswith(".dist-info/METADATA"))
        return email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])


def dependencies(wheel: Path, scratch: Path) -> list[Path]:
    """Asks pip again until the wheels that it brings name nothing new."""
    wanted = needed_by_any_python(_requirements(wheel))
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", "download"]
    pip += ["--only-binary=:all:", "--python-version", OLDEST_PYTHON]
    for attempt in itertools.count():
        folder = scratch / f"dependencies-{attempt}"
        download.run([*pip, "-d", str(folder), *sorted(wanted)], "the Python packages")
        wheels = sorted(folder.glob("*.whl"))
        named = needed_by_any_python(line for each in wheels for line in _requirements(each))
        if named <= wanted:
            break
        wanted |= named
    return wheels


def unpack(wheel: Path, folder: Path) -> None:
    """Leaves out modules compiled for one Python. Those here only speed up a pure twin."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if not member.is_dir() and not member.filename.endswith(".so"):
                is_program = member.external_attr >> 16 & 0o100
                Path(archive.extract(member, folder)).chmod(0o755 if is_program else 0o644)
