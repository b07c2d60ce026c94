"""Starts the child that asks NVML."""

from collections.abc import Sequence

from devstate.system import python_child
from devstate.system.child import Ended, Launcher


def ask(launcher: Launcher, uuids: Sequence[str] = (), topic: str = "usage") -> Ended:
    """About the "usage" or the "faults" of these GPUs; with none, the usage of every device."""
    return python_child.run(launcher, "nvml_child.py", topic, *uuids)
