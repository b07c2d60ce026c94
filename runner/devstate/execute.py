"""Runs a job in a fresh process, on GPUs that it holds."""

import math
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from devstate import discover
from devstate.interpret import broken, interpret, not_run
from devstate.model import masks
from devstate.model.errors import NoAnswer
from devstate.model.results import Result, Scope
from devstate.model.stack import Node
from devstate.plan import Job
from devstate.system import locks
from devstate.system.child import Launcher
from devstate.system.target import opencl_settings, search_first

RERUNS = 2
# Longer than any queue of probes that keep to their own deadlines.
LOCK_PATIENCE = 900.0
OUT_OF_ORDER = "is out of order"
# After this many hangs that nobody expected, the run stops instead of waiting for each case.
MOST_HANGS = 3


class OutOfTime(NoAnswer):
    def __init__(self) -> None:
        super().__init__("the deadline passed")


@dataclass(frozen=True)
class Executor:
    launcher: Launcher
    node: Node
    # On the clock of time.monotonic(), which all processes of a node share.
    deadline: float = math.inf
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def run(self, job: Job, is_surprising: Callable[[Result], bool]) -> Result:
        """The job's result. A surprising one is confirmed with the GPU held alone.

        Raises NoAnswer if the run cannot go on.
        """
        if job.unmet:
            return not_run(job, job.unmet)
        try:
            with self.holding(job.gpus, job.alone):
                if refused := self._refused(job):
                    return refused
                result = self.once(job)
            if not is_surprising(result):
                return result
            with self.holding(job.gpus, alone=True):
                if refused := self._refused(job):
                    return replace(refused, survivors=result.survivors)
                return self._confirmed(job, result)
        except locks.LockTimeout as timeout:
            self.time_left()
            return broken(job, str(timeout))

    def once(self, job: Job, settings: Mapping[str, str] | None = None) -> Result:
        stand_in = job.case.needs.libcuda
        if stand_in and not (self._stand_in(stand_in) / "libcuda.so.1").exists():
            return not_run(job, "needs the toolkit's stub of libcuda")
        command = (job.case.executable, f"--gtest_filter={job.case.id}")
        started = time.monotonic()
        launcher = self.bounded_launcher(job.case.needs.hangs_after or math.inf)
        ended = launcher.run(command, {**self.settings(job), **(settings or {})})
        if ended.how == "hang":
            self.time_left()
        return replace(interpret(job, ended, self.node), seconds=time.monotonic() - started)

    def bounded_launcher(self, timeout: float = math.inf) -> Launcher:
        """Its children end by the run's deadline."""
        timeout = min(timeout, self.launcher.timeout, self.time_left())
        return replace(self.launcher, timeout=timeout, deadline=self.deadline)

    def settings(self, job: Job) -> dict[str, str | None]:
        """How the job's environment differs from the run's."""
        needs, environment = job.case.needs, self.launcher.environment
        settings: dict[str, str | None] = {}
        if job.case.scope is Scope.OPENCL:
            settings.update(opencl_settings(environment))
        settings.update(needs.env)
        if needs.libcuda:
            settings["LD_LIBRARY_PATH"] = search_first(self._stand_in(needs.libcuda), environment)
            settings["LD_PRELOAD"] = None
        if needs.device_order is not None:
            settings["CUDA_DEVICE_ORDER"] = needs.device_order or None
        settings[discover.MASK] = job.mask
        # Under no devices a case still asks for its GPUs, so that it is refused and not idle.
        given = [self.node.gpus[position].uuid or "?" for position in job.gpus] or "?" * needs.gpus
        settings["DEVSTATE_GPUS"] = ",".join(given)
        return settings

    def holding(self, positions: Iterable[int], alone: bool) -> AbstractContextManager[None]:
        gpus = {position: self.node.gpus[position] for position in positions}
        exclusive = any(gpu.compute_mode == "exclusive-process" for gpu in gpus.values())
        # Simulated nodes all have the same UUIDs, and only their folders tell them apart.
        node = self.launcher.environment.get("DEVSTATE_SIM_DIR", "") if self.node.simulated else ""
        names = [node + (gpu.uuid or f"GPU {position}") for position, gpu in gpus.items()]
        return locks.holding(names, alone or exclusive, min(LOCK_PATIENCE, self.time_left()))

    @contextmanager
    def driver_kept_open(self, positions: list[int]) -> Iterator[None]:
        """Starting the driver costs a twentieth as much while some process has it open."""
        if not positions:
            yield
            return
        command = (self.launcher.installation.tool("discover-driver"), "--hold")
        with self.launcher.running(
            command, {discover.MASK: self.mask_showing(positions)}, math.inf
        ):
            yield

    def _confirmed(self, job: Job, result: Result) -> Result:
        hung = bool(re.search(r"\bhang\b", result.outcome))
        if sickness := self._sickness(job, hung):
            if hung:
                self._count_hang()
            return replace(broken(job, sickness), survivors=result.survivors)
        for _ in range(1 if hung else RERUNS):
            again = self.once(job)
            result = replace(result, survivors=result.survivors + again.survivors)
            if again.readings != result.readings:
                return replace(result, rerun=again.readings)
        if hung and not job.case.undefined and not job.case.needs.hangs_after:
            self._count_hang()
        return result

    def _sickness(self, job: Job, hung: bool) -> str:
        """Runs the control, and says what is wrong if the node is to blame and not the case."""
        for position in job.gpus:
            if self.node.gpus[position].compute_mode == "prohibited":
                continue
            if failure := discover.sickness(self.bounded_launcher(), self.mask_showing([position])):
                self.time_left()
                locks.raise_flag(f"{self.token} {position}")
                return f"GPU {position} {OUT_OF_ORDER}: {failure}"
        if hung and not job.gpus:
            failure = discover.sickness(self.bounded_launcher(), "")
            if failure and failure.hung:
                self.time_left()
                return f"the driver {OUT_OF_ORDER}: {failure}"
        return ""

    def _count_hang(self) -> None:
        flags = (f"{self.token} hang {number + 1}" for number in range(MOST_HANGS))
        if flag := next((flag for flag in flags if not locks.is_raised(flag)), None):
            locks.raise_flag(flag)

    def _refused(self, job: Job) -> Result | None:
        if locks.is_raised(f"{self.token} hang {MOST_HANGS}"):
            raise NoAnswer(f"gave up after {MOST_HANGS} cases hung")
        for position in job.gpus:
            if locks.is_raised(f"{self.token} {position}"):
                return broken(job, f"GPU {position} {OUT_OF_ORDER}")
        return None

    def mask_showing(self, positions: list[int]) -> str | None:
        try:
            return masks.showing(positions, masks.Allocation(self.node.mask, self.node.gpus))
        except masks.Underivable:
            return self.node.mask

    def _stand_in(self, kind: str) -> Path:
        return self.launcher.installation.libcuda_stand_in(kind)

    def time_left(self) -> float:
        """Raises OutOfTime if there is none."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise OutOfTime
        return left
