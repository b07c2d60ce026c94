"""A build without the optional libraries, and what is known of the cases that it leaves out."""

import json
import os
import re
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from devstate.atlas import site
from devstate.model import catalogue, expectations
from devstate.model.case_index import case_for, covering
from devstate.model.catalogue import Case, Needs
from devstate.system.installation import CHECKOUT
from package_site import contents

WRITER = runpy.run_path(str(CHECKOUT / "harness/cmake/write_catalogue.py"))
OPTIONAL_AREAS = ("opencl", "libraries", "profiler", "nvml-getters")
OPTIONAL_HEADER = re.compile(
    r"#include <(CL/|cu(blas|dnn|pti|rand|solver|sparse)|nccl|npp|nv[mrJ])"
)


@pytest.fixture(scope="module")
def cache(installation):
    text = (installation.build / "CMakeCache.txt").read_text()
    return dict(re.findall(r"(?m)^(\w+):\w+=(.*)$", text))


@pytest.fixture(scope="module")
def bare(tmp_path_factory, installation, cache):
    """Configured for a toolkit of cudart alone, with no OpenCL.

    Only the optional areas are built. The others do not differ, and come from the usual build.
    """
    root = tmp_path_factory.mktemp("bare")
    cudart, nvcc = Path(cache["CUDA_cudart_LIBRARY"]), Path(cache["CUDAToolkit_NVCC_EXECUTABLE"])
    headers = Path(cache["CUDAToolkit_BIN_DIR"]).with_name("include")
    links = {
        **{f"include/{n}": headers / n for n in ("cuda.h", "cuda_runtime.h", "driver_types.h")},
        "lib/libcudart.so": cudart,
        "lib/stubs/libcuda.so": cache["DEVSTATE_STUB"],
    }
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    # Asked with -v, the real one would lead CMake to the rest of its toolkit.
    (root / "bin").mkdir()
    (root / "bin/nvcc").write_text(f'#!/bin/sh\n[ "$1" = -v ] || exec "{nvcc}" "$@"\n')
    (root / "bin/nvcc").chmod(0o755)
    # Without `site`, it has none of the wheels in which the build looks for libraries.
    (root / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (root / "bin/python").chmod(0o755)
    hidden = (cache["DEVSTATE_OPENCL_INCLUDE"], cache["DEVSTATE_OPENCL_HPP_INCLUDE"])
    build, environment = root / "build", {**os.environ, "CMAKE_PREFIX_PATH": ""}
    settings = [f"-DCUDAToolkit_ROOT={root}", f"-DCMAKE_IGNORE_PATH={';'.join(hidden)}"]
    settings.append(f"-DPython3_EXECUTABLE={root}/bin/python")
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", build, *settings], env=environment, check=True)

    targets = []
    for name in (build / "probes/devstate.inventory").read_text().split():
        if name.startswith(OPTIONAL_AREAS):
            assert name.endswith(".cases.json"), f"{name} would be compiled"
            targets.append(f"cases-{name.removesuffix('.cases.json')}")
        else:
            (build / "probes" / name).symlink_to(installation.probes / name)
    subprocess.run(["cmake", "--build", build, "--target", *targets], check=True)
    (build / "built.stamp").touch()
    os.utime(build / "built.stamp", (2**32, 2**32))
    return build


def test_nothing_that_is_left_to_compile_needs_an_optional_header(bare):
    commands = json.loads((bare / "compile_commands.json").read_text())
    files = {Path(command["file"]) for command in commands}
    assert CHECKOUT / "tests/simulator/nvml.cpp" in files
    assert [f for f in files if OPTIONAL_HEADER.search(WRITER["with_headers"](f, set()))] == []


def test_what_is_said_of_recorded_stacks_does_not_depend_on_the_build(devstate, bare):
    for form in ("--markdown", "--json"):
        done = devstate("diff", "--recorded", form, env={"DEVSTATE_BUILD": bare})
        assert (done.returncode, done.stdout) == (0, devstate("diff", "--recorded", form).stdout)


def test_the_atlas_differs_only_in_what_a_case_needs(devstate, bare, installation, tmp_path):
    def pages(folder):
        # The rows of an unbuilt table stand in the order of their names.
        return {
            name: sorted(line for line in text.splitlines() if b"<dt>Needs</dt>" not in line)
            for name, text in contents(folder).items()
            if name.suffix == ".html"
        }

    devstate("report", "--out", tmp_path / "bare", env={"DEVSTATE_BUILD": bare})
    devstate("report", "--out", tmp_path / "usual")
    without, usual = pages(tmp_path / "bare"), pages(tmp_path / "usual")
    assert without.keys() <= usual.keys() != set()
    # Of an unbuilt table, only the rows that were recorded are known.
    recorded = expectations.load(installation.expected).cases
    unknown = [
        case
        for case in catalogue.load(installation.probes)
        if Path(site.page_of(case.id)) in usual.keys() - without.keys()
    ]
    assert len(unknown) == len(usual) - len(without)
    assert [case.id for case in unknown if case.id in recorded] == []
    tables = [case.table.encode() for case in unknown]
    for name in without:
        lost = set(usual[name]) - set(without[name])
        assert without[name] == usual[name] or any(t in line for t in tables for line in lost), name


def test_a_question_finds_the_recorded_row_of_a_table_that_is_not_built(devstate, bare):
    done = devstate("explain", "does ncclCommAbort wait?", env={"DEVSTATE_BUILD": bare})

    assert done.stdout.startswith("libraries.NcclWaitsForTheDevice/ncclCommAbort")


def test_every_recorded_id_has_the_same_claim_kind_and_scope(bare, installation):
    def said(probes):
        cases = {case.id: case for case in catalogue.load(probes)}
        found = (case_for(id_, cases) for id_ in expectations.load(installation.expected).cases)
        return [case and (case.id, case.claim, case.kinds, case.scope) for case in found]

    assert said(bare / "probes") == said(installation.probes)


def test_the_needs_that_are_read_are_those_that_are_compiled(installation, cache):
    """For each case that a build may leave out. Its rows add to them, but not to its kind."""
    cuda_header = (Path(cache["CUDAToolkit_BIN_DIR"]).with_name("include") / "cuda.h").read_text()
    entries = {}
    for listing in installation.probes.glob("*.cases.json"):
        for entry in json.loads(listing.read_text())["tables"]:
            entries.setdefault(entry["file"], []).append(entry)
    compared = 0
    for name, listed in entries.items():
        file = CHECKOUT / name
        if file.parent.name not in OPTIONAL_AREAS and "\n#if" not in file.read_text():
            continue
        reader, sources = WRITER["NeedReader"](file, cuda_header), WRITER["scan"](file)
        for table, row, place in ((t, *each) for t in listed for each in t["rows"].items()):
            read = reader.needs(sources[table["id"]].head)
            declared = [need for need in table["needs"][place] if need[0] != "unbuilt"]
            assert read == (declared[: len(read)] if row else declared), (table["id"], row)
            compared += 1
    assert compared > 100


def test_needs_are_worked_out_from_their_definitions(tmp_path):
    (tmp_path / "own.h").write_text(
        'constexpr const char* kSource = "a.h: b; c";\n'
        "inline Need Pair() { return PromisedWhere(Gpus(2)); }\n"
    )
    (tmp_path / "case.cpp").write_text('#include "devstate/ranges.h"\n#include "own.h"\n')
    head = """PROBE_TABLE(a, B, (Rows{1, 2}), Implied(kSource), Pair(),  // Why, (
        Symptom("x, y"
                " z"), Before(12, 4), LACKS(CU_DEVICE_ATTRIBUTE_A), Unknown(1), Full())"""
    assert WRITER["NeedReader"](tmp_path / "case.cpp", "CU_DEVICE_ATTRIBUTE_A = 7,").needs(
        head
    ) == [
        ["implied", "a.h: b; c"],
        ["promised-gpus", "2"],
        ["symptom", "x, y z"],
        ["before", "12.4"],
        ["lacks", "CU_DEVICE_ATTRIBUTE_A=7"],
        ["full", ""],
    ]


def test_only_an_unbuilt_table_stands_for_rows():
    table, plain = Case("a.Table", "Asked.", Needs(unbuilt="NPP")), Case("a.Plain", "Other.")
    cases = {case.id: case for case in (table, plain)}
    assert case_for("a.Table/row[mask=uuid]", cases) == replace(table, id="a.Table/row")
    assert case_for("a.Plain[gpu=1]", cases) is plain
    assert case_for("a.Plain/row", cases) is None
    shown = covering(["a.Gone", "a.Table/y", "a.Table/x"], cases.values())
    assert list(shown) == ["a.Table/x", "a.Table/y", "a.Plain", "a.Gone"]
