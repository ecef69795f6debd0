"""The order in which posts are scored for students, and what those are to say of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deadpan.models.sarcasm import first_stage
from deadpan.models.sarcasm.batch import (
    MARKER,
    SARCASM,
    SENTIMENTS,
    Floats,
    Integers,
    log_odds,
    sigmoid,
    softmax,
)
from deadpan.models.training.sarcasm.bags import train_first_stage
from deadpan.models.training.sarcasm.examples import Example, as_batch, targets_of
from deadpan.models.training.sarcasm.recipe import Bags, Recipe, Teacher

_ORDER_FILE = "order.npy"
#: What the most plainly sincere post is worth, beside a sarcastic one.
_LEAST_INTEREST = 0.15
#: An ungraded post that was gathered for its sarcasm is unlike a stream's, so it is worth less.
_GATHERED_INTEREST = 0.25
#: One pass, so that it guesses at a graded post and does not recall it.
_GUESSER = Bags(bits=20, width=4, epochs=1, learning_rate=0.2)
#: The share of sarcasm in a stream, at which a guess is worth a half.
_USUAL_RATE = 0.05
_POSTS_PER_GUESS = 4096


def interest(scores: Floats) -> Floats:
    """What posts are worth learning from, by their scores at even odds, which may be unknown."""
    return np.fmax(scores, _LEAST_INTEREST)


def write_order(recipe: Recipe, examples: Sequence[Example], folder: Path) -> None:
    """Order the examples so that any number of the first are a sample, drawn by `interest`.

    Most of a stream is plainly sincere, and even a first stage can tell.
    """
    labelled = [example for example in examples if example.labelled]
    train_first_stage(_GUESSER, labelled, np.ones(len(labelled)), folder)
    guesser = first_stage.FirstStage(folder, by_source=False)
    guesses = np.concatenate(
        [
            guesser.read(as_batch(examples[at : at + _POSTS_PER_GUESS]))[1].logits[first_stage.NAME]
            for at in range(0, len(examples), _POSTS_PER_GUESS)
        ]
    )
    chances = np.fmax(sigmoid(guesses), targets_of(examples)[:, SARCASM])
    worth = interest(_at_even_odds(chances, _USUAL_RATE))
    gathered = {data_set.name for data_set in recipe.data if data_set.enriched}
    worth[[each.data_set in gathered and not each.labelled for each in examples]] *= (
        _GATHERED_INTEREST
    )
    np.save(folder / _ORDER_FILE, np.argsort(np.random.default_rng(0).random(len(worth)) / worth))


def read_order(folder: Path) -> Integers:
    """What `write_order` wrote."""
    order: Integers = np.load(folder / _ORDER_FILE)
    return order


def blended(teacher: Teacher, labels: Floats, rows: Integers, outputs: Floats) -> Floats:
    """Students' targets, at even odds: the labels, with the `outputs` for `rows`.

    The outputs are the teacher's for the first rows that it `reads`, and its students' after.
    """
    scores = np.hstack([sigmoid(outputs[:, : MARKER + 1]), softmax(outputs[:, SENTIMENTS])])
    # A student is at even odds. A teacher that saw too few sincere posts puts the odds too high.
    shifts = np.full(len(rows), log_odds(np.array(teacher.prevalence)))
    shifts[: teacher.reads] = np.log(teacher.sincere_passes)
    scores[:, SARCASM] = sigmoid(outputs[:, SARCASM] + shifts)
    targets = labels.astype(float)
    targets[rows] = scores + teacher.label_share * np.nan_to_num(labels[rows] - scores)
    targets[:, SARCASM] = _at_even_odds(targets[:, SARCASM], teacher.prevalence)
    targets[:, np.isnan(labels).all(axis=0)] = np.nan
    return targets


def _at_even_odds(chances: Floats, prevalence: float) -> Floats:
    return sigmoid(log_odds(chances) - log_odds(np.array(prevalence)))
