#!/usr/bin/env python3
"""Times two programs with and without `watch`, in turns, on this node's GPU.

Each program times itself once it is warm, and prints the median of its rounds. Then the launches
run ten times as long, to show that neither the memory nor the trace grows. Needs nvcc and PyTorch.
Exits 1 if a target is missed.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
# Pages that the driver touches late are no growth.
MOST_KIB = 1024

LAUNCHES = r"""
#include <sys/resource.h>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>
__global__ void Nothing() {}
int main(int, char** arguments) {
  std::vector<double> rounds;
  for (int round = std::atoi(arguments[1]); round > 0; --round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 10000; ++i) Nothing<<<1, 1>>>();
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    rounds.push_back((std::chrono::steady_clock::now() - start).count() / 1e7);
  }
  std::sort(rounds.begin(), rounds.end());
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%f %ld\n", rounds[rounds.size() / 2], usage.ru_maxrss);
}
"""
TRAINING = """
import statistics, time, torch
layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch, rounds = torch.randn(32, 512, 768, device="cuda"), []
for _ in range(30):
    start = time.perf_counter()
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
    rounds.append((time.perf_counter() - start) * 1e6)
print(statistics.median(rounds))
"""


def numbers(command: Sequence[object], trace: Path | None = None) -> list[float]:
    if trace:
        trace.unlink(missing_ok=True)
        watch = (sys.executable, CHECKOUT / "devstate", "watch", "--fail-on=all", f"--out={trace}")
        command = (*watch, "--", *command)
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"watch.py: exit {done.returncode}\n{done.stderr}")
    return [float(word) for word in done.stdout.split()]


def is_fast(title: str, command: Sequence[object], trace: Path, turns: int, most: float) -> bool:
    pairs = [(numbers(command)[0], numbers(command, trace)[0]) for _ in range(turns)]
    alone, watched = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"{title}: {alone:.2f} us alone and {watched:.2f} us watched,"
        f" {watched / alone:.3f} times, target <= {most}",
        flush=True,
    )
    return bool(watched / alone <= most)


def stays_small(launches: Path, trace: Path) -> bool:
    sizes = []
    for rounds in (5, 50):
        kib, lines = numbers([launches, rounds], trace)[1], trace.read_bytes().count(b"\n")
        print(f"{rounds}0,000 launches: {kib:.0f} KiB, {lines} lines in {trace.stat().st_size} B")
        sizes.append((kib, lines))
    return sizes[1][0] - sizes[0][0] <= MOST_KIB and sizes[1][1] == sizes[0][1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--turns", type=int, choices=range(1, 100), default=5, metavar="N")
    turns = parser.parse_args().turns
    with tempfile.TemporaryDirectory(prefix="devstate-watch-") as folder:
        source, launches, trace = (Path(folder, name) for name in ("a.cu", "a", "trace.jsonl"))
        source.write_text(LAUNCHES)
        subprocess.run(["nvcc", "-O2", "-g", "-o", launches, source], check=True)
        met = [
            is_fast("a tiny launch", [launches, 9], trace, turns, 1.25),
            stays_small(launches, trace),
            is_fast("a training step", [sys.executable, "-c", TRAINING], trace, turns, 1.03),
        ]
    print("All targets are met" if all(met) else "A target is MISSED")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
