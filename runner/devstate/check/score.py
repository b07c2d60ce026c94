"""How much of what real hardware did a CUDA-compatible layer does too. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping

from devstate.judge import compare
from devstate.model.expectations import Expectations, Record
from devstate.model.results import AS_DOCUMENTED, OUTCOME, Result, Scope
from devstate.plan import Job


def score(
    jobs: Iterable[Job], results: Mapping[str, Result], hardware: Expectations, faults: bool
) -> dict[str, tuple[int, int]]:
    """By area, the cases that match and the cases that count.

    Nothing that the layer says about itself (its version, its features, its number of GPUs) decides
    what counts or what it is compared with, so implementing less never raises the score.
    """
    matched, counted = Counter[str](), Counter[str]()
    for job in jobs:
        records = hardware.cases.get(job.id, {}).values()
        if records and _counts(job, faults):
            result = results.get(job.id)
            counted[job.case.area] += 1
            matched[job.case.area] += any(result and _matches(result, each) for each in records)
    return {area: (matched[area], counted[area]) for area in sorted(counted)}


def _counts(job: Job, faults: bool) -> bool:
    case = job.case
    about_the_layer = case.scope is not Scope.OPENCL and not case.needs.libcuda
    allowed = faults or not case.needs.faults
    return about_the_layer and allowed and not case.undefined and job.on_gpu is None


def _matches(result: Result, record: Record) -> bool:
    if not result.ran or result.rerun is not None:
        return False
    differences, _ = compare(result, record.readings, same_model=False)
    # Keeping a promise that the hardware breaks is no fault.
    return all(d.reading == OUTCOME and d.seen == AS_DOCUMENTED for d in differences)
