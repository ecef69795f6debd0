"""How often `compare` finds a difference that is not there.

    python -m benchmarks.random_halves DATABASE...

Each trial deals a database's threads at random into two groups. A finding of any kind, in any
measure, topic or phrase, is false. The last column is for a test that ignores threads, and the
number of tests, on the five shares of posts alone.
"""

from pathlib import Path

import click
import numpy as np
from scipy import stats
from tabulate import tabulate

from deadpan.analysis.comparing import compare
from deadpan.analysis.comparison import MEASURES
from deadpan.analysis.posts import Posts, Tags
from deadpan.analysis.scope import Scope
from deadpan.store import Store


def trial(posts: Posts, tags: Tags, share: float, seed: int) -> dict[str, bool]:
    chosen = (np.random.default_rng(seed).random(posts.thread.max() + 1) < share)[posts.thread]
    groups = {"one": np.flatnonzero(chosen), "other": np.flatnonzero(~chosen)}
    found = compare(posts, tags, "half", groups)
    raw = any(each.differs for each in found.differences)
    adjusted = any(each.adjusted_differs for each in found.differences)
    counts = [(level.count, level.posts - level.count) for level in found.levels if not level.topic]
    tables = np.reshape(counts, (len(MEASURES), 2, 2))
    return {
        "Any finding": raw or adjusted or bool(found.phrases),
        "Raw": raw,
        "Adjusted": adjusted,
        "Phrases": bool(found.phrases),
        "Plain χ²": any(stats.chi2_contingency(each).pvalue < 0.05 for each in tables),
    }


@click.command()
@click.argument("databases", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--trials", default=1000)
@click.option("--share", default=0.5, help="Of the threads, in the first group.")
def main(databases: tuple[Path, ...], trials: int, share: float) -> None:
    """Print the share of trials with a false finding."""
    rows = []
    for database in databases:
        with Store.open(database, read_only=True) as store:
            posts = Posts.read(store, Scope())
            tags = posts.tags(store)
        found = [trial(posts, tags, share, seed) for seed in range(trials)]
        shares = {name: np.mean([each[name] for each in found]) for name in found[0]}
        rows.append({"Database": database.name, "Posts": len(posts), **shares})
    click.echo(tabulate(rows, "keys", "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
