"""The command line: it parses, hands over to a command, and turns errors into exit codes."""

import argparse
import atexit
import contextlib
import gc
import importlib
import io
import signal
import sys
import traceback
from collections.abc import Callable, Sequence

import devstate
from devstate.model import inventory
from devstate.model.errors import DevstateError, Exit
from devstate.output.text import printable
from devstate.system import interrupts, surroundings
from devstate.system.installation import CMAKE_CONFIG

# Each is the module NAME.command, imported only when it is the one asked for. Its `configure`
# declares the arguments, its `run` does the work, and its DETAILS, if any, end its --help.
COMMANDS = {
    "check": "run the cases and compare with what was recorded",
    "health": "show in a second or so whether CUDA can work on each GPU",
    "list": "show the areas, or the cases that -k selects",
    "doctor": "show what is loaded, and why CUDA does not start",
    "watch": "run your own program, and report what it does to device state",
    "matrix": "check under several drivers, runtimes and libraries",
    "fetch": "download runtimes, drivers and libraries for matrix",
    "diff": "show what differs between runs, and which component it follows",
    "explain": "look up an error, a function, a symptom or a case",
    "repro": "print a standalone program for a case",
    "report": "write the behaviour atlas",
    "accept": "record a run's readings as expected",
}
# Those whose module has another name.
MODULES = {
    "list": "explain.list_command",
    "fetch": "matrix.fetch_command",
    "report": "atlas.command",
    "ctest": "check.ctest",
}
# The commands that need only some of the project's packages. A checkout fetches no others for them.
PACKAGES = {
    "health": ("nvidia-ml-py",),
    "diff": ("rich",),
    "report": ("jinja2",),
    "explain": (),
    "list": (),
    "watch": (),
}
UNLISTED = ("ctest",)
EXIT_CODES = """exit codes:
  0  nothing fails
  1  violated, changed or flaky
  2  bad usage or input
  3  the check could not finish
  4  a bug in devstate"""


def _parser(program: str, command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        program,
        description="What a CUDA stack does with device state, and what changed.",
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"devstate {devstate.__version__}")
    cmake_help = "print the folder for -Ddevstate_DIR"
    add("--cmake-dir", action="version", version=str(CMAKE_CONFIG), help=cmake_help)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in (*COMMANDS, *(name for name in UNLISTED if name == command)):
        purpose = COMMANDS.get(name)
        subparser = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == command:
            module = importlib.import_module("devstate." + MODULES.get(name, f"{name}.command"))
            if details := getattr(module, "DETAILS", None):
                subparser.epilog, subparser.formatter_class = details, parser.formatter_class
            module.configure(subparser)
            subparser.set_defaults(run=module.run, program=program)
    return parser


def _run(argv: Sequence[str], program: str) -> int:
    arguments = _parser(program, argv[0] if argv else "").parse_args(argv)
    for folder in getattr(arguments, "cases", ()):
        inventory.require_whole(folder)
    return interrupts.raised_in(lambda: int(arguments.run(arguments)))


def main(argv: Sequence[str] | None = None, program: str = "devstate") -> int:
    words = sys.argv[1:] if argv is None else argv
    # A watched program has to inherit SIGTERM as it was, and it may be ignored.
    if "".join(words[:1]) != "watch":
        interrupts.install()
    # Little of what is loaded becomes garbage, and looking for it would take a third of the time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    return guarded(lambda: _run(words, program))


def guarded(work: Callable[[], int]) -> int:
    """The exit code of `work`. However that fails, the code is no verdict's."""
    try:
        surroundings.fill_closed_streams()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return work()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Exception, KeyboardInterrupt) as error:
        code, message = _explained(error)
        with contextlib.suppress(OSError, MemoryError):
            print(message, file=sys.stderr)
        return code
    finally:
        _drop_unwritable_output()


def _explained(error: BaseException) -> tuple[Exit, str]:
    if isinstance(error, DevstateError) and error.code is not Exit.FAULT:
        return error.code, f"devstate: {printable(str(error))}"
    if shortage := surroundings.shortage(error):
        return Exit.NO_ANSWER, f"devstate: {shortage}"
    if interrupts.caused(error):
        return Exit.NO_ANSWER, "devstate: interrupted"
    if isinstance(error, OSError | ImportError):
        return Exit.NO_ANSWER, f"devstate: {printable(str(error))}"
    if isinstance(error, DevstateError):
        return Exit.FAULT, f"devstate: {error}"
    trace = "".join(traceback.format_exception(error))
    return Exit.FAULT, f"{trace}devstate: this is a bug in devstate itself"


def _drop_unwritable_output() -> None:
    """Python flushes it again at exit, and a second failure would change the exit code."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            with contextlib.suppress(OSError):
                stream.close()
