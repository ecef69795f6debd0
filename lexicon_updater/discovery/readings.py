"""The encoder's vectors for a few uses of each shortlisted phrase, and of the known ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.text.spans import Span, load_span_encoder
from deadpan.models.xphemisms.weights import Floats

_REACH = 12
#: Uses read of a candidate, of a known phrase, of a topic, and of ordinary phrases.
USES_READ, _SEED_USES, _TOPIC_USES, _ORDINARY_USES = 10, 40, 140, 500


@dataclass(frozen=True)
class Vectors:
    """A row for each use."""

    phrase: Ints
    #: The phrase where it stands.
    own: Floats
    #: With the phrase hidden: its place, and the words around it.
    slot: Floats
    around: Floats

    @classmethod
    def read(cls, corpus: Corpus, uses: Uses) -> Self:
        spans = [Span(corpus.documents[at].text, *edges) for at, *edges in corpus.places(uses)]
        encoder = load_span_encoder()
        hidden = encoder.read(spans, _REACH, masked=True)
        return cls(uses.phrase, encoder.read(spans, _REACH).own, *hidden)


@dataclass(frozen=True)
class Readings:
    """All that the encoder says of one search."""

    candidates: Vectors
    #: Numbered as the seeds' entries.
    known: Vectors
    #: Phrases at random, which show what any text has in common.
    ordinary: Vectors
    #: Out of any context: each candidate, and each entry's phrase and meaning.
    wordings: Floats
    known_wordings: Floats
    meanings: Floats

    @classmethod
    def read(
        cls, corpus: Corpus, seeds: Seeds, uses: Uses, spellings: Sequence[str], every: Uses
    ) -> Self:
        """`uses` are the candidates', and `every` those of all phrases."""
        known = seeds.uses.independent(corpus, _SEED_USES)
        # Every phrase's first use comes before any phrase's second.
        known = known.where(np.argsort(repeats_before(known.phrase), kind="stable"))
        known = known.where(repeats_before(seeds.topic_of[known.phrase]) < _TOPIC_USES)
        size = len(every.phrase)
        chosen = np.random.default_rng(0).choice(size, min(size, _ORDINARY_USES), replace=False)
        meanings, rows = np.unique([each.meaning for each in seeds.entries], return_inverse=True)
        return cls(
            Vectors.read(corpus, uses),
            Vectors.read(corpus, known),
            Vectors.read(corpus, every.where(chosen)),
            load_span_encoder().embed(spellings),
            _embedded(tuple(entry.phrase for entry in seeds.entries)),
            _embedded(tuple(meanings.tolist()))[rows],
        )


@lru_cache(maxsize=2)
def _embedded(texts: tuple[str, ...]) -> Floats:
    """A lexicon's phrases and its meanings seldom change between cycles."""
    return load_span_encoder().embed(texts)
