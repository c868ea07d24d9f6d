"""Ctrl-C while numba is running."""

import signal
import time

import numpy as np
import pytest

from treesearch.cli.interrupts import heeding_ctrl_c
from treesearch.tree.statistics import summarise

INSIDE_NUMBA = """
signal.raise_signal(signal.SIGINT)
finished.append(True)
"""


@pytest.fixture(autouse=True)
def _usual_handler():
    """A shell ignores Ctrl-C for a job in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_inside_numba_waits_until_that_has_returned():
    finished = []

    def command():
        names = {"__name__": "numba.core.serialize", "signal": signal, "finished": finished}
        exec(INSIDE_NUMBA, names)
        for _ in range(3_000):
            time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt), heeding_ctrl_c():
        command()
    assert finished
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_that_a_kernel_wraps_in_another_error_comes_out_as_itself(monkeypatch):
    def interrupted(*arguments):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(summarise, "dispatcher", interrupted)
    with pytest.raises(KeyboardInterrupt):
        summarise(np.ones((1, 2)))
