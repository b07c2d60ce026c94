"""The command line: it parses, hands over to a command, and turns errors into exit codes."""

import argparse
import contextlib
import errno
import importlib
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from devstate.model.errors import DevstateError, Exit
from devstate.report.text import printable

# Each is a module in commands/, imported only when it is the one asked for.
COMMANDS = {
    "check": "run the cases and compare with what was recorded",
    "list": "show the catalogue; needs no GPU",
    "doctor": "show what is loaded, and why CUDA does not start",
    "matrix": "check under several drivers and runtimes",
    "fetch": "download runtimes, drivers and toolkits for matrix",
    "diff": "show what differs between runs, and which component it follows",
    "explain": "show a case's claim, source and history",
    "repro": "print a standalone program for a case",
    "report": "write the behaviour atlas",
    "accept": "fold a run into expectations",
}
UNLISTED = ("ctest",)
EXIT_CODES = """exit codes:
  0  as expected
  1  violated, changed or flaky
  2  bad usage or input
  3  the node cannot give an answer
  4  a fault in devstate"""


class _ShowCMakeDir(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(importlib.import_module("devstate.system.installation").CMAKE_CONFIG)
        parser.exit()


def _parser(program: str, command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description="What a CUDA stack does with device state, and what changed.",
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--cmake-dir", action=_ShowCMakeDir, nargs=0, help="print the folder for -Ddevstate_DIR"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in (*COMMANDS, *(name for name in UNLISTED if name == command)):
        purpose = COMMANDS.get(name)
        subparser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == command:
            module = importlib.import_module(f"devstate.commands.{name}")
            module.configure(subparser)
            subparser.set_defaults(run=module.run, program=program)
    return parser


def _drop_output() -> None:
    """Python flushes it again at exit, and a second failure would change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str] | None = None, program: str = "devstate") -> int:
    argv = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parser(program, argv[0] if argv else "").parse_args(argv)
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except DevstateError as error:
        message = str(error) if error.code is Exit.FAULT else printable(str(error))
        print(f"devstate: {message}", file=sys.stderr)
        return error.code
    except KeyboardInterrupt:
        print("devstate: interrupted", file=sys.stderr)
        return Exit.NO_ANSWER
    except BrokenPipeError:
        _drop_output()
        return 128 + signal.SIGPIPE
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _drop_output()
            with contextlib.suppress(OSError):
                os.write(2, f"devstate: cannot write: {error.strerror}\n".encode())
            return Exit.NO_ANSWER
        traceback.print_exc()
        print("devstate: this is a fault in devstate itself", file=sys.stderr)
        return Exit.FAULT
