"""A transformer encoder, served by ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from deadpan.models.sarcasm.batch import Batch, Floats, Integers
from deadpan.models.sarcasm.manifest import Window
from deadpan.models.text.preparation import as_typed, clip, spell_out
from deadpan.models.text.sessions import open_session, run_rows

ENCODER, JUDGE = "encoder", "judge"
TOKENIZER_FILES = {ENCODER: "tokenizer.json", JUDGE: "judge-tokenizer.json"}

#: The tokens of a response and then of its prior turns, and how many are the response's.
Row = tuple[list[int], int]


class Encoder:
    """Gives the mean state of a response's tokens and, if it was trained for them, `OUTPUTS`."""

    def __init__(self, folder: Path, name: str, window: Window) -> None:
        self._session = open_session(folder / f"{name}.onnx")
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILES[name]))
        self._window = window

    def read(self, batch: Batch) -> list[Floats]:
        """The vectors, then any outputs, each with a row for every post."""
        return run_rows(self._session, token_rows(self._tokenizer, batch, self._window), padded)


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
