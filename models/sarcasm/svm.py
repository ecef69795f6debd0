"""The paper's SVM (section 4.1.3), which reads the response's style and not its topic."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from deadpan.models.polarity import shipped_lexicon
from deadpan.models.sarcasm.batch import Batch, Floats
from deadpan.models.sarcasm.ngrams import LinearModel, View

FILE_NAME, SHAPES_FILE = "svm.safetensors", "shapes.json"
_OPEN_CLASSES = frozenset(["ADJ", "ADV", "NOUN", "NUM", "PROPN", "VERB", "X"])
UNKNOWN_SHAPE = "NOUN"

#: Gives each prepared text as a sequence of shapes.
Shaper = Callable[[Sequence[str]], list[str]]


def tagged_shapes(texts: Sequence[str]) -> list[str]:
    """Keep function words and emotion words, and replace the rest by spaCy's part of speech."""
    from spacy.tokens import Doc

    english, terms = _english(), shipped_lexicon().terms

    def shape(word: str, part: str) -> str:
        emotional = word in terms and terms[word][1] == "evaluative"
        return part if part in _OPEN_CLASSES and not emotional else word

    documents = english.pipe(Doc(english.vocab, text.split()) for text in texts)
    return [" ".join(shape(token.lower_, token.pos_) for token in doc) for doc in documents]


def table_shaper(table: dict[str, str]) -> Shaper:
    """Give each word the shape that `tagged_shapes` most often did: a hundred times as fast."""
    return lambda texts: [
        " ".join([table.get(word, UNKNOWN_SHAPE) for word in text.lower().split()])
        for text in texts
    ]


def views(responses: Sequence[str], shapes: Sequence[str]) -> list[View]:
    """One to three shapes, and one to three characters."""
    return [View(shapes, True, (1, 2, 3)), View(responses, False, (1, 2, 3))]


class Svm:
    """Its outputs are the margins in each setting, scaled to be log-odds."""

    def __init__(self, folder: Path, exact: bool) -> None:
        self._model = LinearModel.load(folder / FILE_NAME)
        self._shapes: Shaper = tagged_shapes
        if not exact:
            table = msgspec.json.decode((folder / SHAPES_FILE).read_bytes(), type=dict[str, str])
            self._shapes = table_shaper(table)

    def logits(self, batch: Batch) -> Floats:
        margins = self._model.sums(views(batch.responses, self._shapes(batch.responses))).sum(0)
        logits: Floats = ((margins + self._model.biases) * batch.settings()).sum(axis=1)
        return logits


@cache
def _english() -> Any:
    from deadpan.models.text.spacy_model import load_english

    return load_english(exclude=("ner", "parser", "lemmatizer"))
