"""Tags the x-phemisms in posts."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deadpan.models.text.preparation import quoted_spans
from deadpan.models.text.spans import Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.disguises import Plain, Unmasker
from deadpan.models.xphemisms.evidence import Evidence, EvidenceGatherer
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Match, Matcher
from deadpan.models.xphemisms.reading import CloseReader, load_close_reader
from deadpan.models.xphemisms.sense import SenseModel, load_sense_model
from deadpan.records import Xphemism

# Above even odds, since a wrong tag misleads a reader more than a missing one.
THRESHOLD = 0.6
#: Between these confidences the encoder is worth its cost: about one post in twenty needs it.
DOUBTFUL = (0.2, 0.87)
# What the cheap evidence's log-odds and the reader's count for, fitted on uses kept aside.
_WEIGHTS, _BARE_WEIGHTS = (0.5, 0.6), (0.25, 0.82)


@dataclass(slots=True)
class _Weighed:
    match: Match
    #: Offsets in the plain text.
    span: tuple[int, int]
    confidence: float
    is_doubtful: bool


class Tagger:
    """Finds a lexicon's phrases and keeps those that have its meaning where they stand.

    Unless `contextual` is false, the close reader reads the matches that are left in doubt.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        sense_model: SenseModel | None = None,
        reader: CloseReader | None = None,
        *,
        contextual: bool = True,
    ) -> None:
        self.lexicon = lexicon
        self.contextual = contextual
        self._matcher = Matcher(lexicon.entries)
        self._unmasker = Unmasker(self._matcher.words())
        self._gatherer = EvidenceGatherer(lexicon.entries, load_vectors())
        self._sense_model = sense_model or load_sense_model()
        self._reader = reader

    @property
    def version(self) -> str:
        """The lexicon's version, marked if the tags are made without the encoder."""
        return self.lexicon.version + ("" if self.contextual else "-fast")

    def tag(self, texts: Sequence[str]) -> list[list[Xphemism]]:
        """Each text's tags, in order and never overlapping. Quoted lines get none."""
        plains = list(map(self._unmasker.read, texts))
        found = [list(self._weigh(plain.text)) for plain in plains]
        doubted = [
            (one, Span(plain.text, *one.span))
            for plain, own in zip(plains, found, strict=True)
            for one in own
            if one.is_doubtful
        ]
        if doubted:
            reader = self._reader or load_close_reader()
            readings = reader.read([(span, one.match.entry) for one, span in doubted])
            for (one, _), odds in zip(doubted, readings, strict=True):
                one.confidence = together(one.match.entry, one.confidence, odds)
        return [
            _choose(*post) if post[2] else [] for post in zip(texts, plains, found, strict=True)
        ]

    def _weigh(self, text: str) -> Iterator[_Weighed]:
        """The matches that the cheap evidence does not rule out."""
        tokens = Tokens(text)
        quoted = None
        for match in self._matcher.find(tokens):
            evidence = self._gatherer.examine(tokens, match)
            confidence = self._sense_model.confidence(evidence)
            is_doubtful = (
                self.contextual
                and isinstance(evidence, Evidence)
                and _is_doubtful(tokens, match, confidence)
            )
            if confidence < THRESHOLD and not is_doubtful:
                continue
            if quoted is None:
                quoted = [edge for span in quoted_spans(text) for edge in span]
            span = tokens.span(match.first, match.last)
            if not bisect_right(quoted, span[0]) % 2:
                yield _Weighed(match, span, confidence, is_doubtful)


def _is_doubtful(tokens: Tokens, match: Match, confidence: float) -> bool:
    if not match.entry.is_bare:
        return DOUBTFUL[0] < confidence < DOUBTFUL[1]
    # Without cues the cheap evidence is never enough. But the encoder takes a coined form, such as
    # "sunsetted", for the everyday word that it is made of.
    return all(word in load_vectors().index for word in tokens.words[match.first : match.last])


def together(entry: Entry, cheap: float, read: float) -> float:
    """The confidence from both the cheap evidence and the reader's log-odds."""
    cheap = min(max(cheap, 0.001), 0.999)
    on_cheap, on_read = _BARE_WEIGHTS if entry.is_bare else _WEIGHTS
    return 1 / (1 + math.exp(-on_cheap * math.log(cheap / (1 - cheap)) - on_read * read))


def _choose(text: str, plain: Plain, weighed: list[_Weighed]) -> list[Xphemism]:
    meant = [one for one in weighed if one.confidence >= THRESHOLD]
    # "Die by suicide" is not also "die", and a phrase of two topics goes to the likelier.
    meant.sort(key=lambda one: (one.match.first - one.match.last, -one.confidence))
    taken: set[int] = set()
    tags = []
    for one in meant:
        start, end = plain.original(*one.span)
        if not taken.isdisjoint(range(start, end)):
            continue
        taken.update(range(start, end))
        entry = one.match.entry
        tags.append(
            Xphemism(
                start=start,
                end=end,
                text=text[start:end],
                phrase=entry.phrase,
                topic=entry.topic,
                kind=entry.kind,
                meaning=entry.meaning,
                confidence=round(one.confidence, 3),
            )
        )
    return sorted(tags, key=lambda tag: tag.start)
