"""From torch to the ONNX files that serving reads."""

import io
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer
from torch import Tensor, nn

from deadpan.models.sarcasm.encoder import ENCODER_FILE, TOKENIZER_FILE, padded, token_ids
from deadpan.models.training.sarcasm.fine_tuning import load_pretrained, mean_states
from deadpan.models.training.sarcasm.quantising import quantise_products


class _Pooled(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return mean_states(self.model, ids, mask)


def export_encoder(name: str, samples: Sequence[str], max_tokens: int, folder: Path) -> None:
    """Write a Hugging Face encoder in eight bits, with ranges that suit the prepared `samples`."""
    model, pretrained = load_pretrained(name)
    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    rows = [token_ids(tokenizer, text, max_tokens) for text in samples]
    # Tracing takes one path through the model, which must be the one with padding.
    traced = padded([rows[0], rows[0][:1]], len(rows[0]))
    graph = _trace(_Pooled(model), {key: torch.from_numpy(ids) for key, ids in traced.items()})
    quantise_products(graph, (padded([row], len(row)) for row in rows))
    _save(graph, folder / ENCODER_FILE)


def export_member(network: nn.Module, sample: dict[str, Tensor], path: Path) -> None:
    """Write a neural member."""
    _save(_trace(network, sample), path)


def _trace(network: nn.Module, sample: dict[str, Tensor]) -> onnx.ModelProto:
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
    """Write a graph, with its embedding tables in a byte a value."""
    logging.disable(logging.WARNING)  # The quantiser gives its advice on the root logger.
    try:
        quantize_dynamic(graph, path, op_types_to_quantize=["Gather"], weight_type=QuantType.QUInt8)
    finally:
        logging.disable(logging.NOTSET)
