"""The cases that were built, with what each declares."""

import csv
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devstate.model import schema, storage
from devstate.model.errors import BadInput
from devstate.model.results import Scope
from devstate.model.stack import Version, version_of

MASK_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


@dataclass(frozen=True)
class Needs:
    """harness/include/devstate/needs.h says what each one means."""

    gpus: int = 0
    all_gpus: bool = False
    peer: str = ""
    compute: Version = ()
    attributes: Mapping[str, int] = field(default_factory=dict)
    compute_mode: str = ""
    mig: bool = False
    since: Version = ()
    libcuda: str = ""
    opencl_devices: int = 0
    opencl_platforms: int = 0
    env: Mapping[str, str | None] = field(default_factory=dict)
    alone: bool = False
    cold_start: bool = False
    faults: bool = False
    hangs_after: int = 0
    second_process: bool = False
    mask: str | None = None
    device_order: str | None = None
    masks: str = ""
    every_gpu: bool = False
    full: bool = False
    unbuilt: str = ""

    def labels(self) -> list[str]:
        """Short names, to select by."""
        return [f"gpus{self.gpus}", *(n for n in schema.encode(self) if n != "gpus")]


@dataclass(frozen=True)
class Case:
    id: str
    claim: str
    needs: Needs = field(default_factory=Needs)
    documented: tuple[str, ...] = ()
    undefined: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    api: str = "runtime"
    toolkit: str = ""
    executable: Path = Path()
    root: Path = Path()
    file: str = ""
    line: int = 0
    code: str = ""
    # Joined with --cases rather than shipped.
    own: bool = False

    @property
    def area(self) -> str:
        return area_of(self.id)

    @property
    def table(self) -> str:
        """The id without the name of its row, if it has one."""
        return self.id.partition("/")[0]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.documented + self.undefined

    @property
    def kinds(self) -> list[str]:
        kinds = ["documented"] if self.documented else []
        if self.undefined:
            return [*kinds, "undefined"]
        return [*kinds, "observed"] if "Observe" in self.code or not kinds else kinds

    @property
    def loads_cudart(self) -> bool:
        return self.api in ("runtime", "no_driver")

    @property
    def links_libcuda(self) -> bool:
        return self.api in ("runtime", "driver")

    @property
    def scope(self) -> Scope:
        if self.api == "none":
            return Scope.OPENCL
        return (Scope.HOST, Scope.GPU, Scope.GPUS)[min(self.needs.gpus, 2)]

    def labels(self) -> list[str]:
        api = {"driver": "driver_only", "none": "opencl"}.get(self.api, "cudart")
        return list(dict.fromkeys([self.area, *self.kinds, api, *self.needs.labels()]))


@dataclass(frozen=True)
class Gap:
    """A claim that has no case."""

    area: str
    source: str
    claim: str
    reason: str


@dataclass(frozen=True)
class _Entry:
    id: str
    claim: str
    file: str
    line: int
    code: str
    needs: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class _Listing:
    executable: str
    api: str
    toolkit: str
    root: str
    cases: tuple[_Entry, ...]


def area_of(case_id: str) -> str:
    return case_id.partition(".")[0]


def parse_needs(declared: Iterable[Sequence[str]]) -> Needs:
    blank = Needs()
    found: dict[str, Any] = {"attributes": {}, "env": {}}
    for key, value in declared:
        name = key.replace("-", "_")
        label, has_value, rest = value.partition("=")
        if key == "attribute":
            found["attributes"][label] = int(rest)
        elif key == "env":
            if label in MASK_VARIABLES:
                raise schema.Malformed(f"{label} is set with Mask() or DeviceOrder(), not Env()")
            found["env"][label] = rest if has_value else None
        elif not hasattr(blank, name):
            raise schema.Malformed(f"unknown need {key!r}")
        elif isinstance(default := getattr(blank, name), bool):
            found[name] = True
        elif isinstance(default, int | tuple):
            number = int(value) if isinstance(default, int) else version_of(value)
            found[name] = max(number, found.get(name, default))
        else:
            found[name] = value
    return Needs(**found)


def _case(entry: _Entry, listing: _Listing, folder: Path, own: bool) -> Case:
    cited: dict[str, tuple[str, ...]] = {
        key: tuple(value for name, value in entry.needs if name == key)
        for key in ("documented", "undefined", "symptom")
    }
    return Case(
        id=entry.id,
        claim=entry.claim,
        needs=parse_needs(need for need in entry.needs if need[0] not in cited),
        documented=cited["documented"],
        undefined=cited["undefined"],
        symptoms=cited["symptom"],
        api=listing.api,
        toolkit=listing.toolkit,
        executable=folder / listing.executable,
        root=Path(os.path.normpath(folder / listing.root)),
        file=entry.file,
        line=entry.line,
        code=entry.code,
        own=own,
    )


def load(shipped: Path, own: Sequence[Path] = ()) -> list[Case]:
    cases: dict[str, Case] = {}
    for folder in (shipped, *own):
        files = sorted(folder.rglob("*.cases.json"))
        if not files:
            raise BadInput(f"{folder}: holds no built probes (no *.cases.json)")
        for file in files:
            with storage.parsing(file):
                listing = schema.decode(_Listing, storage.read_document(file, "devstate-cases"))
                for entry in listing.cases:
                    if entry.id in cases:
                        raise schema.Malformed(f"the id {entry.id} is already taken")
                    cases[entry.id] = _case(
                        entry, listing, file.parent.absolute(), own=folder is not shipped
                    )
    return sorted(cases.values(), key=lambda case: (case.area, case.file, case.line))


def load_gaps(file: Path) -> list[Gap]:
    rows = csv.reader(storage.read_text(file).splitlines()[1:], "excel-tab", quoting=csv.QUOTE_NONE)
    return [Gap(*row) for row in rows if row]


def claims_by_area(cases: Iterable[Case]) -> Counter[str]:
    """A case that cites a source stands for one claim, and so does a whole table."""
    return Counter(map(area_of, {case.table for case in cases if case.sources}))
