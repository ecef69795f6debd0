"""The tables that a training run prints."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import KFold
from tabulate import tabulate

from deadpan.models.sarcasm.batch import Floats, marker_of
from deadpan.models.sarcasm.features import SIDE_INPUTS, side_inputs
from deadpan.models.sarcasm.model import SarcasmModel
from deadpan.models.training.sarcasm import stacking
from deadpan.models.training.sarcasm.comparison import Comparison, compare
from deadpan.models.training.sarcasm.examples import labels_of
from deadpan.models.training.sarcasm.pipeline import Trained
from deadpan.models.training.sarcasm.reading import read_rows
from deadpan.models.training.sarcasm.recipe import Recipe, Test
from deadpan.models.training.sarcasm.stacking import Unseen
from deadpan.records import Exchange

_ABLATION_FOLDS = 5


def unseen_table(recipe: Recipe, trained: Trained, model: SarcasmModel) -> str:
    """Each member on examples that none saw, then the last stacker with each input left out."""
    unseen = trained.unseen
    hidden = set(map(marker_of, unseen.logits))
    rows = {name: logits for name, logits in unseen.logits.items() if name not in hidden}
    rows["model"] = trained.scores
    if stages := model.manifest.stages:
        rows = {name: rows[name] for name in rows if name in (*stages[-1].members, "model")}
        rows |= _ablations(recipe, unseen, stages[-1].members)
    labels = labels_of(unseen.examples)
    body = [
        [title, average_precision_score(labels, scores), roc_auc_score(labels, scores)]
        for title, scores in rows.items()
    ]
    titles = [f"On {len(labels)} unseen examples", "average precision", "AUC"]
    return tabulate(body, titles, "plain", floatfmt=".3f")


def _ablations(recipe: Recipe, unseen: Unseen, members: Sequence[str]) -> dict[str, Floats]:
    """Cross-validated scores of the stacker with no cascade, whole and without each input."""
    side = side_inputs(unseen.batch, recipe.reading.exact)
    inputs = np.column_stack([*[unseen.logits[name] for name in members], side])
    columns = [*members, *SIDE_INPUTS]
    hidden = set(map(marker_of, members))
    left_out: dict[str, Sequence[str]] = {
        "stacker, all inputs": [],
        **{f"without {name}": [name, marker_of(name)] for name in members if name not in hidden},
        "without polarity": ["divergence", "dimorphism"],
        "without side inputs": SIDE_INPUTS,
    }
    rows: dict[str, Floats] = {}
    for title, dropped in left_out.items():
        kept = inputs[:, [name not in dropped for name in columns]]
        count = len(set(members) - set(dropped))
        scores = rows[title] = np.zeros(len(kept))
        for seen, rest in KFold(_ABLATION_FOLDS, shuffle=True, random_state=0).split(kept):
            part = Unseen([unseen.examples[row] for row in seen], unseen.batch.take(seen), {})
            stacker = stacking.fit_stacker(recipe, recipe.stacking.kind, part, kept[seen], count)
            scores[rest] = stacker.probabilities(kept[rest], unseen.batch.take(rest).settings())
    return rows


def against(other: SarcasmModel, trained: Trained, data_set: str) -> Comparison | None:
    """Another model beside the trained one, if that set's unseen examples are of both kinds."""
    rows = [at for at, each in enumerate(trained.unseen.examples) if each.data_set == data_set]
    examples = [trained.unseen.examples[row] for row in rows]
    labels = labels_of(examples).astype(int)
    if len(set(labels.tolist())) < 2:
        return None
    judged = other.judge([Exchange(*example[:4]) for example in examples])
    return compare(labels, np.array([each.score for each, _ in judged]), trained.scores[rows])


def tests_table(tests: Sequence[Test], data: Path, model: SarcasmModel) -> str:
    """Macro-F1 at even odds, member by member, beside any published figure."""
    rows: dict[str, list[str]] = {}
    for test in tests:
        for name, found in _macro_f1(test, data, model).items():
            published = f"{test.published[name]:.3f}" if name in test.published else "-"
            rows.setdefault(name, [name]).extend([f"{found:.3f}", published])
    titles = [title for test in tests for title in (test.name, "published")]
    return tabulate(
        rows.values(), ["Macro-F1 on test sets", *titles], "plain", disable_numparse=True
    )


def _macro_f1(test: Test, data: Path, model: SarcasmModel) -> Mapping[str, float]:
    rows = read_rows(data / test.file)
    exchanges = [row.post._replace(source=test.source or row.post.source) for row in rows]
    opinions = [
        sarcasm.members | {"ensemble": sarcasm.score}
        for sarcasm, _ in model.judge(exchanges, every_member=True)
    ]
    labels = [bool(row.label) for row in rows]
    return {
        name: f1_score(labels, [each[name] >= 0.5 for each in opinions], average="macro")
        for name in opinions[0]
    }
