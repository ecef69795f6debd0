"""Whether a phrase means, where it is used, what a topic's known phrases mean where they are."""

import numpy as np
from scipy.special import softmax

from deadpan.lexicon_updater.discovery.basilisk import lead
from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.corpus import Ints
from deadpan.lexicon_updater.discovery.measures import Measures
from deadpan.lexicon_updater.discovery.readings import Readings, Vectors
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.xphemisms.weights import Floats

_VIEWS = ("own", "slot", "around")
#: So many of the nearest known phrases, or of a phrase's best uses, are averaged.
_FEW = 3
#: How far the covariance of uses is drawn towards a sphere, in its mean variances.
_SHRINKAGE = 1.0
#: Vectors are so long that a linear discriminant is far too sure of itself.
_TEMPERATURE = 3.0
#: A topic's mean is drawn towards ordinary text, as if by so many more uses.
_DOUBTING_USES = 5


def sense_measures(readings: Readings, seeds: Seeds) -> Measures:
    """Each measure as phrases by topics."""
    candidates, known = readings.candidates, readings.known
    size, entries = len(readings.wordings), len(seeds.entries)
    fits: Measures = {}
    alone: Measures = {}
    means = {}
    for view in _VIEWS:
        centre = getattr(readings.ordinary, view).mean(axis=0)
        ours, theirs = (unit_rows(getattr(each, view) - centre) for each in (candidates, known))
        mean = _means(ours, candidates.phrase, size)
        alone[f"{view}_coherence"] = np.linalg.norm(mean, axis=1)
        means[view] = unit_rows(mean)
        by_entry = means[view] @ unit_rows(_means(theirs, known.phrase, entries)).T
        fits[f"{view}_best"], fits[f"{view}_few"] = seeds.best(by_entry), seeds.best(by_entry, _FEW)
        centres = _means(theirs, seeds.topic_of[known.phrase], len(seeds.topics))
        fits[f"{view}_centre"] = means[view] @ unit_rows(centres).T

    for name, hidden in (("shown", False), ("hidden", True)):
        odds, chances = fit_of_uses(readings, seeds, hidden)
        fits[f"{name}_odds"] = _means(odds, candidates.phrase, size)
        fits[f"{name}_chance"] = np.sqrt(_means(chances, candidates.phrase, size))
        # A word with an old meaning and a new one fits in some of its uses only.
        ranked = [np.sort(odds[candidates.phrase == row], axis=0) for row in range(size)]
        fits[f"{name}_top"] = np.stack([each[-_FEW:].mean(axis=0) for each in ranked])
        fits[f"{name}_bottom"] = np.stack([each[:_FEW].mean(axis=0) for each in ranked])

    spelt = readings.wordings @ readings.known_wordings.T
    trusted = spelt * np.minimum(1, 0.5 + seeds.purity)
    fits["spelt_best"], fits["spelt_few"] = seeds.best(trusted), seeds.best(trusted, _FEW)
    plain = np.array([entry.kind == "neutral" for entry in seeds.entries])
    fits["spelt_plain"] = seeds.best(spelt * plain)
    meant = unit_rows(_means(readings.meanings, seeds.topic_of, len(seeds.topics)))
    for name, vectors in (("spelt", readings.wordings), ("own", means["own"])):
        fits[f"{name}_meaning"] = seeds.best(vectors @ readings.meanings.T)
        fits[f"{name}_meant"] = vectors @ meant.T
    alone["literal"] = (means["own"] * readings.wordings).sum(axis=1)
    alone["predictable"] = (means["own"] * means["slot"]).sum(axis=1)

    measures = fits | {f"{name}_lead": lead(values) for name, values in fits.items()}
    measures |= {name: values[:, None] for name, values in alone.items()}
    shape = size, len(seeds.topics)
    return {
        name: np.broadcast_to(each, shape).astype(np.float32) for name, each in measures.items()
    }


def fit_of_uses(readings: Readings, seeds: Seeds, hidden: bool) -> tuple[Floats, Floats]:
    """Uses by topics: the squashed log odds against ordinary text, and the topic's probability.

    A linear discriminant, fitted to this corpus's known uses with the phrase `hidden` or not.
    """

    def view(vectors: Vectors) -> Floats:
        return np.hstack([vectors.slot, vectors.around]) if hidden else vectors.own

    ordinary, topics = view(readings.ordinary), seeds.topic_of[readings.known.phrase]
    centre = ordinary.mean(axis=0)
    known = view(readings.known) - centre
    counts = np.bincount(topics, minlength=len(seeds.topics))[:, None]
    means = _means(known, topics, len(seeds.topics)) * counts / (counts + _DOUBTING_USES)
    scatter = np.vstack([known - means[topics], ordinary - centre])
    covariance = scatter.T @ scatter / len(scatter)
    covariance += np.eye(len(centre)) * (_SHRINKAGE * covariance.diagonal().mean() + 1e-6)
    weights = np.linalg.solve(covariance, means.T)
    odds = (view(readings.candidates) - centre) @ weights - (means.T * weights).sum(axis=0) / 2
    chances = softmax(np.pad(odds, ((0, 0), (0, 1))) / _TEMPERATURE, axis=1)[:, :-1]
    return np.arcsinh(odds / _TEMPERATURE).astype(np.float32), chances.astype(np.float32)


def resemblance(readings: Readings, seeds: Seeds) -> Floats:
    """Phrases by the seeds' entries: how alike the two are in use, shown and hidden."""

    def means(vectors: Vectors, size: int) -> Floats:
        views = [getattr(vectors, v) - getattr(readings.ordinary, v).mean(axis=0) for v in _VIEWS]
        return unit_rows(_means(np.hstack(views), vectors.phrase, size))

    known = means(readings.known, len(seeds.entries))
    alike: Floats = means(readings.candidates, len(readings.wordings)) @ known.T
    return alike


def _means(rows: Floats, groups: Ints, size: int) -> Floats:
    sums = np.zeros((size, rows.shape[1]), np.float32)
    np.add.at(sums, groups, rows)
    sums /= np.bincount(groups, minlength=size).clip(min=1)[:, None]
    return sums
