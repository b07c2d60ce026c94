"""The cases that were built, with what each declares."""

import functools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from devstate.model import grounds, migration, schema, script, storage, variants
from devstate.model.errors import BadInput
from devstate.model.grounds import Ground
from devstate.model.ids import SWEEP, area_of, function_of, function_of_row, table_of
from devstate.model.libraries import LIBRARIES
from devstate.model.modes import Mode
from devstate.model.results import Scope
from devstate.model.stack import Version, version_of

MASK_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
# By the API that devstate_add_probes was given.
LINKS = {
    "runtime": frozenset({"libcuda", "libcudart"}),
    "driver": frozenset({"libcuda"}),
    "no_driver": frozenset({"libcudart"}),
    "none": frozenset[str](),
}
# Declarations that say something about a case, and ask nothing of the node.
_REMARKS = ("documented", "implied", "undefined", "symptom", "depends-on", "grows")
_PROMISED = "promised-"
# The needs that a node meets or not. The runner arranges the others.
CONDITIONS = frozenset(
    {"peer", "compute", "attributes", "lacks", "compute_mode", "mig", "no_mig", "like_gpus"}
    | {"since", "before", "plain_linux"}
)


@dataclass(frozen=True)
class Needs:
    """needs.h and ranges.h of the harness say what each one means."""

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
    before: Version = ()
    lacks: Mapping[str, int] = field(default_factory=dict)
    like_gpus: bool = False
    no_mig: bool = False
    plain_linux: bool = False
    shares: str = ""
    real_gpu: bool = False
    link: tuple[int, ...] = ()
    loads: tuple[str, ...] = ()

    def labels(self) -> list[str]:
        """Short names, to select by."""
        return [f"gpus{self.gpus}", *(n for n in schema.encode(self) if n != "gpus")]


_NO_NEEDS = Needs()


@dataclass(frozen=True)
class Program:
    """What runs a case."""

    command: tuple[str, ...] = ()
    # Which of libcuda and libcudart it links.
    links: frozenset[str] = LINKS["runtime"]
    toolkit: str = ""
    # Set if it repeats the cases of another program.
    variant: str = ""
    # It is one case, and prints its readings.
    is_script: bool = False


@dataclass(frozen=True)
class Case:
    id: str
    claim: str
    needs: Needs = field(default_factory=Needs)
    documented: tuple[str, ...] = ()
    undefined: tuple[str, ...] = ()
    symptoms: tuple[str, ...] = ()
    program: Program = field(default_factory=Program)
    root: Path = Path()
    file: str = ""
    line: int = 0
    code: str = ""
    # Joined with --cases rather than shipped.
    own: bool = False
    # Sources that lead a reader to expect what the case checks, and promise nothing.
    implied: tuple[str, ...] = ()
    # What a node has to meet for the documented promise to hold there.
    promised: Needs = field(default_factory=Needs)
    depends_on: frozenset[Mode] = frozenset()
    # Its readings are an inventory, to which a newer stack may add.
    grows: bool = False
    # The same case in programs that are built otherwise.
    variants: tuple["Case", ...] = ()
    # The readings that its claim rests on.
    grounds: tuple[Ground, ...] = ()
    # What a row of the sweep calls. A written case has none.
    function: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", function_of(self.id))

    @functools.cached_property
    def area(self) -> str:
        return area_of(self.id)

    @functools.cached_property
    def table(self) -> str:
        """The id without the name of its row, if it has one."""
        return table_of(self.id)

    def _row(self, name: str) -> "Case":
        """The rows of a table share all that follows from their needs, and there are thousands."""
        row, fields = object.__new__(Case), self._shared.copy()
        fields["id"] = f"{self.id}/{name}"
        fields["function"] = function_of_row(name) if self.area == SWEEP else ""
        object.__setattr__(row, "__dict__", fields)
        return row

    @functools.cached_property
    def _shared(self) -> dict[str, Any]:
        return {**vars(self), "area": self.area, "table": self.table, "_pattern": self}

    @property
    def sources(self) -> tuple[str, ...]:
        return self.documented + self.implied + self.undefined

    @property
    def kinds(self) -> list[str]:
        kinds = ["documented"] if self.documented else []
        if self.undefined:
            return [*kinds, "undefined"]
        return [*kinds, "observed"] if "Observe" in self.code or not kinds else kinds

    @property
    def loads_cudart(self) -> bool:
        return "libcudart" in self.program.links

    @property
    def links_libcuda(self) -> bool:
        return "libcuda" in self.program.links

    @property
    def scope(self) -> Scope:
        needs = self.needs
        # A built probe that neither links CUDA nor asks for a GPU has only OpenCL left to probe.
        uses_cuda = self.program.links or needs.gpus or self.program.is_script
        if needs.opencl_devices or needs.opencl_platforms or not uses_cuda:
            return Scope.OPENCL
        return (Scope.HOST, Scope.GPU, Scope.GPUS)[min(needs.gpus, 2)]

    def labels(self) -> list[str]:
        return list(vars(self).get("_pattern", self)._labels)

    @functools.cached_property
    def _labels(self) -> tuple[str, ...]:
        apis = {
            "cudart": self.loads_cudart,
            "driver_only": self.links_libcuda and not self.loads_cudart,
            "opencl": self.scope is Scope.OPENCL,
        }
        used = (label for label, holds in apis.items() if holds)
        return tuple(dict.fromkeys([self.area, *self.kinds, *used, *self.needs.labels()]))


class Table(Mapping[str, Case]):
    """Its rows by id, in the order of their listing. A case that is no table is its own one row.

    A look-up needs few of the thousands of rows, so each is made at its first use.
    """

    def __init__(self, id_: str, file: str, line: int, code: str) -> None:
        self.id, self.area, self.file, self.line, self.code = id_, area_of(id_), file, line, code
        self._rows: dict[str, Case | Callable[[str], Case]] = {}

    def __getitem__(self, case_id: str) -> Case:
        row = self._rows[case_id]
        if not isinstance(row, Case):
            row = self._rows[case_id] = row(case_id)
        return row

    def __contains__(self, case_id: object) -> bool:
        return case_id in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    @functools.cached_property
    def rows(self) -> Sequence[Case]:
        """Sorted, since a build that lacks a table's library knows its rows but not their order."""
        return [self[case_id] for case_id in sorted(self)]

    @property
    def first(self) -> Case:
        """Of `rows`, without making the others."""
        return self[min(self)]

    @property
    def is_swept(self) -> bool:
        return self.area == SWEEP and any(map(function_of, self))


# By id, in the order of the sources.
Tables = Mapping[str, Table]


@dataclass(frozen=True)
class Gap:
    """A claim that has no case."""

    area: str
    source: str
    claim: str
    reason: str


@dataclass(frozen=True)
class Symptom:
    fix: str = ""
    # How else people describe it, for the search.
    other_words: str = ""


@dataclass(frozen=True)
class _ListedTable:
    """A case that is no table has one row, with no name."""

    id: str
    claim: str
    file: str
    line: int
    code: str
    # Each distinct set of needs. One is checked when a row with it is made.
    needs: list  # type: ignore[type-arg]
    # By name, the place of the row's needs.
    rows: dict  # type: ignore[type-arg]

    def __post_init__(self) -> None:
        places = range(len(self.needs))
        for name, place in self.rows.items():
            if type(place) is not int or place not in places:
                raise schema.Malformed(f"{self.id}: the row {name!r:.60} has no needs")


@dataclass(frozen=True)
class _Listing:
    executable: str
    api: str
    toolkit: str
    root: str
    tables: tuple[_ListedTable, ...]
    variant: str = ""


def parse_needs(declared: Iterable[Sequence[str]]) -> Needs:
    found: dict[str, Any] = {"attributes": {}, "lacks": {}, "env": {}}
    for key, value in declared:
        name = key.replace("-", "_")
        label, has_value, rest = value.partition("=")
        if key in ("attribute", "lacks"):
            found["attributes" if key == "attribute" else key][label] = int(rest)
        elif key == "env":
            if label in MASK_VARIABLES:
                raise schema.Malformed(f"{label} is set with Mask() or DeviceOrder(), not Env()")
            found["env"][label] = rest if has_value else None
        elif key == "loads":
            if unknown := [each for each in value.split() if each not in LIBRARIES]:
                raise schema.Malformed(
                    f"Loads() takes {', '.join(LIBRARIES)}, not {unknown[0]!r:.60}"
                )
            found[key] = tuple(dict.fromkeys((*found.get(key, ()), *value.split())))
        elif not hasattr(_NO_NEEDS, name):
            raise schema.Malformed(f"unknown need {key!r}")
        elif isinstance(default := getattr(_NO_NEEDS, name), bool):
            found[name] = True
        elif isinstance(default, int | tuple):
            number = int(value) if isinstance(default, int) else version_of(value)
            found[name] = (min if key == "before" else max)(number, found.get(name, number))
        else:
            found[name] = value
    return Needs(**found)


_needs = functools.cache(parse_needs)


def _range(declared: Iterable[Sequence[str]]) -> Needs:
    conditions = [(k.removeprefix(_PROMISED), v) for k, v in declared if k.startswith(_PROMISED)]
    if not conditions:
        return _NO_NEEDS
    needs = parse_needs(conditions)
    if arranged := schema.encode(needs).keys() - CONDITIONS:
        raise schema.Malformed(f"a promise cannot hang on the need {min(arranged)!r}")
    return needs


def _program(listing: _Listing, folder: Path) -> Program:
    if listing.api not in LINKS:
        raise schema.Malformed(f"API is one of {', '.join(LINKS)}, not {listing.api!r}")
    if listing.variant and listing.variant not in variants.IN_WORDS:
        raise schema.Malformed(f"unknown variant {listing.variant!r:.60}")
    command = (str(folder / listing.executable),)
    return Program(command, LINKS[listing.api], listing.toolkit, listing.variant)


@functools.cache
def _declared(needs: tuple[tuple[str, ...], ...]) -> Mapping[str, Any]:
    """The fields of a case that follow from its declarations, which many cases have alike."""
    said: dict[str, tuple[str, ...]] = dict.fromkeys(_REMARKS, ())
    for name, value in (need for need in needs if need[0] in said):
        said[name] += (value,)
    return {
        "needs": _needs(tuple(n for n in needs if not n[0].startswith((*_REMARKS, _PROMISED)))),
        "documented": said["documented"],
        "undefined": said["undefined"],
        "symptoms": said["symptom"],
        "implied": said["implied"],
        "promised": _range(needs),
        "depends_on": frozenset(schema.decode(Mode, name) for name in said["depends-on"]),
        "grows": bool(said["grows"]),
    }


class _RowMaker:
    """Makes the rows that one program has of a table."""

    def __init__(self, listed: _ListedTable, file: Path, origin: Mapping[str, Any]) -> None:
        self._listed, self._file, self._origin = listed, file, origin
        # By the place of their needs, what the rows are copied from.
        self._patterns: dict[int, Case] = {}

    def __call__(self, case_id: str) -> Case:
        name = case_id[len(self._listed.id) + 1 :]
        place = self._listed.rows[name]
        if place not in self._patterns:
            self._patterns[place] = self._pattern(self._listed.needs[place])
        return self._patterns[place]._row(name) if name else self._patterns[place]

    def _pattern(self, needs: Any) -> Case:
        listed = self._listed
        with storage.parsing(self._file):
            declared = _declared(schema.decode(tuple[tuple[str, ...], ...], needs))
        claim, rests_on = grounds.split(listed.claim)
        source: dict[str, Any] = {"file": listed.file, "line": listed.line, "code": listed.code}
        return Case(listed.id, claim, grounds=rests_on, **source, **self._origin, **declared)


def _tables_in(file: Path, own: bool, toolkit: str) -> tuple[Program, Iterable[Table]]:
    if not file.name.endswith(".cases.json"):
        case = _script_case(file, toolkit)
        return case.program, tables_of([case]).values()
    document = storage.read_document(file, "devstate-cases")
    listing = schema.decode(_Listing, migration.catalogue_with_tables(document))
    program = _program(listing, file.parent.absolute())
    root = Path(os.path.normpath(file.parent.absolute() / listing.root))
    origin = {"program": program, "root": root, "own": own}
    tables = []
    for listed in (listed for listed in listing.tables if listed.rows):
        table = Table(table_of(listed.id), listed.file, listed.line, listed.code)
        ids = [f"{listed.id}/{name}" if name else listed.id for name in listed.rows]
        table._rows = dict.fromkeys(ids, _RowMaker(listed, file, origin))
        tables.append(table)
    return program, tables


def _script_case(file: Path, toolkit: str) -> Case:
    found, path = script.read(file), file.absolute()
    program = Program((*found.interpreter, str(path)), LINKS["none"], toolkit, is_script=True)
    case = Case(found.id, found.claim, parse_needs(found.needs), program=program, own=True)
    return replace(case, root=path.parent, file=path.name, line=1, code=found.code)


def _add_rows(part: Table, tables: dict[str, Table]) -> None:
    """A table may have rows in several programs."""
    if (table := tables.setdefault(part.id, part)) is not part:
        if taken := table._rows.keys() & part._rows.keys():
            raise schema.Malformed(f"the id {min(taken)} is already taken")
        table._rows.update(part._rows)


def _add_variant(variant: Case, tables: Tables) -> None:
    table = tables.get(variant.table)
    # A table that is not built is listed without its rows.
    if table is None or not (variant.id in table or variant.id == table.id):
        raise schema.Malformed(f"{variant.id} is built only as a variant, so it repeats no case")
    for case in [table[variant.id]] if variant.id in table else [*table.values()]:
        if any(other.program.variant == variant.program.variant for other in case.variants):
            raise schema.Malformed(f"{case.id} already has the variant {variant.program.variant}")
        variants = (*case.variants, replace(variant, id=case.id))
        table._rows[case.id] = replace(case, variants=variants)


def load(shipped: Path, own: Sequence[Path] = ()) -> list[Case]:
    return cases_of(load_tables(shipped, own))


def load_tables(shipped: Path, own: Sequence[Path] = ()) -> Tables:
    tables: dict[str, Table] = {}
    repeats: list[tuple[Path, Case]] = []
    for folder in (shipped, *own):
        files = sorted(folder.rglob("*.cases.json"))
        # The files of a built probe share its name, which may well end in ".probe".
        built = tuple(file.name.removesuffix("cases.json") for file in files)
        scripts = [s for s in script.files_in(folder) if not f"{s.name}.".startswith(built)]
        if not files and not scripts:
            raise BadInput(f"{folder}: holds no built probes (no *.cases.json), and no *.probe")
        # A script is built with no toolkit, so it goes with that of the shipped cases.
        toolkit = next((table.first.program.toolkit for table in tables.values()), "")
        # A subfolder that is named too brings its own scripts.
        inner = [other for other in own if folder in other.parents]
        for file in (*files, *(s for s in scripts if not any(map(s.is_relative_to, inner)))):
            with storage.parsing(file):
                program, parts = _tables_in(file, folder is not shipped, toolkit)
                for part in parts:
                    if program.variant:
                        repeats += ((file, case) for case in part.values())
                    else:
                        _add_rows(part, tables)
    for file, case in repeats:
        with storage.parsing(file):
            _add_variant(case, tables)
    return _in_order(tables.values())


def cases_of(tables: Tables) -> list[Case]:
    return [case for table in tables.values() for case in table.values()]


def tables_of(cases: Iterable[Case]) -> Tables:
    tables: dict[str, Table] = {}
    for case in cases:
        if case.table not in tables:
            tables[case.table] = Table(case.table, case.file, case.line, case.code)
        tables[case.table]._rows[case.id] = case
    return _in_order(tables.values())


def _in_order(tables: Iterable[Table]) -> Tables:
    ordered = sorted(tables, key=operator.attrgetter("area", "file", "line"))
    return {table.id: table for table in ordered}


def _rows(file: Path) -> list[list[str]]:
    return [line.split("\t") for line in storage.LINE.findall(storage.read_text(file))[1:]]


def load_gaps(file: Path) -> list[Gap]:
    return [Gap(*row) for row in _rows(file)]


def load_highlights(file: Path) -> dict[tuple[str, str], str]:
    """By a case's id and a reading, what its change means for a program."""
    return {(case_id, reading): text for case_id, reading, text in _rows(file)}


def load_evidence(file: Path) -> dict[str, tuple[str, str]]:
    """By the id of a case or a table, what others have seen or documented, and where."""
    return {id_: (f"{support}. {text}", sources) for id_, support, text, sources in _rows(file)}


def load_symptoms(file: Path) -> dict[str, Symptom]:
    """By the text that cases declare."""
    return {text: Symptom(*rest) for text, *rest in _rows(file)}
