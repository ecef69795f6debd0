"""The sentence encoder, served by ONNX Runtime."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from deadpan.models.sarcasm.batch import Batch, Floats, Integers
from deadpan.models.sarcasm.manifest import Reading
from deadpan.models.text.preparation import clip, spell_out

ENCODER_FILE, TOKENIZER_FILE = "encoder.onnx", "tokenizer.json"
#: Enough tokens in a run to pay for reading the weights, and few enough to stay in the cache.
_TOKENS_PER_RUN = 384
_WIDTH_STEP = 4


class SentenceEncoder:
    """A transformer's mean-pooled output."""

    def __init__(self, folder: Path, max_tokens: int) -> None:
        self._session = open_session(folder / ENCODER_FILE)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        self._max_tokens = max_tokens

    def vectors(self, texts: Sequence[str]) -> Floats:
        """A row for each prepared text.

        How far a text is padded depends on its own length alone. Otherwise rounding would differ
        with the batch, and quantised activations would magnify that.
        """
        rows = [token_ids(self._tokenizer, text, self._max_tokens) for text in texts]
        by_width = defaultdict(list)
        for at, row in enumerate(rows):
            by_width[-(-len(row) // _WIDTH_STEP) * _WIDTH_STEP].append(at)
        vectors: dict[int, Floats] = {}
        for width, places in by_width.items():
            step = max(1, _TOKENS_PER_RUN // width)
            for start in range(0, len(places), step):
                chosen = places[start : start + step]
                (found,) = self._session.run(None, padded([rows[at] for at in chosen], width))
                vectors.update(zip(chosen, found, strict=True))
        return np.array([vectors[at] for at in range(len(rows))])


def token_ids(tokenizer: Tokenizer, prepared: str, limit: int) -> list[int]:
    """What the encoder reads of a text: never nothing."""
    return clip(tokenizer.encode(spell_out(prepared)).ids, limit) or [0]


def padded(rows: Sequence[Sequence[int]], width: int) -> dict[str, Integers]:
    """The encoder's inputs. Padding is masked, so its token does not matter."""
    ids = np.array([[*row, *[0] * (width - len(row))] for row in rows], np.int64)
    mask = np.arange(width) < np.array([len(row) for row in rows])[:, None]
    return {"ids": ids, "mask": mask.astype(np.int64)}


def sentence_vectors(
    vectors: Callable[[Sequence[str]], Floats], batch: Batch, reading: Reading
) -> Floats:
    """The MLP's input: each response's vector, then its context's if the recipe asks for it."""
    columns = [batch.responses, *([batch.contexts()] if reading.encode_context else [])]
    return np.hstack([vectors(texts) for texts in columns])


def open_session(path: Path) -> Any:
    """A network that runs on the calling thread alone."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It is planned for each shape, and shapes seldom repeat.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
