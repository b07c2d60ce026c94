"""Where a package looks for cudart."""

import pytest

from devstate.system import cuda_libraries

CUDART = "libcudart.so.12"


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.setattr(cuda_libraries, "USUAL_PARENT", tmp_path / "local")

    def run(*files):
        for name in ("conda/bin/nvcc", *files):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch(0o755)
        environment = {"CUDA_HOME": str(tmp_path / "home"), "PATH": str(tmp_path / "conda/bin")}
        python_path = ["", str(tmp_path / "site")]
        found = cuda_libraries.folders(CUDART, tmp_path / "carried", python_path, environment)
        return [str(folder.relative_to(tmp_path)) for folder in found]

    return run


def test_each_place_comes_before_the_next(search):
    places = [
        "site/nvidia/cu12/lib",
        "site/nvidia/cuda_runtime/lib",
        "home/lib64",
        "conda/targets/x86_64-linux/lib",
        "conda/lib",
        "local/cuda/lib64",
        "local/cuda-12.10/lib64",
        "local/cuda-12.4/lib64",
    ]
    for place in reversed(places):
        assert search(f"{place}/{CUDART}") == [place]


def test_a_carried_cudart_comes_before_the_nodes_other_libraries(search):
    assert search(f"carried/{CUDART}") == ["carried"]
    assert search(f"home/lib64/{CUDART}") == ["carried", "home/lib64"]


def test_another_major_version_is_passed_over(search):
    assert search("home/lib64/libcudart.so.13") == []


def test_a_folder_with_a_driver_is_never_added(search):
    assert search(f"home/lib64/{CUDART}", "home/lib64/libcuda.so.1") == []


def test_only_the_libraries_that_go_with_that_cudart_are_added(search):
    toolkit = (f"home/lib64/{CUDART}", "home/extras/CUPTI/lib64/libcupti.so.12")
    assert search(*toolkit, "site/nvidia/cublas/lib/libcublas.so.12") == [
        "home/lib64",
        "home/extras/CUPTI/lib64",
    ]
    assert search(f"site/nvidia/cuda_runtime/lib/{CUDART}") == [
        "site/nvidia/cuda_runtime/lib",
        "site/nvidia/cublas/lib",
    ]


def test_nccl_and_cudnn_come_from_wheels_for_the_same_major_version(search):
    folders = ("site/nvidia/nccl/lib/libnccl.so.2", "site/nvidia/cudnn/lib/libcudnn.so.9")
    wheels = ("site/nvidia_nccl_cu12-2.28.9.dist-info", "site/nvidia_cudnn_cu13-9.1.dist-info")
    assert search(f"home/lib64/{CUDART}", *folders, *wheels) == [
        "home/lib64",
        "site/nvidia/nccl/lib",
    ]
