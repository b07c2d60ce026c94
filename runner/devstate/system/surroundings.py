"""What the runner's own process can lack: its streams, its folder, files, memory and processes."""

import errno
import os
import sys
from pathlib import Path

_FILES = "out of file descriptors (see ulimit -n)"
_MEMORY = "out of memory (see ulimit -v)"
# By the error's text, which is all that a worker or the dynamic loader passes on.
_SHORTAGES = {
    f"[Errno {errno.EMFILE}]": _FILES,
    f"[Errno {errno.ENFILE}]": _FILES,
    f"[Errno {errno.EAGAIN}]": "out of processes (see ulimit -u)",
    "can't start new thread": "out of threads (see ulimit -u and -v)",
    f"[Errno {errno.ENOMEM}]": _MEMORY,
    "MemoryError": _MEMORY,
    "failed to map segment": _MEMORY,
}


def fill_closed_streams() -> None:
    """Else the next file that is opened would take a stream's number, and get its text.

    Output that nobody can see is no answer, so the stand-in for stdout refuses to be written.
    """
    streams = (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY))
    for number, (name, access) in enumerate(streams):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, access), number)
            os.set_inheritable(number, True)
            mode = "w" if number else "r"
            setattr(sys, name, os.fdopen(number, mode, errors="backslashreplace", closefd=False))


def shortage(error: BaseException) -> str:
    """What the surroundings lack, if that explains the error or one that led to it, or ""."""
    for sign, words in _SHORTAGES.items():
        if sign in f"{type(error).__name__}: {error}":
            return words
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"cannot write: {error.strerror}"
    if isinstance(error, FileNotFoundError) and not working_folder():
        return "the working folder has been deleted"
    if isinstance(error, OSError) and error.errno == errno.EBADF and not _can_write(1):
        return "cannot write: standard output is closed"
    earlier = error.__cause__ or error.__context__
    return shortage(earlier) if earlier else ""


def working_folder() -> Path | None:
    """None if it has been deleted."""
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


def _can_write(descriptor: int) -> bool:
    try:
        return not os.write(descriptor, b"")
    except OSError:
        return False
