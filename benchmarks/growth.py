"""Each command at one size and at ten times it: `python -m benchmarks.growth DATA`.

The posts are the first of the long set, and the model is `fast`. Labels and review decisions are
made up, and `notify` writes to a webhook on loopback. Figures are CPU seconds and peak megabytes,
start-up included.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from tabulate import tabulate

from benchmarks.questions import make_up_labels, measured
from tests.notifications.webhook import Webhook

_FAST = "--model=fast"
_TRACKS = "--track=classes=class OR classes OR course", "--track=all=source:reddit"
_LEXICON = "phrase,topic,tone,meaning\nacademic probation,school,4,failing\n"
#: Of the posts, one in so many is sampled and labelled.
_POSTS_A_LABEL = 12
#: The review decisions and the addresses to notify grow with the posts too.
_POSTS_A_DECISION = 5
_POSTS_AN_ADDRESS = 1000
_HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_inputs(data: Path, size: int, folder: Path) -> None:
    """For a process of its own, since a command's peak memory is never less than its parent's."""
    from benchmarks.daemon_speed import SETS, read_payloads

    payloads = read_payloads(sorted(data.glob(SETS["long"])))[:size]
    (folder / "posts.jsonl").write_bytes(b"".join(payload.raw + b"\n" for payload in payloads))
    some = [payload.post for payload in payloads[::_POSTS_A_LABEL] if not payload.post.status]
    rows = [{"id": post.id, "text": post.text, "label": "!" in post.text} for post in some]
    (folder / "labelled.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_decisions(size // _POSTS_A_DECISION, folder)


def write_decisions(count: int, folder: Path) -> None:
    """A lexicon database in which made-up phrases were added and rejected by turns."""
    from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
    from deadpan.lexicon_updater.review.decisions import Review
    from deadpan.lexicon_updater.review.history import SET, Slot, describe, record
    from deadpan.models.xphemisms.lexicon import Entry

    review = Review(LexiconDatabase(folder / FILE_NAME))
    with review.database.writing() as db:
        for number in range(count):
            entry = Entry(f"blorp {number}", "firing", "dismiss", 4.0, "added")
            if number % 2:
                record(db, describe("Rejected", [entry.key]), {Slot("rejection", *entry.key): SET})
            else:
                record(db, describe("Added", [entry.key]), review.listing(entry))


def first_page(database: Path) -> tuple[float, int]:
    """As `measured`, for a `serve` that is stopped once it has given its first page."""
    command = [sys.executable, "-m", "deadpan", "serve", database, "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline()
            if not (url := re.search(r"http://\S+", said)):
                raise click.ClickException(f"serve failed: {said}")
            _HTTP.open(url[0]).read()
        finally:
            process.terminate()
        used = os.wait4(process.pid, 0)[2]
    return used.ru_utime + used.ru_stime, used.ru_maxrss // 1024


def commands(size: int, folder: Path, hook: Webhook) -> Iterator[tuple[str, list[object]]]:
    """Each must have run before the next is asked for."""
    posts, labelled, db = (folder / name for name in ("posts.jsonl", "labelled.jsonl", "posts.db"))
    sheet, labels, lexicon = (folder / f"{name}.csv" for name in ("sample", "labels", "lexicon"))
    lexicon.write_text(_LEXICON)
    yield "replay --track", ["replay", posts, "--db", db, _FAST, "--workers=1", *_TRACKS]
    yield "serve, to its first page", ["serve", db]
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
    addresses = [f"--notify={hook.address}/{n}" for n in range(size // _POSTS_AN_ADDRESS)]
    yield "notify", ["notify", *addresses]
    here = f"--data-dir={folder}"
    yield "lexicon refused", ["lexicon", "refused", here]
    yield "lexicon history", ["lexicon", "history", here]
    yield "lexicon undo", ["lexicon", "undo", 1, here]
    yield "lexicon rollback 0", ["lexicon", "rollback", 0, here]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--posts",
    type=click.IntRange(_POSTS_AN_ADDRESS),
    default=5000,
    show_default=True,
    help="The smaller size.",
)
def main(data: Path, posts: int) -> None:
    """Print a row for each command."""
    sizes = posts, 10 * posts
    rows: dict[str, list[str]] = {}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder, Webhook() as hook:
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_inputs, data, size, Path(folder)).result()
            for name, arguments in commands(size, Path(folder), hook):
                serving = arguments[0] == "serve"
                seconds, megabytes = first_page(arguments[1]) if serving else measured(*arguments)
                rows.setdefault(name, [name]).append(f"{seconds:.1f} s, {megabytes} MB")
                click.echo(f"{size:,} posts: {name}, {rows[name][-1]}", err=True)
    headers = ["Command", *(f"{size:,} posts" for size in sizes)]
    click.echo(tabulate(rows.values(), headers, "github"))


if __name__ == "__main__":
    main()
