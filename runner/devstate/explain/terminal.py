"""Answers as lines for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from devstate.explain.knowledge import Answer, Knowledge, Line
from devstate.explain.search import Topic
from devstate.output.answers import Statement
from devstate.output.text import WIDTH

LABELS = 34
LINES_SHOWN = 3


def _wrapped(text: str, indent: str, first: str = "") -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=first or indent, subsequent_indent=indent)


def _line(line: Line) -> list[str]:
    if line.label:
        return _wrapped(line.text, " " * (LABELS + 2), f"  {line.label:<{LABELS}}")
    if line.case:
        return [f"  {line.case}", *_wrapped(line.text, "    ")]
    return _wrapped(line.text, "  ")


def answer(found: Answer, everything: bool) -> Iterator[str]:
    yield found.title
    yield from (text for line in found.summary for text in _wrapped(line, "  "))
    for section in found.sections:
        yield from ("", section.title, *_wrapped(section.fix and f"Fix: {section.fix}", "  "))
        lines = section.lines
        shown = lines if everything or any(line.label for line in lines) else lines[:LINES_SHOWN]
        yield from (text for line in shown for text in _line(line))
        if more := len(lines) - len(shown):
            yield f"  and {more} more, which -v shows"


def statement(title: str, said: Statement) -> Iterator[str]:
    yield from (title, *_wrapped(str(said), "  "), "")
    if said.detail:
        yield from (*_wrapped(said.detail, "  "), "")


def topics(found: Sequence[Topic], knowledge: Knowledge) -> Iterator[str]:
    """A symptom and its fix stand under the first of its cases."""
    told = {""}
    for topic in found:
        said = str(knowledge.statement(topic.title)) if topic.is_case else topic.summary
        yield from (topic.title, *_wrapped(said, "  "))
        if topic.symptom not in told:
            told.add(topic.symptom)
            fix = knowledge.symptom(topic.symptom).fix
            symptom = f"Symptom: {topic.symptom}."
            yield from _wrapped(f"{symptom} Fix: {fix}" if fix else symptom, "  ")
