"""The paper's three neural members (sections 4.1.1, 4.1.2 and 4.1.4).

Each `forward` names its arguments after the fields of `networks.Inputs` that it reads.
"""

import torch
from torch import Tensor, nn

from deadpan.models.sarcasm.batch import SETTINGS
from deadpan.models.sarcasm.features import CASING_WIDTH, PUNCTUATION_WIDTH, SENTIMENT
from deadpan.models.training.sarcasm.recipe import Neural
from deadpan.models.training.sarcasm.vectors import WORD_WIDTH

_PARENT, _RESPONSE = 2, 3


class _Words(nn.Module):
    """A word's vector plus its turn's, with the same dimensions dropped throughout a text."""

    def __init__(self, vectors: Tensor, dropout: float) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self.words = nn.Embedding(len(vectors), self.width, 0, _weight=vectors.clone())
        self.turns = nn.Embedding(_RESPONSE + 1, self.width, 0)
        nn.init.zeros_(self.turns.weight)
        self.dropout = nn.Dropout1d(dropout)

    def forward(self, words: Tensor, turns: Tensor) -> Tensor:
        vectors: Tensor = self.words(words)
        if self.training:
            vectors = self.dropout(vectors.transpose(1, 2)).transpose(1, 2)
        placed: Tensor = vectors + self.turns(turns)
        return placed


class _Output(nn.Module):
    """Log-odds: a shared output, plus that of the post's setting."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(width, 1 + len(SETTINGS))

    def forward(self, parts: list[Tensor], setting: Tensor) -> Tensor:
        outputs: Tensor = self.linear(self.dropout(torch.cat(parts, dim=1)))
        return outputs[:, 0] + (outputs[:, 1:] * setting).sum(1)


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU())


def _pooled(states: Tensor, turns: Tensor) -> list[Tensor]:
    """The peak of each state over the response, and over the context. Padding is in neither."""
    masks = turns == _RESPONSE, (turns > 0) & (turns <= _PARENT)
    return [(states * mask[..., None].float()).amax(1) for mask in masks]


class Lstm(nn.Module):
    """A bidirectional LSTM over word, emoji and hashtag vectors."""

    def __init__(self, settings: Neural, vectors: Tensor) -> None:
        super().__init__()
        self.words = _Words(vectors, settings.dropout)
        self.lstm = nn.LSTM(self.words.width, settings.width, batch_first=True, bidirectional=True)
        self.output = _Output(4 * settings.width, settings.dropout)

    def forward(self, words: Tensor, turns: Tensor, setting: Tensor) -> Tensor:
        states, _ = self.lstm(self.words(words, turns))
        logits: Tensor = self.output(_pooled(states, turns), setting)
        return logits


class CnnLstm(nn.Module):
    """Two convolutions with max pooling, then an LSTM, beside dense layers over style."""

    _STYLE_WIDTHS = (PUNCTUATION_WIDTH, CASING_WIDTH, len(SENTIMENT))
    _DENSE = 8

    def __init__(self, settings: Neural, vectors: Tensor, stop_words: Tensor) -> None:
        super().__init__()
        width = settings.width
        self.words = _Words(vectors[:, :WORD_WIDTH], settings.dropout)
        self.convolutions = nn.Sequential(
            *[
                layer
                for inputs in (WORD_WIDTH, width)
                for layer in (
                    nn.Conv1d(inputs, width, 3, padding=1),
                    nn.ReLU(),
                    nn.MaxPool1d(2, 2, 1),
                )
            ]
        )
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.style = nn.ModuleList(_dense(inputs, self._DENSE) for inputs in self._STYLE_WIDTHS)
        # Summing a vector for each stop word is a dense layer over their counts.
        self.stop_words = nn.Buffer(stop_words.int())
        self.stop_vectors = nn.Embedding(int(stop_words.max()) + 1, self._DENSE, 0)
        nn.init.normal_(self.stop_vectors.weight[1:], std=0.05)
        self.output = _Output(2 * (width // 2) + 4 * self._DENSE, settings.dropout)

    def forward(self, words: Tensor, turns: Tensor, style: Tensor, setting: Tensor) -> Tensor:
        features = self.convolutions(self.words(words, turns).transpose(1, 2))
        states, _ = self.lstm(features.transpose(1, 2))
        groups = style.split(list(self._STYLE_WIDTHS), dim=1)  # type: ignore[no-untyped-call]
        parts = [dense(group) for dense, group in zip(self.style, groups, strict=True)]
        counted = self.stop_vectors(self.stop_words[words * (turns == _RESPONSE)]).sum(1)
        logits: Tensor = self.output([states.amax(1), counted.relu(), *parts], setting)
        return logits


class Mlp(nn.Module):
    """A perceptron over the sentence encoder's vectors and the context's mean word vector."""

    def __init__(self, settings: Neural, vectors: Tensor, sentence_width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(len(vectors), WORD_WIDTH, 0, _weight=vectors[:, :WORD_WIDTH])
        self.words.requires_grad_(False)
        self.layers = nn.Sequential(
            nn.Dropout(settings.dropout),
            _dense(sentence_width + WORD_WIDTH, settings.width),
            _dense(settings.width, 16),
        )
        self.output = _Output(16, 0.0)

    def forward(self, words: Tensor, turns: Tensor, sentence: Tensor, setting: Tensor) -> Tensor:
        context = words * (turns <= _PARENT)
        count = (context > 0).float().sum(1, keepdim=True) + 1
        mean = self.words(context).sum(1) / count.sqrt()
        logits: Tensor = self.output([self.layers(torch.cat([sentence, mean], dim=1))], setting)
        return logits
