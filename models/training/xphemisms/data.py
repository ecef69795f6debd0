"""Reads the public data sets: folders of gzipped JSON Lines."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """The objects of one file."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)


def read_corpus(data: Path) -> Iterator[tuple[str, str]]:
    """Each unlabelled post's id and text."""
    for path in sorted((data / "corpus").glob("*.jsonl.gz")):
        for row in read_rows(path):
            yield str(row["id"]), row["text"]


def read_verdicts(path: Path) -> Iterator[tuple[str, str]]:
    """Each post's id and text, from what `deadpan replay` printed."""
    with path.open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            yield row["id"], row["text"]
