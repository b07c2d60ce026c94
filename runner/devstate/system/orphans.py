"""Keeps a Python process of the runner from outliving its parent."""

import ctypes
import signal

PR_SET_PDEATHSIG = 1
# Looked up now, as the dynamic loader must not be entered between fork and exec.
_prctl = ctypes.CDLL(None).prctl


def end_with_parent(by: signal.Signals) -> None:
    _prctl(PR_SET_PDEATHSIG, int(by), 0, 0, 0)
