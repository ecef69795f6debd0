"""Fits the two networks that draw up the shortlist."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deadpan.lexicon_updater.discovery.ngrams import key_of
from deadpan.lexicon_updater.training.fitting import FOLDS, Rows, fit_network, fold_of
from deadpan.lexicon_updater.training.grades import MISPLACED, WRONG, XPHEMISM, grade_pairs
from deadpan.lexicon_updater.training.simulation import COINED, REPORTED_TOPICS, Problem
from deadpan.models.xphemisms.weights import Arrays

#: Nearly every pair of a phrase and a topic is plainly wrong. Only this share of those is kept,
#: with less than its full weight.
_EASY_KEPT, _EASY_WEIGHT = 0.01, 20.0
#: A place on the shortlist is worth more to an x-phemism than to a plain synonym.
_XPHEMISM_WEIGHT = 2.0
_TELLING = (
    "definition_meant",
    "topic_overall",
    "seed_overall",
    "wording_group",
    "distilled_group",
    "distilled_regressed",
    "distilled_in_use",
    "sense_any",
)
#: How the names begin of the measures that rest on what a phrase's own words usually mean.
_LITERAL = ("wording", "distilled", "sense", "definition")
_NETWORKS, _NETWORKS_A_FOLD = 5, 2


class Rankers(NamedTuple):
    """The weights of networks."""

    by_all: Arrays
    by_context: Arrays
    #: Like `by_all`, without each fold's topics. The judge would trust one that knew the answers.
    unseen: list[Arrays]


def fit_rankers(problems: Sequence[Problem]) -> Rankers:
    """The hidden entries, the coinages, the grades and the synonyms are the labels."""
    names = list(problems[0].measures)
    rows = Rows(*map(np.concatenate, zip(*map(sample_rows, problems), strict=True)))
    kept = [at for at, name in enumerate(names) if not name.startswith(_LITERAL)]
    by_context = [names[at] for at in kept], rows._replace(inputs=rows.inputs[:, kept])
    others = (rows.where(rows.folds != fold) for fold in range(FOLDS))
    return Rankers(
        fit_network(names, rows, _NETWORKS),
        fit_network(*by_context, _NETWORKS),
        [fit_network(names, each, _NETWORKS_A_FOLD) for each in others],
    )


def sample_rows(problem: Problem) -> Rows:
    """Every pair that is right or that looks it, and a few of the rest, which count as wrong."""
    measurer, measures = problem.measurer, problem.measures
    labels = np.where(problem.unclear, np.nan, 0).astype(np.float32)
    for column, topic in enumerate(measurer.seeds.topics):
        keys = [key_of(each, measurer.corpus) for each in _synonyms().get(topic, [])]
        labels[np.isin(measurer.phrases.keys, keys), column] = 1
    labels[:, np.isin(measurer.seeds.topics, REPORTED_TOPICS)] = np.nan
    hard = (measures["novelty"] > 1.7) & (measures["topic_overall_lead"] > -0.03)
    for name in _TELLING:
        hard |= measures[name] > np.quantile(measures[name], 0.995)
    weights = np.ones_like(labels)
    for pair, grade in grade_pairs(problem).items():
        labels[pair], hard[pair] = grade not in (WRONG, MISPLACED), True
        if grade == XPHEMISM:
            weights[pair] = _XPHEMISM_WEIGHT
        elif grade == COINED:
            # Real text is full of rare new word pairs that mean nothing, so rare ones count less.
            weights[pair] = np.clip((np.exp(measures["uses"][pair]) / 22) ** 2, 0.2, 1.5)
    hard |= labels == 1
    weights[~hard] = _EASY_WEIGHT
    kept = hard | (np.random.default_rng(0).random(hard.shape) < _EASY_KEPT)
    kept &= ~np.isnan(labels) & ~measurer.phrases.barred
    inputs = np.column_stack([values[kept] for values in measures.values()])
    folds = np.broadcast_to(list(map(fold_of, measurer.seeds.topics)), kept.shape)
    return Rows(inputs, labels[kept], weights[kept], folds[kept])


@cache
def _synonyms() -> dict[str, list[str]]:
    listed = tomllib.loads(Path(__file__).with_name("synonyms.toml").read_text("utf-8"))
    return {topic: phrases.split(", ") for topic, phrases in listed.items()}
