"""From torch to the ONNX files that serving reads."""

import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx.external_data_helper import set_external_data
from tokenizers import Tokenizer
from torch import Tensor, nn

from deadpan.models.sarcasm.batch import Batch
from deadpan.models.sarcasm.encoder import TOKENIZER_FILES, padded, token_rows
from deadpan.models.sarcasm.manifest import Window
from deadpan.models.training.sarcasm.quantising import quantise_products, quantise_tables
from deadpan.models.training.sarcasm.transformer import Transformer

#: Git's hosts warn of larger files, so a large encoder's weights lie in several.
_FILE_BYTES = 45_000_000
_OWN_FILE_FROM = 1 << 16


def export_encoder(
    source: str, tokenizer: Tokenizer, window: Window, samples: Batch, stem: Path
) -> None:
    """Write a `Transformer` in eight bits as `stem`.onnx, with ranges that suit the samples."""
    tokenizer.save(str(stem.with_name(TOKENIZER_FILES[stem.name])), pretty=False)
    rows = token_rows(tokenizer, samples, window)
    # Tracing takes one path through the model, which must be the one with padding.
    traced = padded([rows[0], (rows[0][0][:1], 1)], len(rows[0][0]))
    network = Transformer(source)
    graph = trace(network, {key: torch.from_numpy(ids) for key, ids in traced.items()})
    if not network.tuned:
        del graph.graph.output[1:]
    quantise_products(graph, (padded([row], len(row[0])) for row in rows))
    quantise_tables(graph)
    _save(graph, stem.with_suffix(".onnx"))


def export_member(network: nn.Module, sample: dict[str, Tensor], path: Path) -> None:
    """Write a neural member."""
    graph = trace(network, sample)
    quantise_tables(graph)
    _save(graph, path)


def trace(network: nn.Module, sample: dict[str, Tensor]) -> onnx.ModelProto:
    """A network as a graph that takes any number of rows, of any length."""
    content: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            tuple(sample.values()),
            content,
            input_names=list(sample),
            dynamic_axes={
                name: {0: "posts"} | ({} if tensor.is_floating_point() else {1: "length"})
                for name, tensor in sample.items()
            },
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(content.getvalue())


def _save(graph: onnx.ModelProto, path: Path) -> None:
    if graph.ByteSize() > _FILE_BYTES:
        number, room = 0, 0
        for tensor in graph.graph.initializer:
            if (size := len(tensor.raw_data)) >= _OWN_FILE_FROM:
                if size > room:
                    number, room = number + 1, _FILE_BYTES
                    path.with_suffix(f".{number}.bin").unlink(missing_ok=True)  # It is appended to.
                room -= size
                set_external_data(tensor, f"{path.stem}.{number}.bin")
    onnx.save(graph, path)
