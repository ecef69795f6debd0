"""The lexicon's phrases where a corpus uses them in their listed meaning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses
from deadpan.lexicon_updater.discovery.ngrams import MAX_WORDS, key_of
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.models.xphemisms.weights import Floats
from deadpan.records import Xphemism

_BATCH = 1000


@dataclass(frozen=True)
class Seeds:
    """`entries` are sorted by topic, and number the phrases of `uses`."""

    entries: Sequence[Entry]
    topics: Sequence[str]
    #: Each entry's place in `topics`.
    topic_of: Ints
    uses: Uses

    def keys(self, corpus: Corpus) -> dict[int, set[str]]:
        """The `Ngrams.keys` of every wording that the lexicon lists, each with its topics."""
        topics: dict[int, set[str]] = {}
        for entry in self.entries:
            for text in (entry.phrase, *entry.forms):
                topics.setdefault(key_of(text, corpus), set()).add(entry.topic)
        return topics

    def share_holding(self, uses: Uses) -> Floats:
        """Phrases by topics: the share of its uses that have one of the topic's seeds in them."""
        shares = np.zeros((uses.size, len(self.topics)), np.float32)
        topic_at = np.full(uses.last.max(initial=0), -1, np.int32)
        within = self.uses.where(self.uses.first < len(topic_at))
        topic_at[within.first] = self.topic_of[within.phrase]
        for offset in range(MAX_WORDS):
            longer = uses.where(uses.first + offset < uses.last)
            topics = topic_at[longer.first + offset]
            np.add.at(shares, (longer.phrase[topics >= 0], topics[topics >= 0]), 1)
        shares /= uses.counts()[:, None]
        return shares.clip(max=1)

    @property
    def purity(self) -> Floats:
        """The share of each entry's uses that have its meaning. "Sack" says little of firing."""
        return np.array([0.7 if e.prior is None else e.prior for e in self.entries], np.float32)

    def best(self, by_entry: Floats, few: int = 1, among: Ints | slice = slice(None)) -> Floats:
        """From a column for each entry to one for each topic: the mean of its `few` highest.

        The columns may be those of some entries only, `among`. A topic with none of them gets 0.
        """
        best = np.zeros((len(by_entry), len(self.topics)), np.float32)
        edges = np.searchsorted(self.topic_of[among], np.arange(1, len(self.topics)))
        for topic, block in enumerate(np.split(by_entry, edges, axis=1)):
            if block.size:
                best[:, topic] = block.max(1) if few == 1 else np.sort(block)[:, -few:].mean(1)
        return best


def tag_corpus(corpus: Corpus, lexicon: Lexicon) -> Iterator[list[Xphemism]]:
    """Each post's tags."""
    tagger = Tagger(lexicon, contextual=False)
    for start in range(0, len(corpus.documents), _BATCH):
        yield from tagger.tag([post.text for post in corpus.documents[start : start + _BATCH]])


def find_seeds(corpus: Corpus, lexicon: Lexicon, tags: Iterable[Sequence[Xphemism]]) -> Seeds:
    """A muted phrase is no seed, and a tag of a phrase outside `lexicon` is passed over."""
    entries = [entry for entry in lexicon.entries if entry.prior != 0]
    numbers = {(entry.phrase, entry.topic): number for number, entry in enumerate(entries)}
    rows = []
    for post, found in enumerate(tags):
        if found := [tag for tag in found if (tag.phrase, tag.topic) in numbers]:
            spans = corpus.locate(post, [(tag.start, tag.end) for tag in found])
            for tag, (first, last) in zip(found, spans, strict=True):
                if first < last:
                    rows.append((numbers[tag.phrase, tag.topic], first, last))
    topics, topic_of = np.unique([entry.topic for entry in entries], return_inverse=True)
    columns = np.array(rows, dtype=np.int32).reshape(-1, 3).T
    return Seeds(entries, topics.tolist(), topic_of, Uses(len(entries), *columns))
