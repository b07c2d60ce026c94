"""A node that cannot give an answer says so soon, and a shared one is treated with care."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from devstate.check.reruns import confirmed
from devstate.check.triage import MOST_HANGS, Triage
from devstate.model import catalogue
from devstate.model.ending import CLEAN
from devstate.model.results import State
from devstate.probing import discover, plan
from devstate.probing.execute import Executor
from devstate.system.child import Launcher
from devstate.system.installation import Installation
from devstate.system.target import Target, environment_for
from rig import wait_until

WORK = ("--id", "each.Works")
# Long enough for a healthy probe on a loaded machine.
SHORT_TIMEOUT = ("--timeout", "3")


def started(log):
    """For each process that initialised the driver, the GPUs that it saw."""
    return [line.split()[1:] for line in log.read_text().splitlines()]


@pytest.mark.parametrize("error", [3, 34, 35, 46, 100, 101, 802, 803, 804, 999])
def test_a_start_up_error_is_explained(rig, error):
    code, output = rig.check(*WORK, env={"DEVSTATE_SIM_INIT_ERROR": error})
    assert code == 3
    assert re.search(rf"CUDA did not start: .*cuInit: \S+ \({error}\).* Next: ", output)
    assert "no usual cause" not in output


def test_a_driver_that_never_starts_is_waited_for_once(rig):
    code, output = rig.check(
        *("-k", "work.Step or good.", "--gpus", "0", *SHORT_TIMEOUT, "--out", rig.out),
        env={"DEVSTATE_SIM_HANG": "cuInit"},
    )
    assert code == 3
    assert "cuInit: never returned" in output
    assert {result.state for result in rig.results().values()} == {State.NOT_RUN}


@pytest.mark.parametrize(
    ("hang", "call"),
    [("context", "cuDevicePrimaryCtxRetain"), ("cuCtxSynchronize", "cuCtxSynchronize")],
)
def test_a_wedged_gpu_costs_a_few_timeouts(rig, hang, call):
    log = rig.folder / "log"
    env = {"DEVSTATE_SIM_HANG": hang, "DEVSTATE_SIM_LOG": log}
    code, output = rig.check("-k", "work.Step", *SHORT_TIMEOUT, "--out", rig.out, env=env)
    assert code == 3
    assert f"GPU 0 is out of order: {call}: never returned" in output
    assert [result.state for result in rig.results().values()] == [State.BROKEN] * 12
    # Discovery, the holder, the control, and a probe for each of at most three workers.
    assert len(started(log)) <= 6
    assert rig.processes() == []


def test_hangs_on_a_gpu_that_passes_the_control_end_the_run(rig):
    code, output = rig.check("-k", "stuck.", "--timeout", "2", "--out", rig.out)
    assert code == 3
    assert f"gave up after {MOST_HANGS} cases hung" in output
    assert MOST_HANGS - 1 <= len(rig.results()) <= MOST_HANGS


def test_a_gpu_is_not_taken_for_idle_when_nvml_hangs(rig, monkeypatch):
    monkeypatch.setattr("devstate.system.python_child.PATIENCE", 0)
    launcher = launcher_for(rig, {"DEVSTATE_SIM_HANG": "nvmlInit"})
    node = discover.with_occupancy(discover.driver(launcher), replace(launcher, timeout=1))
    assert str(node.gpus[0].occupied) == "may be in use, as NVML never returned"


def test_a_gpu_that_vanishes_is_blamed_and_the_other_goes_on(rig):
    env = {"DEVSTATE_SIM_VANISH": rig.folder / "gone"}
    code, output = rig.check("-k", "unplug. or each.Works", "--out", rig.out, gpus=2, env=env)
    assert code == 3
    assert "GPU 1 is out of order: cuInit: CUDA_ERROR_NO_DEVICE" in output
    assert rig.results()["each.Works"].state is State.COMPLETED


def test_one_bad_gpu_of_eight_is_named(rig):
    env = {"DEVSTATE_SIM_BAD_GPU": 5}
    code, output = rig.check("-k", "each.Works", "--out", rig.out, gpus=8, env=env)
    assert code == 3
    assert re.findall(r"GPU (\d) is out of order: .*ECC", output) == ["5"]
    states = {result.gpus: result.state for result in rig.results().values()}
    assert states == {(n,): State.BROKEN if n == 5 else State.COMPLETED for n in range(8)}


def test_exclusive_process_mode_is_obeyed(rig):
    env = {"DEVSTATE_SIM_COMPUTE_MODE": "exclusive-process"}
    code, output = rig.check("-k", "work.Step or pair.", "--out", rig.out, env=env)
    assert code == 0, output
    assert "exclusive-process mode forbids" in rig.results()["pair.SharesTheGpu"].reason


@pytest.mark.parametrize(
    ("env", "why"),
    [({"DEVSTATE_SIM_BUSY": 0}, "runs 1 other process"), ({"DEVSTATE_SIM_MPS": 1}, "is under MPS")],
)
def test_someone_elses_gpu_is_used_only_with_share(rig, env, why):
    code, output = rig.check(*WORK, "--out", rig.out, env=env)
    assert code == 3
    assert f"GPU 0 {why}" in output
    assert rig.results()["each.Works"].state is State.NOT_RUN
    assert rig.check(*WORK, "--share", env=env)[0] == 0


@pytest.mark.parametrize("mode", ["default", "exclusive-process"])
def test_a_context_that_a_layer_makes_in_our_children_is_no_neighbour(rig, installation, mode):
    layer = {"LD_PRELOAD": installation.build / "layers" / "libeager.so"}
    env = {**layer, "DEVSTATE_SIM_COMPUTE_MODE": mode}
    # The second case loads cudart, for which discovery starts one more child.
    code, output = rig.check("-k", "each.Works or init.DriverVersionIsZero", env=env)
    assert code == 0, output


def test_under_such_a_layer_a_neighbour_is_counted_alone(rig, installation):
    layer = {"LD_PRELOAD": installation.build / "layers" / "libeager.so"}
    code, output = rig.check(*WORK, env={**layer, "DEVSTATE_SIM_BUSY": 0})
    assert code == 3
    assert "GPU 0 runs 1 other process" in output


def test_the_driver_is_not_held_open_with_a_layers_context(rig, installation):
    launcher = launcher_for(rig, {"LD_PRELOAD": installation.build / "layers" / "libeager.so"})
    ended = launcher.run([installation.tool("discover-driver"), "--hold"], {})
    assert ended.ending == CLEAN


def test_after_discovery_no_process_sees_a_busy_gpu(rig):
    log = rig.folder / "log"
    env = {"DEVSTATE_SIM_BUSY": 0, "DEVSTATE_SIM_LOG": log}
    assert rig.check("-k", "each.Works", gpus=2, env=env)[0] == 3
    discovery, *others = started(log)
    assert (discovery, set(map(tuple, others))) == (["0", "1"], {("1",)})


def test_an_older_driver_runs_each_mig_slice_in_a_process_of_its_own(rig):
    first = discover.driver(launcher_for(rig, {}, gpus=4))
    # The simulator's UUIDs are not known beforehand, but a short prefix finds a slice.
    env = {
        "DEVSTATE_SIM_NODE": "older",
        "DEVSTATE_SIM_MIG": 1,
        "DEVSTATE_SIM_LOG": rig.folder / "log",
    }
    mask = ",".join(f"MIG-{gpu.uuid[4]}" for gpu in first.gpus[1:3])
    code, output = rig.check(
        *("-k", "each.Works", "--gpus", "2", "--out", rig.out),
        env={**env, "CUDA_VISIBLE_DEVICES": mask},
        gpus=4,
    )
    assert code == 0, output
    assert sorted(result.gpus for result in rig.results().values()) == [(0,), (1,)]
    assert set(map(tuple, started(rig.folder / "log"))) == {("1",), ("2",)}


def test_the_cold_start_probe_runs_before_the_driver_is_held(rig):
    code, output = rig.check("-k", "start.Is", env={"DEVSTATE_SIM_LOG": rig.folder / "log"})
    assert code == 0, output
    assert "2 pass" in output


def launcher_for(rig, env, gpus=1):
    installation = Installation(rig.build, rig.folder, rig.folder)
    settings = environment_for(Target(simulate=gpus), installation, rig.settings(env))
    return Launcher(installation, settings, timeout=120)


def visits(rig, env):
    """Runs all the visiting probes at once, with more workers than a small machine would get."""
    launcher = launcher_for(rig, env)
    executor = Executor(launcher, discover.driver(launcher))
    cases = [case for case in catalogue.load(rig.cases) if case.area == "visit"]
    *together, alone = plan.place(
        list(plan.expand(cases, 1)), executor.node, faults=False, share=False
    )
    with ThreadPoolExecutor(13) as pool:
        pool_run = partial(
            pool.submit, confirmed, executor, Triage(), is_surprising=lambda result: False
        )
        futures = [pool_run(job) for job in together[:8]]
        wait_until((rig.folder / "visits").exists)
        futures += [pool_run(job) for job in (alone, *together[8:])]
    assert [future.result().state for future in futures] == [State.COMPLETED] * 13
    log = (rig.folder / "visits").read_text().split()
    present = list(itertools.accumulate(1 if line[0] == "+" else -1 for line in log))
    return log, present


def test_six_probes_share_a_gpu_and_one_that_asks_has_it_alone(rig):
    log, present = visits(rig, {"PROBE_COMPANY": 6})
    assert max(present) == 6
    arrival = log.index("+alone")
    assert (present[arrival], log[arrival + 1]) == (1, "-alone")


def test_in_exclusive_process_mode_probes_come_one_at_a_time(rig):
    _, present = visits(rig, {"PROBE_COMPANY": 1, "DEVSTATE_SIM_COMPUTE_MODE": "exclusive-process"})
    assert max(present) == 1
