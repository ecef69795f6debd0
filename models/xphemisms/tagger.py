"""Tags the x-phemisms in posts."""

from bisect import bisect_right
from collections.abc import Sequence

from deadpan.models.text.preparation import quoted_spans
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.evidence import Witness
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.sense import SenseModel, load_sense_model
from deadpan.records import Xphemism

# Above even odds, since a wrong tag misleads a reader more than a missing one.
THRESHOLD = 0.6


class Tagger:
    """Finds a lexicon's phrases and keeps those that have its meaning where they stand."""

    def __init__(self, lexicon: Lexicon, sense_model: SenseModel | None = None) -> None:
        self.lexicon = lexicon
        self._matcher = Matcher(lexicon.entries)
        self._witness = Witness(lexicon.entries, load_vectors())
        self._sense_model = sense_model or load_sense_model()

    def tag(self, texts: Sequence[str]) -> list[list[Xphemism]]:
        """Each text's tags, in order and never overlapping. Quoted lines get none."""
        return [self._tag(text) for text in texts]

    def _tag(self, text: str) -> list[Xphemism]:
        tokens = Tokens(text)
        weighed = (
            (match, self._sense_model.confidence(self._witness.examine(tokens, match)))
            for match in self._matcher.find(tokens)
        )
        meant = [(match, confidence) for match, confidence in weighed if confidence >= THRESHOLD]
        if not meant:
            return []
        # "Die by suicide" is not also "die", and a phrase of two topics goes to the likelier.
        meant.sort(key=lambda pair: (pair[0].first - pair[0].last, -pair[1]))
        quoted = [edge for span in quoted_spans(text) for edge in span]
        taken: set[int] = set()
        tags = []
        for (first, last, entry), confidence in meant:
            start, end = tokens.span(first, last)
            if bisect_right(quoted, start) % 2 or not taken.isdisjoint(range(first, last)):
                continue
            taken.update(range(first, last))
            tags.append(
                Xphemism(
                    start=start,
                    end=end,
                    text=text[start:end],
                    phrase=entry.phrase,
                    topic=entry.topic,
                    kind=entry.kind,
                    meaning=entry.meaning,
                    confidence=round(confidence, 3),
                )
            )
        return sorted(tags, key=lambda tag: tag.start)
