"""`devstate check` is green only when it has compared what was asked for."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from devstate.model.results import State
from devstate.probing import options
from devstate.system.installation import CHECKOUT

PLAIN = ("--id", "plain.ReadsAVariable", "--gpus", "0")
WORK = ("--id", "each.Works")
RED = {"PROBE_COLOUR": "red"}


def test_an_edited_value_fails_and_the_printed_command_reruns_it(rig, devstate):
    own = rig.folder / "my $expectations"
    rig.check(*PLAIN, "--out", rig.out, gpus=0, env=RED)
    assert devstate("accept", rig.out, "--expected", own).returncode == 0
    assert rig.check(*PLAIN, "--expected", own, gpus=0, env=RED)[0] == 0

    file = own / "plain.json"
    file.write_text(file.read_text().replace('"red"', '"blue"'))
    code, output = rig.check(*PLAIN, "--expected", own, gpus=0, env=RED)
    assert code == 1
    assert "CHANGED plain.ReadsAVariable" in output
    assert re.search(r"colour .*: blue .* -> red", output)

    command = re.search("rerun: (.*)", output)[1]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**RED, "CUDA_VISIBLE_DEVICES": "", "PATH": path}
    assert rig.finish(rig.spawn("sh", "-c", command, env=env)) == (1, output)


def test_odd_values_survive_the_rerun_command():
    chosen = options.Options(timeout=1234567.5, baseline=Path("-old"))
    assert options.rerun_arguments(chosen, ["a.B"])[3:] == [
        *("--timeout", "1234567.5", "--baseline", "./-old")
    ]


def test_a_case_that_ran_in_the_baseline_has_to_run_now(rig, devstate):
    rig.check(*PLAIN, "--out", rig.out, gpus=0, env=RED)
    assert rig.check(*PLAIN, "--baseline", rig.out, gpus=0, env=RED)[0] == 0
    code, output = rig.check(*PLAIN, "--baseline", rig.out, gpus=0)
    assert code == 1
    assert "CHANGED plain.ReadsAVariable" in output
    assert "-> not run" in output

    later, own = rig.folder / "later", ("--expected", rig.folder / "own")
    both = (*PLAIN, "--id", "init.DriverVersionIsZeroWithoutDriver", "--baseline", rig.out)
    rig.out.unlink()
    rig.check(*both[:-2], "--out", rig.out, gpus=0, env=RED)
    assert rig.check(*both, "--out", later, gpus=0)[0] == 1
    assert devstate("accept", later, *own, "--reason", "it has no colour now").returncode == 0
    assert rig.check(*both, *own, gpus=0)[0] == 0


def test_a_gpu_that_the_baseline_had_is_missed(rig):
    rig.check("-k", "each.Works", "--out", rig.out, gpus=2)
    code, output = rig.check("-k", "each.Works", "--baseline", rig.out, gpus=1)
    assert code == 1
    assert "CHANGED each.Works[gpu=1]" in output


@pytest.mark.parametrize(
    ("gpus", "env", "line"),
    [
        (2, {}, "GPUs [hardware]: 3 (the baseline) -> 2"),
        (
            3,
            {"DEVSTATE_SIM_PEER": 0},
            "GPU 0 [hardware]: 1, 2 (the baseline) -> none",
        ),
    ],
)
def test_the_node_is_compared_whatever_is_selected(rig, gpus, env, line):
    one, report = ("--id", "work.Step/a"), rig.folder / "junit.xml"
    rig.check(*one, "--out", rig.out, gpus=3)
    code, output = rig.check(*one, "--baseline", rig.out, "--junit", report, gpus=gpus, env=env)
    assert (code, line in output, 'failures="1"' in report.read_text()) == (1, True, True)


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        ({"DEVSTATE_SIM_INIT_ERROR": 999}, "CUDA did not start"),
        ({"DEVSTATE_SIM_BUSY": 0}, "GPU 0 runs 1 other process"),
        ({"DEVSTATE_SIM_BAD_GPU": 0}, "GPU 0 is out of order"),
    ],
)
def test_a_sick_node_gives_no_baseline_and_no_change(rig, env, problem):
    some, healthy = ("-k", "each.Works or init.DriverVersionIsZero"), rig.folder / "healthy"
    rig.check(*some, "--out", healthy)
    assert rig.check(*some, "--baseline", healthy, "--out", rig.out, env=env)[0] == 3
    code, output = rig.check(*some, "--baseline", rig.out)
    assert (code, "is no baseline" in output, problem in output) == (2, True, True)


def test_warns_of_a_check_that_was_hardly_meant(rig):
    code, output = rig.check("-k", "each.Works or typo", "--node-name", "a", "--out", rig.out)
    assert (code, re.findall("Warning: (.*)", output)) == (0, ["-k: 'typo' matches no case"])
    assert "was finished already" in rig.check("--resume", rig.out)[1]
    code, output = rig.check(*WORK, "--baseline", rig.out, "--node-name", "b")
    assert (code, "the baseline is of the node a, and this is b" in output) == (0, True)


@pytest.mark.parametrize("trouble", ["wedged", "full", "bad input"])
def test_no_earlier_report_outlives_a_run(rig, trouble):
    reports = [rig.folder / "junit.xml", rig.folder / "summary.md"]
    for report in reports:
        report.write_text("green")
    flags = (*WORK, "--junit", reports[0], "--markdown", reports[1])
    with Path("/dev/full").open("w") as full:
        more, how = {
            "wedged": (("--deadline", "1"), {"env": {"DEVSTATE_SIM_HANG": "cuInit"}}),
            "full": ((), {"stdout": full}),
            "bad input": (("--baseline", "absent"), {}),
        }[trouble]
        code, _ = rig.check(*flags, *more, **how)
    assert code in (2, 3)
    assert not any(report.exists() for report in reports)


def test_a_check_outside_its_promise_is_observed(rig):
    env = {"SCRIPT_a": "usual", "SCRIPT_b": "otherwise"}
    rig.check("-k", "ranged.", "--out", rig.out, env=env)
    for table in ("PromisedLater", "OnlyImplied"):
        held, failed = (rig.results()[f"ranged.{table}/{row}"] for row in "ab")
        assert (held.outcome, failed.state) == ("completed", State.COMPLETED)
        assert failed.outcome == 'observed: ScriptOf(row) != "otherwise" is false'
    assert rig.check("-k", "ranged.", "--baseline", rig.out, env=env)[0] == 0
    code, output = rig.check("-k", "ranged.", "--baseline", rig.out, env={**env, "SCRIPT_b": "x"})
    assert (code, "2 changed" in output) == (1, True)


@pytest.mark.parametrize(("present", "code"), [(1, 3), (2, 0)])
def test_too_few_gpus_are_no_answer(rig, present, code):
    seen, output = rig.check(*WORK, "--gpus", "2", gpus=present)
    assert seen == code
    assert ("1 GPU(s) visible, and --gpus asks for 2" in output) == bool(code)


@pytest.mark.parametrize(("demand", "code"), [((), 3), (("--gpus", "0"), 0)])
def test_without_a_gpu_the_no_driver_cases_run(rig, demand, code):
    seen, output = rig.check("-k", "init and documented", *demand, "--out", rig.out, gpus=0)
    assert seen == code, output
    assert "CUDA did not start" in output
    assert rig.results()["init.DriverVersionIsZeroWithoutDriver"].outcome == "as documented"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("-k", "nosuchcase"), "selects no case"),
        (("--id", "each.Work"), "there is no case each.Work"),
        (("--cases", "."), "holds no built probes"),
        (("--driver", "."), "holds no libcuda.so.1"),
        (("--cudart", "."), "holds no libcudart"),
    ],
)
def test_bad_input_gets_one_line(rig, arguments, cause):
    code, output = rig.check(*arguments, "--out", rig.out)
    assert (code, len(output.splitlines())) == (2, 1)
    assert cause in output
    assert not rig.out.exists()


def test_a_dry_run_shows_the_masks_and_runs_nothing(rig):
    code, output = rig.check(
        *("-k", "bad.IsFlaky or each.Works", "--dry-run", "--out", rig.out),
        env={"CUDA_VISIBLE_DEVICES": "2"},
        gpus=4,
    )
    assert code == 0
    assert "each.Works  mask '2'" in output
    assert "2 of 2 cases would run" in output
    _, repeated = rig.check("-k", "each.Works", "--dry-run", gpus=4)
    assert "4 of 4 (counting each row and repeat of 1 case) would run" in repeated
    assert list(rig.folder.iterdir()) == []


def test_out_never_overwrites(rig):
    rig.out.write_text("precious")
    code, output = rig.check(*WORK, "--out", rig.out)
    assert (code, rig.out.read_text()) == (2, "precious")
    assert "never overwritten" in output


def test_a_report_does_not_replace_a_pipe_or_a_link(rig):
    pipe, link = rig.folder / "pipe", rig.folder / "link"
    os.mkfifo(pipe)
    link.symlink_to("report.xml")
    assert rig.check(*WORK, "--junit", pipe)[0] == 2
    assert rig.check(*WORK, "--junit", link)[0] == 0
    assert pipe.is_fifo()
    assert link.is_symlink()
    assert "each.Works" in link.read_text()


def test_the_users_test_settings_deselect_nothing(rig):
    (rig.folder / "pytest.ini").write_text("[pytest]\naddopts = --collect-only\n")
    (rig.folder / "conftest.py").write_text("raise SystemExit(0)\n")
    env = {
        "PYTEST_ADDOPTS": "-k nothing",
        "PYTEST_PLUGINS": "no_such_plugin",
        "GTEST_FILTER": "nothing",
        "GTEST_REPEAT": "0",
        "GTEST_TOTAL_SHARDS": "2",
        "GTEST_SHARD_INDEX": "1",
        "XML_OUTPUT_FILE": rig.folder / "gtest.xml",
    }
    code, output = rig.check("-k", "work.Step or bad.ViolatesInAChild", env=env)
    assert code == 1
    assert "1 violated, 12 new" in output
    assert not (rig.folder / "gtest.xml").exists()


@pytest.fixture
def driver(rig):
    """A folder with the simulated libcuda, named as the release that its NVML reports."""
    folder = rig.folder / "a driver"
    folder.mkdir()
    shutil.copy(rig.build / "simulator" / "libcuda.so.1", folder / "libcuda.so.0.0.0")
    (folder / "libcuda.so.1").symlink_to("libcuda.so.0.0.0")
    return folder


def test_a_driver_that_another_one_shadows_is_an_error(rig, driver, installation):
    env = {"LD_PRELOAD": installation.simulator / "libcuda.so.1"}
    code, output = rig.check(*WORK, "--driver", driver, env=env)
    assert code == 2
    assert "simulator/libcuda.so.1 instead" in output


def test_a_driver_that_cannot_be_loaded_is_an_error_even_with_no_gpu_asked_for(rig):
    (rig.folder / "libcuda.so.1").write_text("junk")
    code, output = rig.check("-k", "init", "--gpus", "0", "--driver", rig.folder, gpus=0)
    assert code == 2
    assert "not loaded" in output


def test_a_runtime_of_another_major_version_is_an_error(rig):
    (rig.folder / "libcudart.so.9").write_text("junk")
    code, output = rig.check(*PLAIN, "--cudart", rig.folder, gpus=0, env=RED)
    assert code == 2
    assert "major version" in output


@pytest.mark.parametrize(
    ("release", "wanted", "problems"),
    [
        ("0.0.0", "0.0", []),
        ("0.0.0", "580", ["kernel module is 0.0.0", "loaded libcuda is 0.0.0"]),
        ("580.1", "580", ["kernel module is 0.0.0"]),
        ("580.1", "0", ["loaded libcuda is 580.1"]),
    ],
)
def test_require_driver_holds_for_both_halves(rig, driver, release, wanted, problems):
    (driver / "libcuda.so.0.0.0").rename(driver / f"libcuda.so.{release}")
    (driver / "libcuda.so.1").unlink()
    (driver / "libcuda.so.1").symlink_to(f"libcuda.so.{release}")
    code, output = rig.check(*WORK, "--driver", driver, "--require-driver", wanted)
    assert re.findall(f"Problem: the (.*), not {wanted}", output) == problems
    assert code == (3 if problems else 0)


def test_a_read_only_checkout_works_and_nothing_is_left_in_it(rig, tmp_path):
    checkout, scratch = tmp_path / "a checkout", tmp_path / "scratch"
    scratch.mkdir()
    for name in ("runner", "expected"):
        shutil.copytree(CHECKOUT / name, checkout / name)
    for name in ("devstate", "pyproject.toml", "CMakeLists.txt"):
        shutil.copy(CHECKOUT / name, checkout)
    folders = [checkout, rig.build, *filter(Path.is_dir, checkout.rglob("*"))]

    def listing():
        # Root may write anyway, so the listing has to show that nothing tried.
        return {file for folder in (*folders, scratch) for file in folder.iterdir()}

    before = listing()
    env = {"TMPDIR": scratch, "PYTHONDONTWRITEBYTECODE": "1"}
    try:
        for folder in folders:
            folder.chmod(0o555)
        code, output = rig.check("-k", "work.Step", checkout=checkout, cwd=checkout, env=env)
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert code == 0, output
    assert listing() == before
