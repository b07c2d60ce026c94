"""Discovers a node in the order that keeps it safe, loading no more than a run needs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from devstate.model.catalogue import Case
from devstate.model.errors import BadInput
from devstate.model.stack import Node
from devstate.probing import discover
from devstate.probing.execute import Executor
from devstate.system import locks
from devstate.system.child import Launcher
from devstate.system.target import Target, require_loaded


def driver(launcher: Launcher, target: Target, name: str = "") -> Node:
    node = discover.driver(launcher, name)
    # A library that failed to load has its own diagnosis; one that was passed over is bad input.
    if node.libraries:
        require_loaded("--driver", target.driver, node.libraries, "libcuda")
    return replace(node, simulated=node.simulated or target.simulate > 0)


def rest(
    executor: Executor, target: Target, *, cudart: bool, opencl: bool, cases: Sequence[Case] = ()
) -> Node:
    """Completes a node of which only the driver's view is known, with the libraries of `cases`."""
    node, launcher = executor.node, executor.launcher
    programs = discover.programs_by_library(cases)
    if idle := target.libraries.keys() - programs.keys():
        raise BadInput(f"--library {min(idle)}: no case that is selected and built loads it")
    # Under a driver that did not start, nothing shows which GPUs the mask leaves to this job.
    mask = executor.mask_showing([0]) if node.gpus else ""
    if node.driver_failure and node.driver_failure.hung:
        cudart, opencl, programs = False, False, {}
    try:
        # With the GPUs held, another devstate run does not look like someone else's work. Nor does
        # this one to it, if a layer gives these children a context.
        with executor.holding(range(len(node.gpus)), alone=True), ThreadPoolExecutor() as pool:
            node = discover.with_occupancy(node, launcher)
            runtime = pool.submit(discover.with_runtime, node, launcher, mask) if cudart else None
            platforms = pool.submit(discover.opencl, launcher, mask) if opencl else None
            libraries = {
                name: pool.submit(discover.library, launcher, name, program)
                for name, program in programs.items()
            }
    except locks.LockTimeout:
        executor.launcher.time_left()
        raise
    if runtime:
        node = runtime.result()
        require_loaded("--cudart", target.cudart, node.libraries, "libcudart")
    for name, answer in libraries.items():
        node = discover.with_library(node, name, answer.result())
        require_loaded(
            f"--library {name}", target.libraries.get(name), node.libraries, f"lib{name}"
        )
    return replace(node, opencl=platforms.result()) if platforms else node
