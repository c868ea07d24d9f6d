"""Writing files so that a failed run leaves the old ones as they were."""

import os
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from treesearch.core.errors import DataError

PathLike: TypeAlias = str | os.PathLike[str]


def check_writable(path: PathLike) -> None:
    """Refuse an output path before the work that would fill it is done."""
    target = Path(path)
    if target.is_dir():
        raise DataError(f"cannot write {target}: it is a folder; give a file name")
    if not target.parent.is_dir():
        raise DataError(f"cannot write {target}: there is no folder {target.parent}; create it")
    if target.exists() and not target.is_file():
        raise DataError(f"cannot write {target}: it is not a regular file; give another name")


def write_files(contents: Mapping[PathLike, str | bytes]) -> None:
    """Write every file beside its target first, then move them all into place."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            check_writable(path)
            target = Path(path).resolve()
            staged[target] = target.with_name(f".{uuid.uuid4().hex}.tmp")
            _write_through(staged[target], content)
            if target.exists():
                shutil.copymode(target, staged[target])
        for path, temporary in staged.items():
            temporary.replace(path)
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror}; choose another place") from error
    finally:
        for temporary in staged.values():
            if temporary.exists():
                temporary.unlink()


def _write_through(path: Path, content: str | bytes) -> None:
    """Write a file, and wait until it is on the disk."""
    with path.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
