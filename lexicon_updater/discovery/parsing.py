"""Dependency parses of single sentences, made on demand and never twice."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.models.text.spacy_model import has_english, load_english

if TYPE_CHECKING:
    from spacy.language import Language

# A run-on sentence is cut at a space, so that no post can make the parser's work unbounded.
_SENTENCE = re.compile(r"\S[^\n]{0,400}?(?:[.!?]+(?=\s)|$)|\S[^\n]{0,300}(?=\s)|\S{1,300}", re.M)
_BATCH = 2000
NO_PARSER = (
    "There is no parser, so candidates come without Basilisk's patterns; their scores are the "
    "same. `deadpan lexicon fetch-parser` downloads one."
)

#: Parses by post id and the sentence's offset.
Parses = dict[tuple[str, int], bytes]


class Word(NamedTuple):
    """A token of spaCy's. `start` and `end` are offsets in the post, `head` a place in the list."""

    start: int
    end: int
    lemma: str
    pos: str
    dep: str
    head: int


class Sentence(NamedTuple):
    """A stretch of one post's text."""

    post: int
    start: int
    end: int


def sentences_of(corpus: Corpus, post: int) -> list[Sentence]:
    """A post's own sentences, without its quoted lines."""
    return [Sentence(post, *found.span()) for found in _SENTENCE.finditer(corpus.own_text(post))]


class Parser:
    """`known` holds earlier cycles' parses, and `fresh` gathers this one's."""

    def __init__(self, model: Path | None, known: Mapping[tuple[str, int], bytes] = {}) -> None:
        self._model, self._known = model, known
        self.fresh: Parses = {}

    def parse(
        self, corpus: Corpus, sentences: Iterable[Sentence]
    ) -> Iterator[tuple[Sentence, list[Word]]]:
        """Each sentence with its words, in order."""
        remaining = iter(sentences)
        while batch := list(islice(remaining, _BATCH)):
            keys = [(corpus.documents[post].id, start) for post, start, _ in batch]
            missing = {
                key: corpus.documents[post].text[start:end]
                for key, (post, start, end) in zip(keys, batch, strict=True)
                if key not in self._known and key not in self.fresh
            }
            if missing:
                self._parse(missing)
            for key, sentence in zip(keys, batch, strict=True):
                stored = zlib.decompress(self.fresh.get(key) or self._known[key])
                yield sentence, msgspec.msgpack.decode(stored, type=list[Word])

    @property
    def is_ready(self) -> bool:
        """Whether there is a pipeline to parse with."""
        return self._model is not None or has_english()

    @cached_property
    def _english(self) -> "Language":
        return load_english(self._model)

    def _parse(self, texts: dict[tuple[str, int], str]) -> None:
        english = self._english
        with english.memory_zone():  # Or spaCy would keep every word that it has ever seen.
            for key, parsed in zip(
                texts, english.pipe(texts.values(), batch_size=128), strict=True
            ):
                words = [
                    (
                        start,
                        start + len(token),
                        token.lemma_.lower(),
                        token.pos_,
                        token.dep_,
                        token.head.i,
                    )
                    for token in parsed
                    for start in [key[1] + token.idx]
                ]
                self.fresh[key] = zlib.compress(msgspec.msgpack.encode(words), 1)
