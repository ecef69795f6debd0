"""A transformer encoder, served by ONNX Runtime."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from deadpan.models.sarcasm.batch import Batch, Floats, Integers
from deadpan.models.sarcasm.manifest import Window
from deadpan.models.sarcasm.sessions import open_session
from deadpan.models.text.preparation import as_typed, clip, spell_out

ENCODER, JUDGE = "encoder", "judge"
TOKENIZER_FILES = {ENCODER: "tokenizer.json", JUDGE: "judge-tokenizer.json"}
#: Enough tokens in a run to pay for reading the weights, and few enough to stay in the cache.
_TOKENS_PER_RUN = 384
_WIDTH_STEP = 4

#: The tokens of a response and then of its prior turns, and how many are the response's.
Row = tuple[list[int], int]


class Encoder:
    """Gives the mean state of a response's tokens and, if it was trained for them, `OUTPUTS`."""

    def __init__(self, folder: Path, name: str, window: Window) -> None:
        self._session = open_session(folder / f"{name}.onnx")
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILES[name]))
        self._window = window

    def read(self, batch: Batch) -> list[Floats]:
        """The vectors, then any outputs, each with a row for every post.

        How far a post is padded depends on its own length alone. Otherwise rounding would differ
        with the batch, and quantised activations would magnify that.
        """
        rows = token_rows(self._tokenizer, batch, self._window)
        order, found = [], []
        for width, places in _runs(rows):
            arrays = padded([rows[at] for at in places], width)
            found.append(self._session.run(None, {name: arrays[name] for name in self._inputs}))
            order += places
        return [np.concatenate(parts)[np.argsort(order)] for parts in zip(*found, strict=True)]


def token_rows(
    tokenizer: Tokenizer, batch: Batch, window: Window, together: bool = False
) -> list[Row]:
    """What an encoder reads of each post: never nothing.

    `together` lets the tokenizer use every core, which serving must not.
    """
    spelling = as_typed if window.cased else spell_out

    def encoded(texts: Sequence[str], limit: int) -> list[list[int]]:
        spelt = [spelling(text) for text in texts]
        pieces: Any = (
            tokenizer.encode_batch_fast(spelt) if together else map(tokenizer.encode, spelt)
        )
        return [clip(each.ids, limit) for each in pieces]

    rows = [(ids or [0], len(ids) or 1) for ids in encoded(batch.responses, window.response)]
    for turns, limit in (batch.parents, window.parent), (batch.grandparents, window.grandparent):
        places = [at for at, turn in enumerate(turns) if turn and limit]
        for at, ids in zip(places, encoded([turns[at] for at in places], limit), strict=True):
            rows[at][0].extend(ids[1:])  # The mark that ends one turn begins the next.
    return rows


def padded(rows: Sequence[Row], width: int) -> dict[str, Integers]:
    """The encoder's inputs. Padding is masked, so its token does not matter."""
    places = np.arange(width)
    return {
        "ids": np.array([[*ids, *[0] * (width - len(ids))] for ids, _ in rows], np.int64),
        "mask": (places < np.array([[len(ids)] for ids, _ in rows])).astype(np.int64),
        "own": (places < np.array([[own] for _, own in rows])).astype(np.int64),
    }


def _runs(rows: Sequence[Row]) -> Iterator[tuple[int, list[int]]]:
    """Groups of rows to run together, each with the width to pad them to."""
    by_width = defaultdict(list)
    for at, (ids, _) in enumerate(rows):
        by_width[-(-len(ids) // _WIDTH_STEP) * _WIDTH_STEP].append(at)
    for width, places in by_width.items():
        step = max(1, _TOKENS_PER_RUN // width)
        for start in range(0, len(places), step):
            yield width, places[start : start + step]
