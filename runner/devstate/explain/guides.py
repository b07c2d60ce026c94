"""The guides: a question that people ask, its answer, and the readings that bear the answer out."""

import configparser
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from devstate.explain.knowledge import Answer, Knowledge, Line, Section
from devstate.model.counts import counted
from devstate.model.expectations import Expectations
from devstate.model.results import AS_DOCUMENTED, COMPLETED, OUTCOME
from devstate.model.stack import Stack, Version, version_of
from devstate.output.answers import Statement

FILE = Path(__file__).with_suffix(".ini")
_WORDS, _NOT_COVERED, _ROWS = "Words", "Not covered", "Rows"

# It fits a question that has a phrase from each of its parts.
Cue = tuple[tuple[str, ...], ...]

_CLAIM = re.compile(
    r"(?P<case>[\w./]+)(?: (?P<side>from|before) (?P<part>runtime|driver) (?P<version>[0-9.]+))?"
    r"(?:: (?P<reading>.+) = (?P<value>.+))?"
)


@dataclass(frozen=True)
class Claim:
    """What a case reads. One that names no reading says that the case's own checks hold."""

    case: str
    reading: str = ""
    value: str = ""
    # If it holds only "from" or "before" a version of the "runtime" or the "driver".
    side: str = ""
    part: str = ""
    version: Version = ()

    def covers(self, stack: Stack) -> bool:
        if not self.side:
            return True
        version = stack.runtime if self.part == "runtime" else version_of(stack.libcuda)
        return bool(version) and (version >= self.version) == (self.side == "from")

    def readings(self, recorded: Expectations) -> Iterator[tuple[str, str | None]]:
        """Each stack that it speaks of and that ran the case, with what that stack read."""
        for name, record in recorded.cases.get(self.case, {}).items():
            if record.ran and self.covers(recorded.stacks[name]):
                yield name, record.readings.get(self.reading or OUTCOME)

    def contradictions(self, recorded: Expectations) -> dict[str, str | None]:
        """By stack, what it read instead."""
        right = [self.value] if self.reading else [COMPLETED, AS_DOCUMENTED]
        return {name: value for name, value in self.readings(recorded) if value not in right}


@dataclass(frozen=True)
class Guide:
    # It names the guide's page.
    name: str
    theme: str
    question: str
    answer: str
    advice: str
    claims: tuple[Claim, ...]
    cues: tuple[Cue, ...]

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(claim.case for claim in self.claims))


@dataclass(frozen=True)
class Uncovered:
    """What people ask about, and no case tests."""

    statement: str
    cues: tuple[Cue, ...] = ()


class _Content(NamedTuple):
    guides: list[Guide]
    uncovered: list[Uncovered]
    row_cues: dict[str, tuple[Cue, ...]]


def load() -> list[Guide]:
    """Theme by theme, and in each the commonest question first."""
    return _parsed(FILE).guides


def of_error(number: int | None) -> Guide | None:
    """The one for which that error is a cue by itself."""

    def is_enough(cue: Cue) -> bool:
        return len(cue) == 1 and f"error {number}" in cue[0]

    return next((guide for guide in load() if any(map(is_enough, guide.cues))), None)


def uncovered() -> list[Uncovered]:
    return _parsed(FILE).uncovered


def row_cues() -> Mapping[str, tuple[Cue, ...]]:
    """By table, what a question asks, besides naming a row, for that row to be its answer."""
    return _parsed(FILE).row_cues


def proofs(guide: Guide, knowledge: Knowledge) -> dict[str, Statement]:
    """What each of its cases shows, but for any that the catalogue lacks."""
    return {case: knowledge.statement(case) for case in guide.cases if knowledge.case(case)}


def answer(guide: Guide, knowledge: Knowledge) -> Answer:
    said = proofs(guide, knowledge)
    title = f"Shown by {counted(len(said), 'case')}"
    if untried := sum(not statement.ran for statement in said.values()):
        title += f", of which {untried} never ran on hardware"
    cases = [Line(str(statement), case=case) for case, statement in said.items()]
    sections = [Section("What to do", [Line(guide.advice)]), Section(title, cases)]
    return Answer(guide.question, [guide.answer], sections)


class _Parser(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        """Keys keep their case."""
        return optionstr


@functools.cache
def _parsed(file: Path) -> _Content:
    parser = _Parser(interpolation=None)
    parser.read_string(file.read_text(encoding="utf-8"))
    titles = (title for title in parser.sections() if title not in (_WORDS, _NOT_COVERED, _ROWS))
    topics = parser[_NOT_COVERED].items()
    return _Content(
        [_guide(parser[title]) for title in titles],
        [Uncovered(f"No case covers {topic}.", _cues(lines, parser)) for topic, lines in topics],
        {table: _cues(lines, parser) for table, lines in parser[_ROWS].items()},
    )


def _guide(section: configparser.SectionProxy) -> Guide:
    theme, _, name = section.name.partition(": ")
    question, answer, advice = (" ".join(section[k].split()) for k in ("question", "answer", "do"))
    claims = tuple(map(claim, section["shown"].strip().splitlines()))
    cues = _cues(section["cues"], section.parser)
    return Guide(name, theme, question, answer, advice, claims, cues)


def claim(line: str) -> Claim:
    if not (found := _CLAIM.fullmatch(line)):
        raise ValueError(f"{FILE}: {line!r} is no claim")
    parts = found.groupdict("")
    version = version_of(parts.pop("version"))
    return Claim(**parts, version=version)


def _cues(lines: str, parser: configparser.RawConfigParser) -> tuple[Cue, ...]:
    def phrases(part: str) -> tuple[str, ...]:
        spelt_out = re.sub(r"@(\w+)", lambda name: parser[_WORDS][name[1]], part)
        return tuple(map(str.strip, spelt_out.split(",")))

    cues = re.split(r"(?<![,+])\n", lines.strip())
    return tuple(tuple(map(phrases, cue.split("+"))) for cue in cues)
