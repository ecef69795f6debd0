"""Trains the first stage."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from deadpan.models.sarcasm import first_stage
from deadpan.models.sarcasm.batch import OUTPUTS, Batch, Floats
from deadpan.models.sarcasm.ngrams import featurise
from deadpan.models.training.sarcasm.examples import Example, as_batch, targets_of
from deadpan.models.training.sarcasm.learning import losses, shuffled_epochs
from deadpan.models.training.sarcasm.recipe import Bags

_DENSE_RATE = 3e-3
#: Where Adagrad's sums begin. It keeps a rare n-gram's first steps small.
_PRIOR_GRADIENTS = 0.1


class _Network(nn.Module):
    """`first_stage.FirstStage`, in torch."""

    def __init__(self, settings: Bags) -> None:
        super().__init__()
        self.bits = settings.bits
        self.bags = nn.EmbeddingBag(2**settings.bits, settings.width, mode="sum", sparse=True)
        nn.init.zeros_(self.bags.weight)
        self.hidden = nn.Linear(3 * settings.width + 2, settings.hidden)
        self.outputs = nn.Linear(settings.hidden, len(OUTPUTS))

    def forward(self, batch: Batch) -> Tensor:
        sums = []
        for salt, view in enumerate(first_stage.views(batch)):
            rows, buckets, values = featurise(view, salt, self.bits)
            starts = np.searchsorted(rows, np.arange(batch.size))
            sums.append(
                self.bags(*map(torch.from_numpy, (buckets, starts, values.astype(np.float32))))
            )
        lengths = torch.from_numpy(first_stage.lengths(batch)).float()
        outputs: Tensor = self.outputs(self.hidden(torch.hstack([*sums, lengths])).relu())
        return outputs

    def weights(self) -> first_stage.Weights:
        table, hidden, hidden_biases, outputs, output_biases = (
            parameter.detach().numpy() for parameter in self.parameters()
        )
        scales = np.maximum(np.abs(table).max(axis=0), 1e-9) / 127
        hidden = hidden * np.concatenate([np.tile(scales, 3), np.ones(2)])
        rounded = np.rint(table / scales).astype(np.int8)
        return first_stage.Weights(
            rounded, hidden.T.copy(), hidden_biases, outputs.T.copy(), output_biases
        )


def train_first_stage(
    settings: Bags, examples: Sequence[Example], weights: Floats, folder: Path
) -> None:
    """Write the first stage into `folder`."""
    torch.manual_seed(0)
    network = _Network(settings)
    table, *dense = network.parameters()
    optimisers: dict[torch.optim.Optimizer, float] = {
        torch.optim.Adagrad(
            [table], initial_accumulator_value=_PRIOR_GRADIENTS
        ): settings.learning_rate,
        torch.optim.Adam(dense): _DENSE_RATE,
    }
    posts, targets = as_batch(examples), torch.from_numpy(targets_of(examples))
    shares = torch.from_numpy(weights / weights.mean())
    order = shuffled_epochs(len(examples), settings.epochs, settings.batch_size)
    with torch.sparse.check_sparse_tensor_invariants(False):  # type: ignore[no-untyped-call]
        for start in range(0, len(order), settings.batch_size):
            rows = order[start : start + settings.batch_size]
            loss = losses(network(posts.take(rows)), targets[rows]) * shares[rows]
            torch.autograd.backward(loss.sum())
            for optimiser, rate in optimisers.items():
                optimiser.param_groups[0]["lr"] = rate * (1 - start / len(order))
                optimiser.step()
                optimiser.zero_grad()
    save_file(network.weights()._asdict(), folder / first_stage.FILE_NAME)
