"""Asks NVML about the GPUs with the given UUIDs. Runs as a throwaway child, since NVML can hang."""

import contextlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import pynvml

ADDRESSING_MODES = {0: "none", 1: "HMM", 2: "ATS"}


def emit(event: str, **queries: Callable[[], Any]) -> None:
    fields = {"event": event}
    for name, query in queries.items():
        # What an older NVML or binding cannot answer is unknown.
        with contextlib.suppress(pynvml.NVMLError, AttributeError, KeyError, TypeError):
            fields[name] = str(query())
    with open(os.environ["DEVSTATE_EVENTS"], "a") as events:  # noqa: PTH123
        events.write(json.dumps(fields) + "\n")


def describe(uuid: str) -> None:
    gpu = pynvml.nvmlDeviceGetHandleByUUID(uuid)
    emit(
        "gpu",
        uuid=lambda: uuid,
        processes=lambda: len(pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)),
        free=lambda: pynvml.nvmlDeviceGetMemoryInfo(gpu).free,
        # Only the second version leaves out what the driver reserves for itself.
        used=lambda: pynvml.nvmlDeviceGetMemoryInfo(gpu, pynvml.nvmlMemory_v2).used,
        addressing=lambda: ADDRESSING_MODES[pynvml.nvmlDeviceGetAddressingMode(gpu)],
    )


def main() -> None:
    pynvml.nvmlInit()
    emit("driver", version=pynvml.nvmlSystemGetDriverVersion)
    for uuid in sys.argv[1:]:
        with contextlib.suppress(pynvml.NVMLError):
            describe(uuid)


if __name__ == "__main__":
    main()
