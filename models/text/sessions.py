"""The one place where ONNX Runtime is imported, so that its telemetry is always off."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

# Read once, at the import. Otherwise it writes a device id, and queues events to send.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

#: Enough tokens in a run to pay for reading the weights, and few enough to stay in the cache.
_TOKENS_PER_RUN = 384
_WIDTH_STEP = 4

#: Its first item is its tokens.
_Row = TypeVar("_Row", bound=tuple[list[int], *tuple[Any, ...]])


def open_session(network: Path | bytes) -> Any:
    """A network that runs on the calling thread alone."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It is planned for each shape, and shapes seldom repeat.
    options.log_severity_level = 3
    source = str(network.resolve()) if isinstance(network, Path) else network
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_rows(
    session: Any, rows: Sequence[_Row], pad: Callable[[Sequence[_Row], int], Mapping[str, object]]
) -> list[NDArray[np.float32]]:
    """An encoder's outputs, each with a line for every row. `pad` makes inputs of a given width.

    How far a row is padded depends on its own length alone. Otherwise rounding would differ with
    the batch, and quantised activations would magnify that.
    """
    names = [wanted.name for wanted in session.get_inputs()]
    order, found = [], []
    for width, places in _runs([len(row[0]) for row in rows]):
        arrays = pad([rows[at] for at in places], width)
        found.append(session.run(None, {name: arrays[name] for name in names}))
        order += places
    return [np.concatenate(parts)[np.argsort(order)] for parts in zip(*found, strict=True)]


def _runs(lengths: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """Groups of rows to run together, each with the width to pad them to."""
    by_width = defaultdict(list)
    for at, length in enumerate(lengths):
        by_width[-(-length // _WIDTH_STEP) * _WIDTH_STEP].append(at)
    for width, places in by_width.items():
        step = max(1, _TOKENS_PER_RUN // width)
        for start in range(0, len(places), step):
            yield width, places[start : start + step]
