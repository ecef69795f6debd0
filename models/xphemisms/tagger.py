"""Tags the x-phemisms in posts."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deadpan.models.text.preparation import quoted_spans
from deadpan.models.text.spans import Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.disguises import Plain, Unmasker
from deadpan.models.xphemisms.evidence import Evidence, EvidenceGatherer
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.matcher import Match, Matcher
from deadpan.models.xphemisms.reading import CloseReader, Doubt
from deadpan.models.xphemisms.sense import CLOSE_SENSE_FILE, SenseModel, load_sense_model
from deadpan.records import Xphemism

# Above even odds, since a wrong tag misleads a reader more than a missing one.
THRESHOLD = 0.6
#: Between these confidences the encoder is worth its cost: about one post in twenty needs it.
DOUBTFUL = (0.2, 0.87)


@dataclass(slots=True)
class _Weighed:
    match: Match
    #: Offsets in the plain text.
    span: tuple[int, int]
    confidence: float
    doubt: Doubt | None


class Tagger:
    """Finds a lexicon's phrases and keeps those that have its meaning where they stand.

    Unless `contextual` is false, the span encoder reads the matches that are left in doubt.
    """

    def __init__(
        self,
        lexicon: Lexicon,
        sense_model: SenseModel | None = None,
        close_model: SenseModel | None = None,
        *,
        contextual: bool = True,
    ) -> None:
        self.lexicon = lexicon
        self.contextual = contextual
        self._matcher = Matcher(lexicon.entries)
        self._unmasker = Unmasker(self._matcher.words())
        self._gatherer = EvidenceGatherer(lexicon.entries, load_vectors())
        self._reader = CloseReader()
        self._sense_model = sense_model or load_sense_model()
        self._close_model = close_model

    @property
    def version(self) -> str:
        """The lexicon's version, marked if the tags are made without the encoder."""
        return self.lexicon.version + ("" if self.contextual else "-fast")

    def tag(self, texts: Sequence[str]) -> list[list[Xphemism]]:
        """Each text's tags, in order and never overlapping. Quoted lines get none."""
        plains = list(map(self._unmasker.read, texts))
        found = [list(self._weigh(plain.text)) for plain in plains]
        if doubted := [(one, one.doubt) for own in found for one in own if one.doubt]:
            model = self._close_model or load_sense_model(CLOSE_SENSE_FILE)
            readings = self._reader.read([doubt for _, doubt in doubted])
            for (one, _), evidence in zip(doubted, readings, strict=True):
                one.confidence = model.confidence(evidence)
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
            is_doubtful = self.contextual and _is_doubtful(tokens, match, confidence)
            unsure = evidence if is_doubtful else None
            if confidence < THRESHOLD and not isinstance(unsure, Evidence):
                continue
            if quoted is None:
                quoted = [edge for span in quoted_spans(text) for edge in span]
            span = tokens.span(match.first, match.last)
            if bisect_right(quoted, span[0]) % 2:
                continue
            doubt = None
            if isinstance(unsure, Evidence):
                doubt = Doubt(Span(text, *span), match.entry, unsure)
            yield _Weighed(match, span, confidence, doubt)


def _is_doubtful(tokens: Tokens, match: Match, confidence: float) -> bool:
    if not match.entry.is_bare:
        return DOUBTFUL[0] < confidence < DOUBTFUL[1]
    # Without cues the cheap evidence is never enough. But the encoder takes a coined form, such as
    # "sunsetted", for the everyday word that it is made of.
    return all(word in load_vectors().index for word in tokens.words[match.first : match.last])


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
