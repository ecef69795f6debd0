"""A model folder, loaded: the cascade from raw posts to scores."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.models.polarity.lexicon import EVALUATIVE_FILE, SITUATIONS_FILE
from deadpan.models.rates import Calibration
from deadpan.models.sarcasm import first_stage, manifest
from deadpan.models.sarcasm.batch import Batch, sigmoid, tweet_column
from deadpan.models.sarcasm.features import contrast_of, side_inputs
from deadpan.models.text.preparation import has_marker, prepare
from deadpan.records import Exchange, Polarity, Sarcasm

SHIPPED = Path(__file__).parent / "weights"
SHIPPED_NAMES = ("default", "fast")
#: Much sincere praise mentions something unpleasant. Below this score it is not reversed.
SINCERE_BELOW = 0.5
_MODEL_SUFFIXES = (".json", ".onnx", ".safetensors", ".txt")
#: Posts scored at a time, which bounds the memory that a large call takes.
_CHUNK = 256
_LONGEST_CACHED = 4000
_cached_prepare = lru_cache(maxsize=8192)(prepare)


def load_model(name: str = "default") -> "SarcasmModel":
    """Load `default`, `fast` or a model folder. Raises `DeadpanError` if it is none of them."""
    folder = model_folder(name)
    try:
        return SarcasmModel(folder)
    except DeadpanError:
        raise
    except Exception as error:  # ONNX Runtime, tokenizers and safetensors share no narrower base.
        raise DeadpanError(
            f"The model in {folder} is damaged or incomplete: {error}. Copy or train it again."
        ) from error


def model_folder(name: str) -> Path:
    """Where a model lies."""
    folder = SHIPPED / name if name in SHIPPED_NAMES else Path(name).expanduser()
    if not (folder / manifest.FILE_NAME).is_file():
        raise DeadpanError(
            f"There is no model named {name}: expected default, fast, or a folder that holds "
            f"{manifest.FILE_NAME}, as `deadpan train` and `deadpan calibrate` write."
        )
    return folder


class SarcasmModel:
    """Scores posts on the calling thread alone."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = manifest.Manifest.load(folder)
        self.calibration = Calibration.load(folder)
        self.version = _version(folder)
        self._first_stage = first_stage.FirstStage(folder)
        if ensemble := self.manifest.ensemble:
            from deadpan.models.sarcasm.members import Members

            self._members = Members(folder, ensemble.reading, ensemble.max_tokens)

    def judge(
        self, exchanges: Sequence[Exchange], *, every_member: bool = False
    ) -> list[tuple[Sarcasm, Polarity]]:
        """Score each exchange, whatever else is in the call.

        `Sarcasm.members` holds only the first stage where that settled the case. `every_member`
        runs the others there too, and changes no score.
        """
        judged = []
        for start in range(0, len(exchanges), _CHUNK):
            judged += self._judge(exchanges[start : start + _CHUNK], every_member)
        return judged

    def _judge(self, exchanges: Sequence[Exchange], every: bool) -> list[tuple[Sarcasm, Polarity]]:
        batch, first = self._first_stage.read(prepare_batch(exchanges))
        scores = self.manifest.first_stage.probabilities(first[:, None], batch.settings())
        members = [{first_stage.NAME: score} for score in scores.round(4).tolist()]
        if ensemble := self.manifest.ensemble:
            unsettled = ensemble.leaves_open(scores)
            rows = np.flatnonzero(unsettled | every)
            if len(rows):
                chosen = batch.take(rows)
                logits = self._members.logits(chosen)
                for name, column in logits.items():
                    for row, score in zip(rows, sigmoid(column).round(4).tolist(), strict=True):
                        members[row][name] = score
                logits[first_stage.NAME] = first[rows]
                side = side_inputs(chosen, ensemble.reading.exact)
                inputs = np.column_stack([*[logits[name] for name in ensemble.members], side])
                stacked = ensemble.stacker.probabilities(inputs, chosen.settings())
                scores[rows] = np.where(unsettled[rows], stacked, scores[rows])
        scores = self.manifest.damped(scores, batch.settings())
        judged = []
        for exchange, response, score, opinions in zip(
            exchanges, batch.responses, scores.round(4).tolist(), members, strict=True
        ):
            marker = has_marker(exchange.response)
            sarcasm = Sarcasm(
                score, marker or score >= self.calibration.threshold, marker, opinions
            )
            polarity = contrast_of(response).polarity
            if polarity.dimorphism and score < SINCERE_BELOW and not marker:
                polarity = replace(polarity, intended=polarity.literal)
            judged.append((sarcasm, polarity))
        return judged


def prepare_batch(exchanges: Sequence[Exchange]) -> Batch:
    """Prepare every turn, reusing the work done when a parent was itself a response."""
    return Batch(
        [_prepared(exchange.response) for exchange in exchanges],
        [_prepared(exchange.parent or "") for exchange in exchanges],
        [_prepared(exchange.grandparent or "") for exchange in exchanges],
        tweet_column(exchange.source for exchange in exchanges),
    )


def _prepared(text: str) -> str:
    return _cached_prepare(text) if len(text) <= _LONGEST_CACHED else prepare(text)


def _version(folder: Path) -> str:
    """A digest of all the data that decides a score or a polarity."""
    own = [path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES]
    digest = hashlib.sha256()
    for path in [*sorted(own), EVALUATIVE_FILE, SITUATIONS_FILE]:
        if not path.name.startswith("."):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
