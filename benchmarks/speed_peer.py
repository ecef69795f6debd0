"""The peers: what a user would otherwise pick. Each reads the reply alone."""

import hashlib
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from deadpan.paths import cache_folder

ROBERTA = "FacebookAI/roberta-base"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 16
MAX_TOKENS = 128
_INPUTS = ["input_ids", "attention_mask"]

Classifier = Callable[[Sequence[str]], object]


class Peer:
    """An encoder in int8 on ONNX Runtime, in length-sorted batches, on one thread.

    Given a hub's name, it gives the mean of each text's states, for a head to be fitted on.
    Given the folder of a fine-tuned classifier, it gives the logits.
    """

    def __init__(self, model: str | Path) -> None:
        self.fine_tuned = isinstance(model, Path)
        self._model = model
        files = sorted(model.glob("*.safetensors")) if isinstance(model, Path) else []
        identity = _digest([str(model), *(f"{file.stat().st_mtime_ns}" for file in files)])
        self._folder = cache_folder() / "peers" / f"{Path(model).name}-{identity}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        tokenizer, session = self._loaded
        rows = [tokenizer.encode(text).ids for text in texts]
        order = np.argsort([len(row) for row in rows], kind="stable")
        padding = tokenizer.token_to_id("<pad>") or 0
        outputs = []
        for start in range(0, len(rows), BATCH):
            batch = [rows[at] for at in order[start : start + BATCH]]
            ids = np.array([row + [padding] * (len(batch[-1]) - len(row)) for row in batch])
            inputs = dict(zip(_INPUTS, (ids, (ids != padding).astype(int)), strict=True))
            outputs.append(session.run(None, inputs)[0])
        return np.concatenate(outputs)[np.argsort(order)]

    def remembered(self, texts: Sequence[str]) -> np.ndarray:
        """As calling it, but kept on disk for the next run."""
        path = self._folder / f"{_digest(texts)}.npy"
        if not path.exists():
            outputs = self(texts)
            np.save(path, outputs)
        return np.asarray(np.load(path))

    @cached_property
    def _loaded(self) -> tuple[Tokenizer, onnxruntime.InferenceSession]:
        if not (self._folder / "model.onnx").exists():
            self._export()
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.enable_truncation(MAX_TOKENS)
        tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return tokenizer, onnxruntime.InferenceSession(self._folder / "model.onnx", options)

    def _export(self) -> None:
        import torch
        from onnxruntime.quantization import QuantType, quantize_dynamic
        from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

        fine_tuned = self.fine_tuned
        kind = AutoModelForSequenceClassification if fine_tuned else AutoModel
        model = kind.from_pretrained(self._model, attn_implementation="eager", dtype=torch.float32)

        class Network(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
                outputs = self.model(input_ids=ids, attention_mask=mask)[0]
                shares = (mask / mask.sum(1, keepdim=True))[..., None]
                return outputs if fine_tuned else (outputs * shares).sum(1)

        tokenizer = AutoTokenizer.from_pretrained(self._model)
        tokenizer.save_pretrained(self._folder)
        example = tokenizer(["A reply.", "A longer reply."], padding=True, return_tensors="pt")
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            exact, quantised = Path(scratch, "float.onnx"), Path(scratch, "int8.onnx")
            torch.onnx.export(
                Network().eval(),
                tuple(example[name] for name in _INPUTS),
                exact,
                input_names=_INPUTS,
                dynamic_axes={name: {0: "batch", 1: "tokens"} for name in _INPUTS},
                opset_version=17,
                dynamo=False,
            )
            quantize_dynamic(exact, quantised, weight_type=QuantType.QInt8, per_channel=True)
            quantised.rename(self._folder / "model.onnx")


def stock_pipeline() -> Classifier:
    """The transformers pipeline as it comes, on one thread. Only its speed is measured."""
    import torch
    from transformers import pipeline

    torch.set_num_threads(1)
    classifier = pipeline("text-classification", ROBERTA, device="cpu")
    return lambda texts: classifier(list(texts), truncation=True, max_length=MAX_TOKENS)


def posts_per_cpu_second(classify: Classifier, texts: Sequence[str]) -> float:
    """Warm, so that loading is not held against the peer."""
    classify(texts[:4])
    started = time.process_time()
    classify(texts)
    return len(texts) / (time.process_time() - started)


def _digest(texts: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]
