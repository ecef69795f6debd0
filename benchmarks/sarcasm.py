"""The model card's figures, through `deadpan.replay`: `python benchmarks/sarcasm.py DATA`.

A post that replay does not score, such as one in another language, counts as scoring 0.
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import deadpan
from deadpan.models.training.sarcasm.examples import read_rows

REDDIT, TWITTER = "figlang2020/reddit.test", "figlang2020/twitter.test"
#: A title, a file, the source to name (None for none), and whether to keep the prior turns.
RUNS = [
    ("FigLang Reddit", REDDIT, None, True),
    ("  source named", REDDIT, "reddit", True),
    ("  no context", REDDIT, None, False),
    ("FigLang Twitter", TWITTER, None, True),
    ("  source named", TWITTER, "twitter", True),
    ("  no context", TWITTER, None, False),
    ("SARC", "sarc/test", "reddit", True),
    ("SPIRS", "spirs_partial/negatives_2019", "twitter", True),
    ("Ghosh 2017, bare", "ghosh2017/dev", None, False),
    ("MultiPICo, bare", "multipico_en/dev", None, False),
]


def measure(path: Path, source: str | None, context: bool, model: str) -> list[float]:
    """Macro-F1, AUC, the share flagged of each class, and the share settled early."""
    rows = read_rows(path)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "posts.jsonl"
        with file.open("w", encoding="utf-8") as lines:
            for number, (post, _) in enumerate(rows):
                turns = [turn for turn in (post.grandparent, post.parent) if turn and context]
                record = {"id": str(number), "response": post.response, "context": turns}
                print(json.dumps(record | ({"source": source} if source else {})), file=lines)
        found = {verdict.id: verdict.sarcasm for verdict in deadpan.replay(file, model=model)}
    judged = [found[str(number)] for number in range(len(rows))]
    labels = np.array([bool(label) for _, label in rows])
    scores = np.array([each.score if each else 0.0 for each in judged])
    flagged = np.array([bool(each and each.flagged) for each in judged])
    settled = float(np.mean([len(each.members) == 1 for each in judged if each]))
    if not labels.any():
        return [np.nan, np.nan, np.nan, flagged.mean(), settled]
    quality = f1_score(labels, scores >= 0.5, average="macro"), roc_auc_score(labels, scores)
    return [*quality, flagged[labels].mean(), flagged[~labels].mean(), settled]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default")
def main(data: Path, model: str) -> None:
    """Print a row for each test set."""
    titles = "macro-F1", "AUC", "caught", "false alarms", "settled"
    click.echo(" " * 18 + "".join(f"{title:>14}" for title in titles))
    for title, name, source, context in RUNS:
        figures = measure(data / "sarcasm" / f"{name}.jsonl.gz", source, context, model)
        click.echo(
            f"{title:18}" + "".join(f"{each:14.3f}" for each in figures).replace("nan", "  -")
        )


if __name__ == "__main__":
    main()
