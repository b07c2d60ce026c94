"""Runs clang-tidy on every C++ and CUDA file of the checkout, skipping what passed unchanged.

Most of its time goes into the system's headers, so files with the same flags are checked as one
translation unit.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devstate.system import build
from devstate.system.capacity import usable_cpus
from devstate.system.installation import CHECKOUT

MOST_IN_A_UNIT = 50
# Whether these declarations are unused is told only of a main file, or of a whole unit.
NEEDS_OWN_UNIT = re.compile(r"(?m)^\s*(using (\w*::)+\w+;|namespace \w+ =|(class|struct) \w+;)")
# The name that an unindented line declares. Macros such as PROBE make names of their own.
DECLARED = re.compile(r"(?m)^(?:template <.*?> )?\w[^=({\n]*?[ *&](\w+) ?(?:[(={[;]|: )")


def sources(*patterns: str) -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")
    return [CHECKOUT / name for name in names if (CHECKOUT / name).is_file()]


def flags_by_file(folder: Path) -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        words = words[1 : words.index("-o")]
        # Clang cannot read GCC's precompiled header.
        if "-Winvalid-pch" in words:
            start = words.index("-Winvalid-pch")
            words = words[:start] + words[start + 3 :]
        flags[Path(entry["file"])] = words
    return flags


@functools.cache
def with_headers(file: Path) -> frozenset[Path]:
    names = re.findall(r'(?m)^#include "(.+?)"', file.read_text())
    folders = (file.parent, CHECKOUT / "harness/include")
    headers = [(folder / name).resolve() for name in names for folder in folders]
    return frozenset([file]).union(*map(with_headers, filter(Path.is_file, headers)))


@functools.cache
def names_in(file: Path) -> frozenset[str]:
    return frozenset(DECLARED.findall(re.sub(r"(?m)^(using )?namespace .*", "", file.read_text())))


def clash(one: Path, other: Path) -> bool:
    ours, theirs = with_headers(one), with_headers(other)
    return any(names_in(a) & names_in(b) for a in ours - theirs for b in theirs - ours)


def units(files: Iterable[Path], flags: Mapping[Path, list[str]]) -> list[list[Path]]:
    """The largest first."""
    alone: list[list[Path]] = []
    shared: list[list[Path]] = []
    for file in files:
        if NEEDS_OWN_UNIT.search(file.read_text()):
            alone.append([file])
            continue
        alike = (u for u in shared if flags[u[0]] == flags[file] and len(u) < MOST_IN_A_UNIT)
        if unit := next((u for u in alike if not any(clash(file, each) for each in u)), None):
            unit.append(file)
        else:
            shared.append([file])
    return sorted(shared + alone, key=len, reverse=True)


def findings_in(unit: Sequence[Path], flags: Sequence[str]) -> str:
    *others, last = unit
    with tempfile.NamedTemporaryFile("w", suffix=".h") as header:
        header.writelines(f'#include "{file}"  // NOLINT\n' for file in others)
        header.flush()
        command = ["clang-tidy", "--quiet", str(last), "--", *flags, "-include", header.name]
        tidy = subprocess.run(command, capture_output=True, text=True)
    if others and "[clang-diagnostic-error]" in tidy.stdout:
        # They clash in a way that their names did not show.
        half = len(unit) // 2
        return findings_in(unit[:half], flags) + findings_in(unit[half:], flags)
    return (tidy.stdout or tidy.stderr or f"{last}: clang-tidy died") if tidy.returncode else ""


def main() -> int:
    folder = build.built().build
    flags = flags_by_file(folder)
    probe_flags = flags[CHECKOUT / "harness/src/check.cpp"]
    # Clang does not parse every toolkit's device headers, so kernels are checked as plain C++.
    as_cpp = [*probe_flags, "-xc++", "-include", str(CHECKOUT / "ci/device_builtins.h")]
    flags.update(dict.fromkeys(sources("*.cu"), as_cpp))
    flags.update(dict.fromkeys(sources("examples/*.cpp"), probe_flags))

    files = sources("*.cpp", "*.cu")
    unbuilt = [file for file in files if file not in flags]
    for file in unbuilt:
        print(f"{file}: not checked, since a library that it needs is missing here")
    passed = folder / "tidy-passed"
    passed.mkdir(exist_ok=True)
    shared = b"".join(file.read_bytes() for file in sources("*.h", ".clang-tidy"))
    marks = {
        file: passed
        / hashlib.sha256(shared + repr(flags[file]).encode() + file.read_bytes()).hexdigest()
        for file in files
        if file in flags
    }

    def check(unit: Sequence[Path]) -> str:
        if not (found := findings_in(unit, flags[unit[0]])):
            for file in unit:
                marks[file].touch()
        return found

    changed = [file for file, mark in marks.items() if not mark.exists()]
    with ThreadPoolExecutor(usable_cpus()) as pool:
        findings = list(filter(None, pool.map(check, units(changed, flags))))
    print(*findings, sep="\n")
    print(f"clang-tidy: {len(marks)} files checked, {'with' if findings else 'no'} findings")
    return int(bool(findings) or bool(unbuilt and os.environ.get("DEVSTATE_SKIP_NOTHING")))


if __name__ == "__main__":
    sys.exit(main())
