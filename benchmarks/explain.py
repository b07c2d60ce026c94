"""Times `./devstate explain` for each kind of question. Exits 1 if one takes half a second.

Each time is that of a whole process, and the median of several. It needs no GPU.
"""

import compileall
import statistics
import subprocess
import sys
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
MOST_SECONDS, REPEATS = 0.5, 9
QUESTIONS = (
    "709",
    "cudaErrorInvalidValue",
    "RuntimeError: CUDA error: invalid device ordinal",
    "cudaSetDevice",
    "my kernel hangs on its first launch",
    "init.SetDeviceCreatesContext",
)


def seconds_for(question: str) -> float:
    started = time.monotonic()
    command = [sys.executable, str(CHECKOUT / "devstate"), "explain", question]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def main() -> int:
    # Python may be set to keep no bytecode, and the first call may have to build.
    compileall.compile_dir(CHECKOUT / "runner", quiet=1)
    seconds_for(QUESTIONS[0])
    medians = {q: statistics.median(seconds_for(q) for _ in range(REPEATS)) for q in QUESTIONS}
    for question, seconds in medians.items():
        print(f"{seconds:.2f} s  {question}")
    return int(max(medians.values()) >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
