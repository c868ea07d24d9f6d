"""Compiling kernels with numba, cached on disk. Importing this module loads numba."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from treesearch.core import ties

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later runs where a folder allows."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(F, numba.njit(**options)(function))


def subroutine(function: F) -> F:
    """For functions that only kernels call. They need no Python wrapper, so they compile sooner."""
    return cast(F, register_jitable(error_model="numpy")(function))


def borrowing(function: F) -> F:
    """A subroutine that makes and returns no arrays, and so need not count references to any."""
    return cast(F, register_jitable(error_model="numpy", _nrt=False)(function))


def inlined(function: F) -> F:
    """A borrowing subroutine of inner loops."""
    return cast(F, register_jitable(error_model="numpy", _nrt=False, forceinline=True)(function))


difference = inlined(ties.difference)


class NotCompiled(BaseException):
    """It is no `Exception`, so that it passes the handlers of a method's own errors."""


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Says once why the program waits. numba sends no event for code found in its cache."""

    told = refusing = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        ours = module.startswith(("treesearch.", "combiners."))
        if ours and not self.told:
            self.told = True
            logging.getLogger("treesearch").info(
                "Compiling kernels on their first use; later runs load them from disk."
            )
        if ours and self.refusing:
            raise NotCompiled

    def on_end(self, compiling: Any) -> None:
        """numba requires both methods."""


_LISTENER = _FirstCompile()
event.register("numba:compile", _LISTENER)


@contextmanager
def only_compiled() -> Iterator[None]:
    """Raise `NotCompiled` at the first kernel that is not on disk yet."""
    _LISTENER.refusing = True
    try:
        yield
    finally:
        _LISTENER.refusing = False
