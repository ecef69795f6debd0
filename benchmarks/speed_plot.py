"""Plots average precision on the unseen streams against speed, for our models and the peers."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure as Canvas
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.replayed import replayed, scores_of
from benchmarks.speed_peer import Peer
from benchmarks.streams import graded_streams
from deadpan.models.evaluation.measures import Figure, Scores, measure
from deadpan.models.text.preparation import as_typed, prepare
from deadpan.models.training.sarcasm.reading import read_rows
from deadpan.records import Exchange

#: Each model's row in the table of speeds.
MODELS = {"default": "replay", "fast": "replay --model fast"}
_TRAINING = "graded/train.jsonl.gz"
#: Every sarcastic post of the file, and others at random up to this many.
_TRAINING_POSTS = 5000
_COSTS = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)


def average_precisions(data: Path, peers: Mapping[str, Peer]) -> dict[str, Figure]:
    """Over all the streams together, by rows of the table of speeds."""
    posts, grades = zip(*[p for each in graded_streams(data).values() for p in each], strict=True)
    labels = np.array([grade.grade >= 2 for grade in grades], int)
    scores = {name: _peer_scores(peer, posts, data) for name, peer in peers.items()}
    scores |= {row: scores_of(replayed(posts, model)) for model, row in MODELS.items()}
    return {
        name: measure(labels, Scores(values, 0.5), labels.mean())["average_precision"]
        for name, values in scores.items()
    }


def _peer_scores(peer: Peer, posts: Sequence[Exchange], data: Path) -> np.ndarray:
    """The head's cost is chosen by cross-validation on its training posts."""
    outputs = peer.remembered(_replies(posts))
    if peer.fine_tuned:
        logits = outputs[:, 1] - outputs[:, 0] if outputs.shape[1] > 1 else outputs[:, 0]
        return np.asarray(1 / (1 + np.exp(-logits)))
    rows = read_rows(data / _TRAINING)
    random.Random(0).shuffle(rows)
    rows = sorted(rows, key=lambda row: not row.label)[:_TRAINING_POSTS]
    head = GridSearchCV(
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        {"logisticregression__C": _COSTS},
        scoring="average_precision",
    ).fit(peer.remembered(_replies([row.post for row in rows])), [row.label for row in rows])
    return np.asarray(head.predict_proba(outputs)[:, 1])


def _replies(posts: Sequence[Exchange]) -> list[str]:
    """As our models get them: with no marker, handle or link."""
    return [as_typed(prepare(post.response)) for post in posts]


def draw_accuracy_against_speed(
    rates: Mapping[str, Sequence[float]],
    precisions: Mapping[str, Figure],
    peers: Mapping[str, Peer],
    path: Path,
) -> None:
    """`rates` holds each row's speed on each set of posts. The bars are 95% intervals."""
    canvas = Canvas(figsize=(7, 4), layout="constrained")
    axes = canvas.subplots()
    ours = {row: f"Deadpan, {model}" for model, row in MODELS.items()}
    for name, figure in precisions.items():
        value, low, high = np.array([figure.value, figure.low, figure.high], float)
        point, colour = (geometric_mean(rates[name]), value), "#c2410c" if name in ours else "#555"
        axes.errorbar(*point, [[value - low], [high - value]], fmt="o", color=colour, capsize=3)
        label = ours.get(name) or f"{name}, {'fine-tuned' if peers[name].fine_tuned else 'frozen'}"
        axes.annotate(label, point, xytext=(8, -3), textcoords="offset points", color=colour)
    axes.margins(x=0.35, y=0.1)
    axes.set(
        xscale="log",
        xlabel="Posts per CPU-second",
        ylabel="Average precision on unseen streams",
    )
    axes.set_ylim(bottom=0)
    canvas.savefig(path, dpi=120)
