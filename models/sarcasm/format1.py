"""What only model folders of format 1 have: a linear first stage, and damping for tweet replies."""

from pathlib import Path

import numpy as np

from deadpan.models.sarcasm.batch import SETTINGS, Batch, Floats, Opinions, log_odds, sigmoid
from deadpan.models.sarcasm.first_stage import FILE_NAME, NAME
from deadpan.models.sarcasm.ngrams import LinearModel, View

#: What the lengths count for in the guess of the source, beside each other view's 1.
_LENGTHS_WEIGHT = 0.5
_LENGTH_STEP, _LENGTH_STEPS = 40, 9


class LinearFirstStage:
    """Its outputs are the log-odds of sarcasm in each setting, then those of being a tweet."""

    def __init__(self, folder: Path) -> None:
        self._model = LinearModel.load(folder / FILE_NAME)

    def read(self, batch: Batch) -> tuple[Batch, Opinions]:
        """The batch with every unknown source guessed, and the log-odds of sarcasm."""
        words, characters, context, lengths = self._model.sums(_views(batch))
        outputs = words + characters + self._model.biases
        guesses = sigmoid(outputs[:, -1] + context[:, -1] + _LENGTHS_WEIGHT * lengths[:, -1])
        batch = batch._replace(tweet=np.where(np.isnan(batch.tweet), guesses, batch.tweet))
        outputs += context * batch.tweet[:, None]
        return batch, Opinions({NAME: (outputs[:, :-1] * batch.settings()).sum(axis=1)})


def damped(scores: Floats, batch: Batch, share: float) -> Floats:
    """Take a share of its log-odds from each tweet reply that is above even odds."""
    logits, reply = log_odds(scores), batch.settings()[:, SETTINGS.index("tweet reply")]
    return sigmoid(logits - share * reply * np.maximum(logits, 0))


def _views(batch: Batch) -> list[View]:
    return [
        View([text.lower() for text in batch.responses], words=True, sizes=(1, 2)),
        View(batch.responses, words=False, sizes=(1, 2, 4)),
        View([text.lower() for text in batch.contexts()], words=True, sizes=(1,)),
        View(list(map(_lengths, *batch[:3])), words=True, sizes=(1,)),
    ]


def _lengths(*turns: str) -> str:
    return " ".join(
        f"{role}{min(len(turn) // _LENGTH_STEP, _LENGTH_STEPS)}"
        for role, turn in zip("rcc", turns, strict=True)
        if turn
    )
