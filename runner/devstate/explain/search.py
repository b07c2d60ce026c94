"""Finds what answers a question, or that nothing does, and the topics nearest to it.

Sharing words with a question makes a topic near, but not an answer. The answer is the first of:

1. the error, function, library, symptom or guide that the question names, if it says nothing else
2. the guide for an error that it quotes, or else that error
3. that no case covers it, if it fits a cue of something that is known to have no case
4. the nearest guide, or else row, that has a cue which fits
5. if it is keywords and no sentence, the nearest guide, or else case, that has them all
6. that no case is known to cover it

The atlas's search.js takes the same steps, with the same index.
"""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from devstate.explain import errors, guides, libraries
from devstate.explain.errors import Error
from devstate.explain.guides import Cue, Guide, Uncovered
from devstate.explain.knowledge import Knowledge
from devstate.explain.libraries import Library
from devstate.explain.vocabulary import (
    bare,
    distinct_words,
    finder,
    names,
    phrase,
    rewritten,
    words,
)
from devstate.model.catalogue import Case, Table
from devstate.model.functions import CALL, Function
from devstate.model.ids import JobId

# How much a word counts, by where it stands.
SYMPTOM, TITLE, CLAIM, DETAIL = 6, 3, 2, 1
# A word that counts this much gets half of what its rarity is worth.
HALF = 3
# A topic is left out if its words give it less than this share of the nearest one's.
WORST_FIT = 0.4
# So many guides come before cases that are nearer.
GUIDES_FIRST = 2

# A number up to this is more often a count, or a GPU's, than an error.
SMALL = 9
# In cues an error is two words: this, and its name.
QUOTED = "#"

UNKNOWN = Uncovered("No case is known to cover this.")
NEAREST = "These are only the nearest topics:"


@dataclass(frozen=True)
class Topic:
    # A table stands as its first row.
    subject: Uncovered | Guide | Error | Function | Library | Case
    title: str
    summary: str
    # Its texts, by how much their words count.
    texts: Mapping[int, Sequence[str]]
    # What it answers if the question is no more than that.
    names: Sequence[str] = ()
    cues: Sequence[Cue] = ()
    symptom: str = ""

    @property
    def is_guide(self) -> bool:
        return isinstance(self.subject, Guide)

    @property
    def is_case(self) -> bool:
        return isinstance(self.subject, Case)

    @property
    def is_uncovered(self) -> bool:
        return isinstance(self.subject, Uncovered)

    @property
    def answers_by_words(self) -> bool:
        """A question that merely names a function or a few words of an error is not about it."""
        return isinstance(self.subject, Guide | Case)


@dataclass(frozen=True)
class Index:
    # Elsewhere a topic is given by its place here. The first is UNKNOWN.
    topics: Sequence[Topic]
    # By word, how much it counts in each topic.
    counts: Mapping[str, Mapping[int, int]]
    names: Mapping[str, int]
    # Each way to quote an error, longest first, with what stands for it in cues.
    quotes: Mapping[str, str]
    # Their phrases are made of words as `vocabulary.words` gives them.
    cues: Mapping[int, Sequence[Cue]]

    def worth(self, word: str) -> int:
        """The rarer, the more."""
        return round(100 * math.log(1 + len(self.topics) / len(self.counts.get(word, [None]))))

    def _points(self, word: str) -> dict[int, int]:
        """What it adds to each topic."""
        worth, counts = self.worth(word), self.counts.get(word, {})
        return {place: worth * count // (count + HALF) for place, count in counts.items()}

    def search(self, question: str) -> list[Topic]:
        """The answer, and then the other topics that are near."""
        question = rewritten(question)
        scores: Counter[int] = Counter()
        for word in distinct_words(question):
            scores.update(self._points(word))
        least = max(scores.values(), default=0) * WORST_FIT
        cued = self._cued(question)
        scores.update({place: sum(map(self.worth, heard)) for place, heard in cued.items()})
        near = [place for place in scores if place in cued or scores[place] >= least]
        near.sort(key=lambda place: (-scores[place], place))
        nearest_guides = [place for place in near if self.topics[place].is_guide][:GUIDES_FIRST]
        guides_first = dict.fromkeys([*nearest_guides, *near])
        is_keywords = bare(question) == phrase(question)
        answers = [
            self.names.get(bare(question)),
            *(place for place in near if QUOTED in cued.get(place, ())),
            *(place for place in near if place in cued and self.topics[place].is_uncovered),
            *(place for place in near if place in cued and not self.topics[place].is_case),
            *(place for place in near if place in cued),
            *(place for place in guides_first if is_keywords and self._has_all(place, question)),
        ]
        first = next(filter(None, answers), 0)
        others = (self.topics[place] for place in guides_first if place != first)
        return [self.topics[first], *(topic for topic in others if not topic.is_uncovered)]

    def _cued(self, question: str) -> dict[int, set[str]]:
        """The topics with a cue that fits, each with the words that fit its cues."""
        said = self._said(question)
        found = {}
        for place, cues in self.cues.items():
            fits = (
                [[each for each in part if f" {each} " in said] for part in cue] for cue in cues
            )
            if heard := [each for fit in fits if all(fit) for part in fit for each in part]:
                found[place] = set(" ".join(heard).split())
        return found

    def _said(self, question: str) -> str:
        """The question's words. Those of a quoted error give way to what stands for it."""
        quoted = []
        rest = f" {' '.join(names(question))} "
        for quote, error in self.quotes.items():
            while (start := rest.lower().find(f" {quote} ")) >= 0:
                rest = rest[:start] + rest[start + len(quote) + 1 :]
                quoted.append(error)
        return f" {' '.join([*words(rest), *quoted])} "

    def _has_all(self, place: int, keywords: str) -> bool:
        # One name, such as a variable's, may stand anywhere.
        least = DETAIL if len(names(keywords)) == 1 else CLAIM
        counts = (self.counts.get(word, {}).get(place, 0) for word in words(keywords))
        return self.topics[place].answers_by_words and min(counts, default=0) >= least


def index(knowledge: Knowledge, question: str | None = None) -> Index:
    """One that has to answer only this question is made sooner."""
    known_errors = errors.known(knowledge)
    pages = [
        *map(_of_error, known_errors),
        *map(_of_function, knowledge.functions.values()),
        *map(_of_library, libraries.known(knowledge)),
    ]
    # Such a page lists its own cases, and they take the longest to index.
    is_page = any(question in page.names for page in pages)
    topics = [
        *map(_of_uncovered, (UNKNOWN, *guides.uncovered())),
        *(_of_guide(guide) for guide in guides.load() if any(map(knowledge.case, guide.cases))),
        *pages,
        *(() if is_page else (_of_table(each, knowledge) for each in knowledge.tables.values())),
        *(() if is_page else _of_rows(knowledge)),
    ]
    words_in = distinct_words if question is None else finder(distinct_words(rewritten(question)))
    counts: dict[str, dict[int, int]] = {}
    for place, topic in enumerate(topics):
        for weight, texts in topic.texts.items():
            for word in words_in(" ".join(texts)):
                places = counts.setdefault(word, {})
                places[place] = places.get(place, 0) + weight
    quotes = _quotes(known_errors)
    return Index(topics, counts, _named(topics), quotes, _cues(topics, quotes))


def _named(topics: Sequence[Topic]) -> dict[str, int]:
    """A symptom leads to its first written case, since a swept table opens with mere counts."""

    def is_swept(place: int) -> bool:
        subject = topics[place].subject
        return isinstance(subject, Case) and bool(subject.function)

    found: dict[str, int] = {}
    for place in sorted(range(len(topics)), key=is_swept):
        for name in topics[place].names:
            found.setdefault(bare(name), place)
    return found


def _quotes(known: Sequence[Error]) -> dict[str, str]:
    found: dict[str, str] = {}
    for error in known:
        for quote in (*error.names, *map(rewritten, error.messages), *_numbered(error)):
            found.setdefault(phrase(quote), f"{QUOTED} {error.names[0]}")
    return dict(sorted(found.items(), key=lambda item: -len(item[0])))


def _numbered(error: Error) -> list[str]:
    """The ways to quote it by its number."""
    if error.number is None:
        return []
    forms = ["error", "error code", "failure"]
    forms += ["returns", "returned"] if error.number > SMALL else []
    return [f"{form} {error.number}" for form in forms]


def _cues(topics: Sequence[Topic], quotes: Mapping[str, str]) -> dict[int, list[Cue]]:
    @functools.cache
    def spelt(text: str) -> str:
        whole_names = (word for name in names(text) for word in words(name)[:1])
        return quotes.get(phrase(text)) or " ".join(whole_names)

    found: dict[int, list[Cue]] = {}
    # What is enough by itself. An error's own page gives way to a guide that it is enough for.
    taken: set[str] = set()
    for place, topic in enumerate(topics):
        cues = [tuple(tuple(map(spelt, part)) for part in cue) for cue in topic.cues]
        if cues and not (isinstance(topic.subject, Error) and taken.issuperset(cues[0][0])):
            found[place] = cues
            taken.update(*(cue[0] for cue in cues if len(cue) == 1))
    return found


def _of_uncovered(uncovered: Uncovered) -> Topic:
    return Topic(uncovered, uncovered.statement, "", {}, cues=uncovered.cues)


def _of_guide(guide: Guide) -> Topic:
    # A cue begins with its subject.
    texts = {
        TITLE: [guide.question],
        CLAIM: [each for cue in guide.cues for each in cue[0]],
        DETAIL: [guide.answer, *(each for cue in guide.cues for part in cue for each in part)],
    }
    return Topic(
        guide, guide.question, guide.answer, texts, [rewritten(guide.question)], guide.cues
    )


def _of_error(error: Error) -> Topic:
    number = [] if error.number is None else [str(error.number)]
    large = number if (error.number or 0) > SMALL else []
    texts = {SYMPTOM: large, TITLE: error.messages, DETAIL: error.names}
    summary = ": ".join([", ".join(error.names), *error.messages[:1]])
    quoted = (error.names[:1],)
    return Topic(error, error.title, summary, texts, [*number, *error.names], [quoted])


def _of_function(function: Function) -> Topic:
    symbols = [function.name, function.symbol] if function.prototype else [function.name]
    return Topic(function, function.name, function.prototype, {SYMPTOM: [function.name]}, symbols)


def _of_library(library: Library) -> Topic:
    texts = {SYMPTOM: [library.name], TITLE: library.calls}
    called = [library.name, f"lib{library.name}", *library.calls]
    return Topic(library, library.name, library.scope, texts, called)


def _of_rows(knowledge: Knowledge) -> Iterator[Topic]:
    """Only a cue finds them, or each would stand beside its table among the nearest topics."""
    for table, cues in guides.row_cues().items():
        for row in knowledge.tables[table].rows if table in knowledge.tables else ():
            # A table that is not built is listed without its rows.
            if not (name := JobId.parse(row.id).row):
                continue
            # A library's functions begin with its name, which may be several words.
            named = (name, " ".join(words(name)[1:]) or name)
            yield Topic(row, row.id, row.claim, {}, cues=[(named, *cue) for cue in cues])


def _of_table(table: Table, knowledge: Knowledge) -> Topic:
    case = table.first
    details = {*re.findall(CALL, case.code), *case.sources}
    for row in () if case.function or case.grows else table.values():
        details.update(row.needs.env, row.id.split("/")[1:])
        details.update(["mask"] if row.needs.mask is not None else [])
        for readings in knowledge.readings(row.id):
            details.update(readings, readings.values())
    # A case with two symptoms is a broad table, which other cases of the second show better.
    symptom = next(iter(case.symptoms), "")
    told = knowledge.symptom(symptom)
    texts = {
        SYMPTOM: [symptom, told.other_words],
        TITLE: [case.table],
        CLAIM: [case.claim, *case.symptoms],
        DETAIL: [*details, told.fix],
    }
    named = [rewritten(symptom)] if symptom else []
    return Topic(case, case.table, case.claim, texts, named, symptom=symptom)
