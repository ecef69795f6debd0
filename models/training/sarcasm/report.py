"""The tables that a training run prints."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import KFold

from deadpan.models.sarcasm.batch import Floats
from deadpan.models.sarcasm.features import SIDE_INPUTS, side_inputs
from deadpan.models.sarcasm.model import SarcasmModel
from deadpan.models.training.sarcasm import stacking
from deadpan.models.training.sarcasm.examples import labels_of, read_rows
from deadpan.models.training.sarcasm.pipeline import Trained, Unseen
from deadpan.models.training.sarcasm.recipe import Recipe, Test

_ABLATION_FOLDS = 5


def unseen_table(recipe: Recipe, trained: Trained, model: SarcasmModel) -> str:
    """Each set's AUC on examples that no member saw: by member, and with each input left out."""
    unseen = trained.unseen
    rows = unseen.logits | {"model": trained.scores}
    if ensemble := model.manifest.ensemble:
        rows |= _ablations(recipe, unseen, ensemble.members)
    names = np.array([example.data_set for example in unseen.examples])
    labels = labels_of(unseen.examples)
    sets = [name for name in dict.fromkeys(names.tolist()) if labels[names == name].std()]
    body = [
        [title, *[f"{roc_auc_score(labels[names == n], scores[names == n]):.3f}" for n in sets]]
        for title, scores in rows.items()
    ]
    return _table([["AUC on unseen examples", *sets], *body])


def _ablations(recipe: Recipe, unseen: Unseen, members: Sequence[str]) -> dict[str, Floats]:
    """Cross-validated scores of the stacker with no cascade, whole and without each input."""
    side = side_inputs(unseen.batch, recipe.reading.exact)
    inputs = np.column_stack([*[unseen.logits[name] for name in members], side])
    columns = [*members, *SIDE_INPUTS]
    settings, labels = unseen.batch.settings(), labels_of(unseen.examples)
    weights = stacking.stacker_weights(recipe, unseen.examples)
    left_out: dict[str, Sequence[str]] = {
        "stacker, all inputs": [],
        **{f"  without {name}": [name] for name in members},
        "  without polarity": ["divergence", "dimorphism"],
        "  without side inputs": SIDE_INPUTS,
    }
    fit = stacking.FITTERS[recipe.stacking.kind]
    rows: dict[str, Floats] = {}
    for title, dropped in left_out.items():
        kept = inputs[:, [name not in dropped for name in columns]]
        count = len(set(members) - set(dropped))
        scores = rows[title] = np.zeros(len(labels))
        for seen, rest in KFold(_ABLATION_FOLDS, shuffle=True, random_state=0).split(kept):
            stacker = fit(kept[seen], count, settings[seen], labels[seen], weights[seen])
            scores[rest] = stacker.probabilities(kept[rest], settings[rest])
    return rows


def tests_table(tests: Sequence[Test], data: Path, model: SarcasmModel) -> str:
    """Macro-F1 at even odds, member by member, beside any published figure."""
    rows: dict[str, list[str]] = {}
    for test in tests:
        for name, found in _macro_f1(test, data, model).items():
            published = f"{test.published[name]:.3f}" if name in test.published else "-"
            rows.setdefault(name, [name]).extend([f"{found:.3f}", published])
    titles = [title for test in tests for title in (test.name, "paper")]
    return _table([["Macro-F1 on test sets", *titles], *rows.values()])


def _macro_f1(test: Test, data: Path, model: SarcasmModel) -> Mapping[str, float]:
    rows = read_rows(data / test.file)
    exchanges = [post._replace(source=test.source or post.source) for post, _ in rows]
    opinions = [
        sarcasm.members | {"ensemble": sarcasm.score}
        for sarcasm, _ in model.judge(exchanges, every_member=True)
    ]
    labels = [bool(label) for _, label in rows]
    return {
        name: f1_score(labels, [each[name] >= 0.5 for each in opinions], average="macro")
        for name in opinions[0]
    }


def _table(rows: Sequence[Iterable[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if at else cell.ljust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
