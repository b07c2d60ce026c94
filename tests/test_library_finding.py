"""Where the build finds an optional library, with empty files for libraries."""

import os
import subprocess
import sys

import pytest

from devstate.system.installation import CHECKOUT

PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(finding NONE)
set(CUDAToolkit_INCLUDE_DIRS ${{PROJECT_SOURCE_DIR}}/toolkit/include)
set(DEVSTATE_CUDART_DIR ${{PROJECT_SOURCE_DIR}}/toolkit/lib)
include("{CHECKOUT}/harness/cmake/Libraries.cmake")
devstate_find_library(${{wanted}} own.h)
set(found "")
if(TARGET devstate::${{wanted}})
  get_target_property(found devstate::${{wanted}} IMPORTED_LOCATION)
  file(RELATIVE_PATH found ${{PROJECT_SOURCE_DIR}} ${{found}})
endif()
file(WRITE found.txt "${{found}}")
"""
NCCL, NCCL_WHEEL = "site/nvidia/nccl/lib/libnccl.so.2", "site/nvidia_nccl_cu{}-2.28.9.dist-info"
SOLVER = "site/nvidia/cu13/lib/libcusolver.so.12"
NAMED = "prefix/lib/libnccl.so.2"


@pytest.mark.parametrize(
    ("major", "files", "is_found"),
    [
        (13, [NCCL, NCCL_WHEEL.format(13)], True),
        (12, [NCCL, NCCL_WHEEL.format(13)], False),
        (13, [NCCL, NCCL_WHEEL.format(12), NCCL_WHEEL.format(13)], False),
        (13, [SOLVER], True),
        (12, [SOLVER], False),
        (13, [NAMED, NCCL, NCCL_WHEEL.format(13)], True),
        (13, ["toolkit/lib/libnccl.so.2", NAMED], True),
        (13, [NAMED, "prefix/lib/libcudart.so.12.4.127"], False),
        (13, ["prefix/lib/libcublas.so.12"], False),
    ],
)
@pytest.mark.parametrize("python_path", ["PYTHONPATH", "DEVSTATE_PYTHON_PATH"])
def test_the_first_library_for_this_major_version_is_found(
    tmp_path, major, files, is_found, python_path
):
    for file in (tmp_path / name for name in files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        if file.parent.name == "lib":
            file.parent.with_name("include").mkdir(exist_ok=True)
            file.parent.with_name("include").joinpath("own.h").touch()
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    # Isolated from the wheels that this machine may have.
    (tmp_path / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "python").chmod(0o755)
    settings = {
        "wanted": files[0].rpartition("/lib")[2].partition(".")[0],
        "CUDAToolkit_VERSION_MAJOR": major,
        "Python3_EXECUTABLE": tmp_path / "python",
    }
    places = {"CMAKE_PREFIX_PATH": f"{tmp_path}/prefix", python_path: f"{tmp_path}/site"}
    command = ["cmake", "-B", "build", *(f"-D{k}={v}" for k, v in settings.items())]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, **places}, check=True)
    assert (tmp_path / "found.txt").read_text() == (files[0] if is_found else "")
