"""The close reader in torch: all-MiniLM-L6-v2, fine-tuned to say if a phrase has a meaning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize
from tqdm import tqdm

from deadpan.models.text.spans import WIDTH
from deadpan.models.training.sarcasm.fine_tuning import schedule
from deadpan.models.training.sarcasm.learning import device, like_lengths, mixed_precision
from deadpan.models.training.spans import load_source
from deadpan.models.xphemisms.reading import ANCHORS, Row, padded

BATCH_SIZE = 64
LEARNING_RATE = 1e-4
_WARM_UP = 0.1
_SMOOTHING = 0.02
_RANK = 32
_LIKENESS_SCALE = 10
_HEAD_RATE = 3e-3


class Network(nn.Module):
    """Gives each row's log-odds. The table of words is the span encoder's, and stays frozen."""

    def __init__(self) -> None:
        super().__init__()
        model = load_source()
        self.words = model.embeddings.word_embeddings.requires_grad_(False)
        self.places = model.embeddings.position_embeddings.requires_grad_(False)
        self.kind = model.embeddings.token_type_embeddings.weight
        self.norm = model.embeddings.LayerNorm
        # All six: four judge known phrases as well, but new ones far worse.
        self.layers = model.encoder.layer
        self.head = _Head()

    def forward(self, ids: Tensor, mask: Tensor, own: Tensor, anchors: Tensor) -> Tensor:
        places = self.places(torch.arange(ids.shape[1], device=ids.device))
        marks = own[..., None].float() * self.head.mark
        states = self.norm(self.words(ids) + self.kind[0] + places + marks)
        padding = (mask.float()[:, None, None] - 1) * 1e4
        for layer in self.layers[:-1]:
            states = _advance(layer, states, states, padding)
        # The last layer works on two means alone, the phrase's and the sentence's, to save time.
        chosen = torch.stack([own, mask], 1).float()
        means = (chosen / chosen.sum(2, keepdim=True)) @ states
        vectors = _advance(self.layers[-1], means, states, padding)
        with torch.autocast(ids.device.type, enabled=False):
            scores: Tensor = self.head(normalize(vectors.float(), dim=2), anchors)
        return scores


class _Head(nn.Module):
    """All that is not pretrained. It starts from likeness alone, which holds for any phrase."""

    def __init__(self) -> None:
        super().__init__()
        #: Added to the embeddings of the phrase's own tokens.
        self.mark = nn.Parameter(torch.zeros(WIDTH))
        self.on_likeness = nn.Parameter(torch.zeros(2 + ANCHORS, ANCHORS))
        self.on_vectors = nn.Parameter(torch.zeros(2, WIDTH))
        self.on_pairs = nn.Parameter(torch.zeros(ANCHORS * WIDTH, _RANK))
        self.directions = nn.Parameter(
            torch.randn(_RANK, 2 * WIDTH, generator=torch.Generator().manual_seed(0)) / _RANK**0.5
        )

    def forward(self, vectors: Tensor, anchors: Tensor) -> Tensor:
        likeness = torch.cat([vectors, anchors], 1) @ anchors.transpose(1, 2)
        # What the contexts of this kind of entry look like.
        wanted = (
            anchors.reshape(-1, 1, ANCHORS * WIDTH) @ self.on_pairs @ self.directions
        ).reshape(-1, 2, WIDTH)
        general = ((likeness - 0.3) * self.on_likeness).sum((1, 2))
        return _LIKENESS_SCALE * general + (vectors * (self.on_vectors + wanted)).sum((1, 2))


def _advance(layer: Any, asking: Tensor, states: Tensor, padding: Tensor) -> Tensor:
    """One BERT layer, for those states that are `asking`."""
    attention = layer.attention.self
    heads, size = attention.num_attention_heads, attention.attention_head_size
    queries, keys, values = (
        part.reshape(part.shape[0], -1, heads, size).transpose(1, 2)
        for part in (attention.query(asking), attention.key(states), attention.value(states))
    )
    weights = (queries @ keys.transpose(2, 3) * size**-0.5 + padding).softmax(-1)
    attended = (weights @ values).transpose(1, 2).reshape(asking.shape[0], -1, WIDTH)
    asking = layer.attention.output(attended, asking)
    advanced: Tensor = layer.output(layer.intermediate(asking), asking)
    return advanced


def tensors(rows: Sequence[Row]) -> dict[str, Tensor]:
    """The network's inputs."""
    arrays = padded(rows, max(len(row[0]) for row in rows))
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def fine_tune(rows: Sequence[Row], labels: Sequence[float], passes: Sequence[float]) -> Network:
    """A trained network, on the CPU."""
    network, order = Network().to(device()), schedule(np.array(passes), np.zeros(len(passes)))
    batches = like_lengths(order, np.array([len(rows[at][0]) for at in order]), BATCH_SIZE)
    targets = torch.tensor(labels).float().clamp(_SMOOTHING, 1 - _SMOOTHING)
    fresh = [weights for name, weights in network.head.named_parameters() if name != "mark"]
    tuned = [*network.layers.parameters(), *network.norm.parameters(), network.head.mark]
    groups = [{"params": tuned, "lr": LEARNING_RATE}, {"params": fresh, "lr": _HEAD_RATE}]
    optimiser = torch.optim.AdamW(groups, fused=True)

    def falling(step: int) -> float:
        return 1 - step / len(batches)

    def rising_then_falling(step: int) -> float:
        # The head settles first, so that the layers are not bent to suit an untrained one.
        return min((step / len(batches) / _WARM_UP) ** 2, falling(step))

    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, [rising_then_falling, falling])
    for batch in tqdm(batches, "Fine-tuning", disable=None):
        inputs = tensors([rows[at] for at in batch])
        with mixed_precision():
            scores = network(*(each.to(device()) for each in inputs.values()))
        loss = binary_cross_entropy_with_logits(scores.float(), targets[batch].to(device()))
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(tuned, 1.0)
        optimiser.step()
        rates.step()
        network.zero_grad()
    return network.cpu()
