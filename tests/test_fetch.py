"""`devstate fetch`, against made-up wheels and a made-up conda."""

import contextlib
import importlib
import shutil
import sys
import zipfile

import pytest

from devstate import cli
from devstate.matrix import cache, download, releases
from devstate.matrix.cache import Component
from devstate.model import catalogue
from devstate.model.catalogue import Case, Program
from devstate.model.errors import NoAnswer
from devstate.model.stack import Stack
from devstate.system import build
from devstate.system.installation import CHECKOUT, Installation
from factories import node, run
from made_up_sweep import exports, recorded, swept

CONDA = """#!{python}
import sys
from pathlib import Path

Path(__file__).with_name("arguments").write_text(" ".join(sys.argv[1:]))
if sys.argv[1] == "search":
    sys.exit(print('{{"cuda-compat-impl": [{{"version": "590.48.01"}}, {{"version": "990.1"}}]}}'))
if sys.argv[-1] == "cuda-compat-impl=591":
    sys.exit("nothing provides it")
folder = Path(sys.argv[sys.argv.index("-p") + 1], "cuda-compat")
folder.mkdir(parents=True)
for name in {libraries!r}:
    (folder / f"{{name}}.so.590.48.01").write_text(name)
    (folder / f"{{name}}.so.1").symlink_to(folder / f"{{name}}.so.590.48.01")
"""


def write_wheel(folder, name, version, files):
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/License.txt", "terms")
        for file in files:
            wheel.writestr(f"nvidia/part/{file}", version)


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    folder = tmp_path / "wheels"
    folder.mkdir()
    write_wheel(folder, "nvidia-nvml-dev", "13.0.87", ["include/nvml.h"])
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


@pytest.fixture
def conda(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(name, *libraries):
        (folder / name).write_text(CONDA.format(python=sys.executable, libraries=libraries))
        (folder / name).chmod(0o755)
        return folder

    return install


@pytest.fixture
def fetch(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def run(*arguments, into="cache"):
        status = cli.main(["fetch", "--cache", str(tmp_path / into), *arguments])
        output = capsys.readouterr()
        return status, output.out + output.err

    return run


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("*") if not p.is_dir())


def test_a_runtime_is_the_headers_and_cudart_of_one_release(fetch, wheels, tmp_path):
    wanted = ["include/cuda.h", "lib/libcudart.so.12", "lib/libcudart_static.a"]
    unwanted = ["lib/libcudadevrt.a", "include/CL/cl.h", "include/../../../escaped.h"]
    for version in ("12.4.99", "12.4.127", "12.9.79"):
        write_wheel(wheels, "nvidia-cuda-runtime-cu12", version, wanted + unwanted)
    for version in ("12.4.131", "12.9.86"):
        files = ["include/crt/host_defines.h", "bin/ptxas"]
        write_wheel(wheels, "nvidia-cuda-nvcc-cu12", version, files)

    assert fetch("--runtime", "12.4")[0] == 0

    entry = tmp_path / "cache/runtime-12.4.127"
    assert list(entry.parent.iterdir()) == [entry]
    assert files_in(entry) == sorted(
        ["License.txt", "include/crt/host_defines.h", "include/nvml.h", *wanted]
    )
    assert (entry / "lib/libcudart.so.12").read_text() == "12.4.127"
    assert (entry / "include/crt/host_defines.h").read_text() == "12.4.131"

    shutil.rmtree(wheels)
    assert fetch("--runtime", "12.4") == (0, f"runtime 12.4.127   {entry}\n")


@pytest.mark.parametrize(
    ("library", "toolkit", "wheel", "folder"),
    [
        ("nvrtc", "13.0", "nvidia-cuda-nvrtc", "cuda-nvrtc-cu13"),
        ("cublasLt", "12.4", "nvidia-cublas-cu12", "cublas-cu12"),
        ("nccl", "13.0", "nvidia-nccl-cu13", "nccl-cu13"),
    ],
)
def test_a_library_is_taken_for_the_cuda_of_the_build(
    fetch, wheels, tmp_path, monkeypatch, library, toolkit, wheel, folder
):
    monkeypatch.setattr(build, "built", lambda: Installation(tmp_path))
    monkeypatch.setattr(
        catalogue, "load", lambda _: [Case("a.B", "", program=Program(toolkit=toolkit))]
    )
    kept = [f"lib{library}.so.2", f"lib{library}-builtins.so.2.1"]
    others = ["include/a.h", "lib/liba_static.a", "lib/../../../libescaped.so.1"]
    write_wheel(wheels, wheel, "2.1.3.4", [*(f"lib/{name}" for name in kept), *others])

    status, output = fetch("--library", f"{library}=2.1")

    entry = tmp_path / f"cache/{folder}-2.1.3.4"
    assert (status, files_in(entry)) == (0, sorted(["License.txt", *kept]))
    assert fetch() == (0, output.splitlines(keepends=True)[0])


def test_wheels_lost_their_suffix_in_13():
    assert download.wheel_names(11) == ("nvidia-cuda-runtime-cu11", "nvidia-cuda-nvcc-cu11")
    assert download.wheel_names(13) == ("nvidia-cuda-runtime", "nvidia-cuda-crt")


def test_a_runtime_that_fails_halfway_leaves_nothing(fetch, wheels, tmp_path):
    write_wheel(wheels, "nvidia-cuda-runtime", "13.2.1", ["include/cuda.h"])

    status, output = fetch("--runtime", "13.2")

    assert status == 3
    assert "cannot fetch nvidia-cuda-crt==13.2.*" in output.splitlines()[-1]
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.parametrize("tool", download.CONDA_TOOLS)
def test_a_driver_keeps_its_versioned_name_when_the_cache_moves(fetch, conda, tmp_path, tool):
    tools = conda(tool, "libcuda", "libnvidia-ptxjitcompiler", "libcudadebugger")

    assert fetch("--driver", "590")[0] == 0

    asked = (tools / "arguments").read_text()
    assert asked.startswith("create --override-channels -c conda-forge ")
    assert asked.endswith("--no-deps cuda-compat-impl=590")
    entry = (tmp_path / "cache").rename(tmp_path / "moved") / "driver-590.48.01"
    assert (entry / "libcuda.so.1").resolve() == entry.resolve() / "libcuda.so.590.48.01"
    assert (entry / "libnvidia-ptxjitcompiler.so.1").read_text() == "libnvidia-ptxjitcompiler"
    assert len(files_in(entry)) == 4

    (tools / tool).unlink()
    line = f"driver 590.48.01   {entry}\n"
    assert fetch("--driver", "590.48", into="moved") == fetch(into="moved") == (0, line)


@pytest.mark.parametrize(
    ("version", "libraries", "cause"),
    [
        ("591", (), "nothing provides it"),
        ("590", ("libcuda",), "it brought no libnvidia-ptxjitcompiler.so.1"),
        ("595", ("libcuda", "libnvidia-ptxjitcompiler"), "it brought libcuda.so.590.48.01"),
    ],
)
def test_a_wrong_driver_is_not_kept(fetch, conda, tmp_path, version, libraries, cause):
    conda("micromamba", *libraries)

    status, output = fetch("--driver", version)

    assert status == 3
    assert output.endswith(f"cannot fetch cuda-compat-impl={version}: {cause}\n")
    assert not list((tmp_path / "cache").iterdir())


def test_without_conda_it_says_what_to_install(fetch, conda):
    status, output = fetch("--driver", "590")
    assert status == 3
    assert output.endswith("install one of micromamba, mamba, conda\n")


def test_bad_input_fetches_nothing(fetch, wheels, tmp_path):
    status, output = fetch("--runtime", "12.4", "11.7")
    assert (status, output) == (2, "devstate: --runtime 11.7: the probes need 11.8 or newer\n")
    with pytest.raises(SystemExit, match="2"):
        fetch("--driver", "../590")
    for library in ("nccl", "nccl=", "nccl=../2", "NCCL=2"):
        with pytest.raises(SystemExit, match="2"):
            fetch("--library", library)
    assert not (tmp_path / "cache").exists()

    (tmp_path / "cache").touch()
    assert fetch("--driver", "590")[0] == 2


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("12", "12.10.1"), ("12.1", "12.1.105"), ("12.1.55", "12.1.55"), ("1", None)],
)
def test_a_version_matches_by_whole_numbers_and_the_newest_wins(tmp_path, wanted, found):
    for name in ("12.1.55", "12.1.105", "12.10.1", "12.11.old"):
        (tmp_path / f"runtime-{name}").mkdir()
    entry = cache.find(tmp_path, Component.RUNTIME, wanted)
    assert (entry and entry.version) == found


def test_a_release_is_unrecorded_until_a_gpu_has_run_any_version_of_it():
    stacks = [Stack(gpu="A GPU", cudart="12.4", libcuda="590.44.01"), Stack(libcuda="595.45.04")]
    runtimes = ["12.10.1", "12.4.127", "12.9.37", "12.9.79", "11.7.99", "0.0.1.dev5", "13.0rc1", ""]

    assert releases.unrecorded(Component.RUNTIME, runtimes, stacks) == [(12, 9), (12, 10)]
    assert releases.unrecorded(Component.DRIVER, ["595.45.04", "590.48.01"], stacks) == [(595,)]


def test_a_few_rows_do_not_count_as_recording_a_release():
    few = run(exports(["cuInit"]), on=node("595.1"))
    stacks = releases.broadly_recorded(recorded(swept(1, on=node("590.1")), few))

    assert releases.unrecorded(Component.DRIVER, ["590.1", "595.1"], stacks) == [(595,)]


def test_unrecorded_lists_what_is_published_and_fetches_nothing(fetch, wheels, conda, tmp_path):
    for major, version in ((11, "11.8.89"), (12, "12.77.1"), (13, "13.0.48"), (13, "99.1.2")):
        write_wheel(wheels, download.wheel_names(major)[0], version, [])
    conda("conda")

    assert fetch("--unrecorded") == (0, "runtime 12.77\nruntime 99.1\ndriver 990\n")
    assert fetch("--unrecorded", "driver") == (0, "driver 990\n")
    assert fetch("--unrecorded", "--driver", "590")[0] == 2
    assert not (tmp_path / "cache").exists()


def test_an_index_that_does_not_answer_is_no_empty_list(fetch, wheels):
    status, output = fetch("--unrecorded", "runtime")

    assert status == 3 and "cannot fetch the versions of nvidia-cuda-runtime-cu11" in output


def test_a_pip_that_cannot_list_versions_is_named(fetch, monkeypatch):
    monkeypatch.setattr(download, "pip", lambda *_: "pip 20.0.2 from /usr/lib (python 3.8)\n")
    status, output = fetch("--unrecorded", "runtime")

    assert status == 3 and "needs pip 21.2" in output


@pytest.mark.parametrize(("glibc", "fits"), [(17, True), (25, True), (28, True), (31, False)])
def test_a_bundle_takes_a_wheel_for_its_glibc_or_an_older_one(
    wheels, tmp_path, monkeypatch, glibc, fits
):
    monkeypatch.syspath_prepend(CHECKOUT / "packaging")
    flags = importlib.import_module("toolchain").TARGETS["x86_64"].pip_flags
    write_wheel(wheels, "cupti", "12.9.1", [])
    (wheel,) = wheels.glob("cupti*")
    wheel.rename(wheels / f"cupti-12.9.1-py3-none-manylinux_2_{glibc}_x86_64.whl")

    with contextlib.nullcontext() if fits else pytest.raises(NoAnswer):
        download.pip(["download", *flags, "--no-deps", "-d", str(tmp_path), "cupti"], "cupti")
