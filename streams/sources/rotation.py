"""The names that logrotate, newsyslog and logging libraries give to a file's earlier parts."""

import re
from pathlib import Path

_COMPRESSED = r"\.(?:gz|bz2|xz|zstd?)"
_STAMP = r"\d[\dTZ:._+-]*"
_DATE = r"\d{4}-?\d\d-?\d\d[\dTZ:._+-]*"
_AFTER_NAME = rf"(?:[._-](?:{_STAMP}|old))"
_ROTATED = re.compile(rf"\.[a-z]+{_AFTER_NAME}$|{_COMPRESSED}$")


def is_rotation(name: str, of: Path) -> bool:
    """Such as `feed.jsonl.1`, `feed.jsonl-20240131.gz` or `feed-2024-01-31.jsonl`.

    `feed-2.jsonl` may as well be another feed, so it is none.
    """
    stem, suffix = re.escape(of.stem), re.escape(of.suffix)
    forms = rf"{stem}{suffix}{_AFTER_NAME}?|{stem}(?:\.{_STAMP}|[_-]{_DATE}){suffix}"
    return name != of.name and bool(re.fullmatch(rf"(?:{forms})(?:{_COMPRESSED})?", name))


def looks_rotated(name: str) -> bool:
    """For a file in a folder, whose first name is not known."""
    return bool(_ROTATED.search(name))


def series_of(name: str) -> str:
    """What the names of a numbered series have in common."""
    return re.sub(r"\d+", "0", re.sub(rf"{_COMPRESSED}$", "", name))
