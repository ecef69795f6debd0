"""The members of the stages after the first."""

from pathlib import Path

import numpy as np

from deadpan.models.sarcasm.batch import Batch, Floats, Opinions
from deadpan.models.sarcasm.encoder import ENCODER, JUDGE, Encoder
from deadpan.models.sarcasm.manifest import MemberOptions, Window
from deadpan.models.sarcasm.networks import Network, gather_inputs, read_vocabulary
from deadpan.models.sarcasm.svm import Svm

NETWORKS = ("lstm", "cnn_lstm", "mlp")
#: The paper's.
MEMBERS = ("lstm", "cnn_lstm", "svm", "mlp")


class Ensemble:
    """The small encoder, and the paper's LSTM, CNN-LSTM, SVM and MLP."""

    def __init__(self, folder: Path, reading: MemberOptions, window: Window) -> None:
        self._reading = reading
        self._encoder = Encoder(folder, ENCODER, window)
        self._vocabulary = read_vocabulary(folder)
        self._networks = {name: Network(folder / f"{name}.onnx") for name in NETWORKS}
        self._svm = Svm(folder, reading.exact)

    def read(self, batch: Batch) -> Opinions:
        sentence, own = read_sentences(self._encoder, batch, self._reading)
        inputs = gather_inputs(batch, self._vocabulary, sentence, self._reading.exact)
        logits = {name: network.logits(inputs) for name, network in self._networks.items()}
        return own._replace(logits=logits | {"svm": self._svm.logits(batch)} | own.logits)


class LargeEncoder:
    """The judge."""

    def __init__(self, folder: Path, reading: MemberOptions, window: Window) -> None:
        self._encoder = Encoder(folder, JUDGE, window)

    def read(self, batch: Batch) -> Opinions:
        return Opinions.of(JUDGE, self._encoder.read(batch)[1])


READERS: dict[str, type[Ensemble | LargeEncoder]] = {"ensemble": Ensemble, "judge": LargeEncoder}


def read_sentences(
    encoder: Encoder, batch: Batch, reading: MemberOptions
) -> tuple[Floats, Opinions]:
    """The MLP's input, and the encoder's own opinions if it was trained to have any."""
    sentence, *outputs = encoder.read(batch)
    if reading.encode_context:
        sentence = np.hstack(
            [sentence, encoder.read(batch._replace(responses=batch.contexts()))[0]]
        )
    return sentence, Opinions.of(ENCODER, outputs[0]) if outputs else Opinions({})
