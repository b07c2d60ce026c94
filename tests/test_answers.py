"""`explain` for an error, a function or a few words."""

from dataclasses import replace

import pytest

from devstate.explain import cards, errors, guides, search, vocabulary
from devstate.explain.knowledge import Knowledge
from devstate.model.catalogue import Case, Symptom, cases_of, tables_of
from devstate.model.functions import Api, Function
from factories import kept, node, observed, run
from made_up_sweep import recorded

GONE, INVALID = "CUDA_ERROR_CONTEXT_IS_DESTROYED", "CUDA_ERROR_INVALID_VALUE"
ALLOCATE = Function("cuMemAlloc", Api.DRIVER, "CUresult cuMemAlloc_v2(CUdeviceptr* p, size_t n)")


def made_up():
    def on(cudart):
        first = {
            "result": "CUDA_SUCCESS",
            "creates the primary context": str(cudart > "12").lower(),
        }
        return run(
            observed("errors.DriverMessages", {GONE: "709: it is gone", INVALID: "1: bad value"}),
            observed("errors.RuntimeMessages", {"cudaErrorGone": "709: it is gone"}),
            observed("sweep.AsFirstCall/cuMemAlloc", first),
            observed("sweep.AfterReset/cuMemAlloc", {"result": GONE}),
            observed("sweep.AfterReset/cuMemFree", {"result": INVALID}),
            observed("sweep.ZeroArguments/cuMemFree", {"result": INVALID}),
            kept("reset.Held"),
            observed("reset.Broken", {"worked": "true"}),
            observed("libraries.Late", {"create": "CUBLAS_STATUS_NOT_INITIALIZED"}),
            on=node(cudart=cudart),
        )

    stacks = recorded(on("11.8"), on("13.0"))
    stated = {
        "reset.Held": {"code": f"EXPECT_EQ(cuMemAlloc(&p, 1), {GONE});"},
        "reset.Broken": {"code": f"EXPECT_EQ(call(), {INVALID});"},
        "reset.NeverRan": {"code": f"EXPECT_EQ(call(), {INVALID});"},
        "sweep.AfterReset/cuMemAlloc": {"symptoms": ("Stale",)},
        "sweep.ZeroArguments/cuMemFree": {"undefined": ("nothing defines it",)},
    }
    cases = [Case(id_, "A claim.", **stated.get(id_, {})) for id_ in {**stacks.cases, **stated}]
    return Knowledge(
        tables_of(cases), stacks, {ALLOCATE.name: ALLOCATE}, {"Stale": Symptom("Make it anew.")}
    )


def situations(knowledge, number):
    [error] = [each for each in errors.known(knowledge) if each.number == number]
    answer = errors.answer(error, errors.sightings(knowledge), knowledge)
    return [(s.title, s.fix, [line.case for line in s.lines]) for s in answer.sections]


def test_both_apis_share_a_number_and_another_librarys_error_has_none():
    assert errors.known(made_up()) == [
        errors.Error(1, (INVALID,), ("bad value",)),
        errors.Error(709, ("cudaErrorGone", GONE), ("it is gone",)),
        errors.Error(None, ("CUBLAS_STATUS_NOT_INITIALIZED",)),
    ]


def test_an_error_has_its_situations_with_their_fixes():
    assert situations(made_up(), 709) == [
        ("Seen in these cases", "", ["reset.Held"]),
        ("Stale", "Make it anew.", ["sweep.AfterReset/cuMemAlloc"]),
    ]


def test_an_error_is_not_put_down_to_a_promise_that_was_not_seen_or_to_a_null_handle():
    assert situations(made_up(), 1) == [
        ("Seen in these cases", "", ["sweep.ZeroArguments/cuMemFree"]),
        (errors.NO_START, "", []),
    ]


def test_a_card_says_only_what_was_recorded_and_when_it_changed():
    sections = cards.answer(ALLOCATE, made_up()).sections
    said = {line.label or line.case: line.text for each in sections for line in each.lines}

    assert said == {
        "works": "yes",
        "makes a context": "yes; on runtime 11.8: no",
        "after a reset, with null handles": f"no, {GONE}",
        "sweep.AsFirstCall/cuMemAlloc": "From runtime 13.0, unlike 11.8, it creates the primary"
        " context (as the first call of a process).",
        "reset.Held": "A claim. Seen on runtimes 11.8 and 13.0 with driver 580.",
    }


def test_a_function_that_never_ran_has_no_answers():
    excluded = replace(ALLOCATE, name="cuGLInit", excluded="needs a display")
    answer = cards.answer(excluded, made_up())

    assert (answer.summary[0], answer.sections) == (
        "cuGLInit is not recorded, as the sweep leaves it out: needs a display.",
        [],
    )


def test_every_symptom_has_a_fix_and_a_case(knowledge):
    cases = cases_of(knowledge.tables)
    assert {text for case in cases for text in case.symptoms} == {*knowledge.symptoms}
    assert all(each.fix and each.other_words for each in knowledge.symptoms.values())


def test_a_symptom_leads_to_its_own_fix_and_to_a_written_case_if_it_has_one(knowledge, index):
    cases = cases_of(knowledge.tables)
    written = {case.symptoms[0] for case in cases if case.symptoms and not case.function}
    for symptom in knowledge.symptoms:
        first = index.search(symptom)[0]
        if not first.is_guide:
            assert first.symptom == symptom
            assert bool(first.subject.function) == (symptom not in written), symptom


def test_every_recorded_error_is_found_by_number_name_and_message(knowledge, index):
    seen = errors.sightings(knowledge)
    known = errors.known(knowledge)
    listed = [error for error in known if seen.keys() & error.names]
    assert {name for error in listed for name in error.names} >= seen.keys()
    assert [e for e in listed if e.number is None and e.title.lower().startswith("cuda")] == []
    for error in listed:
        numbers = [str(error.number)] * (error.number is not None)
        for question in (*numbers, *error.names):
            assert index.search(question)[0].subject == error, question
        for message in error.messages:
            first = index.search(f"RuntimeError: CUDA error: {message}")[0].subject
            is_uncovered = first in guides.uncovered()
            # CUDA gives a few errors the same message.
            meant = [guides.of_error(e.number) or e for e in known if message in e.messages]
            assert first in meant or is_uncovered, message


def test_every_function_is_found_by_its_name_and_its_symbol(knowledge, index):
    for function in [*knowledge.functions.values()][::10]:
        for question in (function.name, f"{function.symbol.lower()}()"):
            assert index.search(question)[0].subject == function, question


@pytest.mark.parametrize("question", ["709", "cudaSetDevice", "my forked worker hangs", "", "the"])
def test_an_index_for_one_question_answers_it_as_the_whole_one_does(knowledge, index, question):
    alone, whole = search.index(knowledge, question).search(question), index.search(question)

    assert alone == whole or (question in whole[0].names and alone[0] == whole[0])


@pytest.mark.parametrize(
    ("words", "lines"),
    [
        (["709"], ["Error 709", "A handle outlives a reset"]),
        (["46"], ["Error 46", errors.NO_START]),
        (["cudaSetDevice"], ["poisons a fork yes", "calls.AsFirstCall/cudaSetDevice"]),
        (["green", "split"], ["green.SplitGivesEqualGroups"]),
        (["my", "forked", "worker", "fails"], ["Can a forked child use CUDA?", "What to do"]),
        (["is cudaMalloc aligned?"], [search.UNKNOWN.statement, search.NEAREST]),
    ],
)
def test_the_command_takes_what_people_have(devstate, words, lines):
    done = devstate("explain", *words)

    assert done.returncode == 0
    assert {*lines} <= {" ".join(line.split()) for line in done.stdout.splitlines()}


@pytest.mark.parametrize(
    ("question", "cause"), [("xyzzy\x1b", "no case is known"), ("fork " * 3000, "is over 10000")]
)
def test_a_question_with_no_answer_is_bad_input(devstate, question, cause):
    done = devstate("explain", question)

    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "\x1b" not in done.stderr


def test_an_index_for_one_question_counts_its_words_as_the_whole_one_does(knowledge):
    question = "Why does my stuck DataLoader keep freeing pinned VRAM in cudaIpcOpenMemHandle?"
    whole, own = search.index(knowledge).counts, search.index(knowledge, question).counts

    assert len(own) > 8
    assert own == {word: whole[word] for word in vocabulary.words(question) if word in whole}
