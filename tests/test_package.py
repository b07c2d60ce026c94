"""The wheel and a git URL, installed outside the checkout, and a project that adds probes."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import prerequisites
import released_probes
from devstate.model import record
from devstate.system.installation import CHECKOUT
from package_site import AREA, NO_DRIVER_CASE, as_user, contents, pip

ONE_AREA = f"--config-settings=cmake.define.DEVSTATE_AREAS={AREA}"


def new_environment(folder, *installed):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip("--python", folder / "bin/python", "install", "--no-compile", *installed)
    return folder


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it would be if everything were committed."""
    folder = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Its sources and its build folder are gone by the time that it is used."""
    folder = tmp_path_factory.mktemp("wheel")
    sources = shutil.copytree(repository, folder / "sources")
    pip("wheel", "--no-deps", ONE_AREA, "-w", folder, sources)
    shutil.rmtree(sources)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    return new_environment(tmp_path_factory.mktemp("user") / "my tools", wheel)


@pytest.fixture(scope="module")
def home(environment):
    return next(environment.glob("lib/*/site-packages/devstate/installed"))


@pytest.fixture(scope="module")
def cudart(installation):
    """The library that the checkout's probes load, under its soname."""
    listing = subprocess.check_output(["ldd", installation.tool("discover-runtime")], text=True)
    return Path(listing.partition("libcudart")[2].split("=> ")[1].partition(" (0x")[0])


@pytest.fixture
def installed(environment, cudart, tmp_path):
    def run(*arguments, **variables):
        variables = {"CUDA_HOME": cudart.parent.parent, **variables}
        return as_user(environment / "bin/devstate", *arguments, cwd=tmp_path, **variables)

    return run


def test_the_wheel_checks_with_no_compiler(installed, tmp_path):
    done = installed("check", "--gpus", "0", "--out", "run.jsonl")

    assert done.returncode == 0, done.stdout + done.stderr
    results = record.read(tmp_path / "run.jsonl").results
    assert "cudaErrorInsufficientDriver" in results[NO_DRIVER_CASE].readings.values()
    assert f"{sum(result.ran for result in results.values())} pass" in done.stdout
    assert results["init.RuntimeReportsStubLibrary"].reason == "needs the toolkit's stub of libcuda"


def test_the_wheel_checks_gpus(installed, installation, home, tmp_path):
    """Simulated ones, for which a copy of the package is lent the checkout's simulator."""
    copy = shutil.copytree(home.parent, tmp_path / "site/devstate") / "installed"
    (copy / "simulator").symlink_to(installation.simulator)
    case = "init.CallBeforeCuInitFails/cuDeviceGet"
    check = ("check", "--simulate", "1", "--id", case, "--out", "run.jsonl")

    done = installed(*check, PYTHONPATH=tmp_path / "site", CUDA_VISIBLE_DEVICES="0")

    assert done.returncode == 0, done.stdout + done.stderr
    assert record.read(tmp_path / "run.jsonl").results[case].checks == 1


def test_the_wheel_watches_a_program(installed, installation):
    """The program brings the simulator along."""
    twins, libraries = installation.build / "test-probes/twins", installation.simulator
    if not twins.exists():
        prerequisites.lacking("needs CUPTI's headers")
    cupti = next(libraries.glob("cupti/*"))
    simulated = {"LD_LIBRARY_PATH": f"{libraries}:{cupti.parent}", "LD_PRELOAD": cupti.name}
    watch = ("watch", "--fail-on=all", "--", twins, "idle-context", "faulty")

    done = installed(*watch, **simulated, DEVSTATE_SIM_GPUS="1", CUDA_VISIBLE_DEVICES="0")

    assert done.returncode == 1 and "FINDING idle-context" in done.stderr, done.stderr


def test_a_git_url_gives_the_same(repository, installed, cudart, tmp_path):
    other = new_environment(tmp_path / "other", ONE_AREA, f"git+{repository.as_uri()}")
    check = ("check", "--gpus", "0", "--out")
    installed(*check, "wheel.jsonl")

    done = as_user(
        *(other / "bin/devstate", *check, "git.jsonl", "--baseline", "wheel.jsonl"),
        cwd=tmp_path,
        CUDA_HOME=cudart.parent.parent,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert record.read(tmp_path / "git.jsonl").results[NO_DRIVER_CASE].ran


def test_the_wheel_holds_no_vendor_library_no_test_and_no_path_of_its_build(
    wheel, home, cudart, installation
):
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    assert wheel.name.split("-")[2:4] == ["py3", "none"]
    libraries = {name: data for name, data in files.items() if ".so" in Path(name).suffixes}
    libraries.pop("devstate/installed/tools/watcher.so", None)
    assert libraries == {"devstate/installed/no-libcuda/libcuda.so.1": b""}
    programs = {name: data for name, data in files.items() if data.startswith(b"\x7fELF")}
    watcher = ["watcher.so"] if installation.tool("watcher.so").exists() else []
    assert {Path(name).name for name in programs} == {
        *("guard", "discover-driver", "discover-runtime", "exercise", *watcher),
        *(AREA, f"{AREA}-driver", f"{AREA}-no_driver"),
    }
    for name in programs:
        headers = subprocess.check_output(["readelf", "-dS", home.parent.parent / name], text=True)
        assert not [word for word in ("RUNPATH", "RPATH", ".symtab") if word in headers]
    catalogues = {name: data for name, data in files.items() if name.endswith(".cases.json")}
    for folder in (wheel.parent, cudart.parent):
        assert not [n for n, data in (programs | catalogues).items() if bytes(folder) in data]


def test_lookups_match_the_checkouts(installed, devstate):
    for command in (
        ["repro", "init.QueriesBeforeCuInit"],
        ["list", "--json", "--id", NO_DRIVER_CASE],
    ):
        done = installed(*command)
        assert (done.returncode, done.stdout) == (0, devstate(*command).stdout)
    assert "cudaGetDeviceCount(" in installed("explain", NO_DRIVER_CASE).stdout


def test_the_atlas_diff_doctor_and_matrix_work(installed, cudart, tmp_path):
    matrix = ("matrix", "--gpus", "0", "--id", NO_DRIVER_CASE, "--out", "runs")
    assert installed(*matrix, "--runtime", "installed", cudart.parent).returncode == 0
    assert installed("diff", *(tmp_path / "runs").iterdir()).returncode == 0
    assert installed("report", "--out", "atlas").returncode == 0
    assert any(NO_DRIVER_CASE.encode() in page for page in contents(tmp_path / "atlas").values())
    doctor = installed("doctor")
    assert doctor.returncode == 3
    assert str(cudart.resolve()) in doctor.stdout
    assert "CUDA did not start" in installed("health").stdout


def test_accept_never_writes_into_the_package(installed, home, tmp_path):
    installed("check", "--gpus", "0", "--id", NO_DRIVER_CASE, "--out", "run.jsonl")
    before = contents(home)

    for folder in ([], ["--expected", home / "expected"]):
        done = installed("accept", "run.jsonl", *folder)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "give --expected DIR" in done.stderr
    assert installed("accept", "run.jsonl", "--expected", "mine").returncode == 0
    assert (tmp_path / "mine/stacks.json").exists()
    assert contents(home) == before


def test_what_needs_a_checkout_says_so(installed, tmp_path):
    for name in ("include/cuda.h", "lib/libcudart.so.12"):
        (tmp_path / "toolkit" / name).parent.mkdir(parents=True)
        (tmp_path / "toolkit" / name).touch()

    for command in (
        ["check", "--simulate", "2"],
        ["ctest", "tests"],
        ["matrix", "--runtime", "toolkit", "--out", "runs"],
    ):
        done = installed(*command)
        assert done.returncode == 2
        assert (done.stdout + done.stderr).count("a checkout") == 1


def test_cudart_comes_from_nvidias_wheel_unless_the_user_has_chosen(installed, cudart, tmp_path):
    folders = {"wheel": tmp_path / "site/nvidia/cuda_runtime/lib", "own": tmp_path / "own"}
    for folder in folders.values():
        folder.mkdir(parents=True)
        shutil.copy(cudart, folder)

    for name, path in (("wheel", ""), ("own", folders["own"])):
        check = ("check", "--gpus", "0", "--id", NO_DRIVER_CASE, "--out", f"{name}.jsonl")
        assert installed(*check, PYTHONPATH=tmp_path / "site", LD_LIBRARY_PATH=path).returncode == 0
        loaded = record.read(tmp_path / f"{name}.jsonl").node.libraries["libcudart"]
        assert loaded == str(folders[name] / cudart.name)


def test_a_node_with_no_cudart_is_told_what_to_do(installed, home, cudart, tmp_path):
    """The package is made to ask for a soname that no machine has."""
    absent = cudart.name[:-2] + "99"
    copy = shutil.copytree(home.parent, tmp_path / "site/devstate") / "installed"
    for file in (copy / "cudart.txt", copy / "tools/discover-runtime"):
        file.write_bytes(file.read_bytes().replace(cudart.name.encode(), absent.encode()))

    done = installed("check", "--gpus", "0", PYTHONPATH=tmp_path / "site")

    assert done.returncode == 3
    said = " ".join(done.stdout.split())
    assert f"{absent} is not on the library path" in said
    assert "name its folder with --cudart" in said


def test_the_example_of_today_and_the_released_one_add_three_probes(installed, home, tmp_path):
    project = shutil.copytree(CHECKOUT / "examples/own-probes", tmp_path / "my project")
    config = installed("--cmake-dir").stdout.removesuffix("\n")
    assert Path(config).is_relative_to(home)
    before = contents(home)
    for step in (["-S", ".", "-B", "build", f"-Ddevstate_DIR={config}"], ["--build", "build"]):
        subprocess.run(["cmake", *step], cwd=project, check=True)
    assert contents(home) == before
    own = ("--cases", project / "build/probes", "-k", "imaging")

    assert {case["id"] for case in json.loads(installed("list", "--json", *own).stdout)} == {
        "imaging.CollectorWaitsForWorkOfAnotherThread",
        "imaging.PinnedBufferWithoutDriver",
        "imaging.RetryWithASmallerBatch",
    }
    installed("check", "--gpus", "0", *own, "--out", "run.jsonl")
    result = record.read(tmp_path / "run.jsonl").results["imaging.PinnedBufferWithoutDriver"]
    assert result.readings["cudaMallocHost"] == "cudaErrorInsufficientDriver"
    assert installed("accept", "run.jsonl", "--expected", "expected").returncode == 0
    again = installed("check", "--gpus", "0", *own, "--expected", "expected")
    assert again.returncode == 0
    assert "1 pass, 2 not run" in again.stdout
    program = installed("repro", "imaging.RetryWithASmallerBatch", *own[:2]).stdout
    assert "*pixel += amount" in program

    # In the same build, only what differs from the released example is compiled again.
    released = released_probes.unpack(tmp_path / "released") / "examples/own-probes"
    for name, content in contents(released).items():
        if not (project / name).exists() or (project / name).read_bytes() != content:
            (project / name).write_bytes(content)
    subprocess.run(["cmake", "--build", "build"], cwd=project, check=True)
    listed = json.loads(installed("list", "--json", *own).stdout)
    assert {case["id"] for case in listed} == released_probes.IDS
    assert installed("check", "--gpus", "0", *own, "--expected", "expected").returncode == 0


@pytest.mark.parametrize(
    "name", ["probes/init.cases.json", "probes/init", "tools/guard", "expected/init.json"]
)
def test_a_package_that_has_lost_a_file_is_refused(installed, home, tmp_path, name):
    copy = shutil.copytree(home.parent, tmp_path / "site/devstate") / "installed"
    (copy / name).unlink()

    done = installed("check", "--gpus", "0", PYTHONPATH=tmp_path / "site")

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"{copy / name}: is missing" in done.stderr
