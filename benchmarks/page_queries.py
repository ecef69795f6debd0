"""Time the page, under every filter, and the report, on a million made-up verdicts.

    python benchmarks/page_queries.py FOLDER [--posts N] [--shape '30 days']

The databases are built in FOLDER once and then reused. Figures are CPU milliseconds, the best of
three: for the whole page with its HTML, and for its slowest query.
"""

import argparse
import itertools
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from deadpan.models.rates import Calibration
from deadpan.records import Context, Polarity, Sarcasm, Verdict, Versions, Xphemism, format_time
from deadpan.store import Store
from deadpan.web.pages import Pages
from deadpan.web.report import report
from deadpan.web.selection import Selection

START = 1_600_000_000
#: Seconds spanned, and communities: a firehose, a month of a daemon, an archive.
SHAPES = {"3 hours": (3 * 3600, 20_000), "30 days": (30 * 86_400, 500), "10 years": (315e6, 20)}
TAGS_A_POST = 0.2
FILTERS: tuple[dict[str, str], ...] = (
    {},
    {"source": "twitter"},
    {"source": "mastodon", "show": "all"},
    {"community": "c0"},
    {"community": "c0", "source": "mastodon", "show": "all"},
    {"community": "C19", "show": "sarcasm"},
    {"community": "absent", "show": "all"},
    {"topic": "topic0"},
    {"topic": "topic17", "community": "c19", "show": "sarcasm"},
    {"kind": "neutral"},
    {"kind": "dysphemism", "source": "reddit"},
    {"phrase": "phrase 0"},
    {"phrase": "phrase 1499", "community": "c3"},
    {"phrase": "absent"},
    {"track": "large"},
    {"track": "small", "show": "notable"},
    {"track": "large", "kind": "dysphemism", "sentiment": "negative"},
    # The first word is in nine posts of ten, and the last in about fifty.
    *({"q": q} for q in ("w0", "w10", "w200", "w40000", "absent", "w5 w300", "w7 OR w900 -w1")),
    {"q": '"w3 w8"'},
    {"q": "w2", "source": "mastodon"},
    {"q": "w50", "track": "small", "show": "sarcasm"},
)


def made_up(posts: int, span: float, communities: int) -> Iterator[Verdict]:
    """Communities, words and 1,500 phrases follow Zipf's law; about 7% of posts are flagged."""
    chance = random.Random(0)

    def zipf(size: int) -> Iterator[int]:
        return iter(chance.choices(range(size), [1 / (n + 1) for n in range(size)], k=posts))

    community, phrase = zipf(communities), zipf(1500)
    words = [f"w{n}" for n in range(50_000)]
    commonness = list(itertools.accumulate(1 / (n + 1) for n in range(len(words))))
    for n in range(posts):
        tags = []
        while chance.random() < TAGS_A_POST / (1 + TAGS_A_POST):
            p = next(phrase)
            kind: Any = ("neutral", "euphemism", "dysphemism")[p % 3]
            tags.append(Xphemism(0, 4, "Some", f"phrase {p}", f"topic{p % 18}", kind, "sense", 0.9))
        score = round(chance.random() ** 3, 4)
        yield Verdict(
            f"t1_{n:x}",
            "mastodon" if n == 7 else "twitter" if n % 5 == 0 else "reddit",
            f"t3_{n // 30:x}",
            f"c{next(community)}",
            f"{chance.getrandbits(48):012x}",
            format_time(START + span * n / posts),
            "scored",
            " ".join(chance.choices(words, cum_weights=commonness, k=25)),
            Context([f"t1_{max(n - 2, 0):x}", f"t1_{max(n - 1, 0):x}"], True),
            Sarcasm(score, score >= 0.8 or n % 300 == 0, n % 300 == 0, {"svm": score}),
            Polarity(0.5, 5, 5, chance.choice((-0.5, 0, 0.5))),
            tags,
            Versions("model", "lexicon"),
            tracks=["small"] if n % 100 == 0 else ["large"],
        )


def build(path: Path, verdicts: Iterator[Verdict]) -> None:
    """Store the verdicts, and say what that cost."""
    spent = 0.0
    with Store.open(path.with_suffix(".part"), keep_forever=True) as store:
        store.note_calibration("model", Calibration(0.8, 0.5, 0.05, 1000, 1000))
        while batch := list(itertools.islice(verdicts, 512)):
            began = time.process_time()
            store.add(batch)
            spent += time.process_time() - began
        posts = len(store)
    size = store.path.replace(path).stat().st_size
    print(f"  stored at {1e6 * spent / posts:.0f} µs and {size / posts:.0f} bytes a post")


def timed(work: Callable[..., Any], spent: list[float]) -> Callable[..., Any]:
    """`work`, noting the milliseconds of each call."""

    def call(*arguments: Any) -> Any:
        began = time.process_time()
        result = work(*arguments)
        spent.append(1000 * (time.process_time() - began))
        return result

    return call


def measure(work: Callable[..., Any], *arguments: Any) -> tuple[float, float]:
    """The whole, and the slowest query."""
    runs = []
    for _ in range(3):
        whole: list[float] = []
        queries: list[float] = []
        with patch.object(Store, "query", timed(Store.query, queries)):
            timed(work, whole)(*arguments)
        runs.append((whole[0], max(queries)))
    return min(runs)


def main() -> None:
    """Print a table for each shape."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--posts", type=int, default=1_000_000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    arguments = parser.parse_args()
    for shape in arguments.shape or SHAPES:
        span, communities = SHAPES[shape]
        print(f"{arguments.posts:,} verdicts over {shape}, in {communities:,} communities")
        path = arguments.folder / f"{arguments.posts}-{communities}.db"
        if not path.exists():
            build(path, made_up(arguments.posts, span, communities))
        periods = {
            "all": {"range": "all"},
            "a tenth": {
                "from": format_time(START + span / 3),
                "to": format_time(START + span * 0.433),
            },
        }
        print("    page  query")
        for (name, period), facets in itertools.product(periods.items(), FILTERS):
            selection = Selection.parse({**period, **facets})
            whole, slowest = measure(Pages(path, None).home, selection)
            print(f"  {whole:6.0f} {slowest:6.0f}  {name} {facets or ''}")
        print("  {:6.0f} {:6.0f}  report".format(*measure(report, path, Selection())))


if __name__ == "__main__":
    main()
