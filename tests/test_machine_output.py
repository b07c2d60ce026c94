"""--json, --prometheus, --version and driver ranges. A real node_exporter serves the metrics."""

import http.client
import json
import re
import socket
import subprocess

import pytest

from devstate.check import check_data
from devstate.doctor import as_json
from devstate.health import known_faults, report
from devstate.model import driver_range
from devstate.output import documents, prometheus
from devstate.system.installation import CHECKOUT
from prerequisites import tool
from rig import wait_until

CASE = ("--id", "primary.EveryRetainGivesTheSameContext")
BAD_GPU = {"DEVSTATE_SIM_BAD_GPU": 1}
WRITERS = {"health": (report, known_faults), "check": (check_data,), "doctor": (as_json,)}
NAMED_BY_CONTENT = (
    "counts",
    "libraries",
    "library_versions",
    "variables",
    "device_files",
    "seconds",
)


def keys_in(value):
    if isinstance(value, dict):
        for key, each in value.items():
            yield key
            if key not in NAMED_BY_CONTENT:
                yield from keys_in(each)
    for each in value if isinstance(value, list) else ():
        yield from keys_in(each)


def document(done, command):
    """Standard output is one document, whose every field its writers' docstrings name."""
    found = json.loads(done.stdout)
    assert (found["format"], found["version"]) == (f"devstate-{command}", 1)
    assert (found["exit"], found["simulated"]) == (done.returncode, True)
    described = " ".join(module.__doc__ for module in (documents, *WRITERS[command]))
    documented = set(re.findall(r"\w+", described))
    assert set(keys_in(found)) <= documented
    return found


def test_health_as_json(devstate):
    found = document(devstate("health", "--simulate", 3, "--json", env=BAD_GPU), "health")
    assert [gpu["verdict"] for gpu in found["gpus"]] == ["healthy", "faulty", "healthy"]


def test_check_as_json(devstate):
    done = devstate("check", "--simulate", 1, "--json", *CASE, "--require-driver", ">=580")
    found = document(done, "check")
    assert [(case["id"], case["verdict"]) for case in found["cases"]] == [(CASE[1], "pass")]
    assert (found["exit"], found["counts"]["pass"], found["counts"]["violated"]) == (3, 1, 0)
    assert found["problems"][0] == "the kernel module is 0.0.0, not >=580"


def test_a_violation_as_json(rig):
    process = rig.start("--json", "--id", "bad.ViolatesOnAThread", stderr=subprocess.DEVNULL)
    code, output = rig.finish(process)
    (case,) = document(subprocess.CompletedProcess([], code, output), "check")["cases"]
    assert (code, case["verdict"], case["fails"]) == (1, "violated", True)
    assert case["violations"][0]["expected"] != case["violations"][0]["seen"]


def test_a_dry_run_has_no_json(devstate):
    done = devstate("check", "--dry-run", "--json")
    assert (done.returncode, done.stdout) == (2, "")


def test_doctor_as_json(devstate):
    done = devstate("doctor", "--simulate", 2, "--json", "--mask", "1abc", env=BAD_GPU)
    found = document(done, "doctor")
    assert [gpu["context"] for gpu in found["gpus"]] == ["works", "fails"]
    assert (found["exit"], found["gpus"][1]["failure"]["code"]) == (3, 214)
    assert "ECC" in found["problems"][0]
    assert "junk" in found["given_mask"]["entries"][0]["traps"][0]


def test_version(devstate):
    (version,) = re.findall(r'(?m)^version = "(.*)"', (CHECKOUT / "pyproject.toml").read_text())
    done = devstate("--version")
    assert (done.returncode, done.stdout) == (0, f"devstate {version}\n")


@pytest.mark.parametrize(
    ("wanted", "inside", "outside"),
    [
        ("580", ["580.178.04"], ["58.0", "5800.1", "595.45"]),
        (">=580,<600", ["580.0", "599.99.99"], ["575.57.08", "600.1", "1000.1"]),
        ("<=580", ["580.178.04", "99.1"], ["581.1", ""]),
        (">580", ["590.1"], ["580.178.04"]),
        (" >= 580.82, != 580.95.05", ["580.178.04", "580.82.07"], ["580.9", "580.95.05"]),
        ("==580.178.4", ["580.178.04"], ["580.178"]),
    ],
)
def test_driver_ranges(wanted, inside, outside):
    assert driver_range.is_range(wanted)
    assert [each for each in inside + outside if driver_range.allows(wanted, each)] == inside


@pytest.mark.parametrize("text", ["", "580,595", ">=580,", "=580", "=>580", "580.", ">=a", "5\n"])
def test_what_is_no_range(text):
    assert not driver_range.is_range(text)


def promtool(text):
    command = [tool("promtool", "prometheus"), "check", "metrics"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.fixture
def scrape(tmp_path):
    """Gets what node_exporter serves of the files in tmp_path."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
    command = [
        tool("prometheus-node-exporter", "prometheus-node-exporter"),
        "--web.listen-address={}:{}".format(*address),
        *("--collector.disable-defaults", "--web.disable-exporter-metrics", "--collector.textfile"),
        f"--collector.textfile.directory={tmp_path}",
    ]

    def listens():
        assert exporter.poll() is None
        with socket.socket() as caller:
            return caller.connect_ex(address) == 0

    def get():
        connection = http.client.HTTPConnection(*address)
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as exporter:
        try:
            wait_until(listens)
            yield get
        finally:
            exporter.terminate()


def test_node_exporter_serves_the_metrics(devstate, tmp_path, scrape):
    health, check = tmp_path / "health.prom", tmp_path / "check.prom"
    assert devstate("health", "--simulate", 3, "--prometheus", health, env=BAD_GPU).returncode == 1
    assert devstate("check", "--simulate", 1, *CASE, "--prometheus", check).returncode == 0
    served = scrape()
    for text in (health.read_text(), check.read_text(), served):
        promtool(text)
    assert {
        "node_textfile_scrape_error 0",
        "devstate_health_exit_code 1",
        'devstate_health_gpu_verdict{bus_id="0000:27:00.0",gpu="1",'
        'uuid="GPU-13c6ef36-face-feed-beef-000000000001",verdict="faulty"} 1',
        'devstate_health_links{verdict="healthy"} 2',
        'devstate_health_info{kernel_driver="0.0.0",libcuda="",simulated="true"} 1',
        "devstate_check_exit_code 0",
        'devstate_check_cases{verdict="pass"} 1',
    } < set(served.splitlines())
    assert set(re.findall(r"(?m)^devstate_\w+", served)) <= set(
        re.findall(r"\w+", prometheus.__doc__)
    )

    assert devstate("health", "--simulate", 3, "--prometheus", health).returncode == 0
    served = scrape()
    assert "devstate_health_exit_code 0\n" in served
    assert "ECC" not in served


def test_a_label_stays_text(tmp_path, scrape):
    label = '"} 1\ndevstate_health_exit_code 0\\\udcff'
    text = prometheus.render([prometheus.Gauge("a", "Text.", [({"cause": label}, 1)])])
    (tmp_path / "a.prom").write_text(text)
    assert re.findall(r"(?m)^devstate_\w+", scrape()) == ["devstate_a"]


def test_a_health_that_gives_no_answer_leaves_no_earlier_metrics(devstate, tmp_path):
    metrics = tmp_path / "health.prom"
    metrics.write_text("devstate_health_exit_code 0\n")
    done = devstate("health", "--driver", tmp_path, "--prometheus", metrics)
    assert (done.returncode, metrics.exists()) == (2, False)


def test_the_verdict_of_a_check_never_depends_on_its_metrics(devstate):
    done = devstate("check", "--simulate", 1, *CASE, "--prometheus", "/proc/devstate.prom")
    assert (done.returncode, "cannot write" in done.stderr) == (0, True)
