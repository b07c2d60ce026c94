"""A case's answer is one sentence, which the recordings bear out on the versions that it names."""

import re

import pytest

from devstate.explain import cards, effects
from devstate.explain.knowledge import Knowledge
from devstate.model import catalogue, expectations, functions, grounds
from devstate.model.catalogue import Case
from devstate.model.expectations import Expectations, Record
from devstate.model.functions import Api, Function
from devstate.model.grounds import Ground
from devstate.model.ids import function_of
from devstate.model.results import SIGNATURE
from devstate.model.waits import Trait
from devstate.system import source_listing
from devstate.system.installation import Installation
from factories import crashed, kept, node, observed, violated
from made_up_sweep import row

CLAIM = "It is kept. Libraries rely on that."


def made_up(comment, by_stack, unrun=(), evidence=None, **declared):
    """`by_stack` has the results of each runtime, or of each `driver/runtime`."""
    stacks, records = {}, {}
    for name, results in by_stack.items():
        driver, _, cudart = name.rpartition("/")
        stacks[name] = node(driver or "580.1", cudart=cudart).stack()
        for result in results:
            records.setdefault(result.id, {})[name] = Record(result.readings)
    claim, rests_on = grounds.split(comment)
    ids = [id_ for id_ in (*records, *unrun) if "[" not in id_]
    cases = [Case(id_, claim, grounds=rests_on, **declared) for id_ in ids]
    return Knowledge(
        catalogue.tables_of(cases), Expectations(stacks, records), evidence=evidence or {}
    )


def statement(wanted, *arguments, **options):
    return made_up(*arguments, **options).statement(wanted)


def reads(**values):
    return [observed("a.B", values)]


def test_grounds_are_read_from_the_end_of_a_comment():
    assert grounds.split("So. Rests on: a b = c d; [X, Y*] e = f...") == (
        "So.",
        (Ground("a b", "c d"), Ground("e", "f...", ("X", "Y*"))),
    )


@pytest.mark.parametrize("comment", ["So.", "So. Rests on: the allocator; a = b", "Rests on: luck"])
def test_a_comment_without_grounds_is_all_claim(comment):
    assert grounds.split(comment) == (comment, ())


def test_a_claim_holds_on_the_versions_that_read_its_grounds():
    values = {"11.8": "yes", "12.0": "no", "12.4": "yes", "12.9": "yes", "13.0": "yes"}
    by_stack = {cudart: reads(kept=value, other=cudart) for cudart, value in values.items()}
    said = statement("a.B", f"{CLAIM} Rests on: kept = yes", by_stack)

    assert (said.sentence, said.detail) == ("It is kept.", "Libraries rely on that.")
    assert said.versions == (
        'Seen on runtimes 11.8 and 12.4 to 13.0 with driver 580. On runtime 12.0, "kept" is no.'
    )


@pytest.mark.parametrize("other", [violated("a.B"), crashed("a.B")])
def test_a_promise_does_not_hold_on_a_driver_where_its_case_ends_badly(other):
    by_stack = {"580.1/13.0": [kept("a.B")], "595.1/13.0": [other]}
    said = statement("a.B", CLAIM, by_stack, documented=("a header",))

    assert said.versions.startswith("Seen on runtime 13.0 with driver 580. On driver 595, ")


def test_a_stack_that_did_not_take_a_reading_says_nothing_of_it():
    by_stack = {"11.8": reads(other="1"), "13.0": reads(kept="yes")}
    said = statement("a.B", f"{CLAIM} Rests on: kept = yes", by_stack)

    assert said.versions == "Seen on runtime 13.0 with driver 580."


@pytest.mark.parametrize(
    "comment", ["Is it kept?", f"{CLAIM} Rests on: kept = yes", f"{CLAIM} Rests on: gone = no"]
)
def test_a_claim_that_no_recording_bears_out_gives_way_to_the_readings(comment):
    said = statement("a.B", comment, {"13.0": reads(kept="no")})

    assert (said.sentence, said.is_claim) == ('For this case, "kept" is no.', False)


def test_a_table_holds_where_every_row_reads_its_own_grounds():
    def rows(pool):
        return [observed("a.T/Plain", {"use": "fails"}), observed("a.T/Pool", {"use": pool})]

    comment = f"{CLAIM} Rests on: use = fails; [Po*] use = works"
    by_stack = {"11.8": rows("fails"), "13.0": rows("works")}

    assert statement("a.T", comment, by_stack, unrun=["a.T/Peer"]).versions == (
        'Seen on runtime 13.0 with driver 580. On runtime 11.8, "use" is fails for Pool.'
        " Its row Peer has never run on hardware."
    )
    assert statement("a.T/Plain", comment, by_stack).sentence == 'For Plain, "use" is fails.'


def test_a_repeat_has_its_own_answer():
    results = [*reads(kept="yes"), observed("a.B[mask=uuid]", {"kept": "no"})]
    said = statement("a.B[mask=uuid]", f"{CLAIM} Rests on: kept = yes", {"13.0": results})

    assert not said.is_claim


def test_a_claim_is_not_the_answer_of_a_repeat_with_no_gpu():
    results = [kept("a.B"), observed("a.B[mask=none]", {"first failure": "no device"})]
    said = statement("a.B[mask=none]", CLAIM, {"13.0": results}, documented=("a header",))

    assert said.sentence == 'For this case, "first failure" is no device.'


def test_a_value_of_one_gpu_model_names_the_model(shipped):
    said = shipped.statement("enumeration.PropertyAgreesBetweenApis/l2CacheSize")

    assert re.fullmatch(r"Seen on NVIDIA H200, .* On NVIDIA H100.*", said.versions)


def test_a_swept_table_counts_what_its_calls_do():
    revives = {"revives the primary context": "true"}
    results = [row("AfterReset/cuA", **revives), row("AfterReset/cuB"), row("AfterReset/cuC", None)]

    assert statement("sweep.AfterReset", "What?", {"13.0": results}).sentence == (
        "Of 3 calls after a reset, with null handles, 2 succeed, 1 revives the primary context"
        " and 1 crashes with SIGSEGV."
    )


def test_a_case_that_never_ran_says_so_first_with_what_supports_it():
    evidence = {"a.B": ("documented only. The header says so.", "cuda.h")}
    said = statement("a.B", CLAIM, {}, unrun=["a.B"], evidence=evidence)

    assert str(said) == "Never run on hardware, and only the documentation supports it. It is kept."


QUESTION = re.compile(r".*\?|(Whether|What|Which|How) |.*, whether the ")


@pytest.fixture(scope="module")
def shipped():
    installation = Installation(source_listing.folder())
    return Knowledge(
        catalogue.load_tables(installation.probes),
        expectations.load(installation.expected),
        functions.load(installation.probes),
        evidence=catalogue.load_evidence(installation.evidence),
    )


def test_no_shipped_answer_is_a_question(shipped):
    ids = [
        *shipped.tables,
        *(id_ for table in shipped.tables.values() for id_ in sorted(table)[::20]),
    ]

    assert [id_ for id_ in ids if QUESTION.match(shipped.statement(id_).sentence)] == []


def test_the_recordings_bear_out_every_written_claim(shipped):
    """If not, state what now happens in the case's comment, and name the readings that show it."""
    written = (id_ for id_, table in shipped.tables.items() if not table.is_swept)

    unclaimed = {table for table in written if not shipped.statement(table).is_claim}
    assert unclaimed == shipped.recorded.costs.keys() & shipped.tables.keys()


def test_the_grounds_of_a_case_that_never_ran_name_readings_that_it_takes(shipped):
    unrun = (each.first for id_, each in shipped.tables.items() if not shipped.statement(id_).ran)
    named = [(case, ground.reading) for case in unrun for ground in case.grounds]

    assert named
    assert [(case.id, reading) for case, reading in named if f'"{reading}"' not in case.code] == []


def test_every_card_opens_with_its_function_and_the_versions(shipped):
    for function in shipped.functions.values():
        said = cards.opening(function, shipped)
        is_recorded = any(shipped.readings(f"{functions.CONTROL}/{function.name}"))

        assert said.startswith(f"{function.name} ")
        assert ("Seen on" in said) == is_recorded, said
        assert not re.search(r"\b[0-9a-f]{8}\b", said), "it shows the hash of the prototype"


@pytest.mark.parametrize("name", ["cudaMemcpyBatchAsync", "cuMemcpy3DBatchAsync", "cudaFreeAsync"])
def test_a_call_that_a_capture_survives_but_refuses_is_not_called_safe(shipped, name):
    card = cards.answer(shipped.functions[name], shipped)
    said = {line.label: line.text for section in card.sections for line in section.lines}

    assert "refused" in card.summary[0]
    assert "refused" in said["in global mode"]


def test_a_stack_with_fewer_rows_repeats_no_exception_on_a_card(shipped):
    opening = cards.opening(shipped.functions["cudaGetDriverEntryPoint"], shipped)

    assert opening.count("returns cudaErrorInvalidValue with a context") == 1


def test_a_changed_prototype_is_a_change(shipped):
    by_row = shipped.recorded.ever_read("sweep", SIGNATURE)
    changed = {function_of(id_) for id_, values in by_row.items() if len(values) > 1}

    assert len(changed) > 20
    for name in changed & shipped.functions.keys():
        sections = cards.answer(shipped.functions[name], shipped).sections
        assert any("prototype" in line.text for each in sections for line in each.lines), name


def test_a_card_opens_with_what_the_call_waits_for_and_since_when():
    def on(waits):
        return [row("WithContext/cuFree"), row("WaitsFor/cuFree", **{Trait.DEVICE.reading: waits})]

    knowledge = made_up("", {"12.0": on("false"), "12.4": on("true"), "13.0": on("true")})
    card = cards.answer(Function("cuFree", Api.DRIVER), knowledge)

    assert card.summary[0].startswith(
        f"cuFree {Trait.DEVICE.words}. Seen on runtimes 12.4 and 13.0"
    )
    assert card.sections[0].lines[1].text.startswith("From runtime 12.4, it waits")


def test_the_card_of_a_copy_leads_to_the_other_kinds_of_memory():
    returns = row("WaitsFor/cuMemcpy", **{Trait.DEVICE.reading: "false"})
    results = [row("WithContext/cuMemcpy"), returns, kept("waits.Copy")]
    card = cards.answer(Function("cuMemcpy", Api.DRIVER), made_up(CLAIM, {"13.0": results}))

    assert "kind of memory" in card.summary[0]
    assert "waits.Copy" in card.sections[0].lines[1].text


def test_the_card_of_a_call_that_waits_now_and_then_opens_with_that():
    results = [
        row("WithContext/cuMake"),
        row("WaitsFor/cuMake", **{Trait.DEVICE.reading: "false"}),
        row("FirstWait/cuMake", **{"first waits at call": "35"}),
    ]

    assert "call 35" in cards.opening(
        Function("cuMake", Api.DRIVER), made_up("", {"13.0": results})
    )


def test_a_card_tells_what_a_valid_call_does_by_the_names_of_its_parameters():
    readings = {
        "result": "CUDA_SUCCESS",
        "output 1": "fresh",
        "output 1 flags": "1",
        "changes": "argument 2 size=8",
        "with pool memory as argument 2": "output 1=fresh",
        "with pinned memory as argument 2": "CUDA_ERROR_INVALID_VALUE",
    }
    function = Function("cuMake", Api.DRIVER, "CUresult cuMake(CUthing* made, void* from)")

    assert [(line.label, line.text) for line in effects.lines(function, [readings])] == [
        ("writes", "a new handle or address to made"),
        ("changes", "from size = 8"),
        ("takes", "pool memory as from"),
        ("refuses", "pinned memory as from"),
    ]
