"""Compiling kernels with numba, cached on disk. Importing this module loads numba."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from treesearch.core import ties

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later runs where a folder allows."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(F, numba.njit(**options)(function))


def inlined(function: F) -> F:
    """A small helper of kernels. Inlining spares the reference counting of its arrays."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


difference = kernel(ties.difference)


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Says once why the program waits. numba sends no event for code found in its cache."""

    told = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.told and module.startswith(("treesearch.", "combiners.")):
            self.told = True
            logging.getLogger("treesearch").info(
                "Compiling the fast kernels. This happens once; later runs load them from disk."
            )

    def on_end(self, compiling: Any) -> None:
        """numba requires both methods."""


event.register("numba:compile", _FirstCompile())
