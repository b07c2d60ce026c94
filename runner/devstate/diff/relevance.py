"""Which changes are in functions that a watched program called. Pure."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from devstate.diff.changes import Change
from devstate.diff.comparison import Comparison
from devstate.model.case_index import case_for
from devstate.model.catalogue import Case
from devstate.model.functions import CALL
from devstate.model.ids import JobId, function_of
from devstate.watch.trace import Trace, function_name

# The harness makes these calls for a case.
HELPERS = {r"\bLaunch\(": "cudaLaunchKernel", r"\bDriverLaunch\(": "cuLaunchKernel"}
_CUDA_CALL = re.compile(r"_*cu(da)?[A-Z]\w+")


def used_by(comparison: Comparison, trace: Trace, cases: Mapping[str, Case]) -> Comparison:
    """The other changes are left aside. They still count towards the exit code."""
    groups = []
    aside: list[Change] = []
    for group in comparison.groups:
        kept: list[Change] = []
        for change in group.changes:
            (kept if _touches(change, trace.functions, cases) else aside).append(change)
        groups.append(replace(group, changes=tuple(kept)))
    gaps: Sequence[str] = trace.gaps + ["it ran on simulated GPUs"] * trace.header.simulated
    warnings = (*comparison.warnings, *(f"the trace may lack calls: {gap}" for gap in gaps))
    return replace(comparison, groups=tuple(groups), aside=tuple(aside), warnings=warnings)


def _touches(change: Change, used: Collection[str], cases: Mapping[str, Case]) -> bool:
    """A change that cannot be tied to any function may touch every program."""
    names = {function_name(name) for name in _functions(change, cases)}
    return not names or any(name in used for name in names)


def _functions(change: Change, cases: Mapping[str, Case]) -> Collection[str]:
    """That of a table's row or of a lost export, or else all that the case calls."""
    row = function_of(change.id) or JobId.parse(change.id).row
    if _CUDA_CALL.fullmatch(row):
        return [row]
    if function_of(change.id):
        return [change.reading] * change.reading.isidentifier()
    code = case.code if (case := case_for(change.id, cases)) else ""
    hidden = [name for helper, name in HELPERS.items() if re.search(helper, code)]
    return [*filter(_CUDA_CALL.fullmatch, re.findall(CALL, code)), *hidden]
