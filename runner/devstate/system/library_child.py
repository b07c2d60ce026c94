"""Says which file of a library a program loads, and its version. The program itself is not run.

library_child.py PROGRAM NAME [LINKED...]
"""

import ctypes
import json
import os
import re
import subprocess
import sys
from typing import Any

# libraryPropertyType, of library_types.h.
MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL = range(3)


def emit(event: str, **fields: str) -> None:
    with open(os.environ["DEVSTATE_EVENTS"], "a") as events:  # noqa: PTH123
        events.write(json.dumps({"event": event, **fields}) + "\n")


def files_of(program: str) -> dict[str, str]:
    """By name. As for ldd, the loader lists what it would load, even if some are missing."""
    environment = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
    listing = os.fsdecode(subprocess.run([program], env=environment, capture_output=True).stdout)
    found = re.findall(r"(?m)^\t(?:\S+ => )?((?:.*/)?lib([^/\s]+?)\.so[^/\s]*) \(0x", listing)
    return {name: path for path, name in found}


def outputs(function: Any, count: int, *inputs: int) -> list[int]:
    """Of a function that writes `count` integers, and returns 0 if it succeeds."""
    numbers = [ctypes.c_int() for _ in range(count)]
    if status := function(*inputs, *map(ctypes.byref, numbers)):
        sys.exit(f"{function.__name__} returned {status}")
    return [number.value for number in numbers]


def version(name: str, library: ctypes.CDLL) -> list[int]:
    if name in ("nvrtc", "nvJitLink"):
        return outputs(library[f"{name}Version"], 2)
    if name == "cupti":
        # It tells only the number of its API.
        return outputs(library.cuptiGetVersion, 1)
    if name == "nccl":
        (code,) = outputs(library.ncclGetVersion, 1)
        # Up to 2.8, the minor version has one digit.
        major, rest = divmod(code, 10000 if code >= 10000 else 1000)
        return [major, *divmod(rest, 100)]
    if name == "nppc":
        library.nppGetLibVersion.restype = ctypes.POINTER(ctypes.c_int * 3)
        return list(library.nppGetLibVersion().contents)
    parts = MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL
    return [outputs(library[f"{name}GetProperty"], 1, part)[0] for part in parts]


def main(program: str, name: str, *linked: str) -> None:
    files = files_of(program)
    if name not in files:
        return
    emit("library", name=f"lib{name}", path=os.path.realpath(files[name]))
    # It may be only the program's RUNPATH that leads to these.
    for other in filter(files.__contains__, linked):
        ctypes.CDLL(files[other])
    emit("version", value=".".join(map(str, version(name, ctypes.CDLL(files[name])))))


if __name__ == "__main__":
    main(*sys.argv[1:])
