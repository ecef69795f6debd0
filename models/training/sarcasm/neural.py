"""Trains the LSTM, the CNN-LSTM and the MLP."""

import inspect
from pathlib import Path

import numpy as np
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from deadpan.models.sarcasm.batch import Floats
from deadpan.models.sarcasm.networks import Inputs
from deadpan.models.training.sarcasm.architectures import CnnLstm, Lstm, Mlp
from deadpan.models.training.sarcasm.export import export_member
from deadpan.models.training.sarcasm.learning import device, like_lengths, shuffled_epochs
from deadpan.models.training.sarcasm.recipe import Neural


def build_network(
    name: str, settings: Neural, vocabulary: dict[str, int], vectors: Floats, inputs: Inputs
) -> nn.Module:
    """An untrained member, the same every time."""
    torch.manual_seed(0)
    table = torch.from_numpy(vectors)
    if name == "lstm":
        return Lstm(settings, table)
    if name == "mlp":
        return Mlp(settings, table, inputs.sentence.shape[1])
    is_stop = torch.tensor([word in ENGLISH_STOP_WORDS for word in vocabulary])
    return CnnLstm(settings, table, is_stop.cumsum(0) * is_stop)


def train_network(
    network: nn.Module,
    settings: Neural,
    inputs: Inputs,
    labels: Floats,
    weights: Floats,
    path: Path,
) -> None:
    """Fit a member, and write it to `path`."""
    names = list(inspect.signature(network.forward).parameters)

    def tensors(rows: list[int]) -> dict[str, Tensor]:
        return {name: _stacked(getattr(inputs, name), rows) for name in names}

    lengths = np.array([len(words) for words in inputs.words])
    order = shuffled_epochs(len(lengths), settings.epochs, settings.batch_size)
    batches = [batch.tolist() for batch in like_lengths(order, lengths[order], settings.batch_size)]
    targets, shares = (
        torch.tensor(column, dtype=torch.float32, device=device())
        for column in (labels, weights / weights.mean())
    )
    network.to(device()).train()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    # Adam's averages for rare words decay into denormal numbers, which processors crawl through.
    torch.set_flush_denormal(True)
    optimiser = torch.optim.AdamW(trained, fused=True)
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - step / len(batches))
        logits = network(*[tensor.to(device()) for tensor in tensors(batch).values()])
        loss = binary_cross_entropy_with_logits(logits, targets[batch], shares[batch])
        torch.autograd.backward(loss)
        optimiser.step()
        optimiser.zero_grad()
    torch.set_flush_denormal(False)
    export_member(network, tensors([0]), path)


def _stacked(column: Floats | list[Floats], rows: list[int]) -> Tensor:
    if isinstance(column, np.ndarray):
        return torch.from_numpy(column[rows])
    padded = np.zeros((len(rows), max(len(column[row]) for row in rows)), np.int64)
    for at, row in enumerate(rows):
        padded[at, : len(column[row])] = column[row]
    return torch.from_numpy(padded)
