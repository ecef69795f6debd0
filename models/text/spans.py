"""What a stretch of text means where it stands: all-MiniLM-L6-v2, frozen and quantised."""

import gzip
import lzma
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from deadpan.models.text.sessions import open_session, run_rows

NETWORK_FILE = Path(__file__).parent / "data" / "spans.onnx.gz"
TOKENIZER_FILE = NETWORK_FILE.with_name("spans-tokenizer.json.xz")
WIDTH = 384
#: The tokens read on each side of a span, unless told otherwise.
REACH = 16

_MARKS = ("CLS", "SEP", "MASK")
_MOST_OWN = 64
#: No more characters than this are read for each token wanted, so a long post costs no more.
_CHARACTERS = 8

#: Tokens, and the places of the span's among them.
Row = tuple[list[int], range]


class Span(NamedTuple):
    """`text[start:end]`, in its text."""

    text: str
    start: int
    end: int

    def replaced(self, words: str) -> "Span":
        """The same text with other words in the span's place."""
        text = self.text[: self.start] + words + self.text[self.end :]
        return Span(text, self.start, self.start + len(words))


class SpanVectors(NamedTuple):
    """Unit vectors, a row for each span."""

    #: The mean state of the span's own tokens.
    own: NDArray[np.float32]
    #: The mean state of all that was read, which is the model's sentence embedding.
    sentence: NDArray[np.float32]


class SpanEncoder:
    """A span's vectors never depend on the others that are read with it."""

    def __init__(self, network: bytes, tokenizer: Tokenizer) -> None:
        self._session, self._tokenizer = open_session(network), tokenizer

    def read(self, spans: Iterable[Span], reach: int = REACH, masked: bool = False) -> SpanVectors:
        """With `masked` the span's words are hidden, so that only its place speaks."""
        rows = [span_row(self._tokenizer, span, reach, masked) for span in spans]
        if not rows:
            return SpanVectors(*np.zeros((2, 0, WIDTH), np.float32))
        outputs = run_rows(self._session, rows, padded)
        return SpanVectors(*(each / np.linalg.norm(each, axis=1)[:, None] for each in outputs))

    def embed(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """The sentence embeddings of short texts, such as meanings."""
        return self.read(Span(text, 0, len(text)) for text in texts).sentence


def span_row(tokenizer: Tokenizer, span: Span, reach: int, masked: bool = False) -> Row:
    """What the encoder reads of a span: never nothing."""

    def tokens(start: int, end: int) -> list[int]:
        # A lone surrogate is no text to the tokenizer.
        text = span.text[max(start, 0) : end].encode(errors="replace").decode()
        ids: list[int] = tokenizer.encode(text, add_special_tokens=False).ids
        return ids

    opening, closing, mask = (tokenizer.token_to_id(f"[{name}]") or 0 for name in _MARKS)
    before = tokens(span.start - reach * _CHARACTERS, span.start)[-reach:]
    after = tokens(span.end, span.end + reach * _CHARACTERS)[:reach]
    end = span.start if masked else min(span.end, span.start + _MOST_OWN * _CHARACTERS)
    own = tokens(span.start, end)[:_MOST_OWN] or [mask]
    first = 1 + len(before)
    return [opening, *before, *own, *after, closing], range(first, first + len(own))


def padded(rows: Sequence[Row], width: int) -> dict[str, NDArray[np.integer[Any]]]:
    """The network's inputs."""
    ids, mask, own = np.zeros((3, len(rows), width), np.int64)
    for at, (tokens, places) in enumerate(rows):
        ids[at, : len(tokens)] = tokens
        mask[at, : len(tokens)] = own[at, places.start : places.stop] = 1
    return {"ids": ids, "mask": mask, "own": own}


@cache
def read_network() -> bytes:
    """The encoder's ONNX file. It is kept, since the tagger's reader is made from it too."""
    return gzip.decompress(NETWORK_FILE.read_bytes())


@cache
def load_span_encoder() -> SpanEncoder:
    """The encoder that ships with Deadpan."""
    return SpanEncoder(read_network(), load_span_tokenizer())


@cache
def load_span_tokenizer() -> Tokenizer:
    """The encoder's tokenizer."""
    return Tokenizer.from_str(lzma.decompress(TOKENIZER_FILE.read_bytes()).decode())
