"""What every network's training shares: the device, the loss, and batches of like lengths."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from deadpan.models.sarcasm.batch import MARKER, SARCASM, SENTIMENTS, Integers

_BATCHES_SORTED_TOGETHER = 40
#: A few hundred examples need more passes than a recipe written for many thousands gives them.
_MIN_STEPS = 60
#: What the marker and the sentiment count for, beside sarcasm's 1.
_MARKER_WEIGHT, _SENTIMENT_WEIGHT = 0.4, 0.25


def device() -> torch.device:
    """The GPU, if there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if torch.cuda.is_available():
        # cuDNN's attention is planned anew for each shape, which costs more than it saves.
        torch.backends.cuda.enable_cudnn_sdp(False)
        return torch.autocast("cuda", torch.bfloat16, enabled=torch.cuda.is_bf16_supported())
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def losses(outputs: Tensor, targets: Tensor, focus: float = 0.0) -> Tensor:
    """Each example's cross-entropy, over those of `OUTPUTS` that it has targets for.

    Moving both the output and the target of sarcasm by `focus` leaves the best output as it is,
    and makes errors around that score cost most.
    """
    known, targets = ~targets.isnan(), targets.nan_to_num()
    sarcasm = binary_cross_entropy_with_logits(
        outputs[:, SARCASM] - focus,
        (targets[:, SARCASM].logit() - focus).sigmoid(),
        reduction="none",
    )
    marker = binary_cross_entropy_with_logits(
        outputs[:, MARKER], targets[:, MARKER], reduction="none"
    )
    sentiment = -(outputs[:, SENTIMENTS].log_softmax(1) * targets[:, SENTIMENTS]).sum(1)
    return (
        sarcasm * known[:, SARCASM]
        + _MARKER_WEIGHT * marker * known[:, MARKER]
        + _SENTIMENT_WEIGHT * sentiment
    )


def like_lengths(order: Integers, lengths: Integers, batch_size: int) -> list[Integers]:
    """`order` in batches that need little padding. `lengths` has one for each of its entries."""
    chance = np.random.default_rng(0)
    batches = []
    window = batch_size * _BATCHES_SORTED_TOGETHER
    for start in range(0, len(order), window):
        alike = start + np.argsort(lengths[start : start + window], kind="stable")
        group = np.split(order[alike], range(batch_size, len(alike), batch_size))
        batches += [group[at] for at in chance.permutation(len(group))]
    return batches


def shuffled_epochs(size: int, epochs: int, batch_size: int) -> Integers:
    """Every example's number, once an epoch."""
    chance = np.random.default_rng(0)
    epochs = max(epochs, _MIN_STEPS // math.ceil(size / batch_size))
    return np.concatenate([chance.permutation(size) for _ in range(epochs)])
