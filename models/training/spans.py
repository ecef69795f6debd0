"""Exports the span encoder: `python -m deadpan.models.training.spans DATA`.

Nothing is learned. The posts only set the ranges of the eight-bit products, and show the loss.
The tagger's reader is kept as its difference from this encoder, so rebuild that afterwards.
"""

import lzma
import random
import re
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from deadpan.models.text import spans
from deadpan.models.training.sarcasm.export import trace
from deadpan.models.training.sarcasm.quantising import quantise_products, quantise_tables
from deadpan.models.training.sarcasm.transformer import Transformer, load_tokenizer
from deadpan.models.training.xphemisms.data import read_rows

SOURCE = "sentence-transformers/all-MiniLM-L6-v2"
#: The steps on each side of zero in a word's embedding, which compress to under four bits.
TABLE_LIMIT = 6
_SAMPLES = 200
_GZIP = 16 + zlib.MAX_WBITS


def load_source() -> Any:
    """The pretrained model, without the embeddings of scripts that English posts lack."""
    model = Transformer(SOURCE).model.eval()
    foreign = re.compile(r"\[unused|.*[\u0250-\u1fff\u2e80-\uffff]")
    rows = [
        row for token, row in load_tokenizer(SOURCE).get_vocab().items() if foreign.match(token)
    ]
    model.embeddings.word_embeddings.weight.data[rows] = 0
    return model


def pack(network: bytes) -> bytes:
    """A quantised network, gzipped. Its weights hold no repeats to find but runs of zeros.

    xz would be a little smaller, and take most of a second to read.
    """
    packer = zlib.compressobj(wbits=_GZIP, strategy=zlib.Z_RLE)
    return packer.compress(network) + packer.flush()


class _Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = load_source()

    def forward(self, ids: Tensor, mask: Tensor, own: Tensor) -> tuple[Tensor, ...]:
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return tuple((states * chosen[..., None].float()).sum(1) for chosen in (own, mask))


def _tensors(rows: list[spans.Row]) -> dict[str, Tensor]:
    arrays = spans.padded(rows, max(len(tokens) for tokens, _ in rows))
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def main(data: Path) -> None:
    """Replace the encoder's files, and print how near its vectors are to the unrounded ones."""
    chance, tokenizer = random.Random(0), load_tokenizer(SOURCE)
    posts = list(read_rows(data / "corpus" / "reddit_2015_news_comments.jsonl.gz"))
    samples = [
        spans.Span(post["text"], *chance.choice(words).span())
        for post in chance.sample(posts, 2 * _SAMPLES)
        if (words := list(re.finditer(r"\w{3,}", post["text"])))
    ]
    rows = [spans.span_row(tokenizer, span, spans.REACH) for span in samples]
    network = _Pooled()
    # Tracing takes one path through the model, which must be the one with padding.
    graph = trace(network, _tensors(rows[:20]))
    quantise_products(graph, (spans.padded([row], len(row[0])) for row in rows[:_SAMPLES]))
    quantise_tables(graph, TABLE_LIMIT)
    spans.NETWORK_FILE.write_bytes(pack(graph.SerializeToString()))
    spans.TOKENIZER_FILE.write_bytes(lzma.compress(tokenizer.to_str().encode()))

    with torch.no_grad():
        exact = network(**_tensors(rows[_SAMPLES:]))
    rounded = spans.load_span_encoder().read(samples[_SAMPLES:])
    for name, ours, theirs in zip(rounded._fields, rounded, exact, strict=True):
        cosines = (ours * nn.functional.normalize(theirs).numpy()).sum(axis=1)
        print(f"{name}: mean cosine {np.mean(cosines):.3f}, least {np.min(cosines):.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
