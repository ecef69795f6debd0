"""The teacher: a large encoder that learns from the labelled uses, and then judges many more.

It reads a use in a wide context together with the entry's meaning. That is far too slow to serve,
so the shipped models learn from its answers.
"""

import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from deadpan.models.sarcasm.batch import Integers
from deadpan.models.training.sarcasm.learning import device, like_lengths, mixed_precision
from deadpan.models.training.sarcasm.transformer import Transformer, load_tokenizer
from deadpan.models.training.xphemisms.network import spread
from deadpan.models.training.xphemisms.questions import Question

log = logging.getLogger(__name__)

BATCH_SIZE = 64
LEARNING_RATE = 2e-5
_HEAD_RATE = 5e-4
#: RoBERTa-large can collapse to one answer if it starts at full speed.
_WARM_UP = 0.12
_DROPOUT = 0.1
_SMOOTHING = 0.02
_MOST_TOKENS, _WIDTH_STEP = 160, 8
_CHUNK, _QUESTIONS_PER_RUN = 20_000, 512


class _Tokens(NamedTuple):
    """A padded row for each question, and where its phrase starts and ends, and the row ends."""

    ids: Integers
    edges: Integers

    @classmethod
    def of(cls, questions: Sequence[Question], name: str) -> Self:
        tokenizer = load_tokenizer(name)
        ids, edges = (np.zeros((len(questions), width), np.int32) for width in (_MOST_TOKENS, 3))
        for start in range(0, len(questions), _CHUNK):
            chunk = questions[start : start + _CHUNK]
            pairs = [(f"{one.before}[ {one.words} ]{one.after}", one.claim) for one in chunk]
            for at, (one, row) in enumerate(zip(chunk, tokenizer.encode_batch(pairs), strict=True)):
                opening = row.char_to_token(len(one.before)) or 0
                closing = row.char_to_token(len(one.before) + len(one.words) + 3) or 0
                # Only a run of symbols is too long. Its start goes, since the claim must stay.
                cut = max(len(row) - _MOST_TOKENS, 0)
                ids[start + at, : len(row) - cut] = row.ids[cut:]
                edges[start + at] = opening - cut, max(closing + 1 - cut, 1), len(row) - cut
        return cls(ids, edges)

    def inputs(self, rows: Integers) -> list[Tensor]:
        first, last, length = self.edges[rows].T[..., None]
        ids = self.ids[rows, : -(-length.max() // _WIDTH_STEP) * _WIDTH_STEP]
        places = np.arange(ids.shape[1])
        stacked = np.stack([ids, places < length, (first <= places) & (places < last)])
        return list(torch.from_numpy(stacked.astype(np.int64)).to(device(), non_blocking=True))


class Teacher:
    """`name` is a Hugging Face name, or a folder written by `save_pretrained`."""

    def __init__(self, name: str) -> None:
        torch.manual_seed(0)
        self._name = name
        self._network = Transformer(name, _DROPOUT, fused=torch.cuda.is_available()).to(device())
        self._network.model.get_input_embeddings().requires_grad_(False)

    def learn(
        self, questions: Sequence[Question], labels: Sequence[float], passes: Sequence[float]
    ) -> None:
        """See each question so many times, spread evenly through the training."""
        tokens, order = _Tokens.of(questions, self._name), spread(passes)
        batches = like_lengths(order, tokens.edges[order, 2], BATCH_SIZE)
        targets = torch.tensor(labels).float().clamp(_SMOOTHING, 1 - _SMOOTHING)
        tuned = [each for each in self._network.model.parameters() if each.requires_grad]
        groups = [
            {"params": tuned, "lr": LEARNING_RATE},
            {"params": list(self._network.outputs.parameters()), "lr": _HEAD_RATE},
        ]
        optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        steps = len(batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1.1 * (1 - step / steps))
        )
        self._network.train()
        recent = []
        for step, batch in enumerate(batches, 1):
            wanted = targets[batch].to(device(), non_blocking=True)
            loss = binary_cross_entropy_with_logits(self._odds(tokens, batch), wanted)
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(tuned, 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            recent.append(loss.detach())
            if not step % 100:
                log.info("Step %d of %d, loss %.3f", step, steps, torch.stack(recent).mean())
                recent = []

    def answer(self, questions: Sequence[Question]) -> NDArray[np.float16]:
        """The log-odds that each claim is true."""
        tokens = _Tokens.of(questions, self._name)
        order = np.argsort(tokens.edges[:, 2], kind="stable")
        runs = np.split(order, range(_QUESTIONS_PER_RUN, len(order), _QUESTIONS_PER_RUN))
        self._network.eval()
        with torch.no_grad():
            odds = torch.cat([self._odds(tokens, rows) for rows in runs])
        return odds.half().cpu().numpy()[np.argsort(order)]

    def _odds(self, tokens: _Tokens, rows: Integers) -> Tensor:
        with mixed_precision():
            odds: Tensor = self._network(*tokens.inputs(rows))[1][:, 0]
        return odds
