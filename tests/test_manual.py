"""The manual's counts, look-ups and links are those of today's product."""

import re
import shlex

import pytest

from devstate import cli
from devstate.explain.knowledge import Knowledge
from devstate.model import catalogue, expectations, functions
from devstate.model.functions import Covered
from devstate.system import source_listing
from devstate.system.installation import CHECKOUT, Installation

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])


def text_of(page):
    return (CHECKOUT / page).read_text(encoding="utf-8")


def test_the_readme_has_todays_counts():
    listed = Installation(source_listing.folder())
    recorded = expectations.load(listed.expected)
    known = Knowledge(catalogue.load_tables(listed.probes), recorded)
    ran = sum(known.statement(table).ran for table in known.tables)
    swept = functions.coverage(functions.load(listed.probes).values(), recorded)
    valid = sum(each.covered is Covered.VALID for each in swept)
    counts = [
        f"{len(known.tables)} cases, or {sum(map(len, known.tables.values())):,} counting",
        f"{valid} of their {len(swept)} functions",
        f"{ran} cases are recorded",
        f"{len(known.tables) - ran} cases have never run",
    ]

    readme = " ".join(text_of("README.md").split())
    assert [count for count in counts if count not in readme] == []


@pytest.mark.parametrize("page", ["README.md", "docs/lookup.md"])
def test_a_look_up_prints_what_is_shown(page, capsys, monkeypatch):
    monkeypatch.delenv("DEVSTATE_BUILD", raising=False)
    shown = re.findall(r"(?ms)^\$ \./devstate (explain .*?)\n(.*?)^\.\.\.$", text_of(page))

    assert shown
    for command, opening in shown:
        cli.main(shlex.split(command))
        assert capsys.readouterr().out.startswith(opening)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
