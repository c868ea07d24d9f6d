"""Categories and classes that only look alike."""

import re
import unicodedata
from collections.abc import Iterable

_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def plain_spaces(text: str) -> str:
    """No-break and thin spaces cannot be told from plain ones by eye."""
    return text if text.isascii() else _ODD_SPACE.sub(" ", text)


def plain_spelling(label: str) -> str:
    """What labels that look alike have in common."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")


def look_alikes(labels: Iterable[object]) -> tuple[str, str] | None:
    """The first two texts that differ only in case, spacing, width or a final full stop."""
    seen: dict[str, str] = {}
    for label in labels:
        if not isinstance(label, str):
            continue
        if (twin := seen.setdefault(plain_spelling(label), label)) != label:
            return twin, label
    return None
