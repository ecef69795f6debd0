"""Turns a fine-tuned network into the file that the close reader loads."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from deadpan.models.text import spans
from deadpan.models.training.sarcasm.export import trace
from deadpan.models.training.sarcasm.quantising import quantise_products, quantise_tables
from deadpan.models.training.spans import TABLE_LIMIT
from deadpan.models.training.xphemisms.network import Network, tensors
from deadpan.models.xphemisms.patches import Stretch, make_patch
from deadpan.models.xphemisms.reading import Row, padded

_SAMPLES = 200
#: Fewer weights than this are not worth sharing, and more are not needed to find the likest.
_MANY = 100_000


def export_reader(network: Network, rows: Sequence[Row]) -> bytes:
    """The network in eight bits, with ranges that suit the rows, as a patch to the span encoder."""
    samples = rows[:: max(len(rows) // _SAMPLES, 1)]
    graph = trace(network, tensors(samples[:20]))
    quantise_products(graph, (padded([row], len(row[0])) for row in samples))
    quantise_tables(graph, TABLE_LIMIT)
    content, base = graph.SerializeToString(), spans.read_network()
    return make_patch(content, base, _like_stretches(content, base))


def _like_stretches(content: bytes, base: bytes) -> Iterator[Stretch]:
    """Pairs each large matrix with the one of the base that it was tuned from."""
    theirs = list(_matrices(base))
    for start, ours in _matrices(content):
        distances = [
            (np.abs(ours[:_MANY].astype(int) - other[:_MANY]).sum(), base_start)
            for base_start, other in theirs
            if len(other) == len(ours)
        ]
        if distances:
            yield Stretch(start, min(distances)[1], len(ours))


def _matrices(content: bytes) -> Iterator[tuple[int, np.ndarray]]:
    for tensor in onnx.load_from_string(content).graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.raw_data) > _MANY:
            yield content.index(tensor.raw_data), np.frombuffer(tensor.raw_data, np.int8)
