"""`devstate matrix`: a check for each combination of runtime, driver and libraries."""

import argparse
import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from devstate.diff import as_json, comparison, samples, series, summary
from devstate.diff.command import cases_if_built
from devstate.diff.comparison import Comparison
from devstate.judging import conclusion
from devstate.judging.evidence import Criteria
from devstate.matrix import cache
from devstate.matrix.combinations import combine, worst
from devstate.matrix.matrix import Matrix, Outcome
from devstate.model import storage
from devstate.model.errors import BadInput, Exit
from devstate.output import report, swept
from devstate.output.text import printable
from devstate.probing import options
from devstate.system import installation

# The flags of check that mean something else here. All the others are passed on.
REDEFINED = ("driver", "cudart", "library", "deadline")
PASSED_ON = [name for name in options.FLAGS if name not in REDEFINED]
WORDS = {
    Exit.AS_EXPECTED: "nothing fails",
    Exit.DIFFERENT: "NOT as expected",
    Exit.BAD_INPUT: "bad input",
    Exit.NO_ANSWER: "no answer",
    Exit.FAULT: "a bug in devstate",
}
DETAILS = """\
Every --runtime is checked with every --driver and every release of each
--library, and the runs are compared with the first. Write a folder whose name
looks like a version as ./12.4.

A library is swapped in with no rebuild, so it needs the same major version as
the one that the probes were built with. If they load another file, that is bad
input, and if none of its cases runs, there is no answer.

a runtime may be:
  a fetched version        the probes are built against its headers, and the
                           node's nvcc compiles the kernels
  a toolkit's folder       it gets a build, with its own nvcc if it has one
  a folder with libcudart  it is swapped in under the installed build

A fetched runtime has none of the optional libraries, so their cases are not
run; name a toolkit's folder to run them. Kernels need a driver of their nvcc's
major version or newer, so name a CUDA 12 toolkit to check a driver older than
580. --simulate works only with the installed toolkit.

Each build lies beside the usual one, as build-runtime-VERSION-HASH/. To run
one case on it, set DEVSTATE_BUILD to that folder. --deadline is for the whole
matrix; builds count towards it, but are not cut short.

To go on after an interruption, repeat the command with --resume in place of
--out. A failed combination does not stop the others. The exit code is the
worst of the checks', in the order 4, 2, 1, 3, 0. A change from the first run
that may follow a library counts as 1."""


def configure(parser: argparse.ArgumentParser) -> None:
    add, path = parser.add_argument, options.path
    several = functools.partial(add, nargs="+", action="extend", default=[])
    for flag in ("--runtime", "--driver"):
        several(flag, metavar="V", help="fetched versions, folders, or `installed` (the default)")
    text = "the same for a library, such as nccl=installed nccl=2.27"
    several("--library", type=options.library, metavar="NAME=V", help=text)
    add("--cache", type=path, metavar="DIR", help="find versions in DIR, not ~/.cache/devstate")
    folder = parser.add_mutually_exclusive_group(required=True).add_argument
    folder("--out", type=path, metavar="DIR", help="record a new run a combination in DIR")
    folder("--resume", type=path, metavar="DIR", help="finish the matrix that was begun in DIR")
    options.declare_selection(parser)
    options.declare(parser, "deadline", *PASSED_ON)
    add("--dry-run", action="store_true", help="build, and show what would run")
    add("--junit", type=path, metavar="DIR", help="write a JUnit report a combination in DIR")
    add("-v", "--verbose", action="store_true", help="print every summary and every change")
    add("--json", action="store_true", help="print what differs between the runs, as `diff` does")


def run(arguments: argparse.Namespace) -> int:
    chosen = options.parse({**vars(arguments), "driver": None, "library": []})
    chosen.selection.matcher()
    cache_folder = arguments.cache or cache.default_folder()
    combinations = combine(arguments.runtime, arguments.driver, cache_folder, arguments.library)
    if chosen.target.simulate and any(c.runtime.toolkit for c in combinations):
        raise BadInput("--simulate: the simulator is built only for the installed toolkit")
    matrix = Matrix(
        combinations,
        arguments.out or arguments.resume,
        arguments.program,
        shared=list(passed_on(arguments)),
        reports=arguments.junit,
        seconds=chosen.deadline,
        quiet=arguments.json
        or (len(combinations) > 1 and not (arguments.verbose or arguments.dry_run)),
    )
    if not arguments.dry_run:
        # A combination that is never begun must not keep an earlier report.
        storage.remove_files(filter(None, map(matrix.report_file, combinations)))
    matrix.require_usable_folder(chosen.selection, resume=arguments.resume is not None)

    outcomes = matrix.run()
    compared = None if arguments.dry_run else compare(outcomes, chosen)
    if compared:
        outcomes = with_library_changes(outcomes, compared)
    if arguments.json:
        nothing = Comparison((), comparison.problems_of((), ()))
        sys.stdout.write(as_json.render(compared or nothing, cases_if_built(chosen.cases)))
    with contextlib.redirect_stdout(sys.stderr if arguments.json else sys.stdout):
        show(outcomes, compared, arguments.verbose, arguments.dry_run)
    return worst(outcome.exit for outcome in outcomes)


def compare(outcomes: Sequence[Outcome], chosen: options.Options) -> Comparison | None:
    """The runs that gave a whole answer, each with the first of them."""
    whole = [
        samples.of_run(outcome.run, outcome.combination.name)
        for outcome in outcomes
        if outcome.run and not conclusion.why_no_baseline(outcome.run)
    ]
    if len(whole) < 2:
        return None
    criteria = Criteria.read(installation.locate().expected, chosen.expected, chosen.strict)
    return series.compare(whole, criteria, of_matrix=True)


def with_library_changes(outcomes: Sequence[Outcome], compared: Comparison) -> list[Outcome]:
    """No record of another version judges a library, so the first run has to."""
    changed = {
        name
        for change in compared.changes
        if change.fails
        and any(c.is_library for c in change.cause.follows + change.cause.candidates)
        for value in change.values[1:]
        for name in value.shown_by
    }
    return [
        replace(each, exit=worst([each.exit, Exit.DIFFERENT]))
        if each.combination.name in changed
        else each
        for each in outcomes
    ]


def show(
    outcomes: Sequence[Outcome], compared: Comparison | None, verbose: bool, dry_run: bool = False
) -> None:
    # A later check that differs from the records would only repeat what the comparison shows.
    failing = (change for change in compared.changes if change.fails) if compared else ()
    explained = {name for change in failing for v in change.values[1:] for name in v.shown_by}
    for outcome in outcomes:
        name = outcome.combination.name
        repeats = outcome.exit is Exit.DIFFERENT and name in explained
        if outcome.summary and (verbose or not compared or (outcome.exit and not repeats)):
            print(f"== {printable(name)}\n{outcome.summary}")
    if compared:
        if compared.simulated:
            print(summary.SIMULATED)
        first = compared.groups[0].samples[0].name
        print(printable(f"Compared with {first}: {summary.totals(compared)}"))
        # All in the form that swept rows have, so that they fit one screen.
        _, *lines = *report.section_lines(swept.sections(compared.changes, verbose)), ("", "")
        report.show(lines)
    for line in table(outcomes, "planned" if dry_run else WORDS[Exit.AS_EXPECTED]):
        print(printable(line))
    status = worst(outcome.exit for outcome in outcomes)
    good = sum(outcome.exit is Exit.AS_EXPECTED for outcome in outcomes)
    print(f"{good} of {len(outcomes)} combinations gave exit 0 (exit {status.value})")


def passed_on(arguments: argparse.Namespace) -> Iterator[str]:
    """The arguments that give a check the same settings."""
    if arguments.keyword:
        yield f"-k={arguments.keyword}"
    yield from (f"--id={case_id}" for case_id in arguments.ids)
    for name in (*PASSED_ON, "dry-run", "verbose"):
        value = getattr(arguments, name.replace("-", "_"))
        if value is True:
            yield f"--{name}"
        elif value != options.FLAGS.get(name, {}).get("default", False):
            for each in value if isinstance(value, list) else [value]:
                yield f"--{name}={each:f}" if isinstance(each, float) else f"--{name}={each}"


def table(outcomes: Sequence[Outcome], success: str) -> Iterator[str]:
    """What was asked for, what was really loaded, and how it went."""
    names = [name for name, _ in outcomes[0].combination.libraries]
    loaded = ["cudart", "libcuda", *(f"lib{name}" for name in names)]
    rows = [["runtime", "driver", *names, *loaded, "cases run", "outcome"]]
    for outcome in outcomes:
        asked, run = outcome.combination, outcome.run
        choices = [asked.runtime, asked.driver, *(choice for _, choice in asked.libraries)]
        known = run.node.stack().facts() if run else {}
        versions = [known.get(fact) or "-" for fact in ("cudart", "libcuda", *names)]
        ran = str(sum(result.ran for result in run.results.values())) if run else "-"
        word = WORDS[outcome.exit] if outcome.exit else success
        said = ": ".join(filter(None, [word, outcome.note]))
        rows.append([*(choice.label for choice in choices), *versions, ran, said])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
