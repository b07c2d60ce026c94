"""A run or a recorded stack, reduced to what a comparison needs."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from devstate.diff.reader import Reader
from devstate.diff.shared_results import shared
from devstate.model.case_index import case_for
from devstate.model.catalogue import Case
from devstate.model.errors import BadInput
from devstate.model.expectations import Expectations, Record
from devstate.model.ids import area_of, function_name, function_of, table_of
from devstate.model.libraries import with_linked
from devstate.model.record import Header, Run
from devstate.model.results import OUTCOME, Result, Scope, crash_in, state_in
from devstate.model.stack import Node, Stack, version_of

T = TypeVar("T")


@dataclass(frozen=True)
class Sample:
    name: str
    # One for each GPU, or the host's alone.
    stacks: tuple[Stack, ...]
    results: Mapping[str, Result]
    complete: bool = True
    simulated: bool = False
    problems: tuple[str, ...] = ()
    # Why a recorded violation or change was accepted, by case.
    reasons: Mapping[str, str] = field(default_factory=dict)
    # A recorded stack has none.
    header: Header = field(default=Header(Node()), compare=False)

    @cached_property
    def run(self) -> Run:
        return Run(self.header, self.results, self.complete)

    @property
    def stack(self) -> Stack:
        return self.stacks[0]

    @property
    def hardware(self) -> str:
        models = sorted(Counter(stack.gpu for stack in self.stacks if stack.gpu).items())
        return " + ".join(f"{count} x {model}" for model, count in models) or "no GPU"

    def stack_of(self, result: Result | None) -> Stack:
        position = result.gpus[0] if result and result.gpus else 0
        stack = self.stacks[position if 0 <= position < len(self.stacks) else 0]
        return stack.loading(result.loads if result else ())


_INTERNED: dict[str, Any] = {}


def _interned(value: T) -> T:
    """Equal values become one object, since a fleet has thousands of GPUs of a few kinds."""
    return cast(T, _INTERNED.setdefault(repr(value), value))


def of_run(run: Run, name: str) -> Sample:
    node, problems = run.node, run.header.problems
    gpus = tuple(replace(gpu, attributes=_interned(gpu.attributes)) for gpu in node.gpus)
    header = replace(run.header, node=replace(node, gpus=gpus))
    stacks, results = tuple(map(_interned, node.stacks)), shared(run.results)
    return Sample(name, stacks, results, run.complete, node.simulated, problems, header=header)


def read(paths: Sequence[Path]) -> list[Sample]:
    """Names each run after its file, by the shortest form that tells them all apart."""
    forms = ([path.stem for path in paths], [str(path) for path in paths])
    numbered = [f"{path} #{number}" for number, path in enumerate(paths, 1)]
    names = next((form for form in forms if len(set(form)) == len(paths)), numbered)
    reader = Reader()
    return [of_run(reader.read(path), name) for path, name in zip(paths, names, strict=True)]


def is_older(one: Sample, other: Sample) -> bool:
    """Every release writes the time in UTC, in a form that sorts as text."""
    return "" < one.header.started < other.header.started


def require_one_kind(samples: Sequence[Sample]) -> None:
    names = {sample.simulated: sample.name for sample in reversed(samples)}
    if len(names) > 1:
        raise BadInput(
            f"{names[True]} is simulated and {names[False]} is real, so they cannot be compared"
        )


def of_expectations(expectations: Expectations, cases: Mapping[str, Case]) -> list[Sample]:
    """The recorded stacks, in the order of their versions."""
    samples = []
    tables = {case.table: case for case in cases.values() if case.function}
    # Stacks that agree on a case share its record, and so its result.
    made = {
        (id_, key): _result(id_, one, case_for(id_, cases) or _stand_in(id_, cases, tables))
        for id_, each in expectations.cases.items()
        for key, one in {id(one): one for one in each.values()}.items()
    }
    for name, stack in expectations.stacks.items():
        records = {id_: each[name] for id_, each in expectations.cases.items() if name in each}
        results = {id_: made[id_, id(each)] for id_, each in records.items()}
        for id_, figures in expectations.costs.items():
            if name in figures and id_ in results:
                results[id_] = replace(results[id_], costs=figures[name])
        reasons = {id_: each.reason for id_, each in records.items() if each.reason}
        samples.append(Sample(name, (stack,), results, reasons=reasons))
    return sorted(samples, key=version_order)


def reasons_for(job_id: str, samples: Sequence[Sample]) -> list[str]:
    """Each reason with which the case was accepted on one of them, once."""
    return list(dict.fromkeys(s.reasons[job_id] for s in samples if job_id in s.reasons))


def version_order(sample: Sample) -> tuple[object, ...]:
    stack = sample.stack
    versions = (stack.libcuda, stack.cudart, stack.toolkit)
    return not stack.gpu, stack.gpu, *map(version_of, versions), sample.name


def _stand_in(job_id: str, cases: Mapping[str, Case], tables: Mapping[str, Case]) -> Case | None:
    """A function that this toolkit lacks is asked as it is without its suffix, or else as the
    others of its table are."""
    symbol = function_of(job_id)
    plain = job_id.replace(f"/{symbol}", f"/{function_name(symbol)}")
    return cases.get(plain) or tables.get(table_of(job_id))


def _result(job_id: str, recorded: Record, case: Case | None) -> Result:
    """Expectations keep only readings; the catalogue knows the rest."""
    outcome = recorded.readings[OUTCOME]
    result = partial(Result, job_id, state_in(outcome), recorded.readings, crash=crash_in(outcome))
    if case:
        loads = with_linked(case.needs.loads)
        return result(
            scope=case.scope, undefined=bool(case.undefined), grows=case.grows, loads=loads
        )
    return result(scope=Scope.OPENCL) if area_of(job_id) == "opencl" else result()
