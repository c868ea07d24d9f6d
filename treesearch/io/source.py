"""A file's bytes within the size limit, and its text as lines."""

import errno
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

from treesearch.core import limits
from treesearch.core.errors import DataError
from treesearch.io.options import Options, option

_BEST_GZIP_RATIO = 1032
# Of the encodings that fit, the one with the lowest number is taken. charset_normalizer's own
# ranking suits prose, not tables.
_ENCODINGS = {"utf_8": 0, "cp1252": 1, "utf_16": 2, "utf_32": 2, "utf_16_le": 2, "utf_16_be": 2}
# Limits on charset_normalizer's measure of mess: one for a warning, and one for ruling an encoding
# out. Tables full of symbols reach 3, and UTF-16 read as UTF-8 about 4.
_ODD, _MESSY = 0.3, 3.9


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def load(path: Path) -> bytes:
    """The file's content, decompressed if it is gzip."""
    try:
        limits.check_size(path.stat().st_size)
        with path.open("rb") as stream:
            data = stream.read() if path.is_file() else b"".join(_blocks(stream))
    except OSError as error:
        causes = {errno.ENOENT: "no such file", errno.EISDIR: "this is a directory, not a file"}
        cause = causes.get(error.errno or 0, error.strerror)
        raise DataError(f"{cause}; check the path") from None
    if data.startswith(b"\x1f\x8b") or path != without_gz(path):
        data = _gunzipped(data)
    if not data:
        raise DataError("the file is empty; give one with at least one row")
    return data


def _blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield a stream of unknown length in blocks, and refuse it once it passes the size limit."""
    size = 0
    while block := stream.read(1 << 20):
        size += len(block)
        limits.check_size(size)
        yield block


def _gunzipped(packed: bytes) -> bytes:
    try:
        if len(packed) * _BEST_GZIP_RATIO > limits.MAX_FILE_BYTES:
            # It may unpack past the limit. The size that gzip records wraps at 4 GiB, so it is
            # unpacked once just to be measured.
            for _ in _blocks(gzip.GzipFile(fileobj=io.BytesIO(packed))):
                pass
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read()
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"the gzip file is damaged ({error}); get a new copy") from None


def as_utf8(data: bytes, options: Options) -> bytes:
    """Text in any encoding as UTF-8 with composed accents, no byte-order mark and no NUL."""
    try:
        text = data.decode(options.encoding) if options.encoding else _decoded(data, options)
    except UnicodeError:
        fix = f"name the right {option('encoding')}"
        raise DataError(f"the file is not valid {options.encoding}; {fix}") from None
    text = text.lstrip("\ufeff").rstrip("\x1a")  # DOS ended its files with Ctrl-Z.
    text = text.replace("\0", "")
    if text.isascii() and len(text) == len(data):  # Nothing changed, so a third copy is spared.
        return data
    return unicodedata.normalize("NFC", text).encode(errors="replace")


def _decoded(data: bytes, options: Options) -> str:
    """The text in the likeliest of `_ENCODINGS`, with a warning if it looks wrong even so."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, threshold=_MESSY, cp_isolation=[*_ENCODINGS], enable_fallback=False)
    if not matches:
        raise DataError(
            "this is binary data, not a table; give ARFF, CSV, C4.5, KEEL, Parquet or xlsx, or "
            f"if it is text, name its {option('encoding')}"
        )
    match = min(matches, key=lambda match: _ENCODINGS[match.encoding])
    if match.encoding != "utf_8" and not match.bom and match.chaos > _ODD:
        fix = f"name its encoding, as in {option('encoding', 'cp1251')}"
        options.warn(f"the text is not UTF-8, and looks wrong as {match.encoding} too; {fix}")
    return str(match)


def lines_of(text: bytes) -> Iterator[str]:
    """The lines of UTF-8 text, whatever ends them, without a second copy of the whole."""
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")
