"""From a recipe and its examples to a model folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from sklearn.model_selection import StratifiedKFold

from deadpan.errors import DeadpanError
from deadpan.models.rates import MIN_EXAMPLES
from deadpan.models.sarcasm import first_stage, manifest
from deadpan.models.sarcasm.batch import SENTIMENTS, Floats
from deadpan.models.sarcasm.encoder import ENCODER, JUDGE
from deadpan.models.sarcasm.folders import drafted
from deadpan.models.sarcasm.members import MEMBERS
from deadpan.models.training.sarcasm import stacking
from deadpan.models.training.sarcasm.examples import Example, as_batch, labels_of, targets_of
from deadpan.models.training.sarcasm.parts import Parts
from deadpan.models.training.sarcasm.recipe import Recipe
from deadpan.models.training.sarcasm.stacking import Unseen
from deadpan.models.training.sarcasm.stages import Stages

RECIPE_FILE = "recipe.json"
#: The parts of each stage, the encoder first since the MLP reads it.
_PARTS = {"ensemble": (ENCODER, *MEMBERS), "judge": (JUDGE,)}


class Trained(NamedTuple):
    """What a run leaves for its report."""

    unseen: Unseen
    #: The finished model's score for each unseen example.
    scores: Floats


def train(recipe: Recipe, examples: Sequence[Example], output: Path, stages: Stages) -> Trained:
    """Write a model into `output`, which appears only once whole."""
    if recipe.folds > 1:
        learned = judged = [example for example in examples if example.labelled]
    else:
        learned = [example for example in examples if not example.held_out]
        judged = [example for example in examples if example.held_out]
    _check(recipe, learned, judged)
    parts = Parts(recipe, learned, stages)
    names = [first_stage.NAME, *[name for stage in recipe.stages for name in _PARTS[stage]]]
    unseen = _predict_unseen(recipe, judged, names, parts)

    known = np.isfinite(targets_of(learned)).sum(axis=0) > 0
    windows = {stage: parts.window(_PARTS[stage][0]) for stage in recipe.stages}
    scaling, later, scores = stacking.fit_cascade(recipe, unseen, windows, known)
    described = manifest.Manifest(
        manifest.FORMAT, scaling, later, recipe.reading, bool(known[SENTIMENTS].all())
    )
    calibration = stacking.fit_calibration(recipe, unseen.examples, scores.round(4))

    files = [path for name in names for path in parts.train(name).glob("[!.]*")]
    with drafted(output, files) as draft:
        described.save(draft)
        calibration.save(draft)
        (draft / RECIPE_FILE).write_bytes(msgspec.json.encode(recipe) + b"\n")
    return Trained(unseen, scores)


def _check(recipe: Recipe, learned: Sequence[Example], judged: Sequence[Example]) -> None:
    """Refuse at once what would otherwise fail after hours."""
    tuned = "judge" in recipe.stages or (recipe.stages and recipe.encoder.fine_tune)
    if recipe.folds > 1 and (tuned or recipe.teacher):
        raise DeadpanError(
            "A fine-tuned encoder has seen every fold. Set folds = 1 and hold examples out, or set "
            "fine_tune = false under [encoder], and have no teacher or judge."
        )
    for purpose, group in ("to learn from", learned), ("to choose the threshold on", judged):
        sarcastic = sum(example.sarcastic for example in group)
        ordinary = sum(example.labelled for example in group) - sarcastic
        if min(sarcastic, ordinary) < MIN_EXAMPLES:
            raise DeadpanError(
                f"There are {sarcastic} sarcastic and {ordinary} ordinary distinct "
                f"posts {purpose}, and at least {MIN_EXAMPLES} of each are needed. Label more."
            )


def _splits(
    recipe: Recipe, judged: Sequence[Example]
) -> Iterator[tuple[list[int] | None, list[Example]]]:
    """The rows to learn from, or None for all that are not held out; and what then to predict."""
    if recipe.folds == 1:
        yield None, list(judged)
        return
    folds = StratifiedKFold(recipe.folds, shuffle=True, random_state=0)
    for seen, unseen in folds.split(np.zeros(len(judged)), labels_of(judged)):
        yield seen.tolist(), [judged[row] for row in unseen]


def _predict_unseen(
    recipe: Recipe, judged: Sequence[Example], names: Sequence[str], parts: Parts
) -> Unseen:
    predicted: list[Example] = []
    logits = defaultdict(list)
    for seen, unseen in _splits(recipe, judged):
        predicted += unseen
        batch = as_batch(unseen, recipe.reading.by_source)
        for name in names:
            for member, column in parts.logits(name, parts.train(name, seen), batch).items():
                logits[member].append(column)
    columns = {member: np.concatenate(pieces) for member, pieces in logits.items()}
    return Unseen(predicted, as_batch(predicted, recipe.reading.by_source), columns)
