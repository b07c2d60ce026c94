"""`devstate report`: the behaviour atlas."""

import argparse
from dataclasses import replace

from devstate.atlas import content, folder, site
from devstate.diff import fleet_options, samples, summary
from devstate.judging.evidence import Criteria
from devstate.judging.references import OWN
from devstate.model import catalogue, functions
from devstate.model.case_index import count_by_area
from devstate.model.counts import counted
from devstate.model.errors import Exit
from devstate.output.text import printable
from devstate.probing import options
from devstate.system import build
from devstate.system.installation import locate

DETAILS = """\
A run's values stand beside the recorded ones under the name of its file,
without the node's name or its GPUs' UUIDs. Partial and simulated runs are
marked on every page. A fleet's runs add rollout.html, which does name the
nodes. The exit code does not depend on the verdicts.

atlas.json lists the files that were written, and the next report replaces or
removes only those. Files that you add, such as CNAME, stay.

addresses to share:
  search.html?q=cudaSetDevice   a search
  api/cudaSetDevice.html        a function or an error
  guides.html                   the guides
  masks.html                    each form of CUDA_VISIBLE_DEVICES
  calls.html?q=cudaFree         what a common call does, and from which version
  waits.html                    what each call waits for
  sweep.html                    every function in every situation
  grid.html?differs             the readings that differ between stacks
  compare.html?from=H200/580.178.04/12.4&to=H200/580.178.04/13.0"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    runs = "show these beside the stacks; or one folder, for a page on its nodes"
    add("runs", nargs="*", type=options.path, metavar="RUN", help=runs)
    add("--out", required=True, type=options.path, metavar="DIR", help="new, empty or an atlas")
    add("--expected", type=options.path, metavar="DIR", help="add the stacks recorded in DIR")
    options.declare(parser, "cases")
    fleet_options.declare(parser)


def run(arguments: argparse.Namespace) -> int:
    # A wrong folder is refused before the work.
    folder.earlier_files(arguments.out)
    of_fleet = fleet_options.is_given(arguments)
    runs = [] if of_fleet and not arguments.after else samples.read(arguments.runs)
    criteria = Criteria.read(locate().expected, arguments.expected, arguments.strict)
    rollout = fleet_options.compare(arguments, criteria) if of_fleet else None

    installed = build.listed()
    cases = {case.id: case for case in catalogue.load(installed.probes, arguments.cases)}
    recorded = samples.of_expectations(criteria.shipped, cases)
    own = samples.of_expectations(criteria.own, cases)
    recorded += (replace(sample, name=OWN + sample.name) for sample in own)
    gathered = content.gather(cases.values(), catalogue.load_gaps(installed.gaps), recorded, runs)
    symptoms = catalogue.load_symptoms(installed.symptoms)
    evidence = catalogue.load_evidence(installed.evidence)
    highlights = catalogue.load_highlights(installed.highlights)
    listed = functions.load(installed.probes)
    pages = site.render(gathered, rollout, listed, symptoms, evidence, highlights)
    folder.write(arguments.out, pages)
    tables = count_by_area(cases.values()).total()
    stacks = counted(len(recorded), "recorded stack")
    counts = f"{tables} cases, {stacks}, {counted(len(runs), 'run')}"
    print(printable(f"{arguments.out / 'index.html'}: {counts}"))
    if rollout:
        print(printable(f"{arguments.out / site.ROLLOUT}: {summary.node_totals(rollout)}"))
    return Exit.AS_EXPECTED
