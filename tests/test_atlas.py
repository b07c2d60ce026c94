"""What the pages of the atlas say, and how it treats its folder."""

import html
import posixpath
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import atlas_sample
from atlas_sample import CONTEXT, MARKUP, on_runtime, render, with_markup
from devstate.atlas import folder, site, waits
from devstate.explain import guides
from devstate.model.catalogue import Needs
from devstate.model.costs import MIB, Cost, Unit
from devstate.model.counts import collected
from devstate.model.errors import BadInput
from devstate.model.stack import Platform
from devstate.model.waits import Trait
from devstate.output.calls import FIRST_WAIT, IN_ORDER
from devstate.system.installation import CHECKOUT
from factories import kept, node, observed, run, violated, write_run
from prerequisites import tool


@pytest.fixture(scope="module")
def files():
    return render()


def words(page):
    """The text as it reads, without the tags."""
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.replace("<wbr>", ""))).split())


def values(page):
    """Each with its tone, and with where it holds."""
    found = re.findall(r'<span class="value (\w*)">(.*?)(?: <small>(.*?)</small>)?</span>', page)
    return [(words(text), tone, words(where)) for tone, text, where in found]


def test_has_four_doors_and_every_page_lies_behind_one(files):
    def links(page, nav):
        return re.findall(
            r'href="(.*?)"', page.partition(f'class="{nav}"')[2].partition("</nav")[0]
        )

    doors = links(files["index.html"], "doors")
    assert doors == ["index.html", "functions.html", "changes.html", "evidence.html"]
    behind = {name for door in ("guides.html", *doors) for name in links(files[door], "pages")}
    overviews = {name for name in files if re.fullmatch(r"\w+\.html", name)}
    assert behind == overviews - {"search.html"}


def test_opens_on_the_search_the_commonest_questions_and_the_newest_changes(files):
    text = words(files["index.html"])
    assert '<form class="search"' in files["index.html"]
    assert guides.load()[0].question in text
    newest = "Runtime 12.0 → 13.0 A reset no longer works. Runtime 11.8 → 12.0 Selecting makes"
    assert newest in text
    assert "This never changed" not in text


def test_changes_come_newest_first_with_their_two_sides(files):
    _, newer, older = files["changes.html"].split('<section class="release"')
    assert "Runtime 12.0 → 13.0" in newer and "It does nothing." in newer
    assert values(older) == [("false", "v0", "up to 11.8"), ("true", "v1", "from 12.0")] * 2


def test_a_broken_promise_is_shown_with_its_source(files):
    promises = words(files["evidence.html"]).partition("Where documentation and hardware")[2]
    assert "It does nothing. reset.Works cuda.h: cuReset" in promises


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({"promised": Needs(since=(13, 0))}, 1),
        ({"promised": Needs(before=(13, 0))}, 0),
        ({"documented": (), "implied": ("cuda.h: cuReset",)}, 0),
    ],
)
def test_a_recorded_violation_counts_only_where_there_is_a_promise(monkeypatch, change, broken):
    cases = [replace(case, **change) for case in atlas_sample.CASES]
    monkeypatch.setattr(atlas_sample, "CASES", cases)

    assert f"{broken} promises broken" in words(render()["evidence.html"])


def test_each_value_says_on_which_versions_it_holds(files):
    changed = [("false", "v0", "runtime 11.8"), ("true", "v1", "runtimes 12.0 and 13.0")]
    assert values(files["grid.html"])[:2] == changed
    assert values(files["calls.html"]) == [*changed, ("true", "yes", "")]
    assert values(files["cases/reset.Works.html"]) == [
        ("as documented", "kept", "runtimes 11.8 and 12.0"),
        ("violated: call() is cudaSuccess", "violated", "runtime 13.0"),
    ]


def test_stacks_that_no_version_tells_apart_are_named():
    def read(value, driver, runtime):
        return run(observed(CONTEXT, {"active": value}), on=node(driver, cudart=runtime))

    stacks = [read("a", "580.1", "12.0"), read("b", "580.1", "13.0")]
    stacks += [read("b", "590.1", "12.0"), read("a", "590.1", "13.0")]

    shown = values(render(stacks)[f"cases/{CONTEXT}.html"])

    assert [re.findall(r"/(\d+)\.1/(\d+)", where) for _, _, where in shown] == [
        [("580", "12"), ("590", "13")],
        [("580", "13"), ("590", "12")],
    ]


def test_the_mask_grammar_shows_each_form(files):
    assert "Junk {index0},␣abc CUDA_ERROR_NO_DEVICE" in words(files["masks.html"])


def test_the_evidence_counts_the_catalogues_cases_and_lists_gaps():
    unlisted = run(observed("peer.OfAnotherRelease", {"x": "1"}))
    text = words(render(runs=[("mine", unlisted)])["evidence.html"])
    assert "4 of 6 cases have run" in text
    assert "peer 0 of 1 reset 1 of 1" in text
    assert "A racing reset is undefined." in text


def test_a_case_opens_with_its_answer_and_has_its_source_code_and_values(files):
    text = words(files["cases/reset.Works.html"])
    assert "reset.Works A reset ends the context. Seen on runtimes 11.8 and 12.0" in text
    assert "Promised in cuda.h: cuReset" in text and "cudaDeviceReset" in text
    assert "[mask=uuid]" in files[f"cases/{CONTEXT}.html"]
    assert "peer.NeverRan Never run on hardware" in words(files["cases/peer.NeverRan.html"])


def test_the_map_of_waits_groups_functions_by_their_widest_wait():
    def rows(function, *true, first="never"):
        for table, reading in waits.COLUMNS.values():
            value = first if reading == FIRST_WAIT else str(reading in true).lower()
            yield table, function, reading, value

    def recording(runtime):
        device, own = Trait.DEVICE.reading, Trait.OWN_STREAM.reading
        read = [
            *rows("cuFree", device, own, Trait.STALLS.reading),
            *rows("cuCopy", own),
            *rows("cuLoad", Trait.HOLDS_BACK.reading),
            *rows("cuCreate", first="129"),
            *rows("cuMended", *([device] if runtime == "12.0" else [])),
            *rows("cuSet", IN_ORDER),
            *rows("cuGet"),
        ]
        by_id = collected((f"{table}/{name}", pair) for table, name, *pair in read)
        return run(*(observed(i, dict(r)) for i, r in by_id.items()), on=node(cudart=runtime))

    page = render([recording("12.0"), recording("13.0")])["waits.html"]

    groups = [re.findall(r"cu[A-Z]\w+", words(each)) for each in page.split("<h2>")[1:]]
    assert groups == [
        *(["cuFree"], ["cuCopy"], ["cuLoad"]),
        *(["cuCreate", "cuMended"], ["cuSet"], ["cuGet"]),
    ]
    assert "cuFree yes no yes yes no no never" in words(page)
    assert "cuMended yes runtime 12.0 no runtime 13.0 no" in words(page)


def test_every_link_stays_in_the_site_and_leads_somewhere():
    files = render(runs=[("odd", with_markup())])
    for name, page in files.items():
        for link in re.findall(r'(?:href|src|action)="([^"]*)"', page) if ".html" in name else ():
            path, _, anchor = re.sub(r"\?.*|^data:,$", "", link).partition("#")
            target = posixpath.normpath(f"{name}/../{path}") if path else name
            assert not anchor or f'id="{anchor}"' in files[target], (name, link)
            assert target in files, (name, link)
    assert not re.search(r"https?:|@import|url\(", "".join(files.values()))


def test_markup_stays_text():
    files = render([on_runtime("13.0")], [(MARKUP, with_markup())], reason=MARKUP)
    assert not any("<img" in page for name, page in files.items() if name.endswith(".html"))
    assert all(re.fullmatch(r"(cases/|api/)?\w[\w.-]*", name) for name in files)
    assert MARKUP in words(files["evidence.html"])


def test_simulated_and_partial_runs_are_marked_and_are_no_evidence():
    made = run(violated("peer.NeverRan"), observed(CONTEXT, {"active": "maybe"}), complete=False)
    made = replace(made, header=replace(made.header, node=node(simulated=True)))
    files = render(runs=[("sim", made)])
    pages = [page for name, page in files.items() if name.endswith(".html")]
    assert all("SIMULATED" in page and "It is partial" in page for page in pages)
    assert "NeverRan" not in words(files["evidence.html"])
    assert "Never run on hardware" in words(files["cases/peer.NeverRan.html"])
    marked = "run sim, SIMULATED, partial"
    assert [where for _, _, where in values(files["cases/peer.NeverRan.html"])] == [marked]
    assert ("maybe", "v2", marked) in values(files["grid.html"])


def test_runs_that_are_alike_are_shown_as_one_and_name_no_machine():
    files = render([], [(f"n{number}", on_runtime("13.0")) for number in range(5)])
    assert values(files["grid.html"])[0] == ("true", "yes", "run n[0-4]")
    assert not re.search("node-a|GPU-abcdef", "".join(files.values()))


def test_other_opencl_and_no_gpu_make_no_difference_to_cuda_cases():
    nvidia, pocl = Platform("NVIDIA", "OpenCL 3.0 CUDA 13.0", 1), Platform("PoCL", "3.1", 2)
    no_gpu = run(kept("opencl.Queue"), on=node("", gpus=(), opencl=(pocl,)))
    twins = [on_runtime("13.0", opencl=platforms) for platforms in [(nvidia,), (nvidia, pocl)]]
    files = render([*twins, no_gpu])
    assert values(files[f"cases/{CONTEXT}.html"])[0] == ("true", "yes", "")
    assert "No reading differs" in files["changes.html"]


def test_an_atlas_replaces_its_own_files_only(tmp_path):
    folder.write(tmp_path, {"index.html": "old", "cases/a.Gone.html": "old"})
    (tmp_path / "notes.html").write_text("mine")
    folder.write(tmp_path, {"index.html": "new"})
    assert (tmp_path / "index.html").read_text() == "new"
    assert not (tmp_path / "cases" / "a.Gone.html").exists()
    with pytest.raises(BadInput, match="was not written by an atlas"):
        folder.write(tmp_path, {"index.html": "newer", "notes.html": "theirs"})
    assert [(tmp_path / n).read_text() for n in ("index.html", "notes.html")] == ["new", "mine"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("index.html", "mine", "neither empty nor an earlier atlas"),
        ("atlas.json", '{"maps": []}', "not a devstate-atlas file"),
        ("atlas.json", '{"format":"devstate-atlas","version":1,"files":["../a.js"]}', "no file of"),
    ],
)
def test_another_folder_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=message):
        folder.write(tmp_path, {"index.html": "new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}
    with pytest.raises(BadInput, match="Not a directory"):
        folder.write(tmp_path / name, {"index.html": "new"})


def test_a_run_shows_its_costs_beside_the_recorded_ones():
    def taking(mib, **stack):
        costs = {"a context": Cost(Unit.MEMORY, mib * MIB)}
        return run(observed(CONTEXT, {}, costs=costs), on=node(**stack))

    pages = render([taking(500, cudart="12.0"), taking(520)], [("mine", taking(777))])
    answer, _, rest = words(pages[f"cases/{CONTEXT}.html"]).partition(" Costs ")

    assert re.findall(r"(\d+) MiB", answer) == ["520"]
    assert re.findall(r"(\d+) MiB", rest) == ["500", "520", "777"]
    assert "run mine a context 777 MiB" in rest


def test_the_command(devstate, tmp_path):
    mine = write_run(tmp_path / "mine.jsonl", run(observed(CONTEXT, {"made up": "indeed"})))
    out = tmp_path / "an atlas"
    (tmp_path / "empty.jsonl").touch()
    refused = devstate("report", tmp_path / "empty.jsonl", "--out", out)
    assert (refused.returncode, out.exists()) == (2, False)
    done = devstate("report", mine, "--out", out)
    assert done.returncode == 0, done.stderr
    text = words((out / "cases" / f"{CONTEXT}.html").read_text(encoding="utf-8"))
    assert all(part in text for part in ("run mine", "indeed", "cudaSetDevice"))
    cost = (out / "cases/costs.MemoryOfEmptyContext.html").read_text(encoding="utf-8")
    assert re.search(r"an empty context takes \d+ MiB", words(cost))
    for row in re.findall(r"<thead>.*", (out / "grid.html").read_text(encoding="utf-8")):
        heads = re.findall(r'<th scope="col">(.*?)</th>', row)
        assert len(set(heads)) == len(heads) > 0

    page = (out / "guides.html").read_text(encoding="utf-8")
    for guide in guides.load():
        assert f'id="{guide.name}"' in page
        assert all(f'href="{site.page_of(id_)}"' in page for id_ in guide.cases)
    released = ("search", "guides", "compare", "grid", "calls", "sweep", "masks", "api/cudaFree")
    assert [name for name in released if not (out / f"{name}.html").exists()] == []

    evidence = words((out / "evidence.html").read_text(encoding="utf-8"))
    cases = devstate("list").stdout.splitlines()[-1].split()[0]
    _, functions, valid, *_ = devstate("list", "--api").stdout.splitlines()[3].split()
    assert f": {cases} cases," in done.stdout and f" of {cases} cases have run" in evidence
    assert f" {valid} of {functions} functions " in evidence
    first_page = [out / "index.html", out / "atlas.css"]
    assert sum(file.stat().st_size for file in first_page) < 500 * 1024


def test_a_guide_says_which_of_its_cases_never_ran(monkeypatch, tmp_path):
    monkeypatch.setattr(guides, "FILE", tmp_path / "guides.ini")
    guides.FILE.write_text(
        "[Rows]\n[Not covered]\n"
        "[Theme: name]\nquestion = Why?\nanswer = Since.\ndo = So.\ncues = why\n"
        f"shown = {CONTEXT}\n  peer.NeverRan\n  not.Built"
    )
    text = words(render()["guides.html"])

    assert "Shown by 2 cases 1 never run on hardware" in text
    assert "Never run on hardware. Peers see each other. peer.NeverRan" in text


def test_the_workflow_that_publishes_it_is_valid(tmp_path):
    workflow = shutil.copy(CHECKOUT / "ci/github/atlas.yml", tmp_path)
    subprocess.run([tool("actionlint", "actionlint, from conda-forge"), workflow], check=True)
