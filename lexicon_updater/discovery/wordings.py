"""How like a topic's phrases and meanings a phrase is on its own, out of any context."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from deadpan.lexicon_updater.discovery.basilisk import lead
from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.xphemisms.weights import Floats

_FEW = 3
#: So many of a corpus's phrases stand for ordinary language.
_ORDINARY = 1500
#: The weight of a meaning's own words, beside the phrases that have it.
_MEANING = 0.7
#: The kernel's sharpness, and the noise in the label of a phrase that has one meaning.
_SHARPNESS, _NOISE = 3.0, 0.3
#: The regression needs memory for the square of its points, so a larger lexicon is thinned.
_MOST_POINTS = 6000


class Wordings:
    """The lexicon in one space of unit vectors. `phrases` and `meanings` have a row an entry."""

    def __init__(self, seeds: Seeds, phrases: Floats, meanings: Floats, others: Floats) -> None:
        """`others` are the corpus's phrases, nearly all of which belong to no topic."""
        self._seeds, self._phrases = seeds, phrases
        purity = seeds.purity
        self._trust = np.minimum(1, 0.5 + purity)
        members = np.eye(len(seeds.topics), dtype=np.float32)[seeds.topic_of]
        self._centres = unit_rows(members.T * purity @ phrases)

        # A topic such as "body" is many things, and its centre is like none of them.
        names = [f"{entry.topic}\n{entry.meaning}" for entry in seeds.entries]
        _, one, group = np.unique(names, return_index=True, return_inverse=True)
        sums = np.zeros_like(phrases[one])
        np.add.at(sums, group, phrases * purity[:, None])
        self._groups = unit_rows(unit_rows(sums) + _MEANING * meanings[one])
        self._meanings, self._first_meanings = (
            meanings[one],
            np.unique(seeds.topic_of[one], return_index=True)[1],
        )
        self._sizes = np.log(np.bincount(group)).astype(np.float32)

        ordinary = others[:: len(others) // _ORDINARY + 1]
        # Some vectors are near to everything (Conneau et al. 2018).
        self._crowding = np.sort(phrases @ ordinary.T)[:, -_FEW:].mean(axis=1)
        points = np.vstack([phrases, meanings[one], ordinary])
        labels = np.vstack([members, members[one], np.zeros((len(ordinary), members.shape[1]))])
        sureness = np.concatenate([purity + 0.05, np.full(len(one) + len(ordinary), 0.5)])
        kept = np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).round().astype(int)
        self._points = points[kept]
        gram = self._kernel(self._points)
        gram[np.diag_indices_from(gram)] += _NOISE / sureness[kept]
        factor = cho_factor(gram.T, overwrite_a=True)
        self._weights: Floats = cho_solve(factor, labels[kept].astype(np.float32))

    def measure(self, vectors: Floats) -> dict[str, Floats]:
        """Phrases by topics."""
        best, alike, by_group = self._seeds.best, self.alike(vectors), vectors @ self._groups.T
        trusted = alike * self._trust
        # Kernel ridge regression, in which a topic's neighbours count against it.
        regressed = self._kernel(vectors) @ self._weights
        fits: dict[str, Floats] = {
            "best": best(trusted),
            "few": best(trusted, _FEW),
            "apart": best(alike - self._crowding / 2),
            "centre": vectors @ self._centres.T,
            "meaning": self._best_meaning(vectors @ self._meanings.T),
            "group": self._best_meaning(by_group),
            "large_group": self._best_meaning(by_group + self._sizes / 16),
            "regressed": np.sign(regressed) * np.sqrt(np.abs(regressed)),
        }
        for name in ("few", "group", "regressed"):
            fits[f"{name}_lead"] = lead(fits[name]).astype(np.float32)
        return fits

    def alike(self, vectors: Floats) -> Floats:
        """Phrases by entries."""
        return vectors @ self._phrases.T

    def _best_meaning(self, by_meaning: Floats) -> Floats:
        return np.maximum.reduceat(by_meaning, self._first_meanings, axis=1)

    def _kernel(self, vectors: Floats) -> Floats:
        kernel: Floats = (_SHARPNESS * vectors) @ self._points.T
        kernel -= _SHARPNESS
        np.exp(kernel, out=kernel)
        return kernel
