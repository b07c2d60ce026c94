"""The bundle: what it carries, that it can be moved, and its floors."""

import json
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from devstate import record
from devstate.system.installation import CHECKOUT
from devstate.versions.download import CONDA_TOOLS
from package_site import AREA, NO_DRIVER_CASE, as_user, contents
from prerequisites import tool

BUNDLE = [sys.executable, CHECKOUT / "packaging/bundle"]
# The interpreter beneath any virtual environment.
PYTHON = Path(sys.executable).resolve()


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Unpacked, and then moved to a path with spaces."""
    tool(CONDA_TOOLS, "micromamba")
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([*BUNDLE, "out.tar.gz", "--areas", AREA], cwd=folder, check=True)
    subprocess.run(["tar", "-xzf", "out.tar.gz"], cwd=folder, check=True)
    assert {path.name for path in folder.iterdir()} == {"out.tar.gz", "devstate-bundle"}
    return (folder / "devstate-bundle").rename(folder / "moved to here")


def test_it_checks_with_its_own_runtime_and_packages_and_needs_no_writing(bundle, tmp_path):
    """The node's python3 is an empty environment, and its pytest is broken."""
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "node"], check=True)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/pytest.py").write_text("raise SystemExit('the wrong pytest')")
    (tmp_path / "link").symlink_to(bundle / "devstate")
    before = contents(bundle)

    done = as_user(
        *(tmp_path / "link", "check", "--gpus", "0", "--out", "run.jsonl"),
        cwd=tmp_path,
        PATH=tmp_path / "node/bin",
        PYTHONPATH=tmp_path / "site",
        # Python skips its caches in a read-only folder, which none is to root.
        PYTHONDONTWRITEBYTECODE="1",
    )

    assert done.returncode == 0, done.stdout + done.stderr
    run = record.read(tmp_path / "run.jsonl")
    assert run.node.cudart == "12.0"
    assert Path(run.node.libraries["libcudart"]).is_relative_to(bundle)
    assert "cudaErrorInsufficientDriver" in run.results[NO_DRIVER_CASE].readings.values()
    assert contents(bundle) == before


def test_the_atlas_needs_no_compiled_module(bundle, tmp_path):
    assert not list(bundle.rglob("*.so"))
    done = as_user(PYTHON, "-BS", bundle / "devstate", "report", "--out", "atlas", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert any(NO_DRIVER_CASE.encode() in page for page in contents(tmp_path / "atlas").values())


def test_it_carries_what_only_python_3_10_needs_and_the_licences(bundle):
    carried = {path.name.split("-")[0] for path in bundle.glob("python/*.dist-info")}
    assert carried >= {"exceptiongroup", "tomli", "typing_extensions"}
    assert "colorama" not in carried
    assert "NVIDIA" in (bundle / "NVIDIA-CUDA-LICENSE.txt").read_text(errors="replace")
    assert "Google" in (bundle / "python/devstate/installed/licences/GoogleTest.txt").read_text()


def test_kernels_are_sass_of_cuda_12_from_sm_75_up(bundle):
    program = (bundle / f"python/devstate/installed/probes/{AREA}").read_bytes()
    start = program.index(struct.pack("<IH", 0xBA55ED50, 1))
    header, size = struct.unpack_from("<HQ", program, start + 6)
    at, sass = start + header, {}
    while at < start + header + size:
        kind, _, head, length = struct.unpack_from("<HHIQ", program, at)
        if kind == 2:
            (architecture,) = struct.unpack_from("<I", program, at + 28)
            sass[architecture] = program[at + head : at + head + length]
        at += head + length

    assert sass.keys() >= {75, 80, 90, 100, 120}
    for architecture in (75, 80, 90):
        # nvcc 13 writes version 8 of the ELF ABI for these too.
        assert sass[architecture][:4] == b"\x7fELF"
        assert sass[architecture][8] == 7


@pytest.mark.parametrize(
    ("floor", "value", "cause"),
    [
        ("cpu", "riscv64", r"is for riscv64, and this node is \w+"),
        ("python", "3.100", r"needs Python 3.100 or newer, and this is 3\.\d+.*"),
        ("glibc", "2.100", r"needs glibc 2.100 or newer, and this node has 2\.\d+"),
        (
            "libstdc++",
            ["GLIBCXX_3.4.99"],
            r"needs a libstdc\+\+ with GLIBCXX_3.4.99, and /.* is older",
        ),
    ],
)
def test_a_node_below_a_floor_gets_one_line(bundle, tmp_path, floor, value, cause):
    floors = json.loads((bundle / "floors.json").read_text())
    (tmp_path / "floors.json").write_text(json.dumps({**floors, floor: value}))
    (tmp_path / "python").symlink_to(bundle / "python")

    done = as_user(PYTHON, shutil.copy(bundle / "devstate", tmp_path), "list", cwd=tmp_path)

    assert (done.returncode, done.stdout) == (3, "")
    assert re.fullmatch(f"devstate: this bundle {cause}\n", done.stderr)


def test_the_floors_are_those_of_the_binaries(bundle):
    floors = json.loads((bundle / "floors.json").read_text())
    programs = b"".join(
        data for data in contents(bundle / "python").values() if data.startswith(b"\x7fELF")
    )
    glibc = max(map(int, re.findall(rb"\0GLIBC_2\.(\d+)", programs)))
    glibcxx = max(map(int, re.findall(rb"\0GLIBCXX_3\.4\.(\d+)", programs)))
    assert (floors["glibc"], floors["libstdc++"][0]) == (f"2.{glibc}", f"GLIBCXX_3.4.{glibcxx}")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["old.tar.gz"], "old.tar.gz: exists"),
        (["nowhere/new.tar.gz"], "cannot write nowhere/new.tar.gz"),
        (["new.tar.gz", "--areas", "nothing"], "there is no area nothing"),
        (["new.tar.gz", "--runtime", "13.0"], "is no CUDA 12 version"),
        (["new.tar.gz", "--nvcc", "nvcc"], "is no nvcc 12"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, arguments, cause):
    (tmp_path / "old.tar.gz").write_text("precious")
    (tmp_path / "nvcc").write_text("#!/bin/sh\necho 'Cuda compilation tools, release 13.0'\n")
    (tmp_path / "nvcc").chmod(0o755)
    before = contents(tmp_path)

    done = subprocess.run([*BUNDLE, *arguments], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    assert contents(tmp_path) == before
