"""Making Ctrl-C end a command cleanly, whatever the command is doing at that moment."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SECONDS_TO_RETRY = 0.02


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Send Ctrl-C again a moment later, if it comes where it would be lost or could crash."""
    usual_hook = sys.unraisablehook

    def resend_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is KeyboardInterrupt:  # Python drops it inside a finaliser.
            _send_again()
        else:
            usual_hook(dropped)

    is_main_thread = threading.current_thread() is threading.main_thread()
    takes_over = is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    sys.unraisablehook = resend_if_dropped
    if takes_over:
        signal.signal(signal.SIGINT, _interrupt_outside_numba)
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
        if takes_over:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _interrupt_outside_numba(signal_number: int, frame: FrameType | None) -> None:
    """Raise `KeyboardInterrupt` now, or later if numba is running.

    Compiled code calls back into numba to wrap its results, and does not expect that to fail.
    """
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(("numba.", "llvmlite.")):
            _send_again()
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def _send_again() -> None:
    threading.Timer(_SECONDS_TO_RETRY, _thread.interrupt_main).start()
