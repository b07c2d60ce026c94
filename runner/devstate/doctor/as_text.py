"""What `devstate doctor` found, as text."""

from collections.abc import Iterator

from devstate.doctor.examination import Examination
from devstate.model import mask_grammar
from devstate.model.counts import counted
from devstate.model.libraries import LIBRARIES
from devstate.model.mask_grammar import INVALID_DEVICE, NO_DEVICE, Effect, Entry, Known
from devstate.model.stack import SIMULATED, Node
from devstate.system.host import Host


def _row(label: str, *parts: str) -> str:
    return f"{label:<14} {', '.join(filter(None, parts))}"


def facts(examined: Examination) -> Iterator[str]:
    node = examined.node
    if node and node.simulated:
        yield SIMULATED
    if node:
        if node.system:
            yield _row("system", node.system)
        yield _row("kernel module", node.kernel_driver or "not found")
        api = node.driver_api and f"for CUDA {node.driver_api}"
        yield _row("libcuda", node.libcuda, api, node.libraries.get("libcuda", "not found"))
        yield _row("libcudart", node.cudart, node.libraries.get("libcudart", "not loaded"))
        for name in LIBRARIES:
            if path := node.libraries.get(f"lib{name}"):
                yield _row(f"lib{name}", node.library_versions.get(name, ""), path)
    if examined.host:
        yield from _host(examined.host)
    if node:
        yield from _gpus(examined, node)
        for platform in node.opencl:
            devices = counted(platform.devices, "device")
            yield _row("OpenCL", platform.name, platform.version, devices)
        yield from (_row("variable", f"{name}={value}") for name, value in node.variables.items())


def _host(host: Host) -> Iterator[str]:
    files = [name + ("" if opens else " (no access)") for name, opens in host.device_files.items()]
    yield _row("device files", *files or ["none"])
    if host.modules:
        ours = sorted(name for name in host.modules if name.startswith(("nvidia", "nouveau")))
        yield _row("modules", *ours or ["none of NVIDIA's"])
    if host.open_modules is not None:
        hmm = {True: "HMM allowed", False: "HMM disabled", None: ""}[host.hmm_allowed]
        yield _row("module kind", "open" if host.open_modules else "proprietary", hmm)
    if host.address_limit:
        yield _row("ulimit -v", f"{host.address_limit >> 20} MiB")
    if host.has_nvswitch:
        yield _row("NVSwitch", f"fabric manager {'runs' if host.runs_fabric_manager else 'unseen'}")


def _gpus(examined: Examination, node: Node) -> Iterator[str]:
    for position, gpu in enumerate(node.gpus):
        stack = node.stack(position)
        yield _row(f"GPU {position}", stack.gpu, gpu.uuid or "no UUID", gpu.bus_id)
        details = {
            "architecture": stack.architecture,
            "compute mode": stack.compute_mode,
            "MIG": stack.mig,
            "MPS": stack.mps,
            "addressing": stack.addressing,
            "context": str(examined.contexts.get(position, "not tried") or "works"),
        }
        yield from (_row(f"  {name}", value or "unknown") for name, value in details.items())


def mask(label: str, text: str | None, known: Known) -> Iterator[str]:
    """What a mask selects and why, entry by entry."""
    if text is None:
        yield _row(label, "not set, so every GPU that the job can open is visible")
        return
    reading = mask_grammar.read(text, known)
    yield _row(label, repr(text))
    for number, entry in enumerate(reading.entries, 1):
        yield _row(f"  entry {number}", f"{entry.text!r} {_effect(entry, known)}")
        yield from (_row("    trap", trap) for trap in entry.traps)
        yield from (_row("    unmeasured", note) for note in entry.unmeasured)
    devices = [f"device {n} is {_name(entry, known)}" for n, entry in enumerate(reading.shown)]
    outcome = {
        NO_DEVICE: "no GPU: cuInit fails with CUDA_ERROR_NO_DEVICE (100)",
        INVALID_DEVICE: "no GPU: cuInit fails with CUDA_ERROR_INVALID_DEVICE (101)",
    }.get(reading.code, ", ".join(devices))
    unsure = reading.having(Effect.MAY_SELECT) and "provided that the node has the GPUs named"
    yield _row("  so", outcome, unsure or "")
    if 0 < len(devices) < len(reading.having(Effect.SELECTS, Effect.MAY_SELECT)):
        yield _row("    trap", "before driver 570 the first MIG slice hides every other GPU")


def _name(entry: Entry, known: Known) -> str:
    """A GPU goes by its place in the list of facts."""
    return f"GPU {known.gpus.index(entry.gpu)}" if entry.gpu else f"that of {entry.text!r}"


def _effect(entry: Entry, known: Known) -> str:
    if entry.effect is Effect.SELECTS:
        return f"selects {_name(entry, known)} by {entry.why}"
    if entry.effect is Effect.MAY_SELECT:
        return f"may select {entry.why}; it is not known to be this job's"
    return f"{entry.effect.value}: {entry.why}"
