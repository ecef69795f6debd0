"""From a recipe and its examples to a model folder."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.model_selection import StratifiedKFold

from deadpan.errors import DeadpanError
from deadpan.models.rates import MIN_EXAMPLES
from deadpan.models.sarcasm import first_stage, manifest
from deadpan.models.sarcasm.batch import Batch, Floats
from deadpan.models.sarcasm.features import side_inputs
from deadpan.models.sarcasm.members import MEMBERS
from deadpan.models.training.sarcasm import ordinary, stacking
from deadpan.models.training.sarcasm.examples import Example, Samples, as_batch, labels_of
from deadpan.models.training.sarcasm.parts import Parts
from deadpan.models.training.sarcasm.recipe import Recipe
from deadpan.models.training.sarcasm.stages import Stages

RECIPE_FILE = "recipe.json"


class Unseen(NamedTuple):
    """Predictions for examples that the predictors never saw.

    Posts often come with no source, so every other example has its source guessed.
    """

    examples: list[Example]
    batch: Batch
    logits: dict[str, Floats]


class Trained(NamedTuple):
    """What a run leaves for its report."""

    unseen: Unseen
    #: The finished model's score for each unseen example.
    scores: Floats


def train(
    recipe: Recipe,
    examples: Sequence[Example],
    output: Path,
    stages: Stages,
    samples: Samples,
    base: Path | None,
) -> Trained:
    """Write a model into `output`, which appears only once whole.

    `base` is a model that lends its encoder.
    """
    learned = [example for example in examples if recipe.folds > 1 or not example.held_out]
    _check(recipe, examples, learned, base)
    parts = Parts(recipe, learned, samples.forum_posts, stages, base)
    names = [first_stage.NAME, *(MEMBERS if recipe.ensemble else ())]
    unseen = _predict_unseen(recipe, examples, names, parts, stages)
    described, scores = _stack(recipe, unseen)
    calibration = stacking.fit_calibration(recipe, unseen.examples, scores.round(4))

    files = [path for name in names for path in parts.train(name, learned).glob("[!.]*")]
    draft = output.with_name(f".{output.name}.part")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    for path in files + (parts.shared_files() if recipe.ensemble else []):
        shutil.copy(path, draft)
    described.save(draft)
    calibration.save(draft)
    if samples.ordinary_replies:
        ordinary.damp_replies(draft, samples.ordinary_replies, recipe.false_alarm_rate)
    if samples.ordinary_stream:
        ordinary.measure_false_alarms(draft, samples.ordinary_stream)
    (draft / RECIPE_FILE).write_bytes(msgspec.json.encode(recipe) + b"\n")
    draft.replace(output)
    return Trained(unseen, scores)


def _check(
    recipe: Recipe, examples: Sequence[Example], learned: Sequence[Example], base: Path | None
) -> None:
    """Refuse at once what would otherwise fail after hours."""
    if recipe.folds > 1 and recipe.ensemble and recipe.encoder.fine_tune and not base:
        raise DeadpanError(
            "A fine-tuned encoder has seen every fold. Set folds = 1 and hold examples out, or set "
            "fine_tune = false under [encoder]."
        )
    judged = [example for example in examples if recipe.folds > 1 or example.held_out]
    calibrating = [each.name for each in recipe.data if each.calibrates]
    groups = {"to learn from": learned} | {
        f"of {name} to choose the threshold on": [each for each in judged if each.data_set == name]
        for name in calibrating or [each.name for each in recipe.data]
    }
    for purpose, group in groups.items():
        sarcastic = sum(example.label for example in group)
        if min(sarcastic, len(group) - sarcastic) < MIN_EXAMPLES:
            raise DeadpanError(
                f"There are {sarcastic} sarcastic and {len(group) - sarcastic} ordinary distinct "
                f"posts {purpose}, and at least {MIN_EXAMPLES} of each are needed. Label more."
            )


def _splits(
    recipe: Recipe, examples: Sequence[Example]
) -> Iterator[tuple[list[Example], list[Example]]]:
    """What to learn from, and what then to predict."""
    if recipe.folds == 1:
        yield [e for e in examples if not e.held_out], [e for e in examples if e.held_out]
        return
    folds = StratifiedKFold(recipe.folds, shuffle=True, random_state=0)
    for seen, unseen in folds.split(np.zeros(len(examples)), labels_of(examples)):
        yield [examples[row] for row in seen], [examples[row] for row in unseen]


def _predict_unseen(
    recipe: Recipe, examples: Sequence[Example], names: Sequence[str], parts: Parts, stages: Stages
) -> Unseen:
    predicted: list[Example] = []
    tweet = []
    logits: dict[str, list[Floats]] = {name: [] for name in names}
    for seen, unseen in _splits(recipe, examples):
        predicted += unseen
        batch = as_batch(unseen)
        batch.tweet[1::2] = np.nan
        guesser = parts.train(first_stage.NAME, seen)
        batch, first = first_stage.FirstStage(guesser).read(batch)
        tweet.append(batch.tweet)
        logits[first_stage.NAME].append(first)
        for name in names[1:]:
            member = parts.train(name, seen)
            logits[name].append(_remembered(stages, parts, name, member, batch))
    batch = as_batch(predicted)._replace(tweet=np.concatenate(tweet))
    return Unseen(predicted, batch, {name: np.concatenate(logits[name]) for name in names})


def _remembered(stages: Stages, parts: Parts, name: str, member: Path, batch: Batch) -> Floats:
    folder = stages.run(
        f"{name}-predictions",
        [member.name, batch[:3], batch.tweet.tobytes()],
        lambda folder: np.save(folder / "logits.npy", parts.logits(name, member, batch)),
    )
    logits: Floats = np.load(folder / "logits.npy")
    return logits


def _stack(recipe: Recipe, unseen: Unseen) -> tuple[manifest.Manifest, Floats]:
    """Fit both stages' stackers, and give the cascade's scores."""
    settings, labels = unseen.batch.settings(), labels_of(unseen.examples)
    weights = stacking.stacker_weights(recipe, unseen.examples)
    first = unseen.logits[first_stage.NAME][:, None]
    scaling = stacking.fit_logistic(first, 1, settings, labels, weights)
    scores = scaling.probabilities(first, settings)
    if not recipe.ensemble:
        return manifest.Manifest(manifest.FORMAT, scaling), scores
    members = (*MEMBERS, first_stage.NAME) if recipe.stacking.reads_first_stage else MEMBERS
    side = side_inputs(unseen.batch, recipe.reading.exact)
    inputs = np.column_stack([*[unseen.logits[name] for name in members], side])
    stacker = stacking.FITTERS[recipe.stacking.kind](
        inputs, len(members), settings, labels, weights
    )
    ensemble = manifest.Ensemble(
        members, stacker, recipe.reading, recipe.encoder.max_tokens, recipe.stacking.unsettled
    )
    scores = np.where(ensemble.leaves_open(scores), stacker.probabilities(inputs, settings), scores)
    return manifest.Manifest(manifest.FORMAT, scaling, ensemble), scores
