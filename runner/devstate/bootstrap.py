"""Finds a Python that has the packages, for a checkout. Uses the standard library alone.

Run as `python3 -m devstate.bootstrap EXTRA`, it prints one that also has that extra's packages.
"""

import contextlib
import fcntl
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from devstate import cli
from devstate.model.errors import Exit, NoAnswer
from devstate.system import surroundings
from devstate.system.installation import CHECKOUT

PRIVATE = CHECKOUT / ".venv"
_SAY_PREFIX = "import os, sys; os.write(1, os.fsencode(sys.prefix))"


def requirements(group: str) -> list[str]:
    # Python 3.10 has no TOML parser, and these one-line arrays are JSON too.
    project = (CHECKOUT / "pyproject.toml").read_text(encoding="utf-8")
    array = re.search(rf"^{group} = (\[.*?\])$", project, re.MULTILINE | re.DOTALL)
    assert array, f"pyproject.toml has no {group}"
    return [str(requirement) for requirement in json.loads(array[1])]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _installed_version(name: str) -> str:
    """Read from the name of the package's folder, since importlib.metadata is slow to load."""
    spellings = re.sub(r"[-_.]", "[-_.]", name)
    info = re.compile(rf"{spellings}(?:-(\d[^-]*).*)?\.(?:dist|egg)-info", re.IGNORECASE)
    for folder in sys.path:
        with contextlib.suppress(OSError):
            for found in filter(None, map(info.fullmatch, os.listdir(folder))):  # noqa: PTH208
                if found[1]:
                    return found[1]
                from importlib import metadata

                return metadata.version(name)
    return ""


def unmet(wanted: list[str]) -> list[str]:
    missing = []
    for requirement in wanted:
        name, relation, version = re.split("([>=]=)", requirement)
        found = _numbers(_installed_version(name))
        if found < _numbers(version) or (relation == "==" and found != _numbers(version)):
            missing.append(requirement)
    return missing


def _usable(python: Path, missing: list[str]) -> str:
    """Once it has taken this process's place, its failure would pass for a verdict."""
    trouble = f"it lacks {' '.join(missing)}"
    if Path(sys.prefix).resolve() != PRIVATE.resolve():
        try:
            trial = subprocess.run([python, "-c", _SAY_PREFIX], capture_output=True)
            if Path(os.fsdecode(trial.stdout)).resolve() == PRIVATE.resolve():
                return str(python)
            trouble = "it does not start as the Python of that folder"
        except OSError as error:
            if surroundings.shortage(error):
                raise
            trouble = str(error.strerror)
    raise NoAnswer(f"cannot use {python}: {trouble}; delete {PRIVATE}, and it is made again")


def python_with(wanted: list[str]) -> str:
    missing = unmet(wanted)
    if not missing:
        return sys.executable
    python = PRIVATE / "bin" / "python"
    installed = PRIVATE / "installed.txt"
    recorded = installed.read_text(errors="replace").split() if installed.exists() else []
    if os.path.lexists(python) and set(wanted) <= set(recorded):
        return _usable(python, missing)
    print(f"devstate: installing {', '.join(missing)} into {PRIVATE}", file=sys.stderr)
    try:
        PRIVATE.mkdir(exist_ok=True)
        with installed.open("a") as record:
            fcntl.flock(record, fcntl.LOCK_EX)
            if subprocess.run([sys.executable, "-m", "venv", PRIVATE], stdout=2).returncode:
                raise NoAnswer("cannot make a Python environment: install the package python3-venv")
            if subprocess.run([python, "-m", "pip", "install", "-q", *wanted], stdout=2).returncode:
                raise NoAnswer(f"cannot fetch Python packages: install {' '.join(missing)}")
            record.write("\n".join(wanted) + "\n")
    except OSError as error:
        raise NoAnswer(f"cannot write {PRIVATE}: install {' '.join(missing)}") from error
    return str(python)


def python_or_exit(wanted: list[str]) -> str:
    try:
        return python_with(wanted)
    except NoAnswer as error:
        print(f"devstate: {error}", file=sys.stderr)
        sys.exit(Exit.NO_ANSWER)


def _change_python() -> int:
    wanted = requirements("dependencies") + requirements("pytest")
    if (only := cli.PACKAGES.get("".join(sys.argv[1:2]))) is not None:
        wanted = [requirement for requirement in wanted if requirement.startswith(only)]
    python = python_with(wanted)
    if python != sys.executable:
        # The build looks there for NVIDIA's wheels.
        os.environ["DEVSTATE_PYTHON_PATH"] = os.pathsep.join(sys.path)
        os.execv(python, [python, *sys.argv])
    return 0


def main() -> None:
    program = sys.argv[0] if Path(sys.argv[0]).exists() else "devstate"
    sys.exit(cli.guarded(_change_python) or cli.main(program=program))


if __name__ == "__main__":
    groups = ("dependencies", *sys.argv[1:])
    print(python_or_exit([wanted for group in groups for wanted in requirements(group)]))
