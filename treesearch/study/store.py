"""Finished folds on disk, under keys that change whenever their results could."""

import hashlib
import inspect
import json
import logging
import sqlite3
from collections.abc import Mapping, Sequence
from functools import cache, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import joblib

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


class _ForeignCodeError(Exception):
    """Part of a value is a user's code, whose behaviour no description can pin down."""


def _describe(value: Any, user_key: str | None) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, tuple | list):
        return [_describe(item, user_key) for item in value]
    owner = value if hasattr(value, "__qualname__") else type(value)
    module = getattr(owner, "__module__", None) or ""
    if module == "numpy" and hasattr(value, "tolist"):
        return _describe(value.tolist(), user_key)
    name = f"{module}.{owner.__qualname__}"
    # A bound method, closure or wrapper carries state that its name does not show.
    plain = inspect.isfunction(value) and value.__closure__ is None
    is_value = owner is not value and attrs.has(owner)
    if not (module.split(".")[0] in _PACKAGES and (plain or is_value)):
        if user_key is None:
            raise _ForeignCodeError
        name += f" under {user_key}"
    if is_value:
        return [name, _describe(attrs.asdict(value, recurse=False), user_key)]
    return [name, _describe(_settings_in(value), user_key)]


def _settings_in(value: Any) -> Any:
    """The values that a user's object carries. Their key vouches only for the code."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if inspect.ismethod(value):
        return value.__self__
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return cells, value.__defaults__, value.__kwdefaults__
    if inspect.isclass(value) or inspect.ismodule(value):
        return None
    return (
        value.get_params(deep=False)
        if hasattr(value, "get_params")
        else getattr(value, "__dict__", None)
    )


def fingerprint(value: Any, user_key: str | None) -> str | None:
    """A digest of settings, or None if they hold a user's code and the user gave no key."""
    try:
        return str(
            joblib.hash(json.dumps([code_version(), versions(), _describe(value, user_key)]))
        )
    except (_ForeignCodeError, RecursionError):
        return None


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
        found = self._run("SELECT record FROM folds WHERE key = ? AND json_valid(record)", [(key,)])
        return json.loads(found[0][0]) if found else None

    def put(self, records: Mapping[str, Record]) -> None:
        rows = [(key, json.dumps(record)) for key, record in records.items()]
        self._run("INSERT OR REPLACE INTO folds VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None
