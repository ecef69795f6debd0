"""Keeps a network as its difference from another, which compresses to a fraction of its size.

A patch is a line of JSON, and then the network's bytes with the other's taken from some stretches.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np

from deadpan.errors import DeadpanError


class Stretch(NamedTuple):
    """Where like weights lie in the two networks."""

    start: int
    base_start: int
    length: int


def make_patch(network: bytes, base: bytes, stretches: Iterable[Stretch]) -> bytes:
    """What `apply_patch` turns into `network` again."""
    stretches = list(stretches)
    header = msgspec.json.encode((zlib.crc32(network), stretches))
    return header + b"\n" + _combine(np.subtract, network, base, stretches)


def apply_patch(patch: bytes, base: bytes) -> bytes:
    """Raises DeadpanError if `base` is not the network that the patch was made from."""
    header, _, difference = patch.partition(b"\n")
    checksum, stretches = msgspec.json.decode(header, type=tuple[int, list[Stretch]])
    if all(one.base_start + one.length <= len(base) for one in stretches):
        network = _combine(np.add, difference, base, stretches)
        if zlib.crc32(network) == checksum:
            return network
    raise DeadpanError(
        "The tagger's reader was built on another span encoder. Reinstall Deadpan, or rebuild it "
        "with `python -m deadpan.models.training.xphemisms.sense`."
    )


def _combine(operation: np.ufunc, content: bytes, base: bytes, stretches: list[Stretch]) -> bytes:
    result = np.frombuffer(content, np.uint8).copy()
    for start, base_start, length in stretches:
        part = result[start : start + length]
        operation(part, np.frombuffer(base, np.uint8, length, base_start), out=part)
    return result.tobytes()
