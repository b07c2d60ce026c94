"""Finds a Python that has the packages, for a checkout. Uses the standard library alone.

Run as `python3 -m devstate.bootstrap EXTRA`, it prints one that also has that extra's packages.
"""

import fcntl
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from devstate.model.errors import Exit, NoAnswer
from devstate.system.installation import CHECKOUT

PRIVATE = CHECKOUT / ".venv"


def requirements(group: str) -> list[str]:
    # Python 3.10 has no TOML parser, and these one-line arrays are JSON too.
    project = (CHECKOUT / "pyproject.toml").read_text(encoding="utf-8")
    array = re.search(rf"^{group} = (\[.*?\])$", project, re.MULTILINE | re.DOTALL)
    assert array, f"pyproject.toml has no {group}"
    return [str(requirement) for requirement in json.loads(array[1])]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def unmet(wanted: list[str]) -> list[str]:
    from importlib import metadata

    missing = []
    for requirement in wanted:
        name, relation, version = re.split("([>=]=)", requirement)
        try:
            found = _numbers(metadata.version(name))
        except metadata.PackageNotFoundError:
            found = []
        if found < _numbers(version) or (relation == "==" and found != _numbers(version)):
            missing.append(requirement)
    return missing


def python_with(wanted: list[str]) -> str:
    missing = unmet(wanted)
    if not missing:
        return sys.executable
    python = PRIVATE / "bin" / "python"
    installed = PRIVATE / "installed.txt"
    if installed.exists() and python.exists() and set(wanted) <= set(installed.read_text().split()):
        return str(python)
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


def main() -> None:
    python = python_or_exit(requirements("dependencies"))
    if python != sys.executable:
        os.execv(python, [python, *sys.argv])
    from devstate.cli import main as run

    sys.exit(run(program=sys.argv[0] if Path(sys.argv[0]).exists() else "devstate"))


if __name__ == "__main__":
    groups = ("dependencies", *sys.argv[1:])
    print(python_or_exit([wanted for group in groups for wanted in requirements(group)]))
