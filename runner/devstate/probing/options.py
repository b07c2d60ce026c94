"""What a user can ask of a check, declared once for the CLI, pytest and CTest."""

import argparse
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from devstate.model.libraries import LIBRARIES
from devstate.model.selection import Selection
from devstate.system.target import Target


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    cases: tuple[Path, ...] = ()
    target: Target = field(default_factory=Target)
    share: bool = False
    gpus: int = 1
    gpus_stated: bool = False
    require_driver: str = ""
    deadline: float = math.inf
    timeout: float = 30
    strict: bool = False
    baseline: Path | None = None
    expected: Path | None = None
    node_name: str = ""
    isolate: bool = False


def _count(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or not lowest <= int(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text!r} is no number from {lowest} to {highest}")
        return int(text)

    return parse


def seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is no positive number of seconds")
    return float(text)


def _versions(text: str) -> str:
    # It is slow to load, and `health` reads its flags before it starts the driver.
    from devstate.model import driver_range

    if not driver_range.is_range(text):
        wanted = "version such as 580 or 580.178.04, and no range such as '>=580,<600'"
        raise argparse.ArgumentTypeError(f"{text!r} is no {wanted}")
    return text


def path(text: str) -> Path:
    # An unset shell variable must not come to mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def library(text: str) -> tuple[str, str]:
    """A library's name, and which one of that name is meant."""
    name, _, which = text.partition("=")
    if name not in LIBRARIES or not which:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not NAME=..., with one of {', '.join(LIBRARIES)}"
        )
    return name, which


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


def _value(kind: Callable[[str], Any], name: str, text: str, default: Any = None) -> dict[str, Any]:
    return {"type": kind, "metavar": name, "help": text, "default": default}


FLAGS: dict[str, dict[str, Any]] = {
    "full": _switch("add the slower cases, the rest of the sweep and all repeats"),
    "cases": {**_value(path, "DIR", "add the probes in DIR", []), "action": "append"},
    "allow-faults": _switch("run cases that fault the GPU, which logs Xid errors"),
    "driver": _value(path, "DIR", "use the libcuda.so.1 in DIR"),
    "cudart": _value(path, "DIR", "use the libcudart in DIR"),
    "library": {
        **_value(library, "NAME=DIR", "use the libNAME in DIR, such as nccl", []),
        "action": "append",
    },
    "simulate": _value(_count(1, 16), "N", "run on N simulated GPUs instead of hardware", 0),
    "share": _switch("run even on a GPU that is in use or under MPS"),
    "fast": _switch("set CUDA_DEVICE_MAX_CONNECTIONS=1 for every case"),
    "isolate": _switch("give every case a process of its own, which is much slower"),
    "gpus": _value(_count(0, 1024), "N", "exit 3 with fewer GPUs (default 1)"),
    "require-driver": _value(
        _versions, "VERSION", "exit 3 with another driver than this, such as 580 or '>=580,<600'"
    ),
    "deadline": _value(seconds, "S", "stop after S seconds and exit 3", Options.deadline),
    "timeout": _value(seconds, "S", "seconds until a probe has hung (default 30)", Options.timeout),
    "strict": _switch("also fail on differences that are not judged"),
    "baseline": _value(path, "RUN", "compare with this earlier run"),
    "expected": _value(path, "DIR", "lay the expectations in DIR over the shipped ones"),
    "node-name": _value(str, "NAME", "the node's name in the run (default: the host name)", ""),
}


# Of the command line alone: pytest and CTest have their own.
OUTPUT_FLAGS = {
    "json": _switch("print JSON instead of text"),
    "prometheus": _value(path, "FILE", "write metrics for node_exporter"),
}


def declare(parser: argparse.ArgumentParser, *names: str, **changes: object) -> None:
    for name in names or FLAGS:
        parser.add_argument(f"--{name}", **{**(FLAGS | OUTPUT_FLAGS)[name], **changes})


def declare_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-k", dest="keyword", default="", metavar="EXPR", help="select by id or label, as in pytest"
    )
    parser.add_argument(
        "--id", dest="ids", action="append", default=[], metavar="ID", help="select exactly this id"
    )


def parse(given: Mapping[str, Any]) -> Options:
    """From parsed arguments, in which any of the flags may be absent."""
    defaults = {name.replace("-", "_"): flag.get("default", False) for name, flag in FLAGS.items()}
    values = argparse.Namespace(**{"keyword": "", "ids": (), **defaults, **given})
    as_given = "share", "deadline", "timeout", "strict", "baseline", "expected", "isolate"
    libraries = {name: Path(folder) for name, folder in values.library}
    return Options(
        selection=Selection(values.keyword, tuple(values.ids), values.full, values.allow_faults),
        cases=tuple(values.cases),
        target=Target(values.driver, values.cudart, values.simulate, values.fast, libraries),
        gpus=Options.gpus if values.gpus is None else values.gpus,
        gpus_stated=values.gpus is not None,
        require_driver=values.require_driver or "",
        node_name=values.node_name,
        **{name: getattr(values, name) for name in as_given},
    )


def _word(value: object) -> str:
    # A path that starts with a dash would be read as a flag.
    return f"./{value}" if str(value).startswith("-") else str(value)


def rerun_arguments(options: Options, job_ids: Sequence[str]) -> list[str]:
    """The arguments of the check that runs some cases as this one did."""
    target = options.target
    valued = [
        *(("--id", job_id) for job_id in job_ids),
        *(("--cases", folder) for folder in options.cases),
        ("--driver", target.driver),
        ("--cudart", target.cudart),
        *(("--library", f"{name}={folder}") for name, folder in target.libraries.items()),
        ("--simulate", target.simulate),
        ("--gpus", "0" if options.gpus == 0 else None),
        ("--timeout", options.timeout != Options.timeout and f"{Decimal(str(options.timeout)):f}"),
        ("--baseline", options.baseline),
        ("--expected", options.expected),
    ]
    switches = {
        "--allow-faults": options.selection.faults,
        "--fast": target.fast,
        "--share": options.share,
        "--strict": options.strict,
    }
    words = [word for flag, value in valued if value for word in (flag, _word(value))]
    return ["check", *words, *(flag for flag, on in switches.items() if on)]
