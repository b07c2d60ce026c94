"""The atlas in a real browser, opened from files."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from atlas_sample import CONTEXT, MARKUP, ROW, render, with_markup
from devstate.atlas import folder
from devstate.explain import search
from field_questions import QUESTIONS
from prerequisites import tool

# The best hit of each.
SEARCHES = {
    "cuCtxGetCurrent": [CONTEXT],
    "cuda_error_no_device": ["CUDA_ERROR_NO_DEVICE"],
    "handle outlives": ["reset.Works"],
    "first call": ["calls.AsFirstCall"],
    "xyzzy ( plugh [": [],
}
WIDTHS = (1280, 390)
TYPED = (
    "cudaFree",
    "709",
    "cudaErrorInvalidValue",
    "RuntimeError: CUDA error: invalid device ordinal",
    "Cannot re-initialize CUDA in forked subprocess",
    "does a new thread inherit the current device",
    "why is my first CUDA call slow",
    "my kernel hangs on its first launch",
    "how much memory does a context take",
    "is a handle still valid after cudaDeviceReset",
)
FLAGS = (
    "--headless",
    # CI containers run as root, where the sandbox cannot start.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    # Each question changes the address, and after 200 changes no other page would open.
    "--disable-ipc-flooding-protection",
    "--hide-scrollbars",
    "--allow-file-access-from-files",
    "--blink-settings=preferredColorScheme=0",
    "--virtual-time-budget=60000",
    "--dump-dom",
)


ASKED = [*QUESTIONS, "709", "cudaFree", "green split", "constructor", "é ("]
ASKED += ["cudnnCreate", "does ncclCommDestroy wait?", "does nvrtc poison fork"]


def likely_to_overflow(atlas):
    """Every overview, and of the cases and cards the largest and those with the longest names."""
    pages = list(atlas.glob("*.html"))
    for own in (sorted(atlas.glob("cases/*")), sorted(atlas.glob("api/*"))):
        pages += sorted(own, key=lambda page: page.stat().st_size)[-3:]
        pages += sorted(own, key=lambda page: len(page.name))[-2:]
    return [str(page.relative_to(atlas)) for page in pages]


@pytest.fixture(scope="module")
def seen(tmp_path_factory, devstate):
    """What one visit in the dark scheme saw, since a browser is slow to start."""
    browser = tool(("chromium", "chromium-browser", "google-chrome"), "chromium")
    top = tmp_path_factory.mktemp("browser")
    files = render(runs=[(MARKUP, with_markup())], reason=MARKUP)
    folder.write(top / "atlas", files)
    devstate("report", "--out", top / "shipped").check_returncode()
    visit = Path(shutil.copy(Path(__file__).with_name("atlas_visit.html"), top))
    plan = {
        "queries": [*SEARCHES, MARKUP],
        "pages": [n for n in files if n.endswith(".html")],
        "asked": ASKED,
        "widths": WIDTHS,
        "shipped": likely_to_overflow(top / "shipped"),
        "questions": TYPED,
    }
    address = f"{visit.as_uri()}#{quote(json.dumps(plan))}"
    command = [browser, *FLAGS, f"--user-data-dir={top / 'profile'}", address]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    report = re.search('<pre id="seen">(.+?)</pre>', done.stdout, re.DOTALL)
    assert report, done.stderr
    found = json.loads(html.unescape(report[1]))
    assert "error" not in found
    assert found["pages"].keys() > {*plan["pages"], "../shipped/waits.html"}
    return found


def test_searches_by_call_error_and_symptom(seen):
    assert {query: seen["hits"][query]["ids"][:1] for query in SEARCHES} == SEARCHES


def test_the_search_is_that_of_explain(seen, index):
    found = [[topic.title for topic in index.search(each)] for each in ASKED]
    nearest = f" {search.NEAREST}"

    assert [[title.removesuffix(nearest) for title in each] for each in seen["answers"]] == found


@pytest.mark.parametrize("question", TYPED)
def test_the_first_hit_is_the_terminals_answer_at_either_width(seen, devstate, question):
    opening = " ".join(" ".join(devstate("explain", question).stdout.splitlines()[:12]).split())
    for width in WIDTHS:
        title, answer = seen["first"][str(width)][TYPED.index(question)]
        assert opening.startswith(title)
        assert set(re.findall(r"\w+", answer)) <= set(re.findall(r"\w+", opening))


def test_the_box_on_any_page_leads_to_a_case(seen):
    assert seen["followed"] == [CONTEXT]


def test_the_grid_can_be_narrowed(seen):
    assert seen["filtered"] == ["Junk"]
    assert seen["differing"] == [CONTEXT, "cudaSetDevice", "reset.Works"]


def test_any_two_stacks_are_compared(seen):
    oldest_to_newest, back_a_step, with_itself = seen["compared"]
    broken = oldest_to_newest["cells"][2]

    assert broken.startswith("violated")
    assert oldest_to_newest["cells"] == [
        *("reset.Works", "as documented", broken),
        *(ROW, "false", "true"),
        *(CONTEXT, "false", "true"),
        *(f"{CONTEXT}[mask=uuid]", "false", "true"),
    ]
    assert re.findall(r"\d+", oldest_to_newest["said"]) == ["4", "6"]
    assert back_a_step["cells"] == ["reset.Works", broken, "as documented"]
    assert with_itself["cells"] == []
    assert seen["reopened"] == [2, 1]


def test_markup_stays_text(seen):
    assert any(MARKUP in each for each in seen["hits"][MARKUP]["said"])
    assert {each["images"] for each in (*seen["hits"].values(), *seen["pages"].values())} == {0}


def test_nothing_is_cut_off_on_a_laptop_or_a_phone(seen):
    assert {where: cut for where, cut in seen["cutOff"].items() if cut} == {}


def test_every_page_follows_the_dark_scheme(seen):
    for page in seen["pages"].values():
        assert 0 < max(map(int, re.findall(r"\d+", page["background"]))) < 64
