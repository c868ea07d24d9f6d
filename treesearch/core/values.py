"""What immutable values share: array types, read-only arrays, and pickling."""

from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
C = TypeVar("C", bound=type)
V = TypeVar("V")


def read_only(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that cannot be written. The caller's own array stays writable."""
    array = np.ascontiguousarray(values, dtype)
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def _is_borrowed(array: Any) -> bool:
    """Whether the array, or one that it is a view of, can still be written."""
    return isinstance(array, np.ndarray) and (array.flags.writeable or _is_borrowed(array.base))


def private(values: Any, dtype: DTypeLike | None = None) -> Array:
    """Like `read_only`, but a copy if its giver could change it. Kernels trust what was checked."""
    array = np.ascontiguousarray(values, dtype)
    return sealed(array.copy()) if _is_borrowed(array) else array


def private_floats(values: Any) -> Floats:
    return private(values, np.float64)


def private_ints(values: Any) -> Ints:
    return private(values, np.int64)


def sealed(array: Array) -> Array:
    """An array that its maker gives up, so that `private` need not copy it."""
    if array.flags.owndata:
        array.setflags(write=False)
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
    return cls(**fields)


def fields_may_be_added(cls: C) -> C:
    """For an attrs class with slots: a field that a pickle lacks takes its default."""
    restore = cls.__setstate__  # type: ignore[attr-defined]

    def set_state(self: Any, state: dict[str, Any]) -> None:
        absent = (field for field in attrs.fields(cls) if field.name not in state)
        restore(self, state | {field.name: field.default for field in absent})

    cls.__setstate__ = set_state  # type: ignore[attr-defined]
    return cls
