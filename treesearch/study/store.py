"""Finished folds on disk, under keys that change whenever their results could."""

import copyreg
import hashlib
import inspect
import json
import logging
import sqlite3
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import metadata
from operator import methodcaller
from pathlib import Path
from types import CodeType
from typing import Any

import attrs
import numpy as np

from treesearch.core.files import PathLike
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
    """Part of a value is a user's code without a key, or has a state that cannot be read."""


def _describe(value: Any, user_key: str | None) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) in (tuple, list, dict):
        items = value.items() if isinstance(value, dict) else value
        return [type(value).__name__, *(_describe(item, user_key) for item in items)]
    if type(value) in (set, frozenset):
        return ["set", *sorted(json.dumps(_describe(item, user_key)) for item in value)]
    if type(value) in (bytes, range, np.ndarray, np.memmap) or isinstance(value, np.generic):
        import joblib

        return joblib.hash(value)
    owner = value if hasattr(value, "__qualname__") else type(value)
    module = getattr(owner, "__module__", None) or ""
    name = f"{module}.{owner.__qualname__}"
    # A bound method, closure or wrapper carries state that its name does not show.
    plain = inspect.isfunction(value) and value.__closure__ is None
    is_value = owner is not value and attrs.has(owner)
    if module.split(".")[0] in _PACKAGES and (plain or is_value):
        return [name, _describe(attrs.asdict(value, recurse=False) if is_value else None, user_key)]
    if user_key is None:
        raise _UnkeyableError
    return [name, user_key, _describe(_state_of(value), user_key)]


def _state_of(value: Any) -> Any:
    """The values that a user's object carries. Their key vouches only for the code."""
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        # All lambdas have one name, so only their code says which was chosen.
        code = _outline(value.__code__) if value.__name__ == "<lambda>" else None
        return cells, value.__defaults__, value.__kwdefaults__, vars(value), code
    if inspect.isclass(value) and _is_made_by_a_call(value):
        return [_settings_of(own) for own in value.__mro__ if _is_made_by_a_call(own)]
    if inspect.isclass(value) or inspect.ismodule(value):
        return value.__name__
    try:  # What a pickle would hold.
        parts = copyreg.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))(value)
    except Exception as error:
        raise _UnkeyableError from error
    if isinstance(parts, str):
        return parts, getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _outline(code: CodeType) -> Any:
    constants = [_outline(own) if inspect.iscode(own) else own for own in code.co_consts]
    return code.co_code, code.co_names, constants


def _is_made_by_a_call(cls: type) -> bool:
    """Such a class is new each time, so its name does not say what it holds."""
    found: object = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not cls


def _settings_of(cls: type) -> Any:
    """A class's plain attributes, and what its methods close over or take by default."""
    settings = {}
    for name, own in vars(cls).items():
        method = own.fget if isinstance(own, property) else getattr(own, "__func__", own)
        if inspect.isfunction(method):
            if method.__qualname__.startswith(cls.__qualname__) or not name.startswith("__"):
                cells = [cell.cell_contents for cell in method.__closure__ or ()]
                closed = [cell for cell in cells if cell is not cls]
                settings[name] = closed, method.__defaults__, method.__kwdefaults__
        elif not (name.startswith(("__", "_abc_")) or hasattr(own, "__get__")):
            settings[name] = own
    return settings


def fingerprint(value: Any, user_key: str | None) -> str | None:
    """A digest of settings, or None if they cannot all be keyed."""
    try:
        described = json.dumps([code_version(), versions(), _describe(value, user_key)])
    except (_UnkeyableError, RecursionError):
        return None
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _seal(key: str, text: bytes) -> str:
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

    def _run(self, statement: str, rows: Sequence[tuple[str, ...]]) -> list[Any]:
        if self._database is None:
            return []
        try:
            with self._database as database:
                return [found for row in rows for found in database.execute(statement, row)]
        except sqlite3.Error as error:
            self._give_up(error)
            return []

    def get(self, key: str) -> Record | None:
        """None too if the record has changed on disk."""
        found = self._run("SELECT CAST(record AS BLOB) FROM folds WHERE key = ?", [(key,)])
        seal, _, text = (found[0][0] or b"" if found else b"").partition(b" ")
        return json.loads(text) if seal == _seal(key, text).encode() else None

    def put(self, records: Mapping[str, Record]) -> None:
        texts = {key: json.dumps(record) for key, record in records.items()}
        rows = [(key, f"{_seal(key, text.encode())} {text}") for key, text in texts.items()]
        self._run("INSERT OR REPLACE INTO folds VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None
