"""How like a topic's phrases and meanings a phrase is on its own, out of any context."""

from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from deadpan.lexicon_updater.discovery.basilisk import lead
from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.xphemisms.weights import Floats

_FEW, _RIVALS = 3, 12
#: So many of a corpus's phrases stand for ordinary language.
_ORDINARY = 1500
#: The weight of a meaning's own words, beside the phrases that have it.
_MEANING = 0.7
#: The kernel's sharpness, and the noise in the label of a phrase that has one meaning.
_SHARPNESS, _NOISE = 3.0, 0.3
#: How sharply the nearest entries vote on a phrase's plainness, and the votes of a fixed prior.
_VOTING, _DOUBT = 10.0, 20.0
#: The regression needs memory for the square of its points, so a larger lexicon is thinned.
_MOST_POINTS = 6000
_BATCH = 100


class Wordings:
    """The lexicon in one space of unit vectors. `phrases` and `meanings` have a row an entry."""

    def __init__(self, seeds: Seeds, phrases: Floats, meanings: Floats, others: Floats) -> None:
        """`others` are the corpus's phrases, nearly all of which belong to no topic."""
        self._seeds, self.phrases, self.meanings = seeds, phrases, meanings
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
        #: An entry of each group.
        self._one = one
        self._sizes = np.log(np.bincount(group)).astype(np.float32)

        self._is_plain = np.array([entry.kind == "neutral" for entry in seeds.entries])
        # How near a corpus's nearest phrases come. Where many do, being near says less.
        batches = np.array_split(self._groups, len(one) // _BATCH + 1)
        self._rivals: Floats = np.hstack([_crowding(each, others, _RIVALS) / 2 for each in batches])

        self._ordinary = ordinary = others[:: len(others) // _ORDINARY + 1]
        self._crowding = _crowding(phrases, ordinary) * np.float32(0.5)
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
        """Phrases by topics, or one column where the topic makes no difference."""
        best, alike, by_group = self._seeds.best, self.alike(vectors), vectors @ self._groups.T
        trusted, best_meaning = alike * self._trust, partial(best, among=self._one)
        # Kernel ridge regression, in which a topic's neighbours count against it.
        regressed = self._kernel(vectors) @ self._weights
        fits: dict[str, Floats] = {
            "best": best(trusted),
            "few": best(trusted, _FEW),
            "apart": best(alike - self._crowding),
            "centre": vectors @ self._centres.T,
            "meaning": best_meaning(vectors @ self.meanings[self._one].T),
            "group": best_meaning(by_group),
            "large_group": best_meaning(by_group + self._sizes / 16),
            "regressed": np.sign(regressed) * np.sqrt(np.abs(regressed)),
            "before_rivals": best_meaning(by_group - self._rivals),
            "indirect": best(alike * ~self._is_plain, _FEW),
            "plain": best(alike * self._is_plain),
        }
        for name in ("few", "group", "regressed"):
            fits[f"{name}_lead"] = lead(fits[name]).astype(np.float32)
        votes = np.exp(_VOTING * alike) * self._seeds.purity
        alone = {
            "plain_share": (votes @ self._is_plain + _DOUBT / 4) / (votes.sum(axis=1) + _DOUBT),
            "any_topic": regressed.sum(axis=1),
            "crowding": _crowding(vectors, self._ordinary),
        }
        return fits | {name: values[:, None] for name, values in alone.items()}

    def alike(self, vectors: Floats) -> Floats:
        """Phrases by entries."""
        return vectors @ self.phrases.T

    def _kernel(self, vectors: Floats) -> Floats:
        kernel: Floats = (_SHARPNESS * vectors) @ self._points.T
        kernel -= _SHARPNESS
        np.exp(kernel, out=kernel)
        return kernel


def _crowding(vectors: Floats, others: Floats, few: int = _FEW) -> Floats:
    """Some vectors are near to everything (Conneau et al. 2018)."""
    crowding: Floats = np.sort(vectors @ others.T)[:, -few:].mean(axis=1)
    return crowding
