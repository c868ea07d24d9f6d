"""Array types, and read-only arrays for immutable values."""

from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def read_only(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A contiguous view that cannot be written. The caller's own array stays writable."""
    array = np.ascontiguousarray(values, dtype)
    if array.flags.writeable:
        array = array.view()
        array.setflags(write=False)
    return array


def read_only_floats(values: Any) -> Floats:
    return read_only(values, np.float64)


def read_only_ints(values: Any) -> Ints:
    return read_only(values, np.int64)


class PickledByFields:
    """Unpickles an attrs object through its converters, so its arrays are read-only again."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        fields = attrs.fields(type(self))  # type: ignore[arg-type]
        return _rebuild, (type(self), {field.alias: getattr(self, field.name) for field in fields})


def _rebuild(cls: type, fields: dict[str, Any]) -> Any:
    return cls(**fields)
