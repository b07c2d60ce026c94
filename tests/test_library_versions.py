"""An optional library's version is part of the stack of the cases that load it, and of no other."""

import json
import shutil
import sys
from dataclasses import replace

import pytest

import stand_in_libraries
from devstate.accept.fold import fold
from devstate.diff import samples, series
from devstate.judging.cause import Component, step_title
from devstate.judging.judge import judge
from devstate.matrix import cache
from devstate.model import catalogue, record, schema
from devstate.model.catalogue import Case, Needs
from devstate.model.ending import CLEAN
from devstate.model.expectations import Expectations
from devstate.model.results import State
from devstate.probing.interpret import interpret, not_run
from devstate.probing.plan import Job
from devstate.system.child import Ended
from devstate.system.installation import CHECKOUT
from factories import criteria, node, observed, run
from stand_in_libraries import CASE

NAME = "T1/580.1.2/13.0"
PLAIN = observed("a.Plain", {"x": "1"})
OF_NCCL = observed("a.Nccl", {"x": "1"}, loads=("nccl",))
OF_CURAND = observed("a.Curand", {"x": "1"}, loads=("curand",))
ALL = (PLAIN, OF_NCCL, OF_CURAND)
OLD = node(library_versions={"curand": "10.4.0", "nccl": "2.28.9"})
NEW = node(library_versions={"curand": "10.4.0", "nccl": "2.29.2"})


def changed(result):
    return replace(result, readings={**result.readings, "x": "2"})


def accepted(on, results=ALL, into=None):
    return fold(run(*results, on=on), results, into or Expectations(), None, "")[0]


def test_a_record_of_another_version_excuses_only_the_cases_that_load_it():
    recorded = criteria(accepted(OLD))
    judged = [judge(changed(result), NEW, recorded) for result in ALL]
    assert [each.fails for each in judged] == [True, False, True]
    assert judged[1].findings[0].is_unjudged
    assert judge(changed(OF_NCCL), OLD, recorded).fails


def test_a_baseline_of_another_version_is_compared():
    assert judge(changed(OF_NCCL), NEW, criteria(baseline=run(*ALL, on=OLD))).fails


@pytest.mark.parametrize(("recorded", "checked"), [(node(), NEW), (OLD, node())])
def test_a_version_that_is_not_known_excuses_nothing(recorded, checked):
    judged_by = criteria(accepted(recorded))
    assert not judge(OF_NCCL, checked, judged_by).findings
    assert judge(changed(OF_NCCL), checked, judged_by).fails


def test_accept_adds_the_versions_to_a_recorded_stack():
    assert accepted(OLD, into=accepted(node())).stacks == {NAME: OLD.stack()}


def test_another_version_gets_a_stack_for_its_own_cases_alone():
    both = accepted(NEW, (PLAIN, changed(OF_NCCL), OF_CURAND), accepted(OLD))

    assert [id_ for id_, records in both.cases.items() if len(records) > 1] == [OF_NCCL.id]
    assert both.stacks[NAME] == OLD.stack()
    for on, usual, odd in ((OLD, OF_NCCL, changed(OF_NCCL)), (NEW, changed(OF_NCCL), OF_NCCL)):
        assert not judge(usual, on, criteria(both)).findings
        assert judge(odd, on, criteria(both)).fails


def causes(before, after):
    runs = run(*ALL, on=before), run(*map(changed, ALL), on=after)
    found = series.compare(list(map(samples.of_run, runs, "ab")), criteria())
    return {change.id: change.cause for change in found.changes}


def test_only_a_case_that_loads_a_library_can_follow_it():
    found = causes(OLD, NEW)
    assert list(map(step_title, found[OF_NCCL.id].steps)) == ["NCCL 2.28.9 → 2.29.2"]
    assert found[PLAIN.id].is_unsteady
    assert found[OF_CURAND.id].is_unsteady

    found = causes(OLD, replace(NEW, libcuda="595.1"))
    assert found[OF_NCCL.id].candidates == (Component.DRIVER, Component.NCCL)
    assert found[PLAIN.id].follows == (Component.DRIVER,)
    assert causes(node(), replace(NEW, libcuda="595.1"))[OF_NCCL.id].follows == (Component.DRIVER,)


def test_a_case_loads_what_its_library_links():
    result = not_run(Job(Case("a.B", "", Needs(loads=("cusparse",)))), "")
    assert result.loads == ("cusparse", "nvJitLink")


def test_an_unknown_library_is_refused():
    with pytest.raises(schema.Malformed, match="nccl"):
        catalogue.parse_needs([("loads", "NCCL")])


@pytest.mark.parametrize(("loads", "state"), [(("nccl",), State.BROKEN), ((), State.COMPLETED)])
def test_a_case_that_loads_another_file_than_was_discovered_is_broken(loads, state):
    events = (
        {"event": "library", "name": "libnccl", "path": "/b/libnccl.so.2"},
        {"event": "start"},
        {"event": "reading", "kind": "observed", "name": "x", "value": "1"},
        {"event": "end"},
    )
    job, on = Job(Case("a.B", "", Needs(loads=loads))), node(libraries={"libnccl": "/a"})
    assert interpret(job, Ended(CLEAN, events), on).state is state


@pytest.fixture
def linked(rig):
    return stand_in_libraries.nccl(rig.folder / "linked (a)", 22809)


@pytest.fixture
def check(rig, linked):
    stand_in_libraries.probes(rig.build / "probes/own", linked)
    return lambda *words, **env: rig.check(
        "--id", CASE, "--id", "script.Observes/a", *words, env={"SCRIPT_a": "x", **env}
    )


def test_the_version_is_that_of_the_file_that_the_probe_loads(rig, check, linked):
    check("--out", rig.out)
    found = record.read(rig.out).node
    assert found.library_versions == {"nccl": "2.28.9"}
    assert found.libraries["libnccl"] == str(linked)

    newer = stand_in_libraries.nccl(rig.folder / "newer", 22902)
    code, output = check("--baseline", rig.out, LD_LIBRARY_PATH=newer.parent)
    assert code == 1
    assert "follows NCCL: changed between 2.28.9 (0) and 2.29.2 (1)" in output


def test_a_library_that_no_selected_case_loads_is_not_asked(rig, check):
    rig.check("--id", "script.Observes/a", "--out", rig.out)
    assert record.read(rig.out).node.library_versions == {}


def test_a_missing_library_costs_only_its_own_cases(rig, check, tmp_path):
    """Under a name that the system's own NCCL cannot stand in for."""
    gone = stand_in_libraries.nccl(tmp_path / "gone", 22809, "libnccl.so.99")
    (stand_in_libraries.probes(tmp_path / "other", gone) / "a").replace(rig.build / "probes/own/a")
    gone.unlink()

    check("--out", rig.out)

    assert rig.results()[CASE].reason == "needs libnccl.so.99"
    assert rig.results()["script.Observes/a"].ran


def test_doctor_shows_the_versions(rig, check):
    doctor = (sys.executable, CHECKOUT / "devstate", "doctor", "--simulate", 1)
    assert json.loads(rig.finish(rig.spawn(*doctor, "--json"))[1])["library_versions"] == {
        "nccl": "2.28.9"
    }
    assert "2.28.9" in rig.finish(rig.spawn(*doctor))[1]


@pytest.fixture
def matrix(rig, check):
    def run(*libraries, ids=(CASE, "script.Promises/a")):
        words = ("--simulate", 1, "--cases", rig.cases, *(f"--id={each}" for each in ids))
        where = ("--cache", rig.folder / "cache", "--out", rig.folder / "runs")
        command = (sys.executable, CHECKOUT / "devstate", "matrix", *words, *where)
        return rig.finish(rig.spawn(*command, "--library", *libraries, env={"SCRIPT_a": "x"}))

    return run


def test_matrix_swaps_a_library_and_names_it_as_the_cause(rig, matrix):
    wheel = cache.wheel_of("nccl").value
    stand_in_libraries.nccl(rig.folder / f"cache/{wheel}-2.29.2", 22902)

    code, output = matrix("nccl=installed", "nccl=2.29")

    runs = {path.stem: record.read(path) for path in (rig.folder / "runs").iterdir()}
    assert {name: each.node.library_versions["nccl"] for name, each in runs.items()} == {
        "runtime-installed_driver-installed_nccl-installed": "2.28.9",
        "runtime-installed_driver-installed_nccl-2.29.2": "2.29.2",
    }
    assert code == 1
    assert "follows NCCL" in output


def test_two_releases_that_read_alike_pass(rig, matrix):
    alike = stand_in_libraries.nccl(rig.folder / "older", 2708)

    assert matrix("nccl=installed", f"nccl={alike.parent}")[0] == 0

    runs = map(record.read, (rig.folder / "runs").iterdir())
    assert {each.node.library_versions["nccl"] for each in runs} == {"2.28.9", "2.7.8"}


def test_a_library_that_the_probes_pass_over_is_bad_input(rig, matrix):
    other_major = stand_in_libraries.nccl(rig.folder / "next", 30000, "libnccl.so.3")
    assert matrix("nccl=installed", f"nccl={other_major.parent}")[0] == 2


def test_a_library_that_no_selected_case_loads_is_bad_input(matrix, linked):
    assert matrix(f"nccl={linked.parent}", ids=["script.Promises/a"])[0] == 2


def test_a_library_whose_cases_do_not_run_gives_no_answer(rig, matrix, linked):
    shutil.rmtree(rig.build / "probes/own")
    stand_in_libraries.probes(rig.build / "probes/own", linked, [["gpus", "2"]])
    newer = stand_in_libraries.nccl(rig.folder / "newer", 22902)

    assert matrix("nccl=installed", f"nccl={newer.parent}")[0] == 3
