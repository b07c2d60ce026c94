"""The atlas's side of `explain`: the pages of errors, functions and libraries, and the index."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from devstate.atlas.content import Content
from devstate.explain import cards, errors, libraries, search, vocabulary
from devstate.explain.guides import Guide, Uncovered
from devstate.explain.knowledge import Answer, Knowledge
from devstate.explain.libraries import Library
from devstate.model import catalogue
from devstate.model.catalogue import Symptom
from devstate.model.costs import Costs
from devstate.model.expectations import Expectations, Record
from devstate.model.functions import Api, Function
from devstate.output.text import printable

FOLDER = "api"


def knowledge_of(
    content: Content,
    functions: Mapping[str, Function],
    symptoms: Mapping[str, Symptom],
    evidence: Mapping[str, tuple[str, str]],
) -> Knowledge:
    """The user's real runs count beside the recorded stacks."""
    real = [sample for part in content.parts for sample in part.real]
    records: dict[str, dict[str, Record]] = {}
    costs: dict[str, dict[str, Costs]] = {}
    for sample in real:
        for result in (result for result in sample.results.values() if result.ran):
            records.setdefault(result.id, {})[sample.name] = Record(result.readings)
            if result.costs:
                costs.setdefault(result.id, {})[sample.name] = result.costs
    recorded = Expectations({sample.name: sample.stack for sample in real}, records, costs)
    shown = [case for part in content.parts for case in part.cases.values()]
    # As `explain` knows them, so that both rank alike: without the rows of other toolkits.
    listed = {case.table for case in shown if case.claim}
    tables = catalogue.tables_of(case for case in shown if case.claim or case.table not in listed)
    return Knowledge(tables, recorded, functions, symptoms, evidence)


def page_of(subject: Guide | errors.Error | Function | Library) -> str:
    if isinstance(subject, Guide):
        return f"guides.html#{subject.name}"
    if isinstance(subject, Function | Library):
        return f"{FOLDER}/{subject.name}.html"
    return f"{FOLDER}/{subject.names[0] if subject.number is None else subject.number}.html"


def answers(index: search.Index, knowledge: Knowledge) -> Iterator[tuple[str, Answer]]:
    """With their pages."""
    seen = errors.sightings(knowledge)
    for subject in (topic.subject for topic in index.topics):
        if isinstance(subject, Function):
            yield page_of(subject), cards.answer(subject, knowledge)
        elif isinstance(subject, Library):
            yield page_of(subject), libraries.answer(subject, knowledge)
        elif isinstance(subject, errors.Error):
            yield page_of(subject), errors.answer(subject, seen, knowledge)


def pages_by_kind(index: search.Index) -> dict[str, list[str]]:
    subjects = [topic.subject for topic in index.topics]
    functions = sorted((s for s in subjects if isinstance(s, Function)), key=lambda f: f.name)
    pages = {f"{a.value.title()} API": [page_of(f) for f in functions if f.api is a] for a in Api}
    pages["Libraries"] = [page_of(each) for each in subjects if isinstance(each, Library)]
    pages["Errors"] = [page_of(each) for each in subjects if isinstance(each, errors.Error)]
    return {kind: of_kind for kind, of_kind in pages.items() if of_kind}


def search_data(
    index: search.Index, knowledge: Knowledge, case_page: Callable[[str], str]
) -> dict[str, Any]:
    """All that search.js knows. Maps are lists of pairs, since any word may be a key."""

    def described(topic: search.Topic) -> dict[str, Any]:
        subject = topic.subject
        found = {
            "title": printable(topic.title),
            "summary": printable(topic.summary),
            "isGuide": topic.is_guide,
            "isCase": topic.is_case,
            "isUncovered": topic.is_uncovered,
            "answersByWords": topic.answers_by_words,
        }
        if isinstance(subject, Uncovered):
            return found
        if isinstance(subject, Guide):
            return {**found, "page": page_of(subject), "advice": subject.advice}
        if isinstance(subject, Function):
            return {**found, "page": page_of(subject), "summary": cards.opening(subject, knowledge)}
        if isinstance(subject, Library):
            summary = libraries.opening(subject, knowledge) or subject.scope
            return {**found, "page": page_of(subject), "summary": summary}
        if isinstance(subject, errors.Error):
            return {**found, "page": page_of(subject)}
        fix = knowledge.symptom(topic.symptom).fix
        return {
            **found,
            "summary": printable(str(knowledge.statement(topic.title))),
            "page": case_page(subject.id),
            "advice": printable(topic.symptom and f"{topic.symptom}. {fix}"),
            "rows": [
                (printable(row.id.partition("/")[2]), case_page(row.id))
                for row in knowledge.tables[subject.table].rows
                if row.id != row.table == topic.title and not row.function
            ],
        }

    return {
        "topics": [described(topic) for topic in index.topics],
        "counts": [(word, [*index.counts[word].items()]) for word in sorted(index.counts)],
        "names": [*index.names.items()],
        "quotes": [*index.quotes.items()],
        "cues": [*index.cues.items()],
        "claim": search.CLAIM,
        "detail": search.DETAIL,
        "half": search.HALF,
        "worstFit": search.WORST_FIT,
        "guidesFirst": search.GUIDES_FIRST,
        "quoted": search.QUOTED,
        "nearest": search.NEAREST,
        "name": vocabulary.NAME,
        "part": vocabulary.PART,
        "ending": vocabulary.ENDING,
        "rewrites": vocabulary.REWRITES,
        "fillers": sorted(vocabulary.FILLERS),
        "synonyms": sorted(vocabulary.SYNONYMS.items()),
    }
