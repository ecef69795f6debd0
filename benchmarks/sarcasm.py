"""The model on people's labels and on everyday sentences: `python -m benchmarks.sarcasm DATA`."""

import tomllib
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import f1_score, roc_auc_score
from tabulate import tabulate

from benchmarks.replayed import replayed, scores_of, signs_of
from deadpan.models.training.sarcasm.grades import SENTIMENTS
from deadpan.models.training.sarcasm.reading import read_rows
from deadpan.records import Exchange

#: Under `sarcasm/`, each with the source to name if its rows name none.
SETS = {
    "UCC": ("ucc/test", None),
    "MultiPICo": ("multipico_en/dev", None),
    "EPIC": ("epic/all", None),
    "CSC": ("csc/all", None),
    "FigLang Reddit": ("figlang2020/reddit.test", "reddit"),
    "FigLang Twitter": ("figlang2020/twitter.test", "twitter"),
    "SARC": ("sarc/test", "reddit"),
}
#: Under `sentiment/`.
SENTIMENT_SETS = {"SemEval-2015 Task 11": "semeval2015_t11/train", "GoEmotions": "goemotions/test"}
EVERYDAY = Path(__file__).with_name("everyday.toml")


def sarcasm_row(path: Path, source: str | None, model: str) -> list[float]:
    """AUC, macro-F1 at even odds, and the share flagged of each class."""
    rows = read_rows(path)
    verdicts = replayed(
        [row.post._replace(source=source or row.post.source) for row in rows], model
    )
    labels, scores = np.array([bool(row.label) for row in rows]), scores_of(verdicts)
    flagged = np.array([bool(each.sarcasm and each.sarcasm.flagged) for each in verdicts])
    quality = roc_auc_score(labels, scores), f1_score(labels, scores >= 0.5, average="macro")
    return [*quality, flagged[labels].mean(), flagged[~labels].mean()]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default")
def main(data: Path, model: str) -> None:
    """Print a row for each set."""
    rows = [
        [title, *sarcasm_row(data / "sarcasm" / f"{name}.jsonl.gz", source, model)]
        for title, (name, source) in SETS.items()
    ]
    titles = "AUC", "Macro-F1", "Sarcasm flagged", "Others flagged"
    click.echo(tabulate(rows, titles, "github", floatfmt=".3f"))
    for title, name in SENTIMENT_SETS.items():
        posts = [row for row in read_rows(data / "sentiment" / f"{name}.jsonl.gz") if row.sentiment]
        signs = signs_of(replayed([row.post for row in posts], model))
        found = f1_score([SENTIMENTS.index(row.sentiment) for row in posts], signs, average="macro")
        click.echo(f"{title}: macro-F1 of the sign of intended {found:.3f}")
    for kind, texts in tomllib.loads(EVERYDAY.read_text(encoding="utf-8")).items():
        verdicts = replayed(list(map(Exchange, texts)), model)
        flagged = sum(each.sarcasm.flagged for each in verdicts)
        negative, _, positive = np.bincount(signs_of(verdicts).astype(int), minlength=3)
        click.echo(
            f"{kind}: of {len(texts)}, {flagged} flagged, {positive} positive, {negative} negative"
        )


if __name__ == "__main__":
    main()
