"""Finds the watched processes that go on after the program has ended."""

import time
from collections.abc import Collection
from pathlib import Path

from devstate.watch.program import WATCHER

# Seconds for workers that end because their parent has.
GRACE = 2.0


def running(pids: Collection[int]) -> list[int]:
    return sorted(filter(_has_watcher, pids))


def after_grace(pids: Collection[int]) -> list[int]:
    deadline = time.monotonic() + GRACE
    while (left := running(pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def _has_watcher(pid: int) -> bool:
    """A zombie has not, and neither has another program that now has this pid."""
    try:
        return f"/{WATCHER}".encode() in Path(f"/proc/{pid}/maps").read_bytes()
    except OSError:
        return False
