"""Runs the watched program as if nothing stood between it and whoever started it."""

import os
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from devstate.model.ending import Ending, Stop
from devstate.model.errors import BadInput
from devstate.system import cuda_libraries
from devstate.system.installation import Installation
from devstate.system.orphans import end_with_parent
from devstate.system.target import Target, environment_for

WATCHER = "watcher.so"
INJECTION = "CUDA_INJECTION64_PATH"
# Those that stop a job reach the whole group by themselves.
PASSED_ON = signal.valid_signals() - {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU),
    *(signal.SIGCONT, signal.SIGCHLD),
}
# As a signal's si_code: it came from the terminal, and so went to the program too.
FROM_KERNEL = 0x80


def why_impossible(installation: Installation) -> str:
    if os.environ.get(INJECTION):
        return f"another tool has set {INJECTION}"
    if not installation.tool(WATCHER).exists():
        return "devstate was built without CUPTI's headers"
    return ""


def environment(installation: Installation, trace: Path, simulate: int) -> dict[str, str]:
    settings = dict(os.environ)
    if simulate:
        settings = environment_for(Target(simulate=simulate), installation, settings)
        # By name, since this variable cannot hold a path with a space.
        for cupti in installation.simulator.glob("cupti/*"):
            settings["LD_LIBRARY_PATH"] += f"{os.pathsep}{cupti.parent}"
            settings["LD_PRELOAD"] = f"{cupti.name} {settings.get('LD_PRELOAD', '')}"
    folders = cuda_libraries.holding("libcupti.so.*", sys.path, settings)
    return {
        **settings,
        INJECTION: str(installation.tool(WATCHER)),
        "DEVSTATE_TRACE": str(trace.absolute()),
        "DEVSTATE_CUPTI_PATH": os.pathsep.join(map(str, folders)),
    }


def run(command: Sequence[str], settings: Mapping[str, str]) -> Ending:
    """Signals stay blocked afterwards, so that a late one does not cost the report."""
    awaited = PASSED_ON | {signal.SIGCHLD}
    # While it is ignored, a child's exit code is lost.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    blocked_before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def in_child() -> None:
        end_with_parent(signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked_before)

    try:
        child = subprocess.Popen(command, env=settings, close_fds=False, preexec_fn=in_child)
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise BadInput(f"cannot run {command[0]}: {error.strerror}") from None
    while (status := child.poll()) is None:
        sent = signal.sigwaitinfo(awaited)
        # A hang-up goes to the session's leader alone.
        has_it = sent.si_code == FROM_KERNEL and sent.si_signo != signal.SIGHUP
        if sent.si_signo in PASSED_ON and not has_it and sent.si_pid != child.pid:
            child.send_signal(sent.si_signo)
    return Ending(Stop.SIGNAL, -status) if status < 0 else Ending(Stop.EXIT, status)


def end_like(ending: Ending) -> int:
    """Dies of the signal that the program died of, or returns its exit code."""
    if ending.stop is not Stop.SIGNAL:
        return ending.number
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if ending.number != signal.SIGKILL:
        signal.signal(ending.number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [ending.number])
    signal.raise_signal(ending.number)
    # The first process of a container cannot be killed from inside.
    return 128 + ending.number
