"""The functions of the API, as the sweep knows them, and how far it covers each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from devstate.model import schema, storage
from devstate.model.expectations import Expectations
from devstate.model.ids import SWEEP, JobId
from devstate.model.results import COMPLETED, OUTCOME

FILE, FORMAT = f"{SWEEP}.functions.json", "devstate-functions"
# NVML's getters are listed in the same form, if the build had nvml.h.
NVML_FILE = "nvml.functions.json"
# The name of a function of CUDA, its libraries, NVML or OpenCL.
CALL = r"\b(?:cu|cl|npp|nvml)(?:[a-z]{0,8}[A-Z]\w*)"
# The reading that holds what a call returned, and its values where the call succeeded.
RESULT = "result"
SUCCESSES = frozenset({"CUDA_SUCCESS", "cudaSuccess", "returned"})
# The table of valid calls with a context, which is the control of all the others.
CONTROL = f"{SWEEP}.WithContext"
# The table whose rows are libraries, not functions.
EXPORTS = f"{SWEEP}.Exports"
# The tables whose names do not say their situation.
_SITUATIONS = {"NullPointer": "null", "NullHandle": "null", "StaleHandle": "stale", "Exports": ""}


class Api(Enum):
    RUNTIME = "runtime"
    DRIVER = "driver"


@dataclass(frozen=True)
class Function:
    name: str
    api: Api
    prototype: str = ""
    # What the valid call passes, as C++.
    arguments: tuple[str, ...] = ()
    # Why it is not swept, or has no valid call.
    excluded: str = ""
    invalid: str = ""
    # What the build generated for it.
    code: str = ""

    @property
    def symbol(self) -> str:
        """What the header turns its name into, such as `cuMemAlloc_v2`."""
        return self.prototype.partition("(")[0].split()[-1]


@dataclass(frozen=True)
class _Listing:
    functions: tuple[Function, ...]


class Covered(Enum):
    VALID = "valid"
    INVALID_ONLY = "invalid only"
    EXCLUDED = "excluded"


@dataclass(frozen=True)
class Coverage:
    name: str
    api: Api
    covered: Covered
    reason: str


def load(probes: Path, name: str = FILE) -> dict[str, Function]:
    """By name. A build of a few areas may have none."""
    file = probes / name
    if not file.exists():
        return {}
    with storage.parsing(file):
        listed = schema.decode(_Listing, storage.read_document(file, FORMAT)).functions
    return {function.name: function for function in listed}


def coverage(functions: Iterable[Function], recorded: Expectations) -> list[Coverage]:
    return [Coverage(each.name, each.api, *_covered(each, recorded)) for each in functions]


def _covered(function: Function, recorded: Expectations) -> tuple[Covered, str]:
    """Only a success on a real GPU shows that a call is valid."""
    if function.excluded:
        return Covered.EXCLUDED, function.excluded
    records = recorded.cases.get(f"{CONTROL}/{function.name}", {})
    real = [r.readings for name, r in records.items() if r.ran and recorded.stacks[name].gpu]
    answers = {r.get(RESULT, COMPLETED) if r[OUTCOME] == COMPLETED else r[OUTCOME] for r in real}
    if answers & SUCCESSES:
        return Covered.VALID, ""
    answered = f"the GPU answered {' or '.join(sorted(answers))}"
    return Covered.INVALID_ONLY, function.invalid or (answered if real else "never run on hardware")


def goes_by_addressing(reading: str) -> bool:
    """What a call does with pageable memory depends on the node's HMM or ATS."""
    return "pageable memory" in reading


def situation_of(job_id: str) -> str:
    """`after reset` or `null argument 2` for a swept row, or whatever repeats another case."""
    id_ = JobId.parse(job_id)
    if id_.area != SWEEP:
        return id_.repeat
    table = id_.table.partition(".")[2]
    words = _SITUATIONS.get(table, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table).lower())
    which = re.sub(r"^arg(?=[0-9])", "argument ", id_.row.partition("__")[2])
    return " ".join(filter(None, [words, which, id_.repeat]))
