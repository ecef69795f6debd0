"""Measures what discovery costs, on the 2023 AskReddit corpus.

python benchmarks/discovery_cost.py DATA cycle  # the worker, over 100,000 new posts
python benchmarks/discovery_cost.py DATA size   # `lexicon discover`, and on ten times as much
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import Context, Polarity, Sarcasm, Verdict, Versions, format_time
from deadpan.store import Store

_CYCLE = """
import pathlib, sys, time
from deadpan.lexicon_updater.cycle import Discovery, LexiconDatabase, Store, run_cycle
folder = pathlib.Path(sys.argv[1])
database = LexiconDatabase(folder / "lexicon.db")
posts = run_cycle(Store.open(folder / "verdicts.db"), database, Discovery(), time.time())
size = database.path.stat().st_size >> 20
print(posts, "posts,", database.stats().waiting, "candidates,", size, "MB kept", file=sys.stderr)
"""


def measure(label: str, *arguments: object) -> None:
    """Run Python in a process of its own, on one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{label} failed.")
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{label}: {seconds:.0f} CPU-seconds, {megabytes:.0f} MB at most", flush=True)


def cycle(data: Path, folder: Path) -> None:
    """The verdicts have real tags. Their sarcasm, which a cycle does not read, is left at zero."""
    tagger = Tagger(Lexicon.builtin())
    rows = islice(read_rows(data / "corpus" / "reddit_2023_askreddit.jsonl.gz"), 100_000)
    with Store.open(folder / "verdicts.db") as store:
        while batch := list(islice(rows, 2000)):
            store.add(
                [
                    Verdict(
                        id=row["id"],
                        source="reddit",
                        thread_id=row["id"],
                        community=row["community"],
                        author=None,
                        created_at=format_time(row.get("created_utc") or 0),
                        status="scored",
                        text=row["text"],
                        context=Context([], True),
                        sarcasm=Sarcasm(0.0, False, False, {}),
                        polarity=Polarity(0.0, 0.0, 0.0, 0.0),
                        xphemisms=tagger.tag([row["text"]])[0],
                        versions=Versions("none", tagger.lexicon.version),
                    )
                    for row in batch
                ]
            )
    measure("One cycle", "-c", _CYCLE, folder)


def size(data: Path, folder: Path) -> None:
    """The file has too few posts for the larger run, so the 2015 news comments make up the rest."""
    names = "reddit_2023_askreddit", "reddit_2015_news_comments"
    rows = [
        json.dumps(row) for name in names for row in read_rows(data / "corpus" / f"{name}.jsonl.gz")
    ]
    for step in (10, 1):
        path = folder / f"every{step}.jsonl"
        path.write_text("\n".join(rows[:250_000:step]))
        measure(
            f"{250_000 // step:,} posts", "-m", "deadpan", "lexicon", "discover", path, "--json"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"cycle": cycle, "size": size}[sys.argv[2]](Path(sys.argv[1]), Path(scratch))
