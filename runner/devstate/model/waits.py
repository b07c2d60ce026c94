"""What the recordings say that a function waits for, and what it holds up. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from devstate.model.expectations import Expectations
from devstate.model.ids import SWEEP, function_of
from devstate.model.results import AS_DOCUMENTED, OUTCOME, Scope
from devstate.model.stack import Stack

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
class Waits:
    # The name of the recorded stack that this holds for.
    stack: str
    # The widest.
    traits: tuple[Trait, ...]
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


def widest(traits: Sequence[Trait]) -> tuple[Trait, ...]:
    """A wait for the device includes each stream, so those are then left out."""
    included = (Trait.DEFAULT_STREAM, Trait.OWN_STREAM) if Trait.DEVICE in traits else ()
    return tuple(trait for trait in traits if trait not in included)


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
    seen = {trait: by_stack(recorded, function, trait) for trait in Trait}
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

    traits = widest([trait for trait in Trait if holds(trait)])
    shown = recorded.cases.get(EVENT_CASE, {}).values() if function in _EVENT_CALLS else ()
    for_event = any(record.readings[OUTCOME] == AS_DOCUMENTED for record in shown)
    return Waits(name, traits, for_event)


def by_stack(recorded: Expectations, function: str, trait: Trait) -> dict[str, bool]:
    """Whether it has the trait, by the name of each stack that took the reading."""
    records = recorded.cases.get(f"{trait.table}/{function}", {})
    values = {name: record.readings.get(trait.reading) for name, record in records.items()}
    return {name: value == "true" for name, value in values.items() if value in ("true", "false")}
