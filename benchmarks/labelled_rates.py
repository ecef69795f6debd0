"""How often `estimate`'s interval holds the truth: `python -m benchmarks.labelled_rates DATA`.

Each model-labelled stream stands for an archive 50 times its size, so that the finite population
correction does not flatter it. Samples are drawn as `sample` draws them, and labelled with the
stream's own grades. Width is set beside that of Wilson's interval on a plain random sample.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from scipy import stats
from tabulate import tabulate

from benchmarks.replayed import replayed
from benchmarks.streams import graded_streams
from deadpan.analysis import design
from deadpan.analysis.posts import Column
from deadpan.analysis.samples import FEWEST_LABELS
from deadpan.models.training.sarcasm.reading import read_rows

COPIES = 50
DEVELOPMENT = {"Tweets, development": "tweets", "Reddit, development": "reddit"}


def streams(data: Path, model: str, test: bool) -> Iterator[tuple[str, Column, Column]]:
    """Each stream's name, scores and labels."""
    labelled = {
        title: [(row.post, row.label) for row in read_rows(data / f"graded/{name}.dev.jsonl.gz")]
        for title, name in DEVELOPMENT.items()
    }
    for title, pairs in (graded_streams(data) if test else {}).items():
        labelled[title] = [(post, grade.grade >= 2) for post, grade in pairs]
    for title, posts in labelled.items():
        verdicts = replayed([post for post, _ in posts], model)
        pairs = [(v.sarcasm, label) for v, (_, label) in zip(verdicts, posts, strict=True)]
        scored = [(found.score + found.marker, label) for found, label in pairs if found]
        yield title, *np.array(scored, float).T


def measure(scores: Column, labels: Column, size: int, trials: int) -> dict[str, float]:
    """For the whole, and for a random fifth of the stream taken as a group."""
    chance = np.random.default_rng(0)
    group = np.tile(chance.random(len(scores)) < 0.2, COPIES)
    scores, labels = np.tile(scores, COPIES), np.tile(labels, COPIES)
    members, first = zip(*design.draw(scores, size, chance), strict=True)
    populations, sizes = (np.array(list(map(len, each))) for each in (members, first))
    strata = np.repeat(np.arange(len(sizes)), sizes)
    whole, in_group = [], []
    for _ in range(trials):
        parts = zip(members, sizes, strict=True)
        drawn = np.concatenate([chance.choice(each, n, replace=False) for each, n in parts])
        whole.append(design.rate(populations, strata, labels[drawn]))
        if group[drawn].sum() >= FEWEST_LABELS:
            in_group.append(design.rate(populations, strata, labels[drawn], group[drawn]))
    truth = labels.mean()
    plain = sum(
        stats.binom.pmf(k, size, truth)
        * np.diff(stats.binomtest(k, size).proportion_ci(method="wilson"))[0]
        for k in range(size + 1)
    )
    return {
        "Rate": truth,
        "Mean estimate": float(np.mean([each.value for each in whole])),
        "Holds": float(np.mean([low <= truth <= high for _, low, high in whole])),
        "Width": float(np.mean([high - low for _, low, high in whole]) / plain),
        "Holds, group": float(np.mean([a <= labels[group].mean() <= b for _, a, b in in_group])),
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="default")
@click.option("--size", default=400)
@click.option("--trials", default=2000)
@click.option("--test/--no-test", default=True, help="Include the streams that are for testing.")
def main(data: Path, model: str, size: int, trials: int, test: bool) -> None:
    """Print a row for each stream, with the coverage under useless and reversed scores too."""
    rows = []
    for title, scores, labels in streams(data, model, test):
        wrong = {"useless": np.random.default_rng(1).permutation(scores), "reversed": -scores}
        row = {"Stream": title, "Posts": len(labels), **measure(scores, labels, size, trials)}
        for name, worse in wrong.items():
            row[f"Holds, {name}"] = measure(worse, labels, size, trials)["Holds"]
        rows.append(row)
    click.echo(tabulate(rows, "keys", "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
