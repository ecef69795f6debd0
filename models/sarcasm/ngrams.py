"""Hashed n-grams of a whole batch at once, and linear models over them.

A prefix sum over the batch's bytes gives the polynomial hash of any span in a subtraction and a
multiplication, so characters, words and runs of words all cost a few NumPy passes and no Python
loop. A span's hash does not depend on where it lies, and so not on its batch.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save

from deadpan.models.sarcasm.batch import Floats, Integers

_BASE = 0x9E3779B97F4A7C15
_INVERSE = pow(_BASE, -1, 2**64)
_MIXER = np.uint64(0xD6E8FEB86659FD93)
#: Enough for the bytes of a usual batch.
_POWERS_KEPT = 1 << 17


class View(NamedTuple):
    """Texts, and the n-grams to take from them. Each view is normalised on its own."""

    texts: Sequence[str]
    words: bool
    sizes: tuple[int, ...]


class Features(NamedTuple):
    """A sparse matrix, with each row of unit length."""

    rows: Integers
    buckets: Integers
    values: Floats


def featurise(view: View, salt: int, bits: int) -> Features:
    """Damped term frequencies in 2 ** bits buckets."""
    encoded = [f" {text} ".encode() if text else b"" for text in view.texts]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    # The keys of a usual batch fit in 32 bits, which are sorted in half the time.
    kind = np.uint32 if len(encoded) << bits < 2**32 else np.int64
    row_at = np.repeat((np.arange(len(encoded)) << bits).astype(kind), list(map(len, encoded)))
    powers, shift = _powers(len(data))
    prefix = np.zeros(len(data) + 1, np.uint64)
    np.cumsum(data * powers, out=prefix[1:])
    if view.words:
        spaces = np.flatnonzero(data == ord(" "))
        before, after, shift, row_at = (
            column.take(spaces) for column in (prefix, prefix[1:], shift, row_at)
        )
    else:
        before, after = prefix[:-1], prefix[1:]
    found = []
    for size in view.sizes:
        reach = size if view.words else size - 1
        count = max(0, len(row_at) - reach)
        hashes = after[reach:] - before[:count]
        hashes *= shift[:count]
        hashes += np.uint64(salt)
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MIXER
        hashes >>= np.uint64(64 - bits)
        keys = hashes.astype(kind) | row_at[:count]
        found.append(keys[row_at[:count] == row_at[reach:]] if reach else keys)
    distinct, counts = np.unique(np.concatenate(found), return_counts=True)
    rows, buckets = (distinct >> bits).astype(np.int64), (distinct & 2**bits - 1).astype(np.int64)
    return Features(rows, buckets, np.sqrt(counts / np.bincount(rows, counts).take(rows)))


def _powers(count: int) -> Integers:
    """Two rows: the first powers of the base, and of its inverse."""
    return _kept_powers(_POWERS_KEPT)[:, :count] if count <= _POWERS_KEPT else _new_powers(count)


def _new_powers(count: int) -> Integers:
    return np.array([[_BASE], [_INVERSE]], np.uint64).repeat(count, axis=1).cumprod(axis=1)


_kept_powers = cache(_new_powers)


class LinearModel(NamedTuple):
    """Several linear outputs over the same hashed n-grams."""

    #: One byte for each bucket and output, in units of `scales`. Buckets are a power of two.
    weights: Integers
    scales: Floats
    biases: Floats

    def sums(self, views: Sequence[View]) -> Floats:
        """What each view adds to the biases, by view, text and output."""
        size, bits = len(views[0].texts), len(self.weights).bit_length() - 1
        sums = np.zeros((len(views), size, len(self.biases)))
        for salt, view in enumerate(views):
            rows, buckets, values = featurise(view, salt, bits)
            for column, weights in enumerate(self.weights.take(buckets, axis=0).T):
                sums[salt, :, column] = np.bincount(rows, values * weights, minlength=size)
        return sums * self.scales

    @classmethod
    def quantised(cls, weights: Floats, biases: Floats) -> Self:
        """Round full-precision weights, of shape (buckets, outputs), to a byte each."""
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-9) / 127
        return cls(np.rint(weights / scales).astype(np.int8), scales, biases)

    def save(self, path: Path) -> None:
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: np.ascontiguousarray(array) for name, array in self._asdict().items()}
        path.write_bytes(save(arrays))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_file(path))
