"""`devstate watch`: runs a user's own program, and reports what it does to device state."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from devstate import verdict
from devstate.check import options
from devstate.model import catalogue
from devstate.model.ending import CLEAN, Ending
from devstate.model.errors import BadInput, DevstateError, Exit
from devstate.report import watched
from devstate.report.text import printable
from devstate.system import build, installation
from devstate.watch import findings, program, symbols, trace
from devstate.watch.findings import RULES
from devstate.watch.trace import Closing, Header, Trace

DETAILS = f"""\
The report goes to standard error when the program has ended. Build C++ with -g
to get its lines; they are read with addr2line.

findings:
  {", ".join(list(RULES)[:5])},
  {", ".join(list(RULES)[5:])}

The exit code is the program's. With --fail-on, a program that exits 0 gives 1
for such a finding, and 3 if it could not be watched."""


def _names(text: str) -> list[str]:
    names = list(RULES) if text == "all" else text.split(",")
    for name in sorted(set(names) - RULES.keys()):
        raise argparse.ArgumentTypeError(f"{name!r} is none of: all, {', '.join(RULES)}")
    return names


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] (-- COMMAND [ARGUMENT...] | --read TRACE)"
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, help="the program to run, with its children")
    failing = "`all`, or the findings that fail, with commas"
    add("--fail-on", type=_names, action="extend", default=[], metavar="NAMES", help=failing)
    add("--out", type=options.path, metavar="TRACE", help="store the trace in this new file")
    add("--read", type=options.path, metavar="TRACE", help="report on a stored trace instead")
    options.declare(parser, "simulate")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[arguments.command[:1] == ["--"] :]
    if bool(command) == bool(arguments.read):
        raise BadInput("give a command after --, or --read TRACE")
    if arguments.read:
        if arguments.out or arguments.simulate:
            raise BadInput("--read runs nothing, so it takes no --out or --simulate")
        return _report(trace.read(arguments.read), arguments)
    with tempfile.TemporaryDirectory(prefix="devstate-watch-") as folder:
        path = (arguments.out or Path(folder, "trace.jsonl")).absolute()
        ending = _watch(command, path, arguments.simulate)
        try:
            status = _report(_closed(path, ending), arguments)
        except (DevstateError, OSError) as error:
            # The program's own result must not be lost with the report.
            status = verdict.exit_code(False, arguments.fail_on)
            os.write(2, f"devstate: no report: {printable(str(error))}\n".encode())
    return status if ending == CLEAN else program.end_like(ending)


def _watch(command: Sequence[str], path: Path, simulate: int) -> Ending:
    built = build.built() if simulate else build.with_tools(program.WATCHER)
    blind = program.why_impossible(built)
    settings = os.environ if blind else program.environment(built, path, simulate)
    trace.begin(path, Header(tuple(command), bool(simulate), blind))
    try:
        return program.run(command, settings)
    except BadInput:
        path.unlink()
        raise


def _closed(path: Path, ending: Ending) -> Trace:
    """The lines are looked up now, as the program's files may be gone when the trace is read."""
    written = trace.read(path)
    closing = Closing(str(ending), symbols.sources_of(written.events))
    trace.close(path, closing)
    return replace(written, closing=closing)


def _report(stored: Trace, arguments: argparse.Namespace) -> Exit:
    sources = stored.closing.sources if stored.closing else symbols.sources_of(stored.events)
    view = watched.Watched(stored, sources, Path.cwd())
    found = list(findings.findings(stored, lambda event: view.place(event).is_own))
    symptoms = catalogue.load_symptoms(installation.locate().symptoms)
    stream = sys.stdout if arguments.read else sys.stderr
    print(
        *watched.lines(view, found, symptoms, arguments.program), sep="\n", file=stream, flush=True
    )
    fails = any(name in arguments.fail_on for name, _ in found)
    return verdict.exit_code(fails, stored.gaps if arguments.fail_on else [])
