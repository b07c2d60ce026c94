"""`devstate explain`: what is known about a case, an error, a function or a symptom."""

import argparse
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from devstate.explain import cards, errors, guides, libraries, search, terminal
from devstate.explain.errors import Error
from devstate.explain.guides import Guide, Uncovered
from devstate.explain.knowledge import Answer, Knowledge
from devstate.explain.libraries import Library
from devstate.model import catalogue, expectations, functions
from devstate.model.case_index import with_rows
from devstate.model.catalogue import Case, Tables
from devstate.model.errors import BadInput, Exit
from devstate.model.functions import Function
from devstate.model.ids import SWEEP, table_of
from devstate.output.text import printable, shortened
from devstate.probing import options
from devstate.system import build
from devstate.system.installation import Installation

OTHERS_SHOWN = 4
LONGEST_QUESTION = 10_000
_ID = re.compile(r"\s*\w+\.\w+([/[]\S*)?\s*")
DETAILS = """\
For an error, the situation in which most calls return it comes first. Errors
of libraries such as cuBLAS are found by name only. A table's id without a row,
such as visibility.Grammar, lists the rows. It exits 2 if nothing is near."""


def configure(parser: argparse.ArgumentParser) -> None:
    what = "a question, a pasted error, an error's number or name, a function, library or case"
    parser.add_argument("question", nargs="+", metavar="WHAT", help=what)
    parser.add_argument("-v", dest="verbose", action="store_true", help="leave nothing out")
    options.declare(parser, "cases", "expected")


def run(arguments: argparse.Namespace) -> int:
    question = " ".join(arguments.question)
    if len(question) > LONGEST_QUESTION:
        raise BadInput(f"the question is over {LONGEST_QUESTION} characters; give the error's line")
    installation = build.listed()
    tables = catalogue.load_tables(installation.probes, arguments.cases)
    if _ID.fullmatch(question) or question in tables.get(table_of(question), ()):
        # It loads the planner, which no other answer needs.
        from devstate.explain import by_id

        lines = by_id.lines(question, tables, installation, arguments)
    else:
        lines = _by_search(question, tables, installation, arguments)
    print(*map(printable, lines), sep="\n")
    return Exit.AS_EXPECTED


def _by_search(
    question: str, tables: Tables, installation: Installation, arguments: argparse.Namespace
) -> Iterator[str]:
    recorded = expectations.load(installation.expected, [SWEEP])
    knowledge = Knowledge(
        with_rows(tables, recorded.cases),
        recorded,
        functions.load(installation.probes),
        catalogue.load_symptoms(installation.symptoms),
        catalogue.load_evidence(installation.evidence),
    )
    first, *near = search.index(knowledge, question).search(question)
    best, others = first.subject, near[: None if arguments.verbose else OTHERS_SHOWN]
    if best is search.UNKNOWN and not near:
        raise BadInput(f"no case is known to cover {shortened(question, 80)!r}; try other words")
    if isinstance(best, Uncovered):
        yield best.statement
        yield from ("", search.NEAREST, "", *_hits(others, knowledge)) if near else ()
    elif isinstance(best, Case):
        yield from _hits([first, *others], knowledge)
        command = shlex.join([arguments.program, "explain", first.title])
        yield from ("", f"For a case's code and history: {command}")
    else:
        yield from terminal.answer(_page(best, knowledge), arguments.verbose)
        yield from ("", "See also", *(f"  {topic.title}" for topic in others)) if near else ()


def _hits(topics: Iterable[search.Topic], knowledge: Knowledge) -> Iterator[str]:
    def opened(topic: search.Topic) -> search.Topic:
        if isinstance(topic.subject, Function | Library):
            return replace(topic, summary=_page(topic.subject, knowledge).summary[0])
        return topic

    return terminal.topics([*map(opened, topics)], knowledge)


def _page(subject: Guide | Error | Function | Library, knowledge: Knowledge) -> Answer:
    if isinstance(subject, Guide):
        return guides.answer(subject, knowledge)
    if isinstance(subject, Error):
        return errors.answer(subject, errors.sightings(knowledge, subject), knowledge)
    if isinstance(subject, Library):
        return libraries.answer(subject, knowledge)
    return cards.answer(subject, knowledge)
