"""The guides agree with the recordings, and questions lead to them."""

from dataclasses import replace

import pytest

from devstate.explain import guides, search, terminal
from devstate.model import catalogue
from devstate.model.case_index import case_for
from devstate.model.results import OUTCOME
from factories import node, observed, run
from field_questions import NO_CASE, QUESTIONS
from made_up_sweep import recorded

GUIDES = guides.load()
CLAIMS = [(guide.name, claim) for guide in GUIDES for claim in guide.claims]
FIRST_SCREEN = 12


def contradicted(stacks):
    """By guide and claim, what which stack read instead."""
    found = {(name, claim): claim.contradictions(stacks) for name, claim in CLAIMS}
    return {key: instead for key, instead in found.items() if instead}


def test_no_recording_contradicts_a_guide(knowledge):
    assert contradicted(knowledge.recorded) == {}


def test_any_claim_is_contradicted_once_one_stack_reads_otherwise(knowledge):
    shipped = knowledge.recorded
    for name, claim in CLAIMS:
        for stack, _ in [*claim.readings(shipped)][:1]:
            records = shipped.cases[claim.case]
            readings = {**records[stack].readings, claim.reading or OUTCOME: "something else"}
            altered = {**records, stack: replace(records[stack], readings=readings)}

            found = contradicted(replace(shipped, cases={claim.case: altered}))

            assert found[name, claim] == {stack: "something else"}


def test_a_claim_rests_on_a_recording_or_on_a_case_that_is_known_to_be_untried(knowledge):
    cases = {case.id: case for case in catalogue.cases_of(knowledge.tables)}
    for name, claim in CLAIMS:
        assert case_for(claim.case, cases), name
        if not any(claim.readings(knowledge.recorded)):
            assert claim.case in knowledge.evidence and not claim.side, (name, claim)


@pytest.mark.parametrize(
    ("line", "runtimes"),
    [
        ("init.Makes: made = true", ["11.8"]),
        ("init.Makes from runtime 12.0: made = true", []),
        ("init.Makes from runtime 11.8: made = true", ["11.8"]),
        ("init.Makes before runtime 12.0: made = false", []),
        ("init.Makes before runtime 12.1: made = false", ["12.0"]),
        ("init.Makes from driver 999: made = false", []),
        ("init.Makes before driver 999: made = false", ["12.0"]),
        ("init.Makes: misspelt = true", ["11.8", "12.0"]),
    ],
)
def test_a_claim_speaks_only_of_its_versions(line, runtimes):
    made = {"11.8": "false", "12.0": "true"}
    stacks = recorded(
        *(run(observed("init.Makes", {"made": made[each]}), on=node(cudart=each)) for each in made)
    )
    found = guides.claim(line).contradictions(stacks)

    assert sorted(stacks.stacks[name].cudart for name in found) == runtimes


def test_a_guide_opens_with_its_answer_and_what_to_do_and_counts_its_untried_cases(knowledge):
    for guide in GUIDES:
        lines = [*terminal.answer(guides.answer(guide, knowledge), everything=False)]
        opening = "".join("".join(lines[:FIRST_SCREEN]).split())
        untried = [case for case in guide.cases if not any(knowledge.readings(case))]

        assert all(text.replace(" ", "") in opening for text in (guide.answer, guide.advice))
        assert any(f"of which {len(untried)} never ran" in each for each in lines) == bool(untried)


def test_a_question_gets_its_guide_or_none_but_never_another_answer(index):
    def answer(question):
        first = index.search(question)[0]
        return NO_CASE if first.is_uncovered else getattr(first.subject, "name", first.title)

    missed = {each: got for each, guide in QUESTIONS.items() if (got := answer(each)) != guide}

    assert {question: got for question, got in missed.items() if got != NO_CASE} == {}
    assert len(missed) <= len(QUESTIONS) // 16


def test_no_phrase_of_a_cue_is_only_fillers(index):
    assert all(all(part) for cues in index.cues.values() for cue in cues for part in cue)


@pytest.mark.parametrize(
    "question", ["is the memory from cudaMalloc aligned", "cudaMemcpy2D pitch for a video frame"]
)
def test_a_question_that_merely_names_a_function_does_not_get_its_card(index, question):
    first, *near = index.search(question)

    assert first.subject == search.UNKNOWN
    assert any(topic.title in question.split() for topic in near)
