"""What `devstate doctor` found, as JSON.

It has the fields of output/documents.py, and:

    problems, cautions  lines of text
    driver_failure      null, or the call, its error and its code (null for a hang or a crash)
    runtime_failure     likewise
    gpus                each also has architecture, compute_mode, mig, mps, addressing, and:
      busy              why it is busy, if it is
      context, failure  works, fails or not tried; and the failure, in the form above
    libraries           by name, the path
    library_versions    of the optional libraries, by a name such as nccl
    variables           by name, the value
    device_files        by name, whether you may open it
    opencl              each platform's name, version and number of devices
    given_mask          null, or the text of --mask, the code that cuInit would give, and its
                        entries, each with text, effect, why and traps
"""

from typing import Any

from devstate.doctor.examination import Examination
from devstate.model import mask_grammar
from devstate.model.stack import Node
from devstate.model.unusable import StartFailure
from devstate.output import documents


def facts(examined: Examination, node: Node, given_mask: str | None) -> dict[str, Any]:
    host = examined.host
    return {
        "driver_failure": _failure(node.driver_failure),
        "runtime_failure": _failure(node.runtime_failure),
        "libraries": node.libraries,
        "library_versions": node.library_versions,
        "variables": node.variables,
        "device_files": host.device_files if host else {},
        "gpus": [{**gpu, **_state(examined, node, gpu["gpu"])} for gpu in documents.gpus_of(node)],
        "opencl": [vars(platform) for platform in node.opencl],
        "given_mask": None if given_mask is None else _mask(given_mask, node),
    }


def _failure(failure: StartFailure | None) -> dict[str, Any] | None:
    return {k: getattr(failure, k) for k in ("call", "error", "code")} if failure else None


def _state(examined: Examination, node: Node, position: int) -> dict[str, Any]:
    facts = ("architecture", "compute_mode", "mig", "mps", "addressing")
    failure = examined.contexts.get(position)
    tried = "fails" if failure else "works"
    return {
        **{fact: getattr(node.stack(position), fact) for fact in facts},
        "busy": str(node.gpus[position].occupied or ""),
        "context": tried if position in examined.contexts else "not tried",
        "failure": _failure(failure),
    }


def _mask(text: str, node: Node) -> dict[str, Any]:
    reading = mask_grammar.read(text, mask_grammar.known_on(node))
    entries = [
        {"text": each.text, "effect": each.effect.value, "why": each.why, "traps": each.traps}
        for each in reading.entries
    ]
    return {"text": text, "code": reading.code, "entries": entries}
