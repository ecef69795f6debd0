"""A Hugging Face encoder with Deadpan's outputs on top, and the tokens that it reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm.batch import OUTPUTS, Integers
from deadpan.models.sarcasm.encoder import token_rows
from deadpan.models.sarcasm.manifest import Window
from deadpan.models.training.sarcasm.examples import Example, as_batch
from deadpan.models.training.sarcasm.learning import device
from deadpan.models.training.sarcasm.recipe import Encoder

_OUTPUTS_FILE, _TOKENS_FILE = "outputs.safetensors", "tokens.npz"
_CHUNK = 20_000
_WIDTH_STEP = 2


def _pretrained(kind: Any, name: str, **options: object) -> Any:
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise DeadpanError(
            f"Cannot load the encoder {name}: {str(error).splitlines()[0]} "
            "Give a Hugging Face name, or a folder written by save_pretrained."
        ) from error


def load_tokenizer(name: str) -> Tokenizer:
    """An encoder's tokenizer, as serving runs it."""
    tokenizer = Tokenizer.from_str(_pretrained(AutoTokenizer, name).backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def window_of(settings: Encoder) -> Window:
    """What this encoder reads."""
    capitals, small = load_tokenizer(settings.name).encode_batch(["THE", "the"])
    limits = settings.max_tokens, settings.parent_tokens, settings.grandparent_tokens
    return Window(*limits, cased=capitals.ids != small.ids)


class Transformer(nn.Module):
    """Gives the mean state of the response's tokens, and from that the `OUTPUTS`."""

    def __init__(self, name: str, dropout: float = 0.0, fused: bool = False) -> None:
        """`name` may be a folder written by `save`. `fused` attention cannot be exported."""
        super().__init__()
        config = _pretrained(AutoConfig, name)
        for key, value in config.to_dict().items():
            if "dropout" in key and isinstance(value, float):
                setattr(config, key, dropout)
        attention = "sdpa" if fused else "eager"
        self.model = _pretrained(
            AutoModel, name, config=config, dtype=torch.float32, attn_implementation=attention
        )
        self.outputs = nn.Linear(config.hidden_size, len(OUTPUTS))
        path = Path(name, _OUTPUTS_FILE)
        #: Whether it was loaded with outputs that mean something.
        self.tuned = path.exists()
        if self.tuned:
            self.outputs.load_state_dict(load_file(path))

    def forward(self, ids: Tensor, mask: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        with torch.autocast(ids.device.type, enabled=False):
            weights = own[..., None].float()
            vectors = (states.float() * weights).sum(1) / weights.sum(1)
            return vectors, self.outputs(vectors)

    @property
    def layers(self) -> nn.ModuleList:
        stacks = (each for each in self.model.modules() if isinstance(each, nn.ModuleList))
        return next(each for each in stacks if len(each) == self.model.config.num_hidden_layers)

    def keep_layers(self, count: int) -> None:
        """Drop all but the lowest `count` layers."""
        stack = self.layers
        del stack[count:]
        self.model.config.num_hidden_layers = len(stack)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        save_file(self.outputs.state_dict(), folder / _OUTPUTS_FILE)


class Tokens(NamedTuple):
    """Many examples as one encoder reads them."""

    #: A padded row for each example: the response's tokens, then the prior turns'.
    ids: Integers
    #: How many of each row are the response's, and how many are not padding.
    own: Integers
    whole: Integers

    @classmethod
    def of(cls, examples: Sequence[Example], settings: Encoder) -> Self:
        tokenizer, window = load_tokenizer(settings.name), window_of(settings)
        width = window.response + window.parent + window.grandparent
        ids, own, whole = (
            np.zeros((len(examples), *shape), np.int32) for shape in ([width], [], [])
        )
        for start in range(0, len(examples), _CHUNK):
            batch = as_batch(examples[start : start + _CHUNK])
            for at, (row, count) in enumerate(token_rows(tokenizer, batch, window, True), start):
                ids[at, : len(row)], own[at], whole[at] = row, count, len(row)
        return cls(ids, own, whole)

    def save(self, folder: Path) -> None:
        np.savez(folder / _TOKENS_FILE, *self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / _TOKENS_FILE) as arrays:
            return cls(*arrays.values())

    def inputs(self, rows: Integers, lengths: Integers) -> list[Tensor]:
        """`Transformer`'s inputs for these rows, each cut to its length."""
        ids = self.ids[rows, : -(-lengths.max() // _WIDTH_STEP) * _WIDTH_STEP]
        places = np.arange(ids.shape[1])
        mask, own = places < lengths[:, None], places < self.own[rows, None]
        stacked = torch.from_numpy(np.stack([ids * mask, mask, own]).astype(np.int64))
        return list(stacked.to(device(), non_blocking=True))
