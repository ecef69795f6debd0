"""Each command at one size and at ten times it: `python -m benchmarks.growth DATA`.

The posts are the first of the long set, and the model is `fast`. Labels are made up. Figures are
CPU seconds and peak megabytes, start-up included.
"""

import json
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from tabulate import tabulate

from benchmarks.questions import make_up_labels, measured

_FAST = "--model=fast"
_TRACKS = "--track=classes=class OR classes OR course", "--track=all=source:reddit"
_LEXICON = "phrase,topic,tone,meaning\nacademic probation,school,4,failing\n"
#: Of the posts, one in so many is sampled and labelled.
_POSTS_A_LABEL = 12


def write_inputs(data: Path, size: int, folder: Path) -> None:
    """For a process of its own, since a command's peak memory is never less than its parent's."""
    from benchmarks.daemon_speed import SETS, read_payloads

    payloads = read_payloads(sorted(data.glob(SETS["long"])))[:size]
    (folder / "posts.jsonl").write_bytes(b"".join(payload.raw + b"\n" for payload in payloads))
    some = [payload.post for payload in payloads[::_POSTS_A_LABEL] if not payload.post.status]
    rows = [{"id": post.id, "text": post.text, "label": "!" in post.text} for post in some]
    (folder / "labelled.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def commands(size: int, folder: Path) -> Iterator[tuple[str, list[object]]]:
    """Each must have run before the next is asked for."""
    posts, labelled, db = (folder / name for name in ("posts.jsonl", "labelled.jsonl", "posts.db"))
    sheet, labels, lexicon = (folder / f"{name}.csv" for name in ("sample", "labels", "lexicon"))
    lexicon.write_text(_LEXICON)
    yield "replay --track", ["replay", posts, "--db", db, _FAST, "--workers=1", *_TRACKS]
    yield "report", ["report", db]
    yield "sample", ["sample", db, "--size", size // _POSTS_A_LABEL, "--seed=0", "--output", sheet]
    make_up_labels(sheet, labels)
    yield "estimate", ["estimate", db, "--by=community", "--labels", labels]
    yield "calibrate, on a sample", ["calibrate", db, _FAST]
    yield "compare --by community", ["compare", db, "--by=community"]
    yield "compare --by day", ["compare", db, "--by=day"]
    yield "subjects", ["subjects", db]
    yield "phrases", ["phrases", db]
    yield "phrases --phrase", ["phrases", db, "--phrase=pass away"]
    yield "export", ["export", db, "--output", folder / "parquet"]
    yield "export --format csv", ["export", db, "--format=csv", "--output", folder / "csv"]
    yield "rescore", ["rescore", db, _FAST, "--workers=1", "--lexicon", lexicon]
    yield "evaluate", ["evaluate", labelled, _FAST]
    yield "train, adapting", ["train", labelled, "--base=fast", "--output", folder / "model"]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--posts", default=5000, show_default=True, help="The smaller size.")
def main(data: Path, posts: int) -> None:
    """Print a row for each command."""
    sizes = posts, 10 * posts
    rows: dict[str, list[str]] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_inputs, data, size, Path(folder)).result()
            for name, arguments in commands(size, Path(folder)):
                seconds, megabytes = measured(*arguments)
                rows.setdefault(name, [name]).append(f"{seconds:.1f} s, {megabytes} MB")
                click.echo(f"{size:,} posts: {name}, {rows[name][-1]}", err=True)
    headers = ["Command", *(f"{size:,} posts" for size in sizes)]
    click.echo(tabulate(rows.values(), headers, "github"))


if __name__ == "__main__":
    main()
