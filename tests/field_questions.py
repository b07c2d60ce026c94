"""Questions as people might type them, each with its guide's name, or "-" if no case covers it.

A language model wrote and labelled field_questions.tsv: paraphrases of public questions, other
wordings of the symptoms, and libraries' error lines. The cues were tuned on them, so they guard
against regressions, and are no measure of how the search does on new questions.
"""

from pathlib import Path

from devstate.explain.knowledge import Knowledge
from devstate.model import catalogue, expectations, functions
from devstate.model.case_index import with_rows

_LINES = Path(__file__).with_suffix(".tsv").read_text(encoding="utf-8").splitlines()
NO_CASE = "-"
QUESTIONS = {question: guide for guide, question in (line.split("\t") for line in _LINES)}


def shipped_knowledge(installation):
    recorded = expectations.load(installation.expected)
    return Knowledge(
        with_rows(catalogue.load_tables(installation.probes), recorded.cases),
        recorded,
        functions.load(installation.probes),
        catalogue.load_symptoms(installation.symptoms),
        catalogue.load_evidence(installation.evidence),
    )
