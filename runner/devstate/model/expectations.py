"""What recorded stacks did: a folder with stacks.json and one file an area."""

import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from devstate.model import area_file, schema, storage
from devstate.model.area_file import Record as Record
from devstate.model.area_file import Records
from devstate.model.costs import Costs
from devstate.model.counts import grouped
from devstate.model.errors import BadInput
from devstate.model.ids import area_of
from devstate.model.nearness import distance
from devstate.model.results import Scope
from devstate.model.stack import VERSION_FACTS, Stack, changes

STACKS_FILE, STACKS_FORMAT = "stacks.json", "devstate-stacks"
# By case id, then by the name of the stack.
Figures = Mapping[str, Mapping[str, Costs]]


@dataclass(frozen=True)
class Expectations:
    stacks: Mapping[str, Stack] = field(default_factory=dict)
    # By case id, then by the name of the stack.
    cases: Mapping[str, Records] = field(default_factory=dict)
    # They are for looking up. A cost is judged only against a baseline.
    costs: Figures = field(default_factory=dict)
    # By name, the areas among `cases` that are read at their first use.
    deferred: Mapping[str, area_file.Area] = field(default_factory=dict, compare=False, repr=False)
    _rankings: dict[tuple[str, Scope, bool], list[str]] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )
    _names: dict[str, str] = field(default_factory=dict, init=False, compare=False, repr=False)

    def ever_read(
        self, area: str, name: str, only: Collection[str] = ()
    ) -> Mapping[str, Collection[str]]:
        """By each case of the area that took a reading, its values on any stack, in no order.

        With `only`, just the cases that read one of those values.
        """
        if area in self.deferred:
            read = self.deferred[area].values_by_case(name, only)
        else:
            ids = (case_id for case_id in self.cases if area_of(case_id) == area)
            read = {case_id: area_file.values_in(self.cases[case_id], name) for case_id in ids}
        return {
            id_: values
            for id_, values in read.items()
            if any(value in values for value in only or values)
        }

    def nearest(
        self, case_id: str, stack: Stack, scope: Scope, among: Collection[str] | None = None
    ) -> str | None:
        """The name of the nearest stack that has a record of the case, or of those `among` them.

        Few pairs of runtime and driver are recorded. The runtime decides, unless the records show
        that it is the driver that matters to this case.
        """
        records = self.cases.get(case_id, {})
        ran = records if among is None else {name: records[name] for name in among}

        def first(to: Stack, driver_first: bool = False) -> str:
            return next(name for name in self._ranked(to, scope, driver_first) if name in ran)

        def alike(one: str, other: str) -> bool:
            return ran[one] is ran[other] or ran[one].behaviour == ran[other].behaviour

        if not ran:
            return None
        by_runtime, by_driver = first(stack), first(stack, driver_first=True)
        one, other = self.stacks[by_runtime], self.stacks[by_driver]
        if alike(by_runtime, by_driver) or changes(one, other).keys() - VERSION_FACTS:
            return by_runtime
        if one.runtime_is_ahead and not stack.runtime_is_ahead:
            return by_driver
        between = first(replace(one, cudart=other.cudart, toolkit=other.toolkit))
        shown = between != by_runtime and alike(between, by_runtime)
        return by_driver if shown else by_runtime

    def _ranked(self, stack: Stack, scope: Scope, driver_first: bool = False) -> list[str]:
        key = stack.key, scope, driver_first
        if key not in self._rankings:
            self._rankings[key] = sorted(
                self.stacks,
                key=lambda name: (distance(self.stacks[name], stack, scope, driver_first), name),
            )
        return self._rankings[key]

    def name_for(self, stack: Stack) -> str:
        """The name that the stack is recorded under, or a free one for it."""
        if stack.key not in self._names:
            self._names[stack.key] = self._name_for(stack)
        return self._names[stack.key]

    def _name_for(self, stack: Stack) -> str:
        for name, recorded in self.stacks.items():
            if recorded == stack:
                return name
        for name in self._ranked(stack, Scope.GPU):
            # A name holds the runtime, so only OpenCL and libraries can be added to a stack.
            recorded = self.stacks[name]
            whole = replace(recorded.completed_by(stack), cudart=recorded.cudart)
            if stack.completed_by(recorded) == whole:
                return name
        model = re.findall(r"[A-Za-z]*\d\w*", stack.gpu)[:1] or re.findall(r"\w+", stack.gpu)[:1]
        parts = [*(model or ["nogpu"]), stack.libcuda, stack.cudart]
        base = "/".join(filter(None, parts))
        names = (base if n == 1 else f"{base}#{n}" for n in range(1, len(self.stacks) + 2))
        return next(name for name in names if name not in self.stacks)


@dataclass(frozen=True)
class _StacksFile:
    stacks: Mapping[str, Stack]
    costs: Figures = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unlisted := {name for each in self.costs.values() for name in each} - self.stacks.keys():
            raise schema.Malformed(f"costs: the stack {min(unlisted)} is not listed")


def load(folder: Path, deferred: Collection[str] = ()) -> Expectations:
    """An empty folder holds no expectations yet. The areas `deferred` are read at first use."""
    if not folder.is_dir():
        raise BadInput(f"{folder}: no such folder of expectations")
    files = sorted(set(folder.glob("[!.]*.json")) - {folder / STACKS_FILE})
    if not files and not (folder / STACKS_FILE).exists():
        return Expectations()
    with storage.parsing(folder / STACKS_FILE):
        document = storage.read_document(folder / STACKS_FILE, STACKS_FORMAT)
        listed = schema.decode(_StacksFile, document)
    stacks = listed.stacks
    unread = {file.stem: area_file.Area(file, stacks) for file in files if file.stem in deferred}
    cases: dict[str, Records] = {}
    for file in files:
        if file.stem not in unread:
            cases.update(area_file.Area(file, stacks))
    # A ChainMap writes only when it is written to, so the areas may well be read-only.
    chained = ChainMap(cases, *unread.values())  # type: ignore[arg-type]
    return Expectations(stacks, chained if unread else cases, listed.costs, unread)


def files_of(expectations: Expectations) -> dict[str, str]:
    """The text of each file, by name."""
    costs = {id_: dict(sorted(each.items())) for id_, each in sorted(expectations.costs.items())}
    listed = _StacksFile(dict(sorted(expectations.stacks.items())), costs)
    document = storage.wrap(STACKS_FORMAT, schema.encode(listed))
    texts = {STACKS_FILE: area_file.laid_out(document) + "\n"}
    for area, ids in sorted(grouped(expectations.cases, area_of).items()):
        if not re.fullmatch(r"\w+", area, re.ASCII) or f"{area}.json" == STACKS_FILE:
            raise BadInput(f"{area!r} cannot be the name of an area")
        texts[f"{area}.json"] = area_file.text_of({id_: expectations.cases[id_] for id_ in ids})
    return texts
