"""The matches that the tagger's models learn from."""

import math
import random
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from deadpan.models.text.spans import Span
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors
from deadpan.models.training.xphemisms.examples import (
    LabelledUse,
    read_labels,
    read_marked,
    read_sentences,
)
from deadpan.models.xphemisms.evidence import Evidence, EvidenceGatherer
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Match, Matcher

#: The most matches drawn for an entry: of those that are weighed, and those that its rules settle.
MOST_WEIGHED, MOST_SETTLED = 400, 12
#: One text in so many is kept aside for development.
_PUBLIC_ASIDE, _OWN_ASIDE = 6, 12
#: The characters kept on each side of a use.
_REACH = 250


class Use(NamedTuple):
    """A match, and how likely it is to have its entry's meaning."""

    tokens: Tokens
    match: Match
    label: float

    @property
    def span(self) -> Span:
        """The match in its text."""
        return Span(self.tokens.text, *self.tokens.span(self.match.first, self.match.last))


class Labelled(NamedTuple):
    """Uses from FigLang 2022's training split, and those with the project's own labels."""

    public: list[Use]
    own: list[Use]


def bare(entry: Entry) -> Entry:
    """The entry as a reviewer would have added it."""
    return Entry(entry.phrase, entry.topic, entry.meaning, entry.tone)


def find_uses(examples: Iterable[LabelledUse], lexicon: Lexicon) -> list[Use]:
    """The matches that the examples are about."""
    matcher = Matcher(lexicon.entries)
    return [
        Use(tokens, match, example.label)
        for example in map(_excerpt, examples)
        for tokens in [Tokens(example.text)]
        for match in matcher.find(tokens)
        if example.is_about(tokens.span(match.first, match.last), match.entry)
    ]


def _excerpt(example: LabelledUse) -> LabelledUse:
    """Without what no model reads: the tokens of whole posts would fill the memory."""
    text, start, end = example[:3]
    cut = max(start - _REACH, 0)
    return example._replace(text=text[cut : end + _REACH], start=start - cut, end=end - cut)


def read_labelled(data: Path, texts: Iterable[str], lexicon: Lexicon) -> tuple[Labelled, Labelled]:
    """The uses to train on, and those for development, whose labels no model learns."""
    figlang = read_marked(data / "euphemism" / "figlang2022.train.jsonl.gz")
    public, public_aside = _split(figlang, _PUBLIC_ASIDE, lexicon)
    own, own_aside = _split(read_labels(texts), _OWN_ASIDE, lexicon)
    written = find_uses(read_sentences(), lexicon)
    return Labelled(public, own + written), Labelled(public_aside, own_aside)


def _split(
    examples: Iterable[LabelledUse], one_in: int, lexicon: Lexicon
) -> tuple[list[Use], list[Use]]:
    kept: list[LabelledUse] = []
    aside: list[LabelledUse] = []
    for one in examples:
        (kept if zlib.crc32(one.text.encode(errors="replace")) % one_in else aside).append(one)
    return find_uses(kept, lexicon), find_uses(aside, lexicon)


def draw_unlabelled(
    texts: Sequence[str], labelled: Iterable[Use], lexicon: Lexicon
) -> Iterator[LabelledUse]:
    """Matches in random order, few enough of each entry that the rare ones count too."""
    matcher, gatherer = Matcher(lexicon.entries), EvidenceGatherer(lexicon.entries, load_vectors())
    seen = {_place(use.span, use.match.entry) for use in labelled}
    counts: Counter[tuple[Entry, bool]] = Counter()
    for tokens in map(Tokens, random.Random(0).sample(texts, len(texts))):
        for match in matcher.find(tokens):
            span = Span(tokens.text, *tokens.span(match.first, match.last))
            is_weighed = isinstance(gatherer.examine(tokens, match), Evidence)
            has_room = counts[match.entry, is_weighed] < (MOST_SETTLED, MOST_WEIGHED)[is_weighed]
            if has_room and (place := _place(span, match.entry)) not in seen:
                seen.add(place)
                counts[match.entry, is_weighed] += 1
                yield LabelledUse(*span, math.nan, match.entry.phrase, match.entry.topic, True)


def _place(span: Span, entry: Entry) -> tuple[str, str]:
    """The same for a use and its copies in quotes and reposts."""
    return span.text[max(span.start - 40, 0) : span.end + 30], entry.topic
