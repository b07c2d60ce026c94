"""What one probe process showed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

# The reading that every case has: how it ended, and whether its promises held.
OUTCOME = "(outcome)"
COMPLETED = "completed"
AS_DOCUMENTED = "as documented"
# Ends the name of a reading that compares only within one GPU model.
HARDWARE = " [hardware]"


class State(Enum):
    COMPLETED = "completed"
    VIOLATED = "violated"
    CRASHED = "crashed"
    BROKEN = "broken"
    NOT_RUN = "not run"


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


@dataclass(frozen=True)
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
    # Why the case is broken or was not run.
    reason: str = ""
    # The end of what a probe printed, kept only if it went wrong.
    output: str = ""
    # The readings of a rerun that disagreed.
    rerun: Mapping[str, str] | None = None
    # Processes that outlived SIGKILL.
    survivors: tuple[int, ...] = ()
    # How long the process took. Not a reading, and not recorded.
    seconds: float = field(default=0.0, compare=False)

    @property
    def ran(self) -> bool:
        return self.state not in (State.BROKEN, State.NOT_RUN)

    @property
    def outcome(self) -> str:
        return self.readings.get(OUTCOME, self.state.value)

    def kind_of(self, reading: str) -> str:
        if reading == OUTCOME and (self.violations or self.outcome == AS_DOCUMENTED):
            return "documented"
        if self.undefined:
            return "undefined"
        return "hardware" if reading.endswith(HARDWARE) else "observed"


def case_id_of(job_id: str) -> str:
    """`reset.FreesMemory` for `reset.FreesMemory[mask=uuid]`."""
    return job_id.partition("[")[0]
