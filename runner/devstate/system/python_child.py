"""Starts a script of this folder as a throwaway child, which may load what the runner must not."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from devstate.system.child import Ended, Launcher

# The child has to start Python, so a timeout that suits a probe may be too short for it.
PATIENCE = 10.0


def run(launcher: Launcher, script: str, *arguments: str) -> Ended:
    settings = {
        # A child that missed this process's packages would take a busy GPU for an idle one. With
        # them it needs no `site`, which is slow among many packages.
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        # This keeps a preloaded layer from making a context there. NVML ignores it.
        "CUDA_VISIBLE_DEVICES": "",
    }
    patient = replace(launcher, timeout=max(launcher.timeout, PATIENCE))
    return patient.run(
        [sys.executable, "-S", Path(__file__).with_name(script), *arguments], settings
    )
