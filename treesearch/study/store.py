"""Finished folds on disk, under keys that change whenever their results could.

Part of each key is a `fingerprint` of the settings. Throughout, ``user_key`` is something else:
the ``cache_key`` that the user gave the study, as a name for the version of their own code.
"""

import copyreg
import hashlib
import inspect
import json
import logging
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib import metadata
from operator import methodcaller
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any, cast

import attrs
import numpy as np

from treesearch.io.files import PathLike
from treesearch.study.design import Record

_PACKAGES = ("treesearch", "combiners")


@cache
def versions() -> dict[str, str]:
    """The versions that results depend on."""
    from treesearch import __version__

    libraries = ("numpy", "numba", "scipy", "scikit-learn")
    return {"treesearch": __version__, **{name: metadata.version(name) for name in libraries}}


@cache
def code_version() -> str:
    """A digest of the source, since an edited checkout keeps its version number."""
    digest, root = hashlib.sha256(), Path(__file__).parents[2]
    for package in _PACKAGES:
        for path in sorted((root / package).rglob("*.py"), key=Path.as_posix):
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


class _UnkeyableError(Exception):
    """A value holds a user's code but no ``user_key`` was given, or its state cannot be read."""


def _describe(value: object, user_key: str | None) -> object:
    """All that could make a value act differently, as plain data that JSON can hold."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Iterable) and type(value) in (tuple, list, dict):
        items = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, *(_describe(item, user_key) for item in items)]
    if isinstance(value, Iterable) and type(value) in (set, frozenset):
        return ["set", *sorted(json.dumps(_describe(item, user_key)) for item in value)]
    if type(value) in (bytes, range, np.ndarray, np.memmap) or isinstance(value, np.generic):
        import joblib

        return joblib.hash(value)
    return _describe_object(value, user_key)


def _describe_object(value: object, user_key: str | None) -> object:
    """`_describe` for a function, a class or an instance: its full name, and its settings."""
    is_instance = not hasattr(value, "__qualname__")
    definition: Any = type(value) if is_instance else value
    module = getattr(definition, "__module__", None) or ""
    name = f"{module}.{definition.__qualname__}"

    # The package's own code is in `code_version`. A bound method, a closure or a wrapper of it
    # carries state that its name does not show, so is treated as a user's.
    if module.split(".")[0] in _PACKAGES:
        if inspect.isfunction(value) and value.__closure__ is None:
            return [name, None]
        if is_instance and attrs.has(definition):
            fields = attrs.asdict(cast(attrs.AttrsInstance, value), recurse=False)
            return [name, _describe(fields, user_key)]
    if user_key is None:
        raise _UnkeyableError
    return [name, user_key, _describe(_state_of(value), user_key)]


def _state_of(value: object) -> object:
    """The values that a user's object carries, since ``user_key`` stands only for its code."""
    if inspect.isfunction(value):
        # All lambdas have one name, so only their code says which was chosen.
        code = _outline(value.__code__) if value.__name__ == "<lambda>" else None
        return _closed_over(value), value.__defaults__, value.__kwdefaults__, vars(value), code
    if inspect.isclass(value) and _is_made_by_a_call(value):
        return [_settings_of(base) for base in value.__mro__ if _is_made_by_a_call(base)]
    if inspect.isclass(value) or inspect.ismodule(value):
        return value.__name__
    # Any other object is asked what a pickle of it would hold, in the way that pickle asks.
    reduce = copyreg.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))
    try:
        parts = reduce(value)
    except Exception as error:
        raise _UnkeyableError from error
    if isinstance(parts, str):  # It is pickled by name, as a cached function is.
        return parts, getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _closed_over(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _outline(code: CodeType) -> object:
    """What a function's code does, without its file and line numbers."""
    constants = [_outline(item) if inspect.iscode(item) else item for item in code.co_consts]
    return code.co_code, code.co_names, constants


def _is_made_by_a_call(cls: type) -> bool:
    """Whether a class cannot be found by its name, as one defined inside a function cannot.

    Each call of that function makes a class of the same name, perhaps with other settings.
    """
    found: object = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not cls


def _settings_of(cls: type) -> dict[str, object]:
    """A class's plain attributes, and what its methods close over or take by default."""
    settings: dict[str, object] = {}
    for name, member in vars(cls).items():
        function = _function_in(member)
        if function is not None:
            # Special methods that a decorator such as dataclass added are not the user's settings.
            is_generated = not function.__qualname__.startswith(cls.__qualname__)
            if not (is_generated and name.startswith("__")):
                # A method that calls super() closes over its class, which would recurse forever.
                closed = [value for value in _closed_over(function) if value is not cls]
                settings[name] = closed, function.__defaults__, function.__kwdefaults__
        elif not name.startswith(("__", "_abc_")) and not hasattr(member, "__get__"):
            settings[name] = member
    return settings


def _function_in(member: object) -> FunctionType | None:
    """The function behind a member of a class, if it is a property or a method of any kind."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, staticmethod | classmethod | MethodType):
        member = member.__func__
    return member if isinstance(member, FunctionType) else None


def fingerprint(value: object, user_key: str | None) -> str | None:
    """A digest of some settings, of this package's source, and of the libraries' versions.

    Changes to a user's own code cannot be seen from here, so ``user_key``, the study's
    ``cache_key``, is digested in its place. The result is None, and nothing should be stored, if
    ``value`` holds such code and ``user_key`` is None. It is also None if a part of ``value``
    cannot be read, or contains itself.
    """
    try:
        described = json.dumps([code_version(), versions(), _describe(value, user_key)])
    except (_UnkeyableError, RecursionError):
        return None
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _checksum(key: str, text: bytes) -> str:
    return hashlib.sha256(key.encode() + text).hexdigest()[:16]


class Store:
    """Records by key, in one SQLite file. If that cannot be used, the study runs without it."""

    def __init__(self, folder: PathLike | None) -> None:
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        if folder is not None:
            try:
                Path(folder).mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(Path(folder) / "folds.sqlite", timeout=60)
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)
            self._run("CREATE TABLE IF NOT EXISTS folds (key TEXT PRIMARY KEY, record TEXT)", [()])

    def _give_up(self, error: Exception) -> None:
        message = "finished folds cannot be stored in %s (%s); empty it or choose another folder"
        logging.getLogger("treesearch").warning(message, self._folder, error)
        self.close()

    def _run(self, statement: str, rows: Sequence[tuple[str, ...]]) -> list[bytes | None]:
        """Run a statement for each row of parameters, and return the first column that it gives."""
        if self._database is None:
            return []
        try:
            with self._database as database:
                return [result[0] for row in rows for result in database.execute(statement, row)]
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def get(self, key: str) -> Record | None:
        """The record under a key, or None if there is none or it has changed on disk."""
        stored = self._run("SELECT CAST(record AS BLOB) FROM folds WHERE key = ?", [(key,)])
        if not stored or not stored[0]:
            return None
        checksum, _, text = stored[0].partition(b" ")
        return json.loads(text) if checksum == _checksum(key, text).encode() else None

    def put(self, records: Mapping[str, Record]) -> None:
        """Store records by key, each after its checksum."""
        texts = {key: json.dumps(record) for key, record in records.items()}
        rows = [(key, f"{_checksum(key, text.encode())} {text}") for key, text in texts.items()]
        self._run("INSERT OR REPLACE INTO folds VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None
