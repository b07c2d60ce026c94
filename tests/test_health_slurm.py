"""ci/slurm/health as the health check and the prolog of a real Slurm, over simulated GPUs."""

import re
import shlex
import shutil
import subprocess

import pytest

from fleet_site import BAD_GPU, CI, ECC, Site
from prerequisites import tool
from rig import wait_until
from slurm_cluster import cluster

SCRIPT = CI / "slurm" / "health"
# Each node is checked once, and leaves a mark when the script has done all that it would.
ONCE = """
mkdir "$MARKS/$SLURMD_NODENAME" || exit 0
trap 'touch "$MARKS/$SLURMD_NODENAME.done"' EXIT
"""


@pytest.fixture
def site(tmp_path, installation, clean_environment):
    return Site(tmp_path, installation, clean_environment)


@pytest.fixture
def script(tmp_path):
    """A copy that does nothing until it has its settings, so that it reaches no other Slurm."""
    (tmp_path / "health.conf").write_text("exit 0\n")
    return shutil.copy(SCRIPT, tmp_path)


def set_up(site, script, more="", **settings):
    settings = {"DEVSTATE": site.command, "LOG": site.work / "log", **settings}
    lines = [f"export {name}={shlex.quote(str(value))}\n" for name, value in settings.items()]
    (site.work / "settings").write_text("".join(lines) + more)
    (site.work / "settings").replace(f"{script}.conf")


def from_the_manual(prefix, script):
    lines = re.findall(rf"(?m)^{prefix}\w*=.*\n", (CI.parent / "docs/health.md").read_text())
    return "".join(lines).replace("/etc/slurm/health", script)


def drained(site):
    listed = site.run("sinfo", "--noheader", "--Node", "--states=drain", "--format=%N %E")
    assert listed.returncode == 0, listed.stdout
    return dict(line.split(" ", 1) for line in listed.stdout.splitlines())


def test_the_health_check_drains_a_faulty_node_and_no_busy_one(site, script):
    for node, trouble in {"gpu1": "bad-gpu", "gpu2": "busy"}.items():
        site.afflict(node, trouble)
    with cluster(from_the_manual("HealthCheck", script).replace("=300", "=2")) as settings:
        site.environment.update(settings)
        set_up(site, script, ONCE, MARKS=site.work, **settings)
        wait_until(lambda: len(list(site.work.glob("*.done"))) == 3)
        assert drained(site) == {"gpu1": f"devstate: {BAD_GPU}: {ECC}"}
    assert site.calls("gpu3")[0] == ["health", "--gpus=2"]
    log = (site.work / "log").read_text()
    assert re.search(r"(?m)^Cannot tell .*GPU 1 .* left alone$", log)
    assert "  next: drain the node, and reset the GPU" in log


def test_the_prolog_keeps_a_job_from_a_faulty_gpu(site, script):
    for node, trouble in {"gpu1": "bad-gpu", "gpu2": "busy", "gpu3": "lost-gpu"}.items():
        site.afflict(node, trouble)

    def runs(node, *options):
        # While the node still clears away the last job, srun first says that this one has to wait.
        done = site.run("srun", f"--nodelist={node}", *options, "echo", "ran")
        assert done.returncode == 0, done.stdout
        return "ran" in done.stdout.splitlines()

    with cluster(from_the_manual("Prolog", script)) as settings:
        site.environment.update(settings)
        set_up(site, script, **settings)
        assert runs("gpu1")
        assert site.calls("gpu1") == []
        assert runs("gpu1", "--gres=gpu:1")
        assert runs("gpu2", "--gres=gpu:2")
        assert drained(site) == {}

        queued = ("sbatch", "--gres=gpu:2", "--output=job.log", "--wrap=touch ran")
        for node in ("gpu1", "gpu3"):
            assert site.run(*queued, f"--nodelist={node}").returncode == 0
        wait_until(lambda: len(drained(site)) == 2)
        wait_until(lambda: site.run("squeue", "-h", "--format=%T").stdout == "PENDING\n" * 2)
        assert drained(site) == {
            "gpu1": f"devstate: {BAD_GPU}: {ECC}",
            "gpu3": "devstate: 1 GPU(s) visible, and --gpus asks for 2",
        }
    assert not (site.work / "ran").exists()


def with_a_stand_in(site, script, gres, state="IDLE", **settings):
    """For what the small cluster cannot be made to say. Gives the exit code and the updates."""
    stand_in = (
        "scontrol() { if [[ $1 == show ]]; then"
        f" printf '   Gres=%s\\n   State=%s Weight=1\\n' '{gres}' {state};"
        ' else echo "$@"; fi; }\n'
    )
    set_up(site, script, stand_in, **settings)
    done = site.run(script, env={"SLURMD_NODENAME": "gpu1"})
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("gres", "gpus"),
    [
        ("(null)", 0),
        ("bandwidth:4,gpumem:80", 0),
        ("gpu:8(S:0-1)", 8),
        ("shard:16,gpu:a100:4(S:0,2),gpu:2080:12,mps:400", 16),
        ("gpu:1g.10gb:7(S:0),gpu:a100:1", 1),
    ],
)
def test_it_asks_for_the_gpus_that_slurm_has(site, script, gres, gpus):
    echo = site.work / "echo"
    echo.write_text('#!/bin/sh\necho "$@" >asked\n')
    echo.chmod(0o755)
    (site.work / "asked").touch()
    assert with_a_stand_in(site, script, gres, DEVSTATE=echo) == (0, "")
    assert (site.work / "asked").read_text() == (f"health --gpus={gpus}\n" if gpus else "")


def test_the_reason_for_an_earlier_drain_stays(site, script):
    assert "State=DRAIN" in with_a_stand_in(site, script, "gpu:3")[1]
    assert with_a_stand_in(site, script, "gpu:3", "IDLE+DRAIN") == (1, "")


@pytest.mark.parametrize("command", ["/bin/false", "/no/devstate"])
def test_a_devstate_that_does_not_start_drains_nothing(site, script, command):
    assert with_a_stand_in(site, script, "gpu:2", DEVSTATE=command) == (0, "")
    assert (site.work / "log").read_text()


def test_shellcheck():
    subprocess.run([tool("shellcheck", "shellcheck"), SCRIPT], check=True)
