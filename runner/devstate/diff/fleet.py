"""Compares each node of a fleet with itself, before and after."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from devstate import record
from devstate.diff import changes
from devstate.diff.changes import Change, Value
from devstate.diff.comparison import Comparison, Group, problems_of, troubles
from devstate.diff.samples import Sample, of_run, require_one_kind
from devstate.model.errors import BadInput
from devstate.model.expectations import Expectations

Pair = tuple[Sample, Sample]
SIDES = ("before", "after")


def read_folder(folder: Path) -> dict[str, Sample]:
    """The runs in a folder and below it, by the name of their node."""
    samples: dict[str, Sample] = {}
    paths: dict[str, Path] = {}
    try:
        for path in filter(_is_run, _files(folder)):
            run = record.read(path)
            name = run.node.name
            if paths.setdefault(name, path) != path:
                raise BadInput(
                    f"{paths[name]} and {path} are both runs of the node {name!r}; "
                    "keep one, or name the nodes with `check --node-name`"
                )
            samples[name] = of_run(run, name)
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None
    return samples


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith("."):
            yield from _files(path) if path.is_dir() else [path]


def _is_run(path: Path) -> bool:
    """Logs and JUnit files lie beside runs, and a run may have any name."""
    if path.suffix == ".jsonl":
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return f'"{record.FORMAT}"'.encode() in file.read(128).replace(b"\0", b"")


def compare(
    before: Mapping[str, Sample],
    after: Mapping[str, Sample],
    known: Expectations,
    strict: bool = False,
) -> Comparison:
    everything = [*before.values(), *after.values()]
    require_one_kind(everything)
    named: list[tuple[str, str]] = []
    by_hardware: dict[str, list[Pair]] = {}
    for name in sorted(before.keys() | after.keys()):
        for side, samples in zip(SIDES, (before, after), strict=True):
            found = troubles(samples[name], known) if name in samples else ["no run"]
            named += [(name, f"{side}: {text}") for text in found]
        if name in before and name in after:
            pair = before[name], after[name]
            by_hardware.setdefault(_hardware(pair[0]), []).append(pair)
            if not _has_common_case(*pair):
                named.append((name, "no case ran both before and after"))
    groups = [_group(hardware, pairs, known) for hardware, pairs in sorted(by_hardware.items())]
    simulated = any(sample.simulated for sample in everything)
    return Comparison(tuple(groups), problems_of(named, groups), simulated, strict)


def _hardware(sample: Sample) -> str:
    models = Counter(stack.gpu for stack in sample.stacks if stack.gpu)
    return " + ".join(f"{count} x {model}" for model, count in sorted(models.items())) or "no GPU"


def _has_common_case(before: Sample, after: Sample) -> bool:
    results = ((old, after.results.get(old.id)) for old in before.results.values())
    return any(old.ran and new and new.ran for old, new in results)


def _group(hardware: str, pairs: Sequence[Pair], known: Expectations) -> Group:
    samples = [sample for pair in pairs for sample in pair]
    # Nodes on the same stacks that gave the same results need only one comparison.
    cohorts: dict[str, list[Pair]] = {}
    for old, new in pairs:
        key = repr((old.stacks, new.stacks, new.complete, bool(new.problems)))
        cohorts.setdefault(key, []).append((old, new))

    found: list[Change] = []
    compared = 0
    for case_id in changes.case_ids(samples):
        nodes: dict[Change, list[str]] = {}
        for cohort in cohorts.values():
            for alike in _by_results(case_id, cohort):
                changed, count = _compare_node(case_id, alike[0], known)
                compared += count * len(alike)
                for change in changed:
                    nodes.setdefault(change, []).extend(old.name for old, _ in alike)
        # The nodes that did not change bear on the cause too.
        found += (
            changes.with_cause(replace(change, nodes=tuple(sorted(names))), samples)
            for change, names in nodes.items()
        )
    return Group((), changes.most_serious_first(found), compared, hardware, tuple(pairs))


def _by_results(case_id: str, pairs: Sequence[Pair]) -> list[list[Pair]]:
    alike: dict[tuple[int, int], list[Pair]] = {}
    for pair in pairs:
        key = id(pair[0].results.get(case_id)), id(pair[1].results.get(case_id))
        alike.setdefault(key, []).append(pair)
    return list(alike.values())


def _compare_node(case_id: str, pair: Pair, known: Expectations) -> tuple[list[Change], int]:
    found, count = changes.changed_readings(case_id, pair, known)
    # What a sick node did not run is part of its problem, and says nothing of the upgrade.
    found += [] if pair[1].problems else changes.lost(case_id, pair)
    return [replace(change, values=_sided(change.values)) for change in found], count


def _sided(values: Sequence[Value]) -> tuple[Value, ...]:
    return tuple(Value(value.text, (side,)) for value, side in zip(values, SIDES, strict=True))
