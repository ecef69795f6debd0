"""Posts as one run of numbered tokens, and phrases as spans of it."""

import zlib
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from deadpan.lexicon_updater.discovery.words import base_forms, is_content, is_word
from deadpan.lexicon_updater.records import Document
from deadpan.models.text.preparation import quoted_spans
from deadpan.models.text.tokens import Tokens
from deadpan.models.text.vectors import load_vectors

Ints = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]

#: Stands between posts. The run also starts and ends with `MARGIN` of them.
GAP = 0
MARGIN = 32
#: Uses of a phrase that count from one author, or in one thread.
_USES_EACH = 2
_MIXER = 0x9E3779B1


class Place(NamedTuple):
    """A phrase in the text of a corpus's post."""

    post: int
    start: int
    end: int


class Corpus:
    """Tokens are the tagger's, so whatever is found here it can match. Quoted lines are left out.

    `word[position]` numbers a token as written and `base[position]` its base form, both in `words`.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        numbers: defaultdict[str, int] = defaultdict(count(1).__next__, {"\0": GAP})
        run, starts = array("i", [GAP] * MARGIN), array("q")
        for post in range(len(documents)):
            starts.append(len(run))
            run.extend(map(numbers.__getitem__, Tokens(self.own_text(post)).words))
            run.append(GAP)
        run.extend([GAP] * MARGIN)
        self.word: Ints = np.frombuffer(run, dtype=np.int32)
        self.starts: Ints = np.array(starts)

        counts = dict(zip(numbers, np.bincount(self.word).tolist(), strict=True))
        self.base_of = base_forms(counts, load_vectors().index)
        bases = np.array([numbers[self.base_of[word]] for word in counts], dtype=np.int32)
        self.base: Ints = bases[self.word]
        someone = numbers["someone"]
        self.words = list(numbers)
        self.hashes = text_keys(self.words)
        self.is_word: Flags = np.array([is_word(word) for word in self.words])
        self.is_content: Flags = np.array([is_content(word) for word in self.words])
        if "her" in numbers:  # "Show her the door", but "lose her job".
            her = np.flatnonzero(self.word == numbers["her"])
            self.base[her[~self.is_content[self.word[her + 1]]]] = someone

        self.authors = _number(document.author for document in documents)
        self.threads = _number(document.thread for document in documents)

    def __len__(self) -> int:
        return len(self.word)

    def own_text(self, post: int) -> str:
        """A post with its quoted lines blanked, so that offsets still hold."""
        text = self.documents[post].text
        kept, end = [], 0
        for quote_start, quote_end in quoted_spans(text):
            kept += [text[end:quote_start], " " * (quote_end - quote_start)]
            end = quote_end
        return "".join([*kept, text[end:]])

    def post_of(self, positions: Ints) -> Ints:
        """The post that holds each position."""
        return np.searchsorted(self.starts, positions, side="right") - 1

    def locate(self, post: int, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Turn offsets in a post's text into positions in the run."""
        tokens, origin = Tokens(self.own_text(post)), int(self.starts[post])

        def position(offset: int) -> int:
            indices = range(len(tokens.words))
            return origin + bisect_left(indices, offset, key=lambda at: tokens.span(at, at + 1)[0])

        return [(position(start), position(end)) for start, end in spans]

    def places(self, uses: "Uses") -> list[Place]:
        """Undo `locate`."""
        posts = self.post_of(uses.first)
        spans = np.stack([uses.first, uses.last], axis=1) - self.starts[posts, None]
        found: dict[int, Place] = {}
        for post, numbers in groupby(np.argsort(posts).tolist(), posts.item):
            tokens = Tokens(self.own_text(post))
            found |= {use: Place(post, *tokens.span(*spans[use].tolist())) for use in numbers}
        return [found[use] for use in range(len(posts))]

    def spell(self, run: Ints) -> str:
        """Put a stretch of `word` or `base` into words."""
        return " ".join(self.words[number] for number in run.tolist())


@dataclass(frozen=True)
class Uses:
    """Where `size` numbered phrases occur: use i is `phrase[i]`, at `first[i]` up to `last[i]`."""

    size: int
    phrase: Ints
    first: Ints
    last: Ints

    def counts(self) -> Ints:
        """The number of uses of each phrase."""
        return np.bincount(self.phrase, minlength=self.size)

    def where(self, chosen: Flags | Ints | slice) -> Self:
        """Some of the uses."""
        return type(self)(self.size, self.phrase[chosen], self.first[chosen], self.last[chosen])

    def of(self, phrases: Ints) -> Self:
        """Some of the phrases, numbered anew in the order given."""
        numbers = np.full(self.size, -1, dtype=np.int32)
        numbers[phrases] = np.arange(len(phrases))
        kept = self.where(numbers[self.phrase] >= 0)
        return type(self)(len(phrases), numbers[kept.phrase], kept.first, kept.last)

    def independent(self, corpus: Corpus, most: int) -> Self:
        """Up to `most` uses of each phrase, sorted by phrase, of which no one source gave many.

        A post counts once, and so does a passage however often it is pasted. An author or a
        thread counts twice.
        """
        passages = np.zeros(len(self.first), dtype=np.uint32)
        for gap in range(3):
            for neighbour in (self.first - 1 - gap, self.last + gap):
                passages = (passages + corpus.hashes[corpus.word[neighbour]]) * np.uint32(_MIXER)
        # As good as a shuffle, and it picks the same uses whatever else the corpus holds.
        order = np.argsort(passages, kind="stable")
        uses, passages = self.where(order), passages[order]
        posts = corpus.post_of(uses.first)
        kept = np.arange(len(posts))
        for source, limit in (
            (posts, 1),
            (passages, 1),
            (corpus.authors[posts], _USES_EACH),
            (corpus.threads[posts], _USES_EACH),
            (np.zeros_like(posts), most),
        ):
            keys = uses.phrase[kept].astype(np.int64) << 32 | source[kept]
            kept = kept[repeats_before(keys) < limit]
        return uses.where(kept[np.argsort(uses.phrase[kept], kind="stable")])

    def distinct(self, corpus: Corpus, source_of_post: Ints) -> Ints:
        """How many authors or threads use each phrase."""
        keys = self.phrase.astype(np.int64) << 32 | source_of_post[corpus.post_of(self.first)]
        return np.bincount(self.phrase[repeats_before(keys) == 0], minlength=self.size)


def text_keys(texts: Iterable[str]) -> NDArray[np.uint32]:
    """A hash of each text. The distilled table is stored under these."""
    return np.array([zlib.crc32(ascii(text).encode()) for text in texts], np.uint32)


def repeats_before(keys: NDArray[np.integer[Any]]) -> Ints:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    places = np.arange(len(keys))
    opens = np.ones(len(keys), dtype=bool)
    opens[1:] = np.diff(keys[order]) != 0
    repeats = np.empty(len(keys), dtype=np.int32)
    repeats[order] = places - np.maximum.accumulate(places * opens)
    return repeats


def _number(names: Iterable[str | None]) -> Ints:
    """The same number for the same name, and a number of its own for each unknown one."""
    firsts: dict[str, int] = {}
    numbers = [firsts.setdefault(name, post) if name else post for post, name in enumerate(names)]
    return np.array(numbers, dtype=np.int32)
