"""What the surroundings of a match say about its meaning, as numbers for the sense model."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.text.vectors import WordVectors
from deadpan.models.xphemisms import word_classes as classes
from deadpan.models.xphemisms.cues import Cues, Surroundings, inflected
from deadpan.models.xphemisms.entry import SLOTS, Entry
from deadpan.models.xphemisms.matcher import Match
from deadpan.models.xphemisms.weights import Floats

#: Tokens read on each side, so a match costs the same in a post of any length.
WINDOW = 24
#: From this prior on, an entry with no words against it has its meaning wherever it stands.
CERTAIN = 0.95
#: Under this prior a match is not worth weighing unless a cue or a word of its topic is near.
RARE = 0.1

_NEARNESS = np.array([1 / (1 + distance / 6) for distance in range(WINDOW)], dtype=np.float32)
_CONTENT_WEIGHT = 0.6
# Shortens the vector of a context of few words, so that one stray word decides nothing.
_DOUBT = 1.0


class Evidence(NamedTuple):
    """`measures` mean the same for any phrase, so they serve one that was never trained on."""

    measures: list[float]
    #: Names of facts that hold, such as the next word. Those of one phrase start with its name.
    facts: list[str]
    context: Floats
    #: The topic and the phrase, each of which may have learned what its contexts look like.
    owners: tuple[str, ...]


class Topic(NamedTuple):
    """What a topic is about, drawn from its entries alone."""

    words: frozenset[str]
    vector: Floats


class Profile:
    """An entry compiled for comparison with contexts."""

    def __init__(self, entry: Entry, topic: Topic, vectors: WordVectors) -> None:
        self.entry = entry
        self.name = "|".join(entry.key)
        self.cues = Cues(entry.cues)
        self.unless = Cues(entry.unless)
        own = [word for word in words_of(entry.phrase) if word not in SLOTS]
        self.own_words = frozenset(words_of(" ".join((entry.phrase, *entry.forms))))
        meaning = content_words(words_of(entry.meaning), vectors)
        self.prior = estimate_prior(entry, vectors) if entry.prior is None else entry.prior
        self.is_certain = self.prior >= (1 if self.unless.words else CERTAIN)
        self.topic_words = (topic.words | inflected(meaning)) - inflected(own) - self.unless.words
        wanted = [*self.cues.lemmas, *meaning]
        self.directions = np.array(
            [topic.vector, *map(vectors.embed_words, (wanted, self.unless.lemmas, own))]
        ).T


class EvidenceGatherer:
    """Gathers evidence for one lexicon. Entries are compiled when they are first matched."""

    def __init__(self, entries: Iterable[Entry], vectors: WordVectors) -> None:
        self._vectors = vectors
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.topic].append(entry)
        self._topics: dict[str, Topic] = {}
        self._profiles: dict[tuple[str, str], Profile] = {}

    def profile(self, entry: Entry) -> Profile:
        """The entry, compiled."""
        key = entry.phrase, entry.topic
        if key not in self._profiles:
            self._profiles[key] = Profile(entry, self._topic(entry.topic), self._vectors)
        return self._profiles[key]

    def examine(self, tokens: Tokens, match: Match) -> Evidence | float:
        """The evidence on a match or, where the entry's own rules settle it, the confidence."""
        profile = self.profile(match.entry)
        around = Surroundings(tokens, match.first, match.last)
        if profile.is_certain or not profile.prior:
            return 0.0 if profile.unless.frame_fits(around) else profile.prior
        left = tokens.words[max(match.first - WINDOW, 0) : match.first][::-1]
        following = tokens.words[match.last : match.last + WINDOW]
        # An object inside the phrase says most of all: "put the dog down", "put the phone down".
        inside = tokens.words[match.first + 1 : match.last - 1]
        right = ([word for word in inside if word not in profile.own_words] + following)[:WINDOW]
        framed = profile.cues.frame_fits(around)
        cued = _nearness(profile.cues.words, left, right)
        topical = _nearness(profile.topic_words, left, right)
        # Most matches are everyday words, which end here without the dearer look at `unless`.
        is_stray = profile.prior < RARE and not (framed or cued or topical > 0.5)
        if is_stray or profile.unless.frame_fits(around):
            return 0.0
        context, likeness = self._compare(profile, left, right)
        before, after = (side[0] if side and side[0] != "\n" else "." for side in (left, following))
        prior = min(max(profile.prior, 0.005), 0.98)
        measures = [
            1.0,
            math.log(prior / (1 - prior)) / 2,
            float(framed),
            float(profile.cues.has_frames and not framed),
            cued,
            _nearness(profile.unless.words, left, right),
            topical,
            float(not classes.PEOPLE.isdisjoint(left[:3])),
            float(not classes.PEOPLE.isdisjoint(right[:2])),
            float(tokens.is_capitalised(match.first)),
            float(tokens.is_capitalised(match.last)),
            *likeness,
        ]
        neighbours = [f"<{before}", f">{after}", f"<<{_class_of(before)}", f">>{_class_of(after)}"]
        # With no cues to go on, the same evidence deserves other weights: a bare entry has its own.
        family = "?" if match.entry.is_bare else match.entry.grammar
        topic = f"#{'?' * match.entry.is_bare}{match.entry.topic}"
        facts = [topic, *(f"/{family}{fact}" for fact in neighbours)]
        blank = [0.0] * len(measures)
        if match.entry.is_bare:
            return Evidence(blank + measures, facts, context, (topic,))
        wording = " ".join(tokens.words[match.first : match.last])
        facts += [f"{profile.name}|{fact}" for fact in ("", wording, *neighbours)]
        return Evidence(measures + blank, facts, context, (topic, profile.name))

    def _compare(
        self, profile: Profile, left: list[str], right: list[str]
    ) -> tuple[Floats, list[float]]:
        """The context's vector; and its cosine, and its best word's, with each direction."""
        index = self._vectors.index
        # A repeated word counts once on each side, where it is nearest.
        found = [
            (index[word], side.index(word))
            for side in (left, right)
            for word in dict.fromkeys(side)
            if word in index
        ]
        if not found:
            return np.zeros(self._vectors.width, dtype=np.float32), [0.0] * 8
        rows, distances = zip(*found, strict=True)
        words = self._vectors.take(rows)
        weights = self._vectors.weights.take(rows) * _NEARNESS.take(distances)
        total = weights @ words
        context = (total / math.sqrt(total @ total + _DOUBT)).astype(np.float32, copy=False)
        best = ((words @ profile.directions) * np.sqrt(weights)[:, None]).max(axis=0)
        return context, (3 * np.concatenate([context @ profile.directions, best])).tolist()

    def _topic(self, name: str) -> Topic:
        if name not in self._topics:
            entries = self._entries[name]
            texts = [name, *(entry.meaning for entry in entries)]
            texts += [cue for entry in entries for cue in entry.cues if " " not in cue]
            words = content_words(words_of(" ".join(texts)), self._vectors)
            # A word that one entry alone mentions is about that entry, not the topic.
            shared = {word for word, count in Counter(words).items() if count > 2}
            damped = [*set(words), *shared, *shared]
            self._topics[name] = Topic(
                inflected({*shared, *content_words(words_of(name), self._vectors)}),
                self._vectors.embed_words(sorted(damped)),
            )
        return self._topics[name]


def estimate_prior(entry: Entry, vectors: WordVectors) -> float:
    """A coinage or a long idiom means one thing; an everyday word usually means something else."""
    words = [word for word in words_of(entry.phrase) if word not in SLOTS]
    rows = vectors.known(words)
    if len(rows) < len(words):
        return CERTAIN
    rarities = -np.log10(vectors.frequencies.take(rows))
    kinship = float(vectors.embed_words(words) @ vectors.embed_words(words_of(entry.meaning)))
    # A logistic regression on the built-in entries' priors.
    odds = 0.32 * rarities.sum() + 0.6 * rarities.max() + 3.2 * max(kinship, 0) - 5.2
    return min(max(1 / (1 + math.exp(-odds - 0.7 * (len(words) > 1))), RARE), CERTAIN)


def content_words(words: list[str], vectors: WordVectors) -> list[str]:
    """Those that are known and rare enough to say what a text is about."""
    index, weights = vectors.index, vectors.weights
    return [word for word in words if word in index and weights[index[word]] > _CONTENT_WEIGHT]


def _nearness(wanted: frozenset[str], left: list[str], right: list[str]) -> float:
    """From 0 for none of the words, through 1 for one beside the phrase, to 2 for several."""
    total = 0.0
    for side in (left, right):
        if found := wanted.intersection(side):
            total += math.fsum(1 / (1 + side.index(word) / 12) for word in found)
    return min(total, 2.0)


@lru_cache(maxsize=4096)
def _class_of(word: str) -> str:
    if not word[0].isalpha():
        return "NUMBER" if word[0].isdigit() else "END"
    return next((name for name, words in classes.CLASSES.items() if word in words), "")
