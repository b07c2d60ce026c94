"""The optional libraries that a case may load. Each has its file's name: nccl is libnccl.so.

system/library_child.py asks each one for its version.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    # Libraries that are released together have the same title and wheel.
    title: str
    # Without nvidia- before it, and the version of CUDA after it.
    wheel: str
    # The others that it links, each after those that it links itself.
    links: tuple[str, ...] = ()


LIBRARIES = {
    "cublas": Library("cuBLAS", "cublas", ("cublasLt",)),
    "cublasLt": Library("cuBLAS", "cublas"),
    "cudnn": Library("cuDNN", "cudnn"),
    "cupti": Library("CUPTI", "cuda-cupti"),
    "curand": Library("cuRAND", "curand"),
    "cusolver": Library("cuSOLVER", "cusolver", ("cublasLt", "cublas", "nvJitLink", "cusparse")),
    "cusparse": Library("cuSPARSE", "cusparse", ("nvJitLink",)),
    "nccl": Library("NCCL", "nccl"),
    "nppc": Library("NPP", "npp"),
    "nvJitLink": Library("nvJitLink", "nvjitlink"),
    "nvrtc": Library("NVRTC", "cuda-nvrtc"),
}


def with_linked(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({each for name in names for each in (name, *LIBRARIES[name].links)}))
