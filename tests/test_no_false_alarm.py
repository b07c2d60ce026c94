"""A healthy node passes, on hardware that nobody recorded too.

The run is a real `check --full` of 87ffd04 on an H200, with its name, UUID and paths replaced.
"""

from dataclasses import replace
from pathlib import Path

import pytest

from devstate import __version__
from devstate.diff import fleet, samples, series
from devstate.diff.standing import NodeVerdict
from devstate.judging.conclusion import conclude
from devstate.judging.evidence import Criteria
from devstate.judging.judge import judge
from devstate.model import catalogue, expectations, record, revisions
from devstate.model.case_index import covering
from devstate.model.functions import CONTROL, RESULT
from devstate.model.ids import case_id_of
from devstate.model.stack import CAPABILITY_MAJOR, CAPABILITY_MINOR
from devstate.output.findings import answer
from made_up_sweep import row

REAL = Path(__file__).parent / "formats" / "v2" / "written" / "h200-full.jsonl.gz"
NOT_SUPPORTED = "CUDA_ERROR_NOT_SUPPORTED", "cudaErrorNotSupported"
INVALID_VALUE = "CUDA_ERROR_INVALID_VALUE", "cudaErrorInvalidValue"
INVALID_DEVICE = "CUDA_ERROR_INVALID_DEVICE", "cudaErrorInvalidDevice"
UNSUPPORTED_LIMIT = "CUDA_ERROR_UNSUPPORTED_LIMIT", "cudaErrorUnsupportedLimit"


def capability(major):
    return {str(CAPABILITY_MAJOR): major, str(CAPABILITY_MINOR): 0}


# How each GPU differs, and by a part of their names, the functions that it plausibly refuses.
OTHERS = {
    "8.0": (
        {"model": "NVIDIA A100-SXM4-80GB", "attributes": capability(8)},
        {"TensorMap": NOT_SUPPORTED, "Cluster": INVALID_VALUE, "Multicast": NOT_SUPPORTED},
    ),
    "10.0": (
        {"model": "NVIDIA B200", "attributes": capability(10)},
        {"TexRef": NOT_SUPPORTED, "SharedMemConfig": NOT_SUPPORTED, "Limit": UNSUPPORTED_LIMIT},
    ),
    "MIG": (
        {"model": "NVIDIA H200 MIG 1g.18gb", "uuid": "MIG-abcdef00-0000-4000-8000-000000000000"},
        {"Ipc": NOT_SUPPORTED, "P2P": INVALID_DEVICE, "PersistingL2": NOT_SUPPORTED},
    ),
    "HMM": ({"addressing": "HMM"}, {"HostRegister": NOT_SUPPORTED, "MemAdvise": INVALID_VALUE}),
}


@pytest.fixture(scope="module")
def cases(installation):
    """With the real run's rows of any table that this build leaves out."""
    return covering(record.read(REAL).results, catalogue.load(installation.probes))


@pytest.fixture(scope="module")
def shipped(installation):
    return Criteria(expectations.load(installation.expected))


@pytest.fixture(scope="module")
def real(cases, shipped):
    """With the modes that its cases declare today, and with the readings that they have gained."""
    run, _ = revisions.comparable_part(record.read(REAL), __version__)
    name, results = shipped.shipped.name_for(run.node.stack()), {}
    for job_id, result in run.results.items():
        modes = tuple(mode.value for mode in cases[case_id_of(job_id)].depends_on)
        recorded = shipped.shipped.cases.get(job_id, {}).get(name)
        gained = recorded.readings if recorded and result.ran else {}
        results[job_id] = replace(result, depends_on=modes, readings={**gained, **result.readings})
    return replace(run, results=results)


def concluded(run, criteria):
    return conclude(
        run, [judge(each, run.node, criteria) for each in run.results.values()], criteria
    )


def relabelled(run, kind):
    facts, refusals = OTHERS[kind]
    (gpu,) = run.node.gpus
    gpu = replace(gpu, **{**facts, "attributes": {**gpu.attributes, **facts.get("attributes", {})}})
    results = dict(run.results)
    for result in (each for each in run.results.values() if RESULT in each.readings):
        for part, (of_driver, of_runtime) in refusals.items():
            if part in result.function:
                refusal = of_runtime if result.function.startswith("cuda") else of_driver
                results[result.id] = replace(result, readings={**result.readings, RESULT: refusal})
    header = replace(run.header, node=replace(run.node, gpus=(gpu,)))
    return replace(run, header=header, results=results)


def test_the_real_run_is_as_expected(real, shipped):
    """It also shows that every reading which has changed its meaning since is in revisions.py."""
    conclusion = concluded(real, shipped)
    assert (conclusion.exit, conclusion.findings) == (0, ())


@pytest.mark.parametrize("kind", OTHERS)
def test_other_hardware_may_refuse_and_may_not_fail(real, shipped, kind):
    run = relabelled(real, kind)
    conclusion = concluded(run, shipped)
    assert [each for each in conclusion.findings if each.fails] == []
    assert conclusion.exit == 0
    assert "not judged" in answer(conclusion.exit, conclusion.findings, "as expected")

    query = run.results[f"{CONTROL}/cuStreamQuery"]
    failed = replace(query, readings={**query.readings, RESULT: "CUDA_ERROR_UNKNOWN"})
    assert judge(failed, run.node, shipped).fails


def test_only_a_gpu_that_reaches_pageable_memory_may_take_it(real, shipped):
    reading = "with pageable memory as argument 1"
    refused = real.results[f"{CONTROL}/cuMemPrefetchAsync"]
    readings = dict(refused.readings)
    assert readings.pop(reading) == "CUDA_ERROR_INVALID_VALUE"
    readings["with pageable memory that the GPU can reach as argument 1"] = "CUDA_SUCCESS"
    taken = replace(refused, readings=readings)

    assert judge(taken, real.node, shipped).fails
    assert not judge(taken, relabelled(real, "HMM").node, shipped).fails


@pytest.mark.parametrize("result", ["CUDA_SUCCESS", "CUDA_ERROR_UNKNOWN", None])
def test_a_toolkit_may_have_a_function_that_no_recording_has(real, shipped, result):
    exports = real.results["sweep.Exports/libcuda"]
    added = [row(f"{table}/cuBrandNew", result) for table in ("WithContext", "InForkedChild")]
    added.append(replace(exports, readings={**exports.readings, "cuBrandNew": "exported"}))
    run = replace(real, results={**real.results, **{each.id: each for each in added}})

    assert concluded(run, shipped).exit == 0
    assert concluded(run, replace(shipped, baselines={"before": real})).exit == 0


def test_the_old_run_is_a_baseline_for_each_of_its_return_codes(cases, shipped):
    old = record.read(REAL)
    stacks = {each.name: each for each in samples.of_expectations(shipped.shipped, cases)}
    recorded = stacks[shipped.shipped.name_for(old.node.stack())].results
    today = replace(old, header=replace(old.header, devstate=__version__), results=recorded)

    def compared(baseline):
        runs = [samples.of_run(baseline, "old"), samples.of_run(today, "today")]
        return series.compare(runs, shipped)

    assert compared(old).exit == 0

    # Only the baseline can tell these, since today's run reads as recorded.
    rows = (r for r in old.results.values() if r.function and RESULT in r.readings)
    planted = {
        r.id: replace(r, readings={**r.readings, RESULT: "CUDA_ERROR_UNKNOWN"})
        for r in rows
        if not cases[r.id].undefined
    }
    found = compared(replace(old, results={**old.results, **planted}))
    assert {(c.id, c.reading) for c in found.changes if c.fails} == {(i, RESULT) for i in planted}
    assert (found.exit, len(planted) > 4500) == (1, True)


def test_a_healthy_fleet_that_goes_from_580_to_595_fails_and_drains_none(real, cases, shipped):
    stacks = {each.name: each for each in samples.of_expectations(shipped.shipped, cases)}
    old, new = (stacks[f"H200/{driver}/13.0"].results for driver in ("580.178.04", "595.45.04"))

    def side(driver, results):
        node = replace(real.node, libcuda=driver, kernel_driver=driver)
        run = replace(real, header=replace(real.header, node=node, started=driver), results=results)
        return {f"n{number}": samples.of_run(run, f"n{number}") for number in range(4)}

    before, after = side("580.178.04", {id_: old[id_] for id_ in new}), side("595.45.04", new)
    compared = fleet.compare(before, after, shipped)

    assert (compared.exit, compared.held_back) == (1, [])
    assert {each.verdict for each in compared.nodes} == {NodeVerdict.WITH_GROUP}
    assert "callbacks.IsSkippedAfterFault" in {each.id for each in compared.changes if each.fault}
