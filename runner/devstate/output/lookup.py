"""Finds a case by its id, and puts what is known of it into words. Pure."""

import difflib
from collections.abc import Sequence

from devstate.model import variants
from devstate.model.catalogue import Case
from devstate.model.counts import counted
from devstate.model.errors import BadInput
from devstate.model.ids import NO_DEVICES, case_id_of
from devstate.model.libraries import LIBRARIES
from devstate.model.modes import Mode
from devstate.model.stack import dotted
from devstate.probing import plan

# Repeats on every GPU are numbered by the node. None has more GPUs than this.
MOST_GPUS = 128

_REPEATS = {
    "index": "a mask of indices",
    "uuid": "a mask of UUIDs",
    "prefix": "a mask of UUID prefixes",
    "subset": "a mask that leaves out the first GPU",
    "reordered": "a mask that lists GPUs in falling order",
    NO_DEVICES: "an empty mask, under which the first failure is the reading",
}
_MODES = {
    Mode.ADDRESSING: "the addressing mode (HMM, ATS)",
    Mode.COMPUTE: "the compute mode",
    Mode.LOADING: "how kernels are loaded",
    Mode.BLOCKING: "CUDA_LAUNCH_BLOCKING",
}


def rows_of(table: str, cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.table == table != case.id]


def find(wanted: str, cases: Sequence[Case]) -> plan.Job:
    """The case, row or repeat with this id."""
    jobs = {job.id: job for job in plan.expand(cases, MOST_GPUS)}
    if wanted in jobs:
        return jobs[wanted]
    if rows := rows_of(wanted, cases):
        raise BadInput(f"{wanted} is a table: name one of its rows, such as {rows[0].id}")
    repeats = [id_ for id_ in jobs if "[" in wanted and case_id_of(id_) == case_id_of(wanted)]
    near = near_misses(wanted, repeats or [*(c.table for c in cases), *(c.id for c in cases)])
    hint = f"did you mean {' or '.join(near)}?" if near else "`devstate list` shows them all"
    raise BadInput(f"no case has the id {wanted!r}; {hint}")


def near_misses(wanted: str, ids: Sequence[str], most: int = 3) -> list[str]:
    """The ids that hold the text in any case of letters, or else those spelt most like it."""
    text = wanted.lower()[:200]
    by_lower_case = {name.lower(): name for name in ids}
    holding = sorted((name for name in by_lower_case if text and text in name), key=len)
    near = holding[:most] or difflib.get_close_matches(text, by_lower_case, most, cutoff=0.7)
    return [by_lower_case[name] for name in near]


def needs_in_words(job: plan.Job) -> list[str]:
    needs = job.case.needs
    phrases = [
        needs.gpus and ("a GPU" if needs.gpus == 1 else f"{needs.gpus} GPUs"),
        needs.all_gpus and "all GPUs of the allocation",
        needs.peer and ("peer access" if needs.peer == "yes" else "no peer access"),
        needs.compute and f"compute capability {dotted(needs.compute)} or higher",
        *needs.attributes,
        *(f"no {name}" for name in needs.lacks),
        needs.like_gpus and "GPUs of one model",
        needs.no_mig and "a whole GPU",
        needs.plain_linux and "plain Linux, not WSL or Jetson",
        needs.compute_mode and f"{needs.compute_mode} mode",
        needs.mig and "a MIG slice",
        needs.since and f"CUDA {dotted(needs.since)} or newer",
        needs.before and f"CUDA older than {dotted(needs.before)}",
        needs.libcuda and ("no libcuda" if needs.libcuda == "none" else "the stub of libcuda"),
        *dict.fromkeys(LIBRARIES[name].title for name in needs.loads),
        needs.opencl_devices
        and f"{counted(needs.opencl_devices, 'OpenCL device')} on one platform",
        needs.opencl_platforms and counted(needs.opencl_platforms, "OpenCL platform"),
        *(f"{n} unset" if value is None else f"{n}={value}" for n, value in needs.env.items()),
        needs.mask is not None and f"a mask of the form {needs.mask!r}",
        needs.device_order and f"CUDA_DEVICE_ORDER={needs.device_order}",
        needs.device_order == "" and "CUDA_DEVICE_ORDER unset",
        needs.alone and "the GPU to itself",
        needs.cold_start and "a driver that no process holds open",
        needs.faults and "leave to fault the GPU",
        needs.second_process and "two contexts on one GPU at once",
        needs.hangs_after and f"to be killed after {needs.hangs_after} s if it hangs",
        needs.unbuilt,
        _REPEATS.get(job.mask_kind),
        variants.IN_WORDS.get(job.variant),
        job.on_gpu is not None and f"GPU {job.on_gpu} of the allocation",
    ]
    return [str(phrase) for phrase in phrases if phrase]


def range_in_words(case: Case) -> list[str]:
    """The conditions of its promise."""
    return needs_in_words(plan.Job(Case(case.id, case.claim, case.promised)))


def modes_in_words(case: Case) -> list[str]:
    return [words for mode, words in _MODES.items() if mode in case.depends_on]
