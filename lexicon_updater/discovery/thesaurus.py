"""How near WordNet puts an old word to a topic.

Word vectors cannot tell "theft" from "pawn shop", since both keep the same company. A thesaurus
can, though it knows nothing coined since 2006.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from deadpan.lexicon_updater.discovery.contexts import Sparse, unit_rows
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.wordnet import WordNet, load_wordnet
from deadpan.models.xphemisms.weights import Floats

_ARTICLE = re.compile("^(?:an?|the) ")


class Thesaurus:
    """The senses around each topic's known phrases. `topics` has a unit vector for each topic."""

    def __init__(self, seeds: Seeds, topics: Floats) -> None:
        net = load_wordnet()
        defined = net.defined()
        fit = (defined @ topics.T).clip(min=0)
        # A meaning such as "a gun" is often the plain word that the lexicon does not list.
        words: dict[str, set[str]] = {topic: set() for topic in seeds.topics}
        for entry in seeds.entries:
            words[entry.topic] |= {entry.key[0], _ARTICLE.sub("", entry.meaning)}
        own = [net.senses(sorted(each)) for each in words.values()]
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
        senses = load_wordnet().senses(bases).maximum(load_wordnet().senses(written))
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


def _meant(net: WordNet, senses: Sparse, fit: Floats) -> Floats:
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
