"""Shares GPUs between workers, CTest processes and other runs on the node.

A lock is a bound name in Linux's abstract socket namespace: it needs no file, and the kernel frees
it however its holder dies.
"""

import errno
import hashlib
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from devstate.model.errors import NoAnswer
from devstate.system.capacity import PROBES_PER_GPU

# Each process that has seen a flag remembers it, as its socket goes with the one that raised it.
_flags: dict[str, socket.socket | None] = {}


class LockTimeout(NoAnswer):
    def __init__(self) -> None:
        super().__init__("another devstate run never let go of the GPU")


def _address(name: str) -> str:
    return "\0devstate-" + hashlib.sha256(name.encode()).hexdigest()[:32]


def _try(name: str) -> socket.socket | None:
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(_address(name))
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return lock


def _take_one(names: Sequence[str], deadline: float) -> socket.socket:
    while not (lock := next(filter(None, map(_try, names)), None)):
        if time.monotonic() > deadline:
            raise LockTimeout
        time.sleep(0.002)
    return lock


@contextmanager
def holding(gpus: Iterable[str], alone: bool, patience: float) -> Iterator[None]:
    """Takes one of each GPU's slots, or all of them."""
    deadline = time.monotonic() + patience
    with ExitStack() as held:
        # A fixed order rules out deadlock, and the gate keeps newcomers from starving a waiter.
        for gpu in sorted(set(gpus)):
            slots = [f"{gpu} slot {n}" for n in range(PROBES_PER_GPU)]
            with _take_one([f"{gpu} gate"], deadline):
                for choices in [[slot] for slot in slots] if alone else [slots]:
                    held.enter_context(_take_one(choices, deadline))
        yield


def raise_flag(name: str) -> None:
    if name not in _flags:
        _flags[name] = flag = _try(name)
        if flag:
            flag.listen()


def known_flags() -> list[str]:
    return list(_flags)


def is_raised(name: str) -> bool:
    with socket.socket(socket.AF_UNIX) as caller:
        caller.setblocking(False)
        if name not in _flags and caller.connect_ex(_address(name)) in (0, errno.EAGAIN):
            _flags[name] = None
    return name in _flags
