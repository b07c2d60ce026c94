"""`devstate explain`, and finding a case by its id."""

import pytest

import factories
from devstate.explain.by_id import history
from devstate.model import expectations
from devstate.model.catalogue import Case, Needs
from devstate.model.errors import BadInput
from devstate.model.expectations import Expectations, Record
from devstate.model.results import NOT_TAKEN, OUTCOME
from devstate.output import lookup

CASES = [
    Case("reset.FreesMemory", "", Needs(gpus=1, masks="core", every_gpu=True)),
    Case("calls.First/cudaFree", ""),
    Case("calls.First/cudaMalloc", ""),
]
REPEAT = "primary.EveryRetainGivesTheSameContext[mask=uuid]"


def recorded(case_id):
    stacks = {name: factories.node(cudart=name).stack() for name in ("13.0", "12.10", "12.4")}
    records = {
        "13.0": Record({OUTCOME: "completed", "active": "true", "new": "1"}, "on \x1b[1mpurpose"),
        "12.10": Record({OUTCOME: "completed", "active": "true"}),
        "12.4": Record({OUTCOME: "completed", "active": "false"}),
    }
    return Expectations(stacks, {case_id: records})


@pytest.mark.parametrize(
    "wanted", ["calls.First/cudaFree", "reset.FreesMemory[mask=none]", "reset.FreesMemory[gpu=7]"]
)
def test_rows_and_repeats_are_found(wanted):
    assert lookup.find(wanted, CASES).id == wanted


@pytest.mark.parametrize(
    ("wanted", "hint"),
    [
        ("reset.FreeMemory", "did you mean reset.FreesMemory?"),
        ("cudamalloc", "did you mean calls.First/cudaMalloc?"),
        ("reset.FreesMemory[mask=uid]", "did you mean reset.FreesMemory[mask=uuid] or"),
        ("calls.First/cudaFree[mask=uuid]", "did you mean calls.First/cudaFree?"),
        ("calls.First", "such as calls.First/cudaFree"),
        ("zzz", "`devstate list`"),
        ("", "`devstate list`"),
    ],
)
def test_an_unknown_id_gets_its_near_misses(wanted, hint):
    with pytest.raises(BadInput) as refusal:
        lookup.find(wanted, CASES)
    assert hint in str(refusal.value)


def test_history_runs_from_the_oldest_stack():
    assert list(history("Recorded", "a.B", recorded("a.B"))) == [
        "",
        "Recorded on 12.4, 12.10, 13.0",
        f"  {OUTCOME} = completed",
        "  active differs:",
        "    false  on 12.4",
        "    true  on 12.10, 13.0",
        "  new differs:",
        f"    {NOT_TAKEN}  on 12.4, 12.10",
        "    1  on 13.0",
        "  known on 13.0: on \x1b[1mpurpose",
    ]
    assert list(history("Recorded", "a.Other", recorded("a.B"))) == ["", "Recorded on no stack"]


def test_a_repeat_is_explained_with_its_history(devstate, tmp_path):
    for name, text in expectations.files_of(recorded(REPEAT)).items():
        (tmp_path / name).write_text(text)
    done = devstate("explain", REPEAT, "--expected", tmp_path)
    assert done.returncode == 0
    said = " ".join(done.stdout.split())
    for part in (
        "A device has one primary context in a process",
        "kinds documented promised in cuda.h: Primary Context Management",
        "needs a GPU a mask of UUIDs",
        f"check --id '{REPEAT}'",
        "PROBE(primary, EveryRetainGivesTheSameContext,",
        "active differs: false on 12.4 true on 12.10, 13.0",
        r"known on 13.0: on \x1b[1mpurpose",
    ):
        assert part in said


def test_a_table_is_explained_with_its_rows(devstate):
    said = devstate("explain", "visibility.Grammar").stdout
    assert "symptoms    A framework parses the mask unlike the driver\n" in said
    assert "\n  visibility.Grammar/PciBusId\n" in said


@pytest.mark.parametrize(
    ("case_id", "line"),
    [
        ("reset.SparesCurrentUserContext", "  only with CUDA 12.5 or newer"),
        ("visibility.IndexIsThatOfNvidiaSmi", "  only with GPUs of one model"),
        ("init.CuInitRefusesFlags", "implied in  cuda.h: cuInit"),
        ("two_contexts.HostQueryOfForeignEvent", "varies with CUDA_LAUNCH_BLOCKING"),
    ],
)
def test_the_limits_of_a_claim_are_explained(devstate, case_id, line):
    assert line in devstate("explain", case_id).stdout.splitlines()


@pytest.mark.parametrize("command", ["explain", "repro"])
def test_an_unknown_id_is_bad_input(devstate, command):
    done = devstate(command, "visibility.Gramar/Uuid\n")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "did you mean visibility.Grammar/Uuid" in done.stderr
