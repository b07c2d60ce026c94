"""`devstate list`: the catalogue."""

import argparse
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from devstate.check import options
from devstate.model import catalogue, schema
from devstate.model.catalogue import Case, Gap
from devstate.model.errors import BadInput, Exit
from devstate.model.stack import dotted
from devstate.report.text import printable
from devstate.system import build


def configure(parser: argparse.ArgumentParser) -> None:
    options.declare_selection(parser)
    options.declare(parser, "cases")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--json", action="store_true", help="print an array of objects")
    form(
        "--coverage", action="store_true", help="count claims by area, and list those with no case"
    )


def run(arguments: argparse.Namespace) -> int:
    chosen, installation = options.parse(vars(arguments)), build.built()
    matches = chosen.selection.matcher()
    cases = catalogue.load(installation.probes, chosen.cases)
    cases = [case for case in cases if matches(case.id, case.labels())]
    if not cases:
        raise BadInput("the selection matches no case")
    if arguments.json:
        print(json.dumps([_described(case) for case in cases], indent=1))
        return Exit.AS_EXPECTED
    areas = {case.area for case in cases}
    gaps = [gap for gap in catalogue.load_gaps(installation.gaps) if gap.area in areas]
    if arguments.coverage:
        _print_coverage(cases, gaps)
    else:
        for case in cases:
            print(printable(f"{case.id}  [{' '.join(case.labels()[1:])}]"))
            print(printable(f"    {case.claim}"))
    print(_totals(cases, gaps))
    return Exit.AS_EXPECTED


def _described(case: Case) -> dict[str, Any]:
    needs = {"gpus": case.needs.gpus, **schema.encode(case.needs)}
    needs.update({name: dotted(needs[name]) for name in ("since", "compute") if name in needs})
    if "attributes" in needs:
        needs["attributes"] = list(needs["attributes"])
    return {
        "id": case.id,
        "area": case.area,
        "kinds": case.kinds,
        "needs": needs,
        "sources": case.sources,
        "claim": case.claim,
        "symptoms": case.symptoms,
        "labels": case.labels(),
        "file": case.file,
        "line": case.line,
    }


def _print_coverage(cases: Sequence[Case], gaps: Sequence[Gap]) -> None:
    covered, missing = catalogue.claims_by_area(cases), Counter(gap.area for gap in gaps)
    for area in sorted(covered.keys() | missing.keys()):
        print(f"{area:<14}{covered[area]:>4} of {covered[area] + missing[area]} claims have a case")
    for gap in gaps:
        print(
            f"\nNo case ({gap.area}): {gap.claim}\n  source: {gap.source}\n  reason: {gap.reason}"
        )
    print()


def _totals(cases: Sequence[Case], gaps: Sequence[Gap]) -> str:
    distinct = len({case.table for case in cases})
    rows = sum(case.id != case.table for case in cases)
    covered = catalogue.claims_by_area(cases).total()
    return (
        f"{distinct} cases, whose tables have {rows} rows; "
        f"{covered} of {covered + len(gaps)} cited claims have a case"
    )
