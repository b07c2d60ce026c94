"""Makes Ctrl-C and SIGTERM stop a command, in whatever library code they land."""

import signal
import sys
import threading


def install() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _repeat_if_dropped


def caused(error: BaseException | None) -> bool:
    """Clean-up code that is interrupted half-way often fails with an error of its own."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or caused(error.__context__))


def _repeat_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception in a finaliser. It would drop one from this hook too."""
    if caused(dropped.exc_value):
        again = threading.main_thread().ident, signal.SIGTERM
        threading.Timer(0.01, signal.pthread_kill, again).start()
    else:
        sys.__unraisablehook__(dropped)
