"""Cases that need more than one ordinary GPU, run on simulated nodes that have it."""

import os
from dataclasses import dataclass

import pytest

from devstate.model import catalogue, record
from devstate.model.case_index import case_for
from devstate.model.results import State

MASKS = ("index", "uuid", "prefix", "subset", "reordered")


@dataclass(frozen=True)
class Node:
    gpus: int
    peer: str = "yes"
    mode: str = ""

    def variables(self):
        return {
            "DEVSTATE_SIM_PEER": int(self.peer == "yes"),
            "DEVSTATE_SIM_COMPUTE_MODE": self.mode,
        }

    def meets(self, needs, mask):
        """Written apart from the planner, so that a case which it drops is noticed."""
        enough = self.gpus >= needs.gpus + (mask == "subset")
        return enough and needs.peer in ("", self.peer) and needs.compute_mode == self.mode


NODES = [
    *(Node(gpus, peer) for gpus in (2, 4, 8) for peer in ("yes", "no")),
    *(Node(gpus, mode="exclusive-process") for gpus in (2, 4, 8)),
]


@pytest.fixture(scope="module")
def cases(installation):
    loaded = catalogue.load(installation.probes)
    needy = [c for c in loaded if c.needs.gpus > 1 or c.needs.mig or c.needs.compute_mode]
    if os.environ.get("CI") == "true":
        assert [case.id for case in needy if case.needs.unbuilt] == []
    return [case for case in needy if not case.needs.unbuilt]


def multi_gpu_jobs(cases):
    """Each id with its case and its kind of mask. A case that sets its own mask has no repeats.

    The links have tests of their own.
    """
    for case in cases:
        if case.needs.gpus > 1 and not (case.needs.link or case.needs.real_gpu):
            yield case.id, case, ""
            for mask in MASKS if case.needs.mask is None else ():
                yield f"{case.id}[mask={mask}]", case, mask


def check(devstate, folder, gpus, keyword, variables, *more):
    flags = ("--full", "--allow-faults", "--strict", "--out", folder / "run", *more)
    variables = {"DEVSTATE_SIM_DIR": folder, **variables}
    done = devstate("check", "--simulate", gpus, "-k", keyword, *flags, env=variables)
    assert (folder / "run").exists(), done.stderr
    return done, record.read(folder / "run").results


def completed(results):
    return {r.id for r in results.values() if r.state is State.COMPLETED and r.rerun is None}


def test_every_multi_gpu_case_has_a_node_to_run_on(cases):
    jobs = list(multi_gpu_jobs(cases))

    assert len({case.id for _, case, _ in jobs}) >= 80
    assert [i for i, case, mask in jobs if not any(n.meets(case.needs, mask) for n in NODES)] == []


@pytest.mark.parametrize("node", NODES, ids=lambda n: f"{n.gpus}-{n.mode or 'peer-' + n.peer}")
def test_multi_gpu_cases_pass_under_every_mask(devstate, cases, tmp_path, node):
    keyword = "compute_mode" if node.mode else "not (gpus0 or gpus1 or DataArrives)"
    done, results = check(devstate, tmp_path, node.gpus, keyword, node.variables())

    assert done.returncode == 0, done.stdout
    jobs = {job_id: (case, mask) for job_id, case, mask in multi_gpu_jobs(cases)}
    wanted = {job_id for job_id, (case, mask) in jobs.items() if node.meets(case.needs, mask)}
    assert wanted
    assert completed(results) & jobs.keys() == wanted
    readings = {job_id: results[job_id].readings for job_id in wanted}
    assert readings == {job_id: results[jobs[job_id][0].id].readings for job_id in wanted}


def test_one_gpu_cases_read_the_same_on_any_gpu_of_a_node(devstate, tmp_path):
    keyword = "gpus1 and (mask=subset or mask=reordered or every_gpu or all_gpus)"
    done, results = check(devstate, tmp_path, 4, keyword, {})

    # Each is judged against what its case read on the real GPU.
    assert done.returncode == 0, done.stdout
    for repeat in ("[mask=subset]", "[mask=reordered]", "[gpu=3]"):
        assert any(job_id.endswith(repeat) for job_id in completed(results))


@pytest.mark.parametrize(("mode", "code"), [("exclusive-process", 0), ("prohibited", 3)])
def test_compute_mode_cases_pass(devstate, cases, tmp_path, mode, code):
    variables = Node(1, mode=mode).variables()
    done, results = check(devstate, tmp_path, 1, "compute_mode and gpus1", variables)

    # A prohibited GPU is itself a problem, whatever its cases show.
    assert done.returncode == code, done.stdout
    wanted = {c.id for c in cases if c.needs.compute_mode == mode and c.needs.gpus == 1}
    assert wanted
    assert completed(results) == wanted


def test_mig_cases_pass(devstate, cases, tmp_path):
    done, results = check(devstate, tmp_path, 4, "mig", {"DEVSTATE_SIM_MIG": 1})

    assert done.returncode == 0, done.stdout
    wanted = {case.id for case in cases if case.needs.mig}
    assert wanted
    assert wanted <= completed(results)


def test_exclusive_mode_under_mps_is_no_alarm(devstate, tmp_path):
    variables = {**Node(1, mode="exclusive-process").variables(), "DEVSTATE_SIM_MPS": 1}
    keyword = "Occupied or FreshProcessRunsKernel"
    done, results = check(devstate, tmp_path, 1, keyword, variables, "--share")

    assert done.returncode == 0, done.stdout
    assert results["init.SetDeviceFailsWhenOccupied"].state is State.NOT_RUN


def test_every_case_that_needs_other_hardware_has_its_evidence(cases, installation):
    evidence = catalogue.load_evidence(installation.evidence)
    everything = catalogue.load(installation.probes)

    assert [case.id for case in cases if not evidence.keys() & {case.id, case.table}] == []
    by_id, tables = {case.id: case for case in everything}, {case.table for case in everything}
    assert [name for name in evidence if name not in tables and not case_for(name, by_id)] == []
    supports = {text.partition(". ")[0] for text, _ in evidence.values()}
    assert supports <= {"confirmed", "confirmed in part", "documented only", "open"}


@pytest.mark.parametrize("case_id", ["peer.EnablingTwiceFails", "peer.DataArrives/From7To2"])
def test_a_case_is_explained_with_its_evidence(devstate, installation, case_id):
    _, sources = catalogue.load_evidence(installation.evidence)[case_id.partition("/")[0]]

    said = devstate("explain", case_id).stdout

    assert all(source in said for source in sources.split("; "))
