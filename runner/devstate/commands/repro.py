"""`devstate repro`: a standalone program for a case."""

import argparse

from devstate.check import options
from devstate.model import catalogue
from devstate.model.errors import Exit
from devstate.report import lookup
from devstate.standalone import program
from devstate.system import build


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a case, a row of a table or a repeat")
    options.declare(parser, "cases")


def run(arguments: argparse.Namespace) -> int:
    installation = build.built()
    job = lookup.find(arguments.id, catalogue.load(installation.probes, arguments.cases))
    print(program.for_job(job, installation).text, end="")
    return Exit.AS_EXPECTED
