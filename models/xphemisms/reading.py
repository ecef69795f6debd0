"""What the span encoder adds to the evidence on a match that is in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deadpan.models.text.spans import Span, load_span_encoder
from deadpan.models.xphemisms.entry import Entry
from deadpan.models.xphemisms.evidence import Evidence
from deadpan.models.xphemisms.weights import Floats

#: Tokens read on each side. Twice as many cost twice as much, and decide hardly better.
REACH = 12

# These set how strongly the regression's one penalty binds each kind of feature.
_LIKENESS_SCALE = 3.0
_VECTOR_SCALE = 1.7


class Doubt(NamedTuple):
    """A match, and the cheap evidence on it."""

    span: Span
    entry: Entry
    evidence: Evidence


class CloseReader:
    """Compares a phrase where it stands with its entry. The encoder is loaded on first use."""

    def __init__(self) -> None:
        self._anchors: dict[tuple[str, str, str], Floats] = {}

    def read(self, doubts: Sequence[Doubt]) -> list[Evidence]:
        """Each doubt's evidence, extended. It does not depend on the other doubts."""
        if not doubts:
            return []
        rows = {span: row for row, span in enumerate(dict.fromkeys(one.span for one in doubts))}
        vectors = load_span_encoder().read(rows, REACH)
        extended = []
        for span, entry, (measures, facts, context, owners) in doubts:
            own, sentence = vectors.own[rows[span]], vectors.sentence[rows[span]]
            anchors = self._anchors_of(entry)
            likeness = (
                _LIKENESS_SCALE * np.concatenate([anchors @ own, anchors @ sentence])
            ).tolist()
            blank = [0.0] * len(likeness)
            extended.append(
                Evidence(
                    measures + (blank + likeness if entry.is_bare else likeness + blank),
                    facts,
                    np.concatenate([context, _VECTOR_SCALE * own]),
                    owners,
                )
            )
        return extended

    def _anchors_of(self, entry: Entry) -> Floats:
        """The entry's meaning, its topic, its words alone, and its words beside their meaning."""
        key = phrase, topic, meaning = entry.phrase, entry.topic, entry.meaning
        if key not in self._anchors:
            encoder = load_span_encoder()
            glossed = encoder.read([Span(f"{phrase} ({topic}: {meaning})", 0, len(phrase))])
            self._anchors[key] = np.vstack([encoder.embed([meaning, topic, phrase]), glossed.own])
        return self._anchors[key]
