"""Reads a phrase where it stands, and says whether it has its entry's meaning.

The network is a bi-encoder (Blevins & Zettlemoyer 2020). Fine-tuned layers read the post, and their
vectors are compared with the frozen span encoder's vectors of the entry. So it needs nothing of an
entry but its words, topic and meaning, and these are read once.
"""

import gzip
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deadpan.models.text import spans
from deadpan.models.text.sessions import open_session, run_rows
from deadpan.models.text.spans import Span, load_span_encoder, load_span_tokenizer, span_row
from deadpan.models.xphemisms.entry import Entry
from deadpan.models.xphemisms.patches import apply_patch
from deadpan.models.xphemisms.weights import Floats

READER_FILE = Path(__file__).parent / "data" / "reader.patch.gz"
#: Tokens read on each side. Twice as many cost twice as much, and decide hardly better.
REACH = 12
#: The vectors that stand for an entry.
ANCHORS = 4

#: Tokens, the places of the phrase's among them, and its entry's anchors.
Row = tuple[list[int], range, Floats]


class CloseReader:
    """A phrase's score never depends on the others that are read with it."""

    def __init__(self, patch: bytes) -> None:
        self._session = open_session(apply_patch(patch, spans.read_network()))

    def read(self, uses: Sequence[tuple[Span, Entry]]) -> list[float]:
        """The log-odds that each span has its entry's meaning."""
        if not uses:
            return []
        [scores] = run_rows(self._session, [reading_row(*use) for use in uses], padded)
        odds: list[float] = scores.tolist()
        return odds


def reading_row(span: Span, entry: Entry) -> Row:
    """What the network reads of a match."""
    tokens, own = span_row(load_span_tokenizer(), span, REACH)
    return tokens, own, _anchors(entry.phrase, entry.topic, entry.meaning)


@lru_cache(maxsize=4096)
def _anchors(phrase: str, topic: str, meaning: str) -> Floats:
    """The entry's meaning, its topic, its words alone, and its words beside their meaning."""
    glossed = load_span_encoder().read([Span(f"{phrase} ({topic}: {meaning})", 0, len(phrase))])
    return np.vstack([*map(_embedding, (meaning, topic, phrase)), glossed.own])


@lru_cache(maxsize=4096)
def _embedding(text: str) -> Floats:
    return load_span_encoder().embed([text])


def padded(rows: Sequence[Row], width: int) -> dict[str, NDArray[Any]]:
    """The network's inputs."""
    anchors = np.stack([row[2] for row in rows])
    return {**spans.padded([row[:2] for row in rows], width), "anchors": anchors}


@cache
def load_close_reader() -> CloseReader:
    """The reader that ships with Deadpan."""
    return CloseReader(gzip.decompress(READER_FILE.read_bytes()))
