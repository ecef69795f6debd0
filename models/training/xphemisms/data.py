"""Reads the public data sets: folders of gzipped JSON Lines."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The other replies are tweets on the same events as the threads that the tagger is measured on.
_REPLIES = ("replies/reddit_*", "replies/bluesky_*", "replies/youtube_*", "sarcasm/sarc*/train.*")


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """The objects of one file."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from map(json.loads, file)


def read_corpus(data: Path) -> Iterator[tuple[str, str]]:
    """Each unlabelled post's id and text."""
    for path in sorted((data / "corpus").glob("*.jsonl.gz")):
        for row in read_rows(path):
            yield str(row["id"]), row["text"]


def is_judged(post_id: str) -> bool:
    """Whether a post of the threads is in the half that is measured on, and never trained on."""
    return bool(zlib.crc32(post_id.encode()) % 2)


def read_texts(data: Path, threads: Path) -> list[str]:
    """The posts that the tagger may learn from. `threads` is what `deadpan replay` printed."""
    with threads.open(encoding="utf-8") as file:
        texts = [row["text"] for row in map(json.loads, file) if not is_judged(row["id"])]
    texts += (text for _, text in read_corpus(data))
    paths = (path for pattern in _REPLIES for path in sorted(data.glob(pattern)))
    return texts + [row["response"] for path in paths for row in read_rows(path)]
