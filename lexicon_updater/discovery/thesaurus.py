"""How near WordNet puts an old word to a topic.

Word vectors cannot tell "theft" from "pawn shop", since both keep the same company. A thesaurus
can, though it knows nothing coined since 2006.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from deadpan.lexicon_updater.discovery.contexts import Sparse, unit_rows
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.text.vectors import embed
from deadpan.models.xphemisms.weights import Floats, load_arrays, unpack_names

THESAURUS_FILE = Path(__file__).parent / "data" / "wordnet.npz"


class _WordNet:
    def __init__(self) -> None:
        arrays = load_arrays(THESAURUS_FILE)
        self.index = {word: row for row, word in enumerate(unpack_names(arrays["words"]))}
        size = int(arrays["senses"].max()) + 1
        # A last, empty row stands for unknown words. WordNet lists the commonest sense first.
        ends = np.cumsum([0, *arrays["sense_counts"].tolist(), 0])
        weights = 1 / (1 + arrays["ranks"].astype(np.float32))
        self._senses = sparse.csr_array((weights, arrays["senses"], ends), (len(ends) - 1, size))
        self.broader, one_way = (
            sparse.csr_array((np.ones(pairs.shape[1], np.float32), tuple(pairs)), (size, size))
            for pairs in (arrays["broader"], arrays["related"])
        )
        self.related = one_way + one_way.T
        self.linked = self.related + self.broader + self.broader.T
        self._vocabulary = unpack_names(arrays["vocabulary"])
        ends = np.cumsum([0, *arrays["definition_lengths"].tolist()])
        ones = np.ones(ends[-1], dtype=np.float32)
        self._definitions = sparse.csr_array((ones, arrays["definitions"].astype(np.int32), ends))

    def defined(self) -> Floats:
        """A unit vector for each sense's definition. Too large to keep between cycles."""
        return unit_rows(self._definitions @ embed(self._vocabulary))

    def senses(self, words: Iterable[str]) -> Sparse:
        """A row for each word, with more weight on its commoner senses."""
        return self._senses[
            np.array([self.index.get(word, len(self.index)) for word in words], int)
        ]


@cache
def _wordnet() -> _WordNet:
    return _WordNet()


def in_wordnet(phrase: str) -> bool:
    """Whether WordNet lists a phrase in its base form."""
    return phrase in _wordnet().index


class Thesaurus:
    """The senses around each topic's known phrases. `topics` has a unit vector for each topic."""

    def __init__(self, seeds: Seeds, topics: Floats) -> None:
        net = _wordnet()
        defined = net.defined()
        fit = (defined @ topics.T).clip(min=0)
        listed = net.senses(entry.key[0] for entry in seeds.entries)
        own = [listed[np.flatnonzero(seeds.topic_of == topic)] for topic in range(len(topics))]
        meant = np.stack([_meant(net, *pair) for pair in zip(own, fit.T, strict=True)])
        fit_meant = (defined @ unit_rows(meant @ defined).T).clip(min=0)
        # A high power, so that a word's best sense all but decides.
        self._fits = {"definition": fit**4, "definition_meant": fit_meant**4}

        same = sparse.csr_array(meant)
        related = same @ net.related
        narrower = (same + related / 2) @ net.broader.T
        broader = same @ net.broader
        further = (related + narrower) @ (net.related + net.broader.T)
        around = {
            "same": same,
            "related": related,
            "narrower": narrower,
            "broader": broader,
            "further": further + broader @ net.broader.T,
            "any": same + (related + narrower) / 2 + further / 6,
            "derived": sparse.csr_array(np.stack([each.sum(axis=0) for each in own])) @ net.related,
        }
        self._around = {name: senses.tanh().T.tocsr() for name, senses in around.items()}

    def measure(self, bases: Sequence[str], written: Sequence[str]) -> dict[str, Floats]:
        """Phrases by topics. Each phrase is looked up in its base form and as it was written."""
        senses = _wordnet().senses(bases).maximum(_wordnet().senses(written))
        totals = senses.sum(axis=1)[:, None]
        measures = {
            f"sense_{name}": np.sqrt((senses @ near).toarray())
            for name, near in self._around.items()
        }
        measures["sense_share"] = measures["sense_any"] / np.sqrt(totals.clip(min=1))
        for name, fit in self._fits.items():
            measures[name] = (senses @ fit / np.sqrt(totals.clip(min=1))) ** 0.25
        measures["senses"] = np.log1p(totals)
        return measures


def _meant(net: _WordNet, senses: Sparse, fit: Floats) -> Floats:
    """The senses that a topic's phrases have in it: "sack" beside "dismiss" is no bag.

    A sense is the likelier for a definition that fits, and for other phrases' senses near it.
    """
    listed = senses.sign()
    near = listed @ net.linked
    reach = listed + near.sign() / 2 + (near @ net.related).sign() / 4
    agreement = listed.multiply(reach.sum(axis=0)).tocsr() - listed.multiply(reach)
    support = (agreement.sqrt() + senses.sqrt()).multiply(fit**2).tocoo()
    best = support.max(axis=1).toarray().ravel()[support.row] + 1e-9
    weights = (support.data / best) ** 2 * np.minimum(4 * support.data, 1)
    return np.bincount(support.col, weights / 2, senses.shape[1]).astype(np.float32)
