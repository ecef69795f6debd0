"""Turns a ranked phrase into a candidate that a reviewer can judge and the tagger can match."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Corpus, Flags, Place
from deadpan.lexicon_updater.discovery.ngrams import Keys, key_of
from deadpan.lexicon_updater.discovery.parsing import sentences_of
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.records import EVERY_TOPIC, Candidate, Evidence, Passage
from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.tone.lexicons import load_lexicons
from deadpan.models.tone.rating import rate_tone
from deadpan.models.xphemisms.lexicon import Entry, kind_of
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.settings.discovery import Search

_EXAMPLES = 3
_EXAMPLE_REACH = 140
_RATED_USES = 30
_SUBCORPUS_POSTS = 300
_MOST_FORMS = 6
_MOST_PATTERNS = 5


@dataclass(frozen=True)
class Proposal:
    """What a ranking yields. `places` are uses of the phrase, the most telling first."""

    phrase: str
    topic: str
    score: float
    places: Sequence[Place]
    evidence: Evidence
    meaning: str | None = None
    forms: tuple[str, ...] = ()
    plain: bool = False


class Refusals:
    """What reviewers have turned down, in whichever inflection it comes back."""

    def __init__(self, corpus: Corpus, rejected: Iterable[tuple[str, str]]) -> None:
        self.rejected = list(rejected)
        self._keys: defaultdict[str, list[int]] = defaultdict(list)
        for phrase, topic in self.rejected:
            self._keys[topic].append(key_of(phrase, corpus))

    def cover(self, keys: Keys | int, topic: str) -> Flags:
        """Which of the phrases with these keys must not be proposed for the topic."""
        return np.isin(keys, self._keys[topic] + self._keys[EVERY_TOPIC])


def shared_patterns(hits: Mapping[str, float]) -> list[str]:
    """Of a phrase's patterns, those that extract most of the topic's known phrases."""
    shared = [pattern for pattern in hits if hits[pattern]]
    return sorted(shared, key=lambda pattern: (-hits[pattern], pattern))[:_MOST_PATTERNS]


class CandidateBuilder:
    """Raises DeadpanError at once if the tone settings cannot work."""

    def __init__(self, search: Search) -> None:
        self._method = search.tone_method
        self._lexicons = load_lexicons(search.tone_lexicon) if search.tone_lexicon else None
        rate_tone("test", "test", method=self._method, lexicons=self._lexicons)

    def build(self, corpus: Corpus, seeds: Seeds, proposals: Iterable[Proposal]) -> list[Candidate]:
        """`proposals` must be grouped by topic, best first."""
        candidates = []
        for topic, group in groupby(proposals, lambda proposal: proposal.topic):
            background = _subcorpus(corpus, seeds, topic) if "context" in self._method else []
            meanings = Counter(entry.meaning for entry in seeds.entries if entry.topic == topic)
            for rank, proposal in enumerate(group, 1):
                examples = [_example(corpus, place) for place in proposal.places[:_RATED_USES]]
                tone = rate_tone(
                    proposal.phrase,
                    topic,
                    [example.text for example in examples],
                    method=self._method,
                    background=background,
                    lexicons=self._lexicons,
                )
                tone = round(tone, 1)
                candidates.append(
                    Candidate(
                        proposal.phrase,
                        topic,
                        rank,
                        kind_of(tone),
                        tone,
                        proposal.meaning or meanings.most_common(1)[0][0],
                        round(proposal.score, 3),
                        examples[:_EXAMPLES],
                        proposal.evidence,
                        _forms(proposal, examples),
                        proposal.plain,
                    )
                )
        return candidates


def _example(corpus: Corpus, place: Place) -> Passage:
    """The phrase with the words around it, up to the ends of its paragraph."""
    document = corpus.documents[place.post]
    before = document.text[max(place.start - _EXAMPLE_REACH, 0) : place.start]
    after = document.text[place.end : place.end + _EXAMPLE_REACH]
    if len(before) == _EXAMPLE_REACH and "\n" not in before:
        before = "…" + before.partition(" ")[2]
    if len(after) == _EXAMPLE_REACH and "\n" not in after:
        after = after.rpartition(" ")[0] + "…"
    before, after = before.rpartition("\n")[2], after.partition("\n")[0].removesuffix("\r")
    phrase = document.text[place.start : place.end]
    return Passage(document.id, before + phrase + after, len(before), len(before) + len(phrase))


def _forms(proposal: Proposal, examples: Sequence[Passage]) -> tuple[str, ...]:
    """The wordings seen that the tagger would not derive from the phrase's spelling."""
    forms = proposal.forms
    seen = Counter(" ".join(words_of(each.text[each.start : each.end])) for each in examples)
    matcher = Matcher([Entry(proposal.phrase, proposal.topic, "-", 3, forms=forms)])
    missed = [text for text, _ in seen.most_common() if not matcher.find(Tokens(text))]
    plain = [text for text in missed if text.replace(" ", "").replace("'", "").isalnum()]
    short = [text for text in plain if text.count(" ") <= proposal.phrase.count(" ")]
    return (*forms, *short)[:_MOST_FORMS]


def _subcorpus(corpus: Corpus, seeds: Seeds, topic: str) -> list[str]:
    """The sentences of posts that hold one of the topic's seeds (Felt & Riloff, section 7)."""
    uses = seeds.uses.where(seeds.topic_of[seeds.uses.phrase] == seeds.topics.index(topic))
    posts = np.unique(corpus.post_of(uses.first))
    return [
        corpus.documents[post].text[start:end]
        for post in posts[:: len(posts) // _SUBCORPUS_POSTS + 1].tolist()
        for _, start, end in sentences_of(corpus, post)
    ]
