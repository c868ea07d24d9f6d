"""What immutable values share: array types, read-only arrays, and pickling."""

from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
C = TypeVar("C", bound=type)
V = TypeVar("V")
_GIVEN_UP: WeakValueDictionary[int, Array] = WeakValueDictionary()
"""By id, the arrays that their makers have given up, and so will not write to. See `sealed`.

A read-only flag alone proves nothing: it can be set back, or the memory have another writer.
"""


def read_only(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that cannot be written. The caller's own array stays writable."""
    array = np.ascontiguousarray(values, dtype)
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def _is_borrowed(array: Any) -> bool:
    """Whether someone could still write to an array.

    No one can if it is in `_GIVEN_UP`, or is a read-only view of one that is.
    """
    if not isinstance(array, np.ndarray) or array.flags.writeable:
        return True
    return id(array) not in _GIVEN_UP and _is_borrowed(array.base)


def _is_writable(array: Any) -> bool:
    return isinstance(array, np.ndarray) and (array.flags.writeable or _is_writable(array.base))


def private(values: Any, dtype: DTypeLike | None = None) -> Array:
    """Like `read_only`, but a copy if its giver could change it. Kernels trust what was checked."""
    array = np.ascontiguousarray(values, dtype)
    return sealed(array.copy()) if _is_borrowed(array) else array


def private_floats(values: Any) -> Floats:
    return private(values, np.float64)


def private_ints(values: Any) -> Ints:
    return private(values, np.int64)


def sealed(array: Array) -> Array:
    """Give up an array: make it read-only, and return a view that `private` need not copy.

    An array that does not own its memory cannot be given up, and is left as it is.
    """
    if array.flags.owndata:
        array.setflags(write=False)
        _GIVEN_UP[id(array)] = array
    return array.view()


def read_only_floats(values: Any) -> Floats:
    return read_only(values, np.float64)


def read_only_ints(values: Any) -> Ints:
    return read_only(values, np.int64)


def unchecked(cls: type[V], **fields: Any) -> V:
    """An attrs object of fields that are known to be sound, without its converters and checks."""
    made = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


class PickledByFields:
    """Unpickles an attrs object through its converters, so its arrays are read-only again."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        fields = attrs.fields(type(self))  # type: ignore[arg-type]
        return rebuild, (type(self), {field.alias: getattr(self, field.name) for field in fields})


def rebuild(cls: type, fields: dict[str, Any]) -> Any:
    """Make an unpickled object from its fields. Its read-only arrays count as given up."""
    for array in fields.values():
        # A copy of what was just unpickled would cost workers the memory that they share.
        while isinstance(array, np.ndarray) and not _is_writable(array):
            _GIVEN_UP[id(array)] = array
            array = array.base
    return cls(**fields)


def fields_may_be_added(cls: C) -> C:
    """For an attrs class with slots: a field that a pickle lacks takes its default."""
    restore = cls.__setstate__  # type: ignore[attr-defined]

    def set_state(self: Any, state: dict[str, Any]) -> None:
        absent = (field for field in attrs.fields(cls) if field.name not in state)
        restore(self, state | {field.name: field.default for field in absent})

    cls.__setstate__ = set_state  # type: ignore[attr-defined]
    return cls
