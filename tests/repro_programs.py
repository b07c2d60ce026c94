"""Builds what `devstate repro` prints, by the commands in its head comment, and compares.

    python tests/repro_programs.py --build DIR    compiles the programs, and makes no context
    python tests/repro_programs.py --run DIR      runs them, and compares with the recordings
    python tests/repro_programs.py --lengths      counts their lines

It takes every case, with one seeded row of a table and three of a table of the sweep. The other
flags are those of `devstate check`. With --simulate, a program is compared with the suite itself.
"""

import argparse
import functools
import json
import os
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "runner"))

from devstate.model import catalogue, expectations, masks, record
from devstate.model.counts import grouped
from devstate.model.errors import BadInput, NoAnswer
from devstate.model.ids import NO_DEVICES, SWEEP
from devstate.model.results import (
    COMPLETED,
    HARDWARE,
    OF_THE_NODE,
    OUTCOME,
    SIGNATURE,
    Scope,
    behaviour,
)
from devstate.probing import options, plan, survey
from devstate.probing.execute import Executor
from devstate.repro import program, recipe, recorded
from devstate.system import build, capacity
from devstate.system.child import launcher_for

SWEPT_ROWS = 3
# Written beside a program once it is built: how to run it.
HOW_TO_RUN = "run.json"


def nvcc():
    roots = (os.environ.get("CUDAToolkit_ROOT"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")  # noqa: SIM112
    search = os.pathsep.join([os.environ["PATH"], *(f"{root}/bin" for root in roots if root)])
    return Path(shutil.which("nvcc", path=search) or sys.exit("nvcc is not installed"))


def search_path(*folders):
    return os.pathsep.join(str(folder) for folder in folders if folder)


def folder_of(job, parent):
    return parent.absolute() / job.id.replace("/", " ")


@functools.cache
def found_by_suite(executable):
    """The folders of its outside headers, and its libraries by name. A wheel's are on no path."""
    steps = json.loads((executable.parents[1] / "compile_commands.json").read_text())
    own = [s["command"] for s in steps if f"/probes-{executable.name}.dir/" in s["command"]]
    loaded = subprocess.run(["ldd", executable], capture_output=True, text=True).stdout
    libraries = dict(re.findall(r"lib(\w+)\.so\S* => (/.*) \(", loaded))
    libraries.pop("cuda", None)
    return list(dict.fromkeys(re.findall(r"-isystem (\S+)", " ".join(own)))), libraries


def build_in(folder, made, headers=(), libraries=None):
    """What the compiler said, if the build failed."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / recipe.FILE).write_text(made.text)
    steps = " && ".join(made.recipe.build)
    linked = {name: Path(p) for name, p in (libraries or {}).items() if f" -l{name} " in steps}
    for name, path in linked.items():
        (folder / f"lib{name}.so").symlink_to(path)
    environment = {
        **os.environ,
        "PATH": search_path(nvcc().parent, os.environ["PATH"]),
        "CPLUS_INCLUDE_PATH": search_path(*headers, os.environ.get("CPLUS_INCLUDE_PATH")),
        "LIBRARY_PATH": search_path(folder, os.environ.get("LIBRARY_PATH")),
    }
    done = subprocess.run(
        ["sh", "-c", steps], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        said = (done.stdout + done.stderr).splitlines()
        errors = [line for line in said if re.search("error|undefined|cannot find", line)]
        return " | ".join((errors or said)[:3]) or "failed"
    folders = search_path(nvcc().parents[1] / "lib64", *(path.parent for path in linked.values()))
    how = made.recipe.run, list(made.recipe.variables), folders
    (folder / HOW_TO_RUN).write_text(json.dumps(how))
    return ""


def build_all(jobs, parent, make):
    """Yields each job's id, "built" or "failed", and the details. What is up to date is kept."""

    def one(job):
        folder = folder_of(job, parent)
        try:
            made = make(job)
        except BadInput as refusal:
            shutil.rmtree(folder, ignore_errors=True)
            return job.id, "failed", str(refusal)
        if (folder / HOW_TO_RUN).exists() and (folder / recipe.FILE).read_text() == made.text:
            return job.id, "built", ""
        complaint = build_in(folder, made, *found_by_suite(Path(job.case.program.command[0])))
        return job.id, "failed" if complaint else "built", complaint

    return as_they_end(one, jobs, capacity.usable_cpus())


def as_they_end(step, jobs, workers):
    pool = ThreadPoolExecutor(workers)
    try:
        for done in as_completed([pool.submit(step, job) for job in jobs]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_in(folder, job, executor):
    """Fills in the variables as a user would, from the GPUs that the suite gives the job."""
    command, variables, libraries = json.loads((folder / HOW_TO_RUN).read_text())
    launcher, allocation = (
        executor.launcher,
        masks.Allocation(executor.node.mask, executor.node.gpus),
    )
    search = search_path(launcher.environment.get("LD_LIBRARY_PATH"), libraries)
    settings = {"LD_LIBRARY_PATH": search}
    for name in variables if job.gpus else ():
        everything = masks.listing("uuid", len(job.gpus))
        form = everything if name == recipe.ALL_UUIDS else f"{{{name.lower()}}}"
        settings[name] = masks.derive(form, job.gpus, allocation)
    line = f"cd {shlex.quote(str(folder))} && exec env {command} >printed"
    launcher = replace(launcher, timeout=job.case.needs.hangs_after or launcher.timeout)
    with executor.holding(job.gpus, job.alone):
        ending = launcher.run(["/bin/sh", "-c", line], settings).ending
    if ending.hung:
        # Raises if it was the deadline that ended it.
        launcher.time_left()
    return readings_in((folder / "printed").read_text(errors="replace"), str(ending), job)


def readings_in(printed, ending, job):
    """The program's output in the terms of a run."""
    readings, taken = {}, Counter()
    for label, value in re.findall(r"(?m)^reading: (.*?) = (.*)$", printed):
        name = label.removesuffix(HARDWARE)
        taken[name] += 1
        again = f" #{taken[name]}" if taken[name] > 1 else ""
        readings[name + again + label.removeprefix(name)] = value
    lines = printed.splitlines()
    if any(line.startswith("violated: ") for line in lines):
        outcome = "violated"
    elif stopped := [line for line in lines if line.startswith(("set-up failed: ", "not run: "))]:
        outcome = stopped[0]
    elif ending == "exit 0" and COMPLETED in lines:
        outcome = COMPLETED
    elif job.case.documented and not (job.case.undefined or job.unpromised):
        outcome = "violated"
    else:
        outcome = f"{ending} at exit" if COMPLETED in lines else ending
    return {OUTCOME: outcome, **readings}


def difference(seen, wanted):
    # A program does not know where its promise holds.
    outcome = re.sub("^(violated|observed): .*", "violated", wanted[OUTCOME])
    wanted = {**wanted, OUTCOME: behaviour(OUTCOME, outcome)}
    names = sorted({*seen, *wanted} - {SIGNATURE})
    odd = [name for name in names if seen.get(name) != wanted.get(name)]
    told = [f"{name} is {seen.get(name)!r}, not {wanted.get(name)!r}" for name in odd[:5]]
    return "; ".join([*told, f"and {len(odd) - 5} more"] if len(odd) > 5 else told)


class Runner:
    """Runs programs where the suite would run their cases, and as many at once."""

    def __init__(self, chosen, installation, jobs, live=False):
        self.baseline = record.read(chosen.baseline).results if chosen.baseline else {}
        self.recorded = expectations.load(installation.expected, deferred=[SWEEP])
        launcher = launcher_for(installation, chosen.target, chosen.timeout, chosen.deadline)
        node = survey.rest(
            Executor(launcher, survey.driver(launcher, chosen.target)),
            chosen.target,
            cudart=True,
            opencl=any(job.case.scope is Scope.OPENCL for job in jobs),
        )
        self.executor = Executor(launcher, node)
        self.usable = plan.usable_gpus(node, chosen.share)
        faults, named = chosen.selection.faults, chosen.selection.ids
        self.jobs = plan.place(jobs, node, faults=faults, share=chosen.share, named=named)
        self.live = not chosen.baseline and (live or node.simulated)

    def wanted(self, job):
        """The suite's readings, and where they come from."""
        if self.live:
            with self.executor.holding(job.gpus, job.alone):
                result = self.executor.once(job)
            return result.readings if result.ran else {}, "the suite"
        if (result := self.baseline.get(job.id)) and result.ran:
            return result.readings, "the baseline"
        stack = self.executor.node.stack(*job.gpus[:1])
        name = self.recorded.nearest(job.id, stack, job.case.scope)
        return self.recorded.cases[job.id][name].readings if name else {}, name

    def verdict(self, job, parent):
        folder = folder_of(job, parent)
        if not (folder / HOW_TO_RUN).exists():
            return job.id, "failed", "it was not built"
        if job.unmet or job.mask_kind == NO_DEVICES:
            return job.id, "cannot run here", ""
        try:
            wanted, source = self.wanted(job)
            if not wanted:
                return job.id, "not compared", "(the suite has no readings of it)"
            seen = run_in(folder, job, self.executor)
        except NoAnswer:
            return job.id, "not reached", ""
        if source in self.recorded.stacks:
            seen = {name: seen[name] for name in seen if not name.endswith(OF_THE_NODE)}
        if differs := difference(seen, wanted):
            kind = "undefined behaviour, " if job.case.undefined else ""
            return job.id, "differs", f"({kind}against {source}) {differs}"
        return job.id, "same", ""

    def verdicts(self, parent):
        """Yields each job's id, its verdict and the details."""
        verdict = functools.partial(self.verdict, parent=parent)
        yield from map(verdict, (job for job in self.jobs if job.case.needs.cold_start))
        rest = [job for job in self.jobs if not job.case.needs.cold_start]
        workers = capacity.PROBES_PER_GPU * max(len(self.usable), 1) + 1
        with self.executor.driver_kept_open(self.usable):
            yield from as_they_end(verdict, rest, min(workers, capacity.usable_cpus()))


def reported(verdicts, total):
    """Counts them. Each fault is printed at once, and the counts every five seconds."""
    counts = Counter()
    started = last = time.monotonic()
    for job_id, verdict, details in verdicts:
        counts[verdict] += 1
        if details:
            print(f"{verdict}: {job_id} {details}", flush=True)
        if counts.total() == total or time.monotonic() > last + 5:
            last = time.monotonic()
            told = ", ".join(f"{count} {name}" for name, count in counts.most_common())
            print(f"{counts.total()} of {total} in {last - started:.0f} s: {told}", flush=True)
    return counts


def with_programs(cases):
    """A framework's row is a line of Python, and has none."""
    return [case for case in cases if not case.needs.unbuilt and not case.file.endswith(".py")]


def sampled(jobs, swept_rows):
    """Seeded by the table, so that other tables change nothing. The sweep comes first."""
    # A row for any other pair of GPUs needs more than two.
    jobs = [job for job in jobs if job.case.needs.link in ((), (0, 1))]
    chosen = []
    for table, rows in grouped(jobs, lambda job: job.case.table).items():
        count = swept_rows if rows[0].case.area == SWEEP else 1
        chosen += random.Random(table).sample(rows, min(count, len(rows)))
    return sorted(chosen, key=lambda job: job.case.area != SWEEP)


def print_lengths(jobs, make):
    """Of whole files, with their comments."""
    written = [job for job in jobs if job.case.area != SWEEP]
    swept = [job for job in jobs if job.case.area == SWEEP]
    for what, chosen in {
        "cases, by one row of a table": sampled(jobs, 1),
        "written cases and rows": written,
        "rows of the sweep, at random": random.Random(1).sample(swept, min(200, len(swept))),
    }.items():
        if chosen:
            median = statistics.median(make(job).text.count("\n") for job in chosen)
            print(f"median of {median:g} lines over {len(chosen)} {what}", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--build", type=options.path, metavar="DIR")
    what.add_argument("--run", type=options.path, metavar="DIR")
    what.add_argument("--lengths", action="store_true")
    options.declare_selection(parser)
    options.declare(parser, "baseline", "deadline", "simulate", "allow-faults", "share")
    arguments = parser.parse_args()
    chosen, installation = options.parse(vars(arguments)), build.built()
    cases = with_programs(catalogue.load(installation.probes))
    jobs = list(plan.expand(cases, 1) if arguments.ids else map(plan.Job, cases))
    if missing := set(arguments.ids) - {job.id for job in jobs}:
        sys.exit(f"not among the built cases: {', '.join(sorted(missing))}")
    # Before -k, so that a narrower run finds its programs among those of a wider build.
    jobs = jobs if arguments.ids or arguments.lengths else sampled(jobs, SWEPT_ROWS)
    matches = chosen.selection.matcher()
    if not (jobs := [job for job in jobs if matches(job.id, job.case.labels())]):
        sys.exit("no case is selected")

    if arguments.run:
        counts = reported(Runner(chosen, installation, jobs).verdicts(arguments.run), len(jobs))
        # A case that was named has to be compared, and a selection needs at least one.
        too_few = counts["same"] < (len(set(arguments.ids)) or 1)
        return bool(too_few or counts.keys() & {"differs", "failed", "not reached"})
    known = [expectations.load(installation.expected)]

    def make(job):
        return program.for_job(job, installation, recorded.gathered(job.id, known))

    if arguments.lengths:
        print_lengths(jobs, make)
        return False
    return "failed" in reported(build_all(jobs, arguments.build, make), len(jobs))


if __name__ == "__main__":
    sys.exit(int(main()))
