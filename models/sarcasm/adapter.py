"""What a user's own labels add to a finished model's log-odds: a weight for each n-gram."""

from pathlib import Path

from deadpan.models.sarcasm.batch import Batch, Floats, log_odds, sigmoid
from deadpan.models.sarcasm.ngrams import LinearModel, View

FILE_NAME = "adapter.safetensors"
BITS = 18


def views(batch: Batch) -> list[View]:
    """The response's words and characters."""
    words = [text.lower() for text in batch.responses]
    return [View(words, words=True, sizes=(1, 2)), View(batch.responses, words=False, sizes=(2, 4))]


def load(folder: Path) -> LinearModel:
    """A model folder's adapter."""
    return LinearModel.load(folder / FILE_NAME)


def adapted(scores: Floats, batch: Batch, adapter: LinearModel) -> Floats:
    """The scores with the adapter's part."""
    return sigmoid(log_odds(scores) + adapter.sums(views(batch)).sum(axis=0)[:, 0] + adapter.biases)
