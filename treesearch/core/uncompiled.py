"""Running a kernel as plain Python, which for a small job is over before a compiler would be.

A run is an attempt. It is undone and given up if it takes too long, or if Python's arithmetic
could differ from the compiled code's.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from types import FunctionType
from typing import TypeGuard

import numpy as np
from numba.typed import List

from treesearch.core.values import Array

MOST_CELLS = 250_000
"""Arguments with more cells than this are not attempted."""
_LOOPS_BETWEEN_CHECKS = 64


class GivenUp(Exception):
    """The kernel must be compiled. Its arguments are as they were."""


class PlainList(list[Array]):
    """Stands in for numba's typed list of arrays, whose methods would each be compiled."""

    @cached_property
    def typed(self) -> object:
        """The list for compiled kernels. They change it, so this one is not to be used again."""
        return List(self)


class Interpreter:
    """Runs kernels in one thread, each within some seconds of processor time."""

    def __init__(self, source_of: Callable[[object], FunctionType | None]) -> None:
        """``source_of`` gives the Python function of a kernel or subroutine, and else None."""
        self._source_of = source_of
        self._namespaces: dict[str, dict[str, object]] = {}
        self._deadline = math.inf
        self._loops_to_check = 0

    def run(self, function: FunctionType, arguments: tuple[object, ...], seconds: float) -> object:
        """What the compiled function would return. `GivenUp` is raised if that is not sure."""
        parts = list(_parts(arguments))
        if not _is_attempted(parts):
            raise GivenUp
        changeable = [part for part in parts if _is_changeable(part)]
        copies = [part.copy() for part in changeable]  # To undo the run, if it is given up.
        self._deadline = time.thread_time() + seconds
        try:
            # numba widens small integers, where numpy lets them overflow.
            with np.errstate(all="ignore", over="raise"):
                return _unboxed(self._copy_of(function)(*arguments))
        except Exception:  # Python also refuses 1.0 / 0 and math.log(0), which numba does not.
            for part, copy in zip(changeable, copies, strict=True):
                part[:] = copy
            raise GivenUp from None

    def _copy_of(self, function: FunctionType) -> FunctionType:
        """The same function, but with the globals of `_namespace_for`."""
        namespace = self._namespace_for(function.__globals__)
        return FunctionType(function.__code__, namespace, argdefs=function.__defaults__)

    def _namespace_for(self, module: Mapping[str, object]) -> dict[str, object]:
        """A copy of a module's globals, for running its kernels as Python.

        In it, each kernel and subroutine is a Python function, and ``range`` watches the time.
        """
        module_name = str(module["__name__"])
        if module_name not in self._namespaces:
            namespace = self._namespaces[module_name] = {**module, "range": self._range}
            for name, value in module.items():
                if function := self._source_of(value):
                    namespace[name] = self._copy_of(function)
                elif value is List:
                    namespace[name] = PlainList
        return self._namespaces[module_name]

    def _range(self, *bounds: int) -> range:
        """The built-in ``range``, but now and then it raises `GivenUp` if time has run out."""
        self._loops_to_check -= 1
        if self._loops_to_check < 0:
            self._loops_to_check = _LOOPS_BETWEEN_CHECKS
            if time.thread_time() > self._deadline:
                raise GivenUp
        return range(*bounds)


def _parts(values: Iterable[object]) -> Iterator[object]:
    """Some values, and whatever the tuples and plain lists among them hold."""
    for value in values:
        yield value
        if isinstance(value, tuple | PlainList):
            yield from _parts(value)


def _is_attempted(parts: list[object]) -> bool:
    """Whether the arguments are small, and of types that Python treats as numba does."""
    n_cells = 0
    for part in parts:
        if isinstance(part, List):
            return False
        if isinstance(part, np.ndarray | np.generic):
            # With a Python float, numba makes a float32 a float64, and numpy does not.
            if part.dtype == np.float32:
                return False
            n_cells += part.size
    return n_cells <= MOST_CELLS


def _is_changeable(part: object) -> TypeGuard[Array | PlainList]:
    return isinstance(part, PlainList) or (isinstance(part, np.ndarray) and part.flags.writeable)


def _unboxed(result: object) -> object:
    """A result with Python's numbers in the place of numpy's, as numba returns them."""
    if isinstance(result, np.number | np.bool_):
        return result.item()
    return tuple(map(_unboxed, result)) if type(result) is tuple else result
