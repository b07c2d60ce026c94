"""What one job showed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from devstate.model.costs import Cost
from devstate.model.ending import CLEAN, Ending
from devstate.model.ids import function_of

# The reading that every case has: how it ended, and whether its checks held.
OUTCOME = "(outcome)"
# Its values where all checks held, without and with a promise.
COMPLETED = "completed"
AS_DOCUMENTED = "as documented"
# How it starts where some did not, without and with a promise.
OBSERVED = "observed: "
VIOLATED = "violated: "
# Starts the name of a failed check of what memory holds.
WRONG_DATA = "wrong data: "
# Joins a crash to the checks that failed before it.
THEN = "; then "
# Ends the name of a reading that compares only within one GPU model.
HARDWARE = " [hardware]"
# Ends the name of one that goes by the board, the site or the user. No shipped record has it.
OF_THE_NODE = " [node]"
# Stands for the prototype of a swept function, or the version of a framework. It says what may be
# compared, and is no behaviour.
SIGNATURE = "(signature)"
# The kind of a difference that is an addition: another prototype, or an entry of an inventory.
NEW = "new"
NOT_TAKEN = "(not taken)"
# Why a case that an earlier run has is not run.
GONE = "needs a case or a GPU that is no longer there"


class State(Enum):
    COMPLETED = "completed"
    VIOLATED = "violated"
    CRASHED = "crashed"
    BROKEN = "broken"
    NOT_RUN = "not run"


class Obstacle(Enum):
    """What kept a case from running, where that is neither the case nor an unmet need."""

    SICK_NODE = "sick node"
    OUTSIDE_MODEL = "outside the model"


class Scope(Enum):
    """The part of the stack that a case's readings can depend on."""

    HOST = "host"
    GPU = "gpu"
    GPUS = "gpus"
    OPENCL = "opencl"


@dataclass(frozen=True)
class Violation:
    text: str
    expected: str
    seen: str
    where: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    state: State
    readings: Mapping[str, str] = field(default_factory=dict)
    scope: Scope = Scope.GPU
    # Positions in the run's list of GPUs, with the case's device 0 first.
    gpus: tuple[int, ...] = ()
    undefined: bool = False
    checks: int = 0
    violations: tuple[Violation, ...] = ()
    # Why the case is broken or was not run, in words.
    reason: str = ""
    # The function for want of which it is broken or was not run.
    lacked_function: str = ""
    # The end of what a probe printed, kept only if it went wrong.
    output: str = ""
    # The readings of a rerun that disagreed.
    rerun: Mapping[str, str] | None = None
    # Processes that outlived SIGKILL.
    survivors: tuple[int, ...] = ()
    # How long the process took. Not a reading, and not recorded.
    seconds: float = field(default=0.0, compare=False)
    # How the process ended, if it crashed or hung.
    crash: Ending | None = None
    obstacle: Obstacle | None = None
    # The condition of the case's promise that this stack does not meet.
    unpromised: str = ""
    # It was not run, and the check's baseline ran it.
    lost: bool = False
    # Its readings are an inventory, to which a newer stack may add.
    grows: bool = False
    # It is a user's own case.
    own: bool = False
    # The modes that the case declares to bear on its readings.
    depends_on: tuple[str, ...] = ()
    # The optional libraries that the case loads, and those that they link.
    loads: tuple[str, ...] = ()
    # It reads like this only after these cases, in a process that it shares with them.
    after: tuple[str, ...] = ()
    # By name, the least over the times that the case was taken.
    costs: Mapping[str, Cost] = field(default_factory=dict, compare=False)

    @property
    def ran(self) -> bool:
        return self.state not in (State.BROKEN, State.NOT_RUN)

    @property
    def hung(self) -> bool:
        return self.crash is not None and self.crash.hung

    @property
    def outcome(self) -> str:
        return self.readings.get(OUTCOME, self.state.value)

    @property
    def all_readings(self) -> dict[str, str]:
        """With an outcome, even if it did not run."""
        if self.state is State.NOT_RUN:
            return {OUTCOME: f"{self.state.value}: {self.reason}"}
        return {OUTCOME: self.outcome, **self.readings}

    @property
    def crashes(self) -> dict[str, Ending]:
        """By reading, each crash or hang: the probe's own, and those of children it watched."""
        found = {name: Ending.parse(value) for name, value in self.readings.items()}
        watched = {name: ending for name, ending in found.items() if ending and ending != CLEAN}
        return {**watched, OUTCOME: self.crash} if self.crash else watched

    @property
    def function(self) -> str:
        """That of a swept row."""
        return function_of(self.id)

    @property
    def is_owed(self) -> bool:
        """Whether a later run has to hold it too. The default tier skips some undefined cases."""
        return self.ran and not self.undefined

    def as_gone(self) -> "Result":
        """As a later run has it, if its case or its GPU is no longer there."""
        return Result(self.id, State.NOT_RUN, scope=self.scope, reason=GONE)

    def as_given_up(self) -> "Result":
        """For a script that exits with an error before it says anything, as at a failed import."""
        return replace(self, state=State.BROKEN, reason=f"{self.outcome} before any check")

    def kind_of(self, reading: str) -> str:
        if reading == SIGNATURE:
            return NEW
        if reading == OUTCOME and (self.state is State.VIOLATED or self.outcome == AS_DOCUMENTED):
            return "documented"
        if self.undefined:
            return "undefined"
        return "hardware" if reading.endswith(HARDWARE) else "observed"


def value_of(result: Result, reading: str) -> str:
    """As reports show it."""
    first = (result.readings or result.all_readings).get(reading, NOT_TAKEN)
    again = first if result.rerun is None else result.rerun.get(reading, NOT_TAKEN)
    return first if again == first else f"{first}, then {again} on a rerun"


def behaviour(reading: str, value: str) -> str:
    """The value as it is compared. Whether a check is promised is no part of what happened."""
    if reading != OUTCOME:
        return value
    if value == AS_DOCUMENTED:
        return COMPLETED
    return value.removeprefix(VIOLATED).removeprefix(OBSERVED)


def crash_in(outcome: str) -> Ending | None:
    """For expectations and runs of version 1, which keep an ending only within its outcome."""
    if outcome.startswith(f"{State.BROKEN.value}: "):
        return Ending.parse(outcome.partition(": ")[2].partition(" in set-up: ")[0])
    return Ending.parse(behaviour(OUTCOME, outcome).rpartition(THEN)[2])


def state_in(outcome: str) -> State:
    """For expectations and reruns, which keep only readings."""
    for state in (State.VIOLATED, State.BROKEN, State.NOT_RUN):
        if outcome.partition(":")[0] == state.value:
            return state
    return State.CRASHED if crash_in(outcome) else State.COMPLETED
