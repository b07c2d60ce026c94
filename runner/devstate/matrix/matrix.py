"""Checks one combination after another, each in a process of its own and on its own build."""

import math
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from devstate.matrix.combinations import Combination
from devstate.model import record
from devstate.model.errors import BadInput, DevstateError, Exit
from devstate.model.record import Run
from devstate.model.selection import Selection
from devstate.output.text import printable
from devstate.system import build
from devstate.system.orphans import end_with_parent

# The child imports this very package, wherever it lies, and names the program as the user did.
CHILD = (
    "import sys; sys.path[0] = sys.argv[1]; from devstate.cli import main;"
    "sys.exit(main(sys.argv[3:], sys.argv[2]))"
)


@dataclass(frozen=True)
class Outcome:
    combination: Combination
    exit: Exit
    run: Run | None = None
    note: str = ""
    # What its check printed, if that was held back.
    summary: str = ""


def _unused(combination: Combination, run: Run) -> str:
    """A library of which the run says nothing, though it was asked about."""
    used = {name for result in run.results.values() if result.ran for name in result.loads}
    return next((name for name, _ in combination.libraries if name not in used), "")


@dataclass(frozen=True)
class Matrix:
    combinations: Sequence[Combination]
    folder: Path
    program: str
    # Arguments that every check gets.
    shared: Sequence[str] = ()
    reports: Path | None = None
    seconds: float = math.inf
    # Holds back what the checks print on standard output.
    quiet: bool = False

    def run_file(self, combination: Combination) -> Path:
        return self.folder / f"{combination.name}.jsonl"

    def report_file(self, combination: Combination) -> Path | None:
        return self.reports and self.reports / f"{combination.name}.xml"

    def require_usable_folder(self, selection: Selection, resume: bool) -> None:
        """An earlier run counts only on request, and only if it took the same cases."""
        if not self.folder.is_dir() and (resume or self.folder.exists()):
            raise BadInput(f"{self.folder}: is no folder")
        for path in filter(os.path.lexists, map(self.run_file, self.combinations)):
            if not resume:
                raise BadInput(f"{path}: exists; go on with --resume, or choose another folder")
            if record.read(path).header.selection != selection:
                raise BadInput(f"{path}: was begun with another selection; give the same one")

    def run(self) -> list[Outcome]:
        end, outcomes, stopped = time.monotonic() + self.seconds, [], ""
        for combination in self.combinations:
            if not stopped and time.monotonic() >= end:
                stopped = "past the deadline"
            outcome = Outcome(combination, Exit.NO_ANSWER, note=f"not begun: {stopped}")
            try:
                if not stopped:
                    outcome = self._check(combination, end)
            except KeyboardInterrupt:
                stopped = "interrupted"
                outcome = Outcome(combination, Exit.NO_ANSWER, note=stopped)
            except DevstateError as error:
                outcome = Outcome(combination, error.code, note=str(error))
            outcomes.append(outcome)
        return outcomes

    def _check(self, combination: Combination, end: float) -> Outcome:
        path = self.run_file(combination)
        print(f"== {combination.name}", file=sys.stderr if self.quiet else sys.stdout, flush=True)
        folder = build.built(combination.runtime.toolkit).build
        hint = ""
        if combination.runtime.toolkit:
            setting = f"DEVSTATE_BUILD={shlex.quote(str(folder))}"
            hint = printable(f"To rerun one of its cases, set {setting}") + "\n"
        left = end - time.monotonic()
        values = {
            # Resuming a finished run runs no case: it confirms the stack, and judges again.
            "resume" if path.exists() else "out": path,
            "cudart": combination.runtime.libraries,
            "driver": combination.driver.libraries,
            "junit": self.report_file(combination),
            "deadline": math.isfinite(left) and f"{max(left, 0.001):.3f}",
        }
        own = [f"--{flag}={value}" for flag, value in values.items() if value]
        own += [f"--library={n}={c.libraries}" for n, c in combination.libraries if c.libraries]
        status, summary = self._run_child(["check", *self.shared, *own], folder)
        if not self.quiet:
            print(hint, flush=True)
        if status not in list(Exit):
            return Outcome(combination, Exit.NO_ANSWER, note=f"the check died with status {status}")
        if status in (Exit.BAD_INPUT, Exit.FAULT):
            return Outcome(combination, Exit(status), note="see its message above")
        run = record.read(path) if path.exists() else None
        note = "" if not run or run.complete else "partial"
        if run and status == Exit.AS_EXPECTED and (idle := _unused(combination, run)):
            status, note = Exit.NO_ANSWER, f"no case that loads {idle} has run"
        return Outcome(combination, Exit(status), run, note, summary and summary + hint)

    def _run_child(self, arguments: Sequence[str], build_folder: Path) -> tuple[int, str]:
        # In a session of its own it gets Ctrl-C once, from here, and cleans up undisturbed.
        with subprocess.Popen(
            [sys.executable, "-c", CHILD, Path(__file__).parents[2], self.program, *arguments],
            env={**os.environ, "DEVSTATE_BUILD": str(build_folder)},
            stdout=subprocess.PIPE if self.quiet else None,
            errors="replace",
            start_new_session=True,
            preexec_fn=lambda: end_with_parent(signal.SIGTERM),
        ) as child:
            try:
                summary, _ = child.communicate()
            except KeyboardInterrupt:
                child.terminate()
                child.communicate()
                raise
        return child.returncode, summary or ""
