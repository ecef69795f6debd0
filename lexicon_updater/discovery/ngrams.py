"""Finds the recurring runs of words that could be phrases.

They are found by counting and not by parsing: a parser is some fifty times slower, and least
reliable on just the words that are new.
"""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deadpan.lexicon_updater.discovery.corpus import Corpus, Flags, Ints, Uses
from deadpan.lexicon_updater.discovery.wordnet import load_wordnet
from deadpan.lexicon_updater.discovery.words import (
    ARTICLES,
    LIGHT_VERBS,
    OPENERS,
    PARTICLES,
    WITHIN_PHRASES,
    skeleton,
)
from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.entry import SLOTS

MAX_WORDS = 6
#: A run is only a fragment when a longer phrase has this share of its uses.
_WHOLE = 0.85
_MULTIPLIER = 16_777_619

Keys = NDArray[np.uint32]


@dataclass(frozen=True)
class Ngrams:
    """Runs of base forms, numbered."""

    uses: Uses
    #: A hash of the wording that is the same in every corpus.
    keys: Keys


@dataclass
class _Level:
    """The recurring runs of one length. `head` lacks a run's last word, and `tail` its first."""

    places: Ints
    run_at: Ints
    example: Ints
    counts: Ints
    head: Ints
    tail: Ints


def find_ngrams(corpus: Corpus, least: int, *, fragments: bool = False) -> Ngrams:
    """The runs that occur `least` times, and are shaped like a phrase or listed in WordNet."""
    levels = _recurring(corpus, least)
    hashes = np.array([_hash(word) for word in corpus.words], dtype=np.uint32)
    # No rule of shape admits "significant other" or "sleep with" without thousands of scraps.
    idioms = _idioms(corpus)
    wanted, every_key = _shaped(corpus, levels), []
    for length, level in enumerate(levels, 1):
        bases = corpus.base[level.example + np.arange(length)[:, None]]
        key = np.zeros(len(level.example), dtype=np.uint32)
        for base in bases:
            key = key * np.uint32(_MULTIPLIER) + hashes[base]
        wanted[length - 1] |= np.isin(key, idioms) & corpus.is_content[bases].any(axis=0)
        every_key.append(key)
    if not fragments:
        longer = np.zeros_like(levels[-1].counts)
        for index in reversed(range(len(levels))):
            level = levels[index]
            covering = np.maximum(longer, level.counts * wanted[index])
            wanted[index] &= longer < _WHOLE * level.counts
            if index:
                longer = np.zeros_like(levels[index - 1].counts)
                np.maximum.at(longer, level.head, covering)
                np.maximum.at(longer, level.tail, covering)

    phrase, first, last, keys, size = [], [], [], [], 0
    for length, (level, chosen) in enumerate(zip(levels, wanted, strict=True), 1):
        used = chosen[level.run_at]
        phrase.append((size + np.cumsum(chosen, dtype=np.int32) - 1)[level.run_at[used]])
        first.append(level.places[used])
        last.append(level.places[used] + length)
        keys.append(every_key[length - 1][chosen])
        size += len(keys[-1])
    uses = Uses(size, np.concatenate(phrase), np.concatenate(first), np.concatenate(last))
    return Ngrams(uses, np.concatenate(keys))


def key_of(phrase: str, corpus: Corpus) -> int:
    """The key that a phrase, spelt as in the lexicon, would have among the corpus's runs."""
    words = words_of(phrase)
    while words and words[0] in SLOTS:
        del words[0]
    while words and words[-1] in ("someone", "something"):
        del words[-1]
    key = 0
    for word in words:
        base = "one's" if word == "someone's" else corpus.base_of.get(word, word)
        key = (key * _MULTIPLIER + _hash(base)) % 2**32
    return key


def _idioms(corpus: Corpus) -> Keys:
    """The keys of WordNet's phrases, as far as the corpus has their words."""
    seen = set(corpus.words) - SLOTS
    phrases = (each for each in load_wordnet().index if " " in each)
    keys = [key_of(each, corpus) for each in phrases if seen.issuperset(each.split())]
    return np.array(keys, np.uint32)


def _hash(base: str) -> int:
    return zlib.crc32(skeleton(base).encode())


def _recurring(corpus: Corpus, least: int) -> list[_Level]:
    """A run can recur only if both of its shorter runs do, so each level is smaller."""
    levels = []
    usable = corpus.is_content | np.array([word in WITHIN_PHRASES for word in corpus.words])
    shorter = np.where(usable[corpus.base], 0, -1).astype(np.int32)
    for length in range(1, MAX_WORDS + 1):
        fits = shorter >= 0 if length == 1 else (shorter[:-1] >= 0) & (shorter[1:] >= 0)
        places = np.flatnonzero(fits).astype(np.int32)
        keys = shorter[places].astype(np.int64) << 32 | corpus.base[places + length - 1]
        runs: Ints
        _, runs, counts = np.unique(keys, return_inverse=True, return_counts=True)
        recurs = counts >= least
        places, runs = places[recurs[runs]], runs[recurs[runs]]
        runs = (np.cumsum(recurs, dtype=np.int32) - 1)[runs]
        example = np.zeros(np.count_nonzero(recurs), dtype=np.int32)
        example[runs] = places
        levels.append(
            _Level(places, runs, example, counts[recurs], shorter[example], shorter[example + 1])
        )
        shorter = np.full(len(corpus), -1, dtype=np.int32)
        shorter[places] = runs
    return levels


def _shaped(corpus: Corpus, levels: list[_Level]) -> list[Flags]:
    """A phrase ends in a content word or a particle, and opens with a content word.

    It may open with a light verb, or with a preposition that the rest is hardly seen without.
    """

    def among(words: frozenset[str]) -> Flags:
        return np.array([word in words for word in corpus.words])

    content, light, opener = corpus.is_content, among(LIGHT_VERBS), among(OPENERS)
    closer, article = among(PARTICLES | {"oneself"}), among(ARTICLES)
    shaped = [content[corpus.base[levels[0].example]]]
    core = levels[0].counts * shaped[0]  # The count of the run from its first content word on.
    for length, level in enumerate(levels[1:], 2):
        first, last = corpus.base[level.example], corpus.base[level.example + length - 1]
        core = np.where(content[first], level.counts, core[level.tail])
        bound = (core > 0) & (level.counts >= _WHOLE * core) & (level.counts >= 8)
        with_article = light[first] & (core > 0) & article[corpus.base[level.example + 1]]
        opens = content[first] | with_article | opener[first] & bound
        shaped.append(opens & (content[last] | closer[last]))
    return shaped
