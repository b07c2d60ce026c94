"""`devstate doctor`: what is loaded, and why CUDA does not start."""

import argparse
import os
import platform

from devstate.doctor import as_json, as_text, examination
from devstate.doctor.cautions import cautions
from devstate.model import mask_grammar
from devstate.model.errors import Exit
from devstate.model.stack import Node
from devstate.output import documents
from devstate.output.text import printable
from devstate.probing import discover, options
from devstate.system import build
from devstate.system.child import launcher_for

DEADLINE = 60
DETAILS = """\
It makes a context on each of your GPUs, in a child, because error 46 and a
faulty GPU show only then, and sends data each way between them. A busy GPU is
left alone, and counts as a problem.
At the deadline it names the call that never returned, and waits at most 3 s
more for a child that cannot be killed.

for the commonest errors, it looks for:
  3, 304, 999  nvidia or nvidia_uvm not loaded, or a device file that is
               missing, stale or closed to you
  34           the toolkit's stub in place of libcuda
  35, 36, 222  no libcuda, or a runtime newer than the driver
  46           prohibited mode, or another process that holds a GPU in
               exclusive-process mode
  100, 101     a mask that selects nothing or names a GPU twice; no GPU, module
               or device file
  802, 919     NVSwitches with no fabric manager; a fabric that is still starting
  803, 804     a libcuda of another version than the kernel module, as from a
               compat folder

Write --mask=-1 for a mask that starts with a dash.

exit codes: 0 if CUDA starts and every GPU and link works, otherwise 3. A
caution, or a trap in a mask, does not change the code."""


def configure(parser: argparse.ArgumentParser) -> None:
    explain = "also explain this CUDA_VISIBLE_DEVICES, without using it"
    parser.add_argument("--mask", metavar="TEXT", help=explain)
    give_up = f"show what is known after S seconds, and exit 3 (default {DEADLINE})"
    options.declare(parser, "deadline", help=give_up, default=DEADLINE)
    options.declare(parser, "driver", "cudart", "library", "simulate", "share", "timeout", "json")


def run(arguments: argparse.Namespace) -> int:
    chosen = options.parse(vars(arguments))
    installation = build.with_tools("guard", "discover-driver", "discover-runtime", "exercise")
    launcher = launcher_for(installation, chosen.target, chosen.timeout, chosen.deadline)
    examined = examination.examine(launcher, chosen.target, chosen.share)
    node = examined.node
    problems = examination.problems(examined, chosen.share)
    warned = list(cautions(node, os.environ.get("NVIDIA_VISIBLE_DEVICES"))) if node else []
    code = Exit.NO_ANSWER if problems else Exit.AS_EXPECTED
    if arguments.json:
        node = node or Node(platform.node(), simulated=chosen.target.simulate > 0)
        facts = as_json.facts(examined, node, arguments.mask)
        content = {"problems": problems, "cautions": warned, **facts}
        print(documents.render("doctor", code, node, content), end="")
        return code
    known = mask_grammar.known_on(node) if node else mask_grammar.Known()
    lines = list(as_text.facts(examined))
    lines += as_text.mask("mask", os.environ.get(discover.MASK), known)
    if arguments.mask is not None:
        lines += as_text.mask("given mask", arguments.mask, known)
    lines += ["", *(f"Caution: {text}" for text in warned)]
    lines += [f"Problem: {problem}" for problem in problems] or ["CUDA starts on this node."]
    print(*map(printable, lines), sep="\n")
    return code
