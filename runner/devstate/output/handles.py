"""Names the calls behind the tables that put the same questions to each library's handle. Pure."""

import re
from typing import NamedTuple

from devstate.model.ids import JobId

AREA = "libraries"


class Calls(NamedTuple):
    """The cases' readings know them by the names of these fields."""

    create: str
    work: str
    destroy: str


# By the name of the row, which is that of the library's file. See cases/libraries/rows/.
CALLS = {
    "cublas": Calls("cublasCreate", "cublasSscal", "cublasDestroy"),
    "cublasLt": Calls("cublasLtCreate", "cublasLtMatmul", "cublasLtDestroy"),
    "cudnn": Calls("cudnnCreate", "cudnnSetTensor", "cudnnDestroy"),
    "curand": Calls("curandCreateGenerator", "curandGenerateUniform", "curandDestroyGenerator"),
    "cusolver": Calls("cusolverDnCreate", "cusolverDnSpotrf", "cusolverDnDestroy"),
    "cusparse": Calls("cusparseCreate", "cusparseXcoo2csr", "cusparseDestroy"),
    "nccl": Calls("ncclCommInitRank", "ncclAllReduce", "ncclCommDestroy"),
    "nvJitLink": Calls("nvJitLinkCreate", "nvJitLinkComplete", "nvJitLinkDestroy"),
    "nvrtc": Calls("nvrtcCreateProgram", "nvrtcCompileProgram", "nvrtcDestroyProgram"),
}


def with_calls(name: str, job_id: str) -> str:
    """`ncclCommDestroy waits` for the reading or cost `destroy waits` of the row nccl."""
    id_ = JobId.parse(job_id)
    if id_.area != AREA or id_.row not in CALLS:
        return name
    calls = CALLS[id_.row]._asdict()
    return re.sub(r"\w+", lambda word: calls.get(word[0], word[0]), name)
