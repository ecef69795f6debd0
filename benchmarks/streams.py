"""The model on streams that training never saw: `python -m benchmarks.streams DATA`.

The posts were drawn at random and model-labelled, blind to any score. Markers play no part.
"""

from pathlib import Path

import click
import numpy as np
from sklearn.metrics import f1_score
from tabulate import tabulate

import deadpan
from benchmarks.replayed import replayed, scores_of, signs_of
from deadpan.cli.train import read_archive
from deadpan.models.evaluation.measures import Scores, measure
from deadpan.models.training.sarcasm.grades import SENTIMENTS, Grade, key_of, shipped_grades
from deadpan.models.training.sarcasm.reading import read_rows
from deadpan.records import Exchange

STREAMS = {
    "Reddit on Trump, to 2024": (read_rows, "replies/reddit_mtcsd.jsonl.gz"),
    "All of Reddit, 2006": (read_archive, "threads/reddit_2006q1"),
    "All of Reddit, 2019": (read_archive, "formats/pushshift_comments/RC_2019-10.ndjson"),
    "Tweets on COVID, 2020": (read_rows, "replies/twitter_covid2020_comp90042.jsonl.gz"),
    "YouTube news, 2026": (read_rows, "replies/youtube_news2026.jsonl.gz"),
}


def graded_streams(data: Path) -> dict[str, list[tuple[Exchange, Grade]]]:
    """The test posts of each stream."""
    grades = {key: grade for key, grade in shipped_grades().items() if grade.draw == "test"}
    return {
        title: [
            (row.post, grades.pop(key))
            for row in read(data / name)
            if (key := key_of(row.post)) in grades
        ]
        for title, (read, name) in STREAMS.items()
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default")
def main(data: Path, model: str) -> None:
    """Print a row for each stream, and one for all together."""
    analyzer = deadpan.Analyzer(model)
    threshold = analyzer.engine.model.calibration.threshold
    streams = {
        title: list(
            zip(replayed([post for post, _ in pairs], model), [g for _, g in pairs], strict=True)
        )
        for title, pairs in graded_streams(data).items()
    }
    rows, errors = [], []
    for title, pairs in (streams | {"All": [p for each in streams.values() for p in each]}).items():
        verdicts, grades = zip(*pairs, strict=True)
        labels = np.array([grade.grade >= 2 for grade in grades], int)
        figures = measure(labels, Scores(scores_of(verdicts), threshold), labels.mean())
        rate, low, high = analyzer.sarcasm_rate(verdicts)
        errors.append(abs(rate - labels.mean()))
        meant = [SENTIMENTS.index(grade.sentiment) for grade in grades]
        ap = figures["average_precision"]
        rows.append(
            {
                "Stream": title,
                "Posts": len(labels),
                "Average precision": f"{ap.value:.3f} ({ap.low:.2f}-{ap.high:.2f})",
                "AUC": figures["auc"].value,
                "Flags right": figures["flagged_precision"].value,
                "Sarcasm found": figures["flagged_recall"].value,
                "Graded rate": f"{labels.mean():.1%}",
                "Estimate": f"{rate:.1%} ({low:.1%}-{high:.1%})",
                "Sentiment F1": f1_score(meant, signs_of(verdicts), average="macro"),
            }
        )
    click.echo(tabulate(rows, "keys", "github", floatfmt=".3f"))
    click.echo(f"The estimate is off by {100 * np.mean(errors[:-1]):.2f} points on average.")


if __name__ == "__main__":
    main()
