"""Compiling kernels with numba, cached on disk. Importing this module loads numba."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.extending import register_jitable

from treesearch.core import ties

F = TypeVar("F", bound=Callable[..., Any])
_COMPILED: set[Any] = set()
_REFUSING = ContextVar("refusing", default=False)


def kernel(function: F) -> F:
    """Compile on first call, and keep the machine code for later runs where a folder allows."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    _COMPILED.add(function)
    # numba names the stored code after the function, and watches only the function's own file.
    digest = hashlib.sha256(b"".join(_built_from(function.__globals__, set())))
    function.__qualname__ += f"_{digest.hexdigest()[:12]}"
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(F, numba.njit(**options)(function))


def _built_from(module: dict[str, Any], seen: set[str]) -> Iterator[bytes]:
    """A module's source, the numbers that it imports, and the same for its imported subroutines."""
    if module["__name__"] in seen:
        return
    seen.add(module["__name__"])
    yield module["__loader__"].get_data(module["__file__"])
    for name, value in module.items():
        function = value.py_func if isinstance(value, Dispatcher) else value
        if isinstance(value, int | float):
            yield f"{name}={value!r}".encode()
        elif isinstance(function, FunctionType) and function in _COMPILED:
            yield from _built_from(function.__globals__, seen)


def _jitable(function: F, **options: bool) -> F:
    _COMPILED.add(function)
    return cast(F, register_jitable(error_model="numpy", **options)(function))


def subroutine(function: F) -> F:
    """For functions that only kernels call. They need no Python wrapper, so they compile sooner."""
    return _jitable(function)


def borrowing(function: F) -> F:
    """A subroutine that makes and returns no arrays, and so need not count references to any."""
    return _jitable(function, _nrt=False)


def inlined(function: F) -> F:
    """A borrowing subroutine of inner loops."""
    return _jitable(function, _nrt=False, forceinline=True)


difference = inlined(ties.difference)


class NotCompiled(BaseException):
    """It is no `Exception`, so that it passes the handlers of a method's own errors."""


class _FirstCompile(event.Listener):  # type: ignore[misc]
    """Says once why the program waits. numba sends no event for code found in its cache."""

    told = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        ours = module.startswith(("treesearch.", "combiners."))
        if ours and not self.told:
            self.told = True
            logging.getLogger("treesearch").info(
                "Compiling kernels on their first use; later runs load them from disk."
            )
        if ours and _REFUSING.get():
            raise NotCompiled

    def on_end(self, compiling: Any) -> None:
        """numba requires both methods."""


event.register("numba:compile", _FirstCompile())


@contextmanager
def only_compiled() -> Iterator[None]:
    """Raise `NotCompiled` at the first kernel that is not on disk yet, in this thread alone."""
    token = _REFUSING.set(True)
    try:
        yield
    finally:
        _REFUSING.reset(token)
