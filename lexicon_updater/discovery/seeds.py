"""The lexicon's phrases where a corpus uses them in their listed meaning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses
from deadpan.lexicon_updater.discovery.ngrams import key_of
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger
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

    def share_holding(self, uses: Uses) -> NDArray[np.float64]:
        """For each phrase, the share of its uses that have a seed within them."""
        before, through = np.searchsorted(np.sort(self.uses.first), [uses.first, uses.last])
        return np.bincount(uses.phrase, through > before, uses.size) / uses.counts()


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
