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
from deadpan.models.sarcasm import manifest, sentiment
from deadpan.models.sarcasm.batch import Batch, marker_of, sigmoid, tweet_column
from deadpan.models.sarcasm.cascade import Cascade, Outcome
from deadpan.models.sarcasm.features import contrast_of
from deadpan.models.text.preparation import has_marker, prepare
from deadpan.records import Exchange, Polarity, Sarcasm
from deadpan.settings.scoring import SHIPPED_NAMES

SHIPPED = Path(__file__).parent / "weights"
_MODEL_SUFFIXES = (".bin", ".json", ".onnx", ".safetensors", ".txt")
#: Posts scored at a time, which bounds the memory that a large call takes.
_CHUNK = 512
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
        self._cascade = Cascade(folder, self.manifest)

    def judge(
        self, exchanges: Sequence[Exchange], *, every_member: bool = False
    ) -> list[tuple[Sarcasm, Polarity]]:
        """Score each exchange, whatever else is in the call.

        `Sarcasm.members` holds only the stages that it took to settle the case. `every_member`
        runs the others too, and changes no score.
        """
        judged = []
        for start in range(0, len(exchanges), _CHUNK):
            judged += self._judge(exchanges[start : start + _CHUNK], every_member)
        return judged

    def _judge(self, exchanges: Sequence[Exchange], every: bool) -> list[tuple[Sarcasm, Polarity]]:
        batch = prepare_batch(exchanges)
        outcome = self._cascade.read(batch, every)
        scores = outcome.scores.round(4)
        markers = [has_marker(exchange.response) for exchange in exchanges]
        flagged = (scores >= self.calibration.threshold) | markers
        polarities = [contrast_of(response).polarity for response in batch.responses]
        if outcome.sentiment is None:
            intended = list(map(sentiment.by_rule, polarities, scores.tolist(), markers))
        else:
            intended = sentiment.learned(outcome.sentiment, flagged)
        sarcasms = map(Sarcasm, scores.tolist(), flagged.tolist(), markers, _members(outcome))
        return [
            (sarcasm, replace(polarity, intended=meant))
            for sarcasm, polarity, meant in zip(sarcasms, polarities, intended, strict=True)
        ]


def _members(outcome: Outcome) -> list[dict[str, float]]:
    """For each post, the score of every member that read it."""
    members: list[dict[str, float]] = [{} for _ in outcome.scores]
    hidden = set(map(marker_of, outcome.logits))
    for name, logits in outcome.logits.items():
        if name not in hidden:
            rows = np.flatnonzero(~np.isnan(logits))
            for row, score in zip(
                rows.tolist(), sigmoid(logits[rows]).round(4).tolist(), strict=True
            ):
                members[row][name] = score
    return members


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
