"""Looking up a library: the real cases, with made-up recordings."""

import itertools
import re
from dataclasses import replace

import pytest

from devstate.accept.fold import fold
from devstate.atlas import content, site
from devstate.diff import samples
from devstate.explain import by_id, guides, libraries, search
from devstate.explain.knowledge import Knowledge
from devstate.model import catalogue, expectations
from devstate.model.costs import MIB, Cost, Unit
from devstate.model.expectations import Expectations
from devstate.output import handles
from devstate.system import source_listing
from devstate.system.installation import CHECKOUT
from factories import node, observed, run

WAITS, COSTS = "libraries.HandleWaitsForTheDevice", "libraries.Costs"


def on(cudart, nccl, waits):
    def results(name, mib):
        readings = {"work waits": "false", "destroy waits": waits if name == "nccl" else "true"}
        costs = {"its first work": Cost(Unit.MEMORY, mib * MIB)}
        made = observed(f"{WAITS}/{name}", readings), observed(f"{COSTS}/{name}", {}, costs=costs)
        return [replace(each, loads=(name,)) for each in made]

    where = replace(node(cudart=cudart), library_versions={"nccl": nccl, "cudnn": "9.1.0"})
    return run(*results("nccl", 300), *results("cudnn", 7), on=where)


@pytest.fixture(scope="module")
def knowledge():
    recorded = Expectations()
    for each in (on("12.0", "2.18.1", "false"), on("13.0", "2.27.3", "true")):
        recorded, _ = fold(each, each.results.values(), recorded, None, "made up")
    return Knowledge(catalogue.load_tables(source_listing.folder() / "probes"), recorded)


@pytest.fixture(scope="module")
def index(knowledge):
    return search.index(knowledge)


@pytest.mark.parametrize(
    ("question", "title"),
    [
        ("NCCL", "nccl"),
        ("cudnnCreate", "cudnn"),
        ("libnvrtc", "nvrtc"),
        ("does ncclCommDestroy wait?", f"{WAITS}/nccl"),
        ("does nvJitLinkCreate block?", f"{WAITS}/nvJitLink"),
        ("does cublasLtDestroy synchronize?", f"{WAITS}/cublasLt"),
        ("does ncclCommAbort wait?", "libraries.NcclWaitsForTheDevice/ncclCommAbort"),
        ("how much memory does a cuDNN handle take?", f"{COSTS}/cudnn"),
        ("why is cudnnCreate so slow", f"{COSTS}/cudnn"),
        ("can I call cudnnCreate during a capture", "libraries.CreatingAHandleDuringCapture/cudnn"),
    ],
)
def test_a_library_leads_to_its_card_and_a_question_to_its_row(index, question, title):
    assert index.search(question)[0].title == title


def test_a_row_is_offered_after_a_guide_that_fits(index):
    first, *near = index.search("does nvrtc poison fork")

    assert first.is_guide
    assert "libraries.DriverAfterCreatingAHandle/nvrtc" in [topic.title for topic in near[:4]]


@pytest.mark.parametrize(
    "question",
    [
        "ncclAllReduce hangs and waits for the other ranks",
        "which cuDNN convolution algorithm is the fastest",
        "does cusolverDnSgetrf synchronize",
        "cudnn uses too much memory for a convolution's workspace",
        "can two threads share a cuDNN handle",
    ],
)
def test_what_one_handle_cannot_show_gets_no_answer(index, question):
    assert index.search(question)[0].is_uncovered


def test_a_row_names_its_calls_and_the_versions_of_its_own_library(knowledge):
    said = str(knowledge.statement(f"{WAITS}/nccl"))

    assert '"ncclCommDestroy waits" is true' in said
    assert re.search(r'NCCL 2\.27\.3\. On NCCL 2\.18\.1, "ncclCommDestroy waits" is false', said)
    assert "cuDNN" not in said


def test_a_table_speaks_of_no_single_rows_library_or_costs(knowledge):
    narrowed = [knowledge.case(f"{id_}/{n}") for id_ in (WAITS, COSTS) for n in ("cudnn", "nccl")]
    two_rows = replace(knowledge, tables=catalogue.tables_of(narrowed))

    assert not re.search(r"9\.1\.0|MiB", f"{two_rows.statement(WAITS)} {two_rows.statement(COSTS)}")


def test_a_card_opens_with_its_own_costs_and_has_each_of_its_rows(knowledge):
    rows, others = libraries.answer(libraries.Library("nccl"), knowledge).sections

    assert "NCCL 2.27.3, its first ncclAllReduce takes 300 MiB" in rows.lines[0].text
    assert {line.case for line in rows.lines} == {
        id_ for table in knowledge.tables.values() for id_ in table if id_.endswith("/nccl")
    }
    assert any(line.case.startswith("libraries.AllReduceSums") for line in others.lines)


def test_a_card_says_first_what_its_calls_do_on_every_recorded_stack(knowledge):
    cudnn, nccl = (libraries.answer(libraries.Library(n), knowledge) for n in ("cudnn", "nccl"))

    assert cudnn.summary[0].startswith("cudnnDestroy waits for the device.")
    assert "waits" not in nccl.summary[0]


def test_each_effect_on_a_card_is_read_from_a_real_recording():
    tables = catalogue.load_tables(source_listing.folder() / "probes")
    real = Knowledge(tables, expectations.load(CHECKOUT / "expected", deferred=["sweep"]))

    for verb, table, reading, value in itertools.chain(*libraries._EFFECTS.values()):
        rows = tables[f"libraries.{table}"]
        assert any(real.values(row, reading) == [value] for row in rows), verb


def test_a_history_has_the_costs_of_each_stack(knowledge):
    lines = by_id.history("Recorded", f"{COSTS}/cudnn", knowledge.recorded)

    assert sum(line.endswith("its first work takes 7 MiB") for line in lines) == 2


def test_the_atlas_has_the_card_and_tells_values_apart_by_the_library(knowledge):
    cases = {c.id: c for c in catalogue.cases_of(knowledge.tables) if c.table in (WAITS, COSTS)}
    stacks = samples.of_expectations(knowledge.recorded, cases)
    pages = site.render(content.gather(cases.values(), [], stacks, []))
    row_page = site.page_of(f"{WAITS}/nccl")

    assert 'href="api/nccl.html"' in pages["functions.html"]
    assert f'href="../{row_page}"' in pages["api/nccl.html"]
    assert "300 MiB" in pages["api/nccl.html"]
    assert "<small>NCCL 2.18.1</small>" in pages[row_page]


def test_the_named_calls_and_tables_are_those_of_the_cases(knowledge):
    folder = CHECKOUT / "cases/libraries"
    code = "".join(file.read_text() for file in folder.rglob("*.h"))

    assert handles.CALLS.keys() == {file.stem for file in folder.glob("rows/*.h")}
    assert all(f"{call}(" in code for calls in handles.CALLS.values() for call in calls)
    assert guides.row_cues().keys() <= knowledge.tables.keys()
