"""What the recordings say that a function waits for, and what it holds up. Pure."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from devstate.model.expectations import Expectations
from devstate.model.ids import SWEEP, function_of
from devstate.model.results import AS_DOCUMENTED, OUTCOME, Scope
from devstate.model.stack import Stack, version_of

WAITS_FOR, HOLDS_UP = f"{SWEEP}.WaitsFor", f"{SWEEP}.HoldsUp"
# The sweep's events are complete, so this case shows what the calls that wait for one do.
EVENT_CASE = "waits.EventSynchronizeWaitsForEarlierWork"
_EVENT_CALLS = ("cuEventSynchronize", "cudaEventSynchronize")


class Trait(Enum):
    """Each is a reading of one of the two tables."""

    DEVICE = WAITS_FOR, "waits for an unrelated stream", "waits for all work on the device"
    DEFAULT_STREAM = WAITS_FOR, "waits for the default stream", "waits for the default stream"
    OWN_STREAM = WAITS_FOR, "waits for its own stream", "waits for the stream that it is given"
    STALLS = HOLDS_UP, "stalls other threads' launches", "stalls other threads' launches"
    HOLDS_BACK = HOLDS_UP, "holds back later work", "holds back later work"

    def __init__(self, table: str, reading: str, words: str) -> None:
        self.table, self.reading, self.words = table, reading, words


@dataclass(frozen=True)
class Change:
    trait: Trait
    # "runtime" or "driver", and its first recorded version that has gained or lost the trait.
    component: str
    version: str
    gained: bool

    def __str__(self) -> str:
        verb = self.trait.words if self.gained else f"no longer {self.trait.words}"
        return f"From {self.component} {self.version}, it {verb}."


@dataclass(frozen=True)
class Waits:
    # The name of the recorded stack that this holds for.
    stack: str
    # A wait for the device includes each stream, so those are then left out.
    traits: tuple[Trait, ...]
    # Over that stack's driver with other runtimes, and over its runtime with other drivers.
    changes: tuple[Change, ...] = ()
    for_event: bool = False

    @property
    def blocks(self) -> bool:
        return self.for_event or any(trait.table == WAITS_FOR for trait in self.traits)

    @property
    def words(self) -> str:
        """They follow the function's name: "waits for all work on the device"."""
        said = [trait.words for trait in self.traits]
        if self.for_event:
            said.insert(0, "waits for the work before its event")
        return ", and ".join(said if self.blocks else ["returns without waiting", *said])


def functions(recorded: Expectations) -> list[str]:
    """Those that have a row, in alphabetical order."""
    rows = recorded.ever_read(SWEEP, Trait.DEVICE.reading)
    return sorted({function_of(row) for row in rows if row.startswith(f"{WAITS_FOR}/")})


def having(recorded: Expectations, trait: Trait) -> list[str]:
    """The functions that have it on at least one stack, in alphabetical order."""
    rows = recorded.ever_read(SWEEP, trait.reading, only=["true"])
    return sorted({function_of(row) for row in rows if row.startswith(f"{trait.table}/")})


def of(recorded: Expectations, function: str, stack: Stack | None = None) -> Waits | None:
    """On the recorded stack nearest to `stack`, or else on the newest. None if never read."""
    seen = {trait: _seen(recorded, function, trait) for trait in Trait}
    names = {name for trait in Trait if trait.table == WAITS_FOR for name in seen[trait]}
    if not names:
        return None
    wanted = stack or max(
        (recorded.stacks[name] for name in sorted(names)), key=lambda s: s.recency
    )
    name = recorded.nearest(f"{WAITS_FOR}/{function}", wanted, Scope.GPU, names)
    assert name is not None
    found = recorded.stacks[name]

    def holds(trait: Trait) -> bool:
        nearest = recorded.nearest(f"{trait.table}/{function}", found, Scope.GPU, seen[trait])
        return nearest is not None and seen[trait][nearest]

    included = (Trait.DEFAULT_STREAM, Trait.OWN_STREAM) if holds(Trait.DEVICE) else ()
    traits = tuple(trait for trait in Trait if holds(trait) and trait not in included)
    changes = (c for trait in Trait for c in _changes(trait, seen[trait], recorded.stacks, found))
    shown = recorded.cases.get(EVENT_CASE, {}).values() if function in _EVENT_CALLS else ()
    for_event = any(record.readings[OUTCOME] == AS_DOCUMENTED for record in shown)
    return Waits(name, traits, tuple(changes), for_event)


def _seen(recorded: Expectations, function: str, trait: Trait) -> dict[str, bool]:
    """By the name of each stack that took the reading."""
    records = recorded.cases.get(f"{trait.table}/{function}", {})
    values = {name: record.readings.get(trait.reading) for name, record in records.items()}
    return {name: value == "true" for name, value in values.items() if value in ("true", "false")}


def _changes(
    trait: Trait, seen: Mapping[str, bool], stacks: Mapping[str, Stack], through: Stack
) -> Iterator[Change]:
    taken = [(stacks[name], value) for name, value in seen.items()]
    series = {
        "runtime": {(s.cudart, value) for s, value in taken if s.libcuda == through.libcuda},
        "driver": {(s.libcuda, value) for s, value in taken if s.cudart == through.cudart},
    }
    for component, pairs in series.items():
        # Where two GPUs disagree on one version, it is not the version that decides.
        agreed = [(version, value) for version, value in pairs if (version, not value) not in pairs]
        agreed.sort(key=lambda pair: version_of(pair[0]))
        for (_, before), (version, after) in itertools.pairwise(agreed):
            if before != after:
                yield Change(trait, component, version, after)
