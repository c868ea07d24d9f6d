"""A file's bytes within the size limit, and its text as lines."""

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

from treesearch.core import limits
from treesearch.core.errors import DataError, LimitError
from treesearch.io.options import Options, option

_BLOCK = 1 << 20
_BEST_GZIP_RATIO = 1032
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1f]")
# Western words seldom have three accents in a row. The other branch is an accent in UTF-8.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|\xc3[\x80-\xbf]")


def check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise LimitError(
            f"the data takes more than the limit of {limits.MAX_FILE_BYTES:,} bytes when "
            "unpacked; give fewer rows or columns"
        )


def check_cells(rows: int, columns: int) -> None:
    check_size(8 * rows * columns)


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def load(path: Path) -> bytes:
    """The file's content, decompressed if it is gzip."""
    if "\0" in str(path):
        raise DataError("no such file; check the path")
    try:
        if path.is_dir():
            raise DataError("this is a directory; give a file in it")
        check_size(path.stat().st_size)
        with path.open("rb") as stream:
            data = _gathered(stream)
    except FileNotFoundError:
        raise DataError("no such file; check the path") from None
    except OSError as error:
        raise DataError(f"cannot read the file: {error.strerror}") from None
    if data.startswith(b"\x1f\x8b") or path != without_gz(path):
        data = _gunzipped(data)
    if not data:
        raise DataError("the file is empty; give one with at least one row")
    return data


def _blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    size = 0
    while block := stream.read(_BLOCK):
        size += len(block)
        check_size(size)
        yield block


def _gathered(stream: io.BufferedIOBase) -> bytes:
    whole = io.BytesIO()
    whole.writelines(_blocks(stream))
    return whole.getvalue()


def _gunzipped(packed: bytes) -> bytes:
    try:
        if len(packed) * _BEST_GZIP_RATIO > limits.MAX_FILE_BYTES:
            # The size that gzip records wraps at 4 GiB, so measure, keeping nothing.
            for _ in _blocks(gzip.GzipFile(fileobj=io.BytesIO(packed))):
                pass
        return _gathered(gzip.GzipFile(fileobj=io.BytesIO(packed)))
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"the gzip file is damaged ({error}); get a new copy") from None


def as_utf8(data: bytes, options: Options) -> bytes:
    """Text in any encoding as UTF-8 with composed accents, no byte-order mark and no NUL."""
    known = options.encoding or _evident_encoding(data)
    text = _decoded(data, known or "utf-8")
    if text is None and known:
        raise DataError(f"the file is not valid {known}; name the right {option('encoding')}")
    western = text is None
    if western:
        text = _decoded(data, "cp1252")
    if text is None or _is_binary(text[:8192]):
        raise DataError(
            "this is binary data, not a table; give ARFF, CSV, C4.5, KEEL, Parquet or xlsx, or "
            f"if it is text, name its {option('encoding')}"
        )
    if western and _NOT_WESTERN.search(data):
        options.warn(
            "the text is not UTF-8 and is read as Windows-1252, which looks wrong; name its "
            f"encoding, as in {option('encoding', 'cp1251')}"
        )
    text = text.lstrip("\ufeff").rstrip("\x1a").replace("\0", "")
    return unicodedata.normalize("NFC", text).encode(errors="replace")


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None


def _is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > len(text) / 100 or text.count("\0") > len(text) / 5


def _evident_encoding(data: bytes) -> str | None:
    for mark, name in _MARKS.items():
        if data.startswith(mark):
            return name
    even, odd = data[0:2000:2], data[1:2000:2]
    if odd.count(0) > len(odd) / 2 > even.count(0):
        return "utf-16-le"
    return "utf-16-be" if even.count(0) > len(even) / 2 > odd.count(0) else None


def lines_of(text: bytes) -> Iterator[str]:
    """The lines of UTF-8 text, whatever ends them, without a second copy of the whole."""
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")
