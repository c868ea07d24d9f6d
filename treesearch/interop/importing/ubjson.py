"""Universal Binary JSON, in which XGBoost saves a model unless the file's name ends in .json."""

import io
from typing import Any

import numpy as np

from treesearch.tree.storage import require

_NUMBERS = {b"i": "i1", b"U": "u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse(content: bytes) -> Any:
    stream = io.BytesIO(content)
    return _value(stream, stream.read(1))


def _take(stream: io.BytesIO, count: int) -> bytes:
    taken = stream.read(max(count, 0))
    require(len(taken) == count, "it ends too soon")
    return taken


def _numbers(stream: io.BytesIO, mark: bytes, count: int) -> Any:
    kind = np.dtype(_NUMBERS[mark])
    return np.frombuffer(_take(stream, count * kind.itemsize), kind).tolist()


def _text(stream: io.BytesIO, mark: bytes) -> str:
    return _take(stream, _numbers(stream, mark, 1)[0]).decode()


def _value(stream: io.BytesIO, mark: bytes) -> Any:
    if mark in _CONSTANTS:
        return _CONSTANTS[mark]
    if mark == b"S":
        return _text(stream, _take(stream, 1))
    if mark == b"[":
        return _array(stream)
    if mark != b"{":
        return _numbers(stream, mark, 1)[0]
    members = {}
    while (mark := _take(stream, 1)) != b"}":
        name = _text(stream, mark)
        members[name] = _value(stream, _take(stream, 1))
    return members


def _array(stream: io.BytesIO) -> Any:
    mark, kind = _take(stream, 1), None
    if mark == b"$":
        kind, mark = _take(stream, 1), _take(stream, 1)
    if mark == b"#":
        count = _numbers(stream, _take(stream, 1), 1)[0]
        if kind is not None:
            return _numbers(stream, kind, count)
        return [_value(stream, _take(stream, 1)) for _ in range(count)]
    items = []
    while mark != b"]":
        items.append(_value(stream, mark))
        mark = _take(stream, 1)
    return items
