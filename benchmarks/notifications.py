"""False alarms on a month of real traffic, and how soon planted spikes are told.

    deadpan replay RC_college_2021.zst RS_college_2021.zst --db college.db
    python -m benchmarks.notifications college.db 2021-11-01
    python -m benchmarks.notifications college.db 2021-11-01 --overlay 2021-12-19

The daemon's own `TrackWatch` looks at the database once a simulated minute. With `--overlay`, a
track of five posts a minute is made by laying stretches of a longer period over one another, each
with its own threads and authors and its own time of day, and spikes are planted in it.
"""

import argparse
import random
import tempfile
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from tabulate import tabulate

from deadpan.notifications.activity import DAY, Activity
from deadpan.notifications.outbox import TrackMemory
from deadpan.notifications.spikes import Conditions, Spike, TrackWatch
from deadpan.notifications.wording import describe
from deadpan.records import Verdict, format_time
from deadpan.store import Store, rows, totals
from deadpan.web.selection import parse_time

MONTH, HOUR = 30 * DAY, 3600
TRACK, POSTS_A_MINUTE = "busy", 5
SPIKE_HOURS = 4
#: Each kind of spike that triples some posts, and which those are.
TRIPLED: dict[str, Callable[[Verdict], object]] = {
    "all posts": lambda _: True,
    "negative posts": lambda post: post.polarity and post.polarity.intended < 0,
    "sarcastic posts": lambda post: post.sarcasm and post.sarcasm.flagged,
    "posts with a dysphemism": lambda post: any(t.kind == "dysphemism" for t in post.xphemisms),
}
ODDS = "the odds of negativity, in as many posts"

Dated = tuple[int, Verdict]


class _Undo(Exception):
    """Rolls a planted spike back."""


def watch(store: Store, track: str | None, start: int, end: int) -> Iterator[tuple[int, Spike]]:
    watching, memory = TrackWatch(Activity(store, track)), TrackMemory()
    for now in range(start, end + 1, 60):
        if spike := watching.check(now, now, memory, Conditions()):
            yield now, spike


def false_alarms(store: Store, track: str | None, start: int) -> None:
    alarms = [describe(spike) for _, spike in watch(store, track, start, start + MONTH)]
    for message in alarms:
        print(f"  {message.title}. {message.lines[0]}")
    [(posts,)] = store.query(
        "SELECT count(*) FROM verdicts WHERE status = 'scored' AND at >= ? AND at < ?",
        (start, start + MONTH),
    )
    weekly, topics = len(alarms) * 7 * DAY / MONTH, Counter(each.topic for each in alarms)
    print(f"{posts:,} posts in 30 days: {len(alarms)} messages, {weekly:.2f} a week", dict(topics))


def moved(post: Verdict, at: int, copy: str) -> Dated:
    return at, replace(
        post,
        id=f"{post.id}-{copy}",
        thread_id=f"{post.thread_id}-{copy}",
        author=post.author and f"{post.author}-{copy}",
        created_at=format_time(at),
        community=None,
        text=post.text[:20],
        tracks=[TRACK],
    )


def overlay(real: Store, start: int, end: int, rng: random.Random) -> list[Dated]:
    """A month from `start`. Layers begin on different days, and wrap round at `end`."""
    query = f"SELECT {rows.COLUMNS}, at FROM verdicts WHERE status = 'scored' AND NOT erased"
    found = real.query(f"{query} AND at >= ? AND at < ?", (start, end))
    posts, span = [(row[-1] - start, rows.from_row(row)) for row in found], end - start
    days = rng.sample(range(span // DAY), round(POSTS_A_MINUTE * span / 60 / len(posts)))
    layered = [
        moved(post, start + shifted, str(day))
        for day in days
        for at, post in posts
        if (shifted := (at + day * DAY) % span) < MONTH
    ]
    print(f"{len(days)} layers")
    return sorted(layered, key=lambda dated: dated[0])


class Planter:
    """Spikes begin after the first week, in hours that have 4.5 to 5.5 posts a minute."""

    def __init__(self, store: Store, posts: Sequence[Dated], rng: random.Random) -> None:
        self._store, self._posts, self._rng = store, posts, rng
        self._times = [at for at, _ in posts]

    def onsets(self, trials: int) -> list[int]:
        first, last = self._times[0] // 60 * 60, self._times[-1]
        fitting = [
            at
            for at in range(first + 7 * DAY, last - DAY, 660)
            if abs(len(self._between(at - HOUR // 2, at + HOUR // 2)) / 60 - POSTS_A_MINUTE) <= 0.5
        ]
        return self._rng.sample(fitting, trials)

    def minutes_to_tell(self, kind: str, onset: int) -> float:
        """Infinite if no message comes while the spike lasts."""
        end, minutes = onset + SPIKE_HOURS * HOUR, float("inf")
        with suppress(_Undo), self._store.transaction():
            if kind == ODDS:
                self._sour(onset, end)
            else:
                self._triple(TRIPLED[kind], onset, end)
            for now, _ in watch(self._store, TRACK, onset + 60, end):
                minutes = (now - onset) / 60
                break
            raise _Undo
        return minutes

    def _triple(self, has: Callable[[Verdict], object], start: int, end: int) -> None:
        """Add such posts from the same hours of the two days whose pace is most like this one's."""

        def pace(back: int) -> int:
            return len(self._between(start - back, start - back + HOUR // 2))

        days = range(DAY, 7 * DAY + 1, DAY)
        for back in sorted(days, key=lambda back: abs(pace(back) - pace(0)))[:2]:
            more = self._between(start - back, end - back)
            self._store.add(moved(post, at + back, f"+{back}")[1] for at, post in more if has(post))

    def _sour(self, start: int, end: int) -> None:
        query = "SELECT seq, intended < 0 FROM verdicts WHERE status = 'scored' AND at >= ?"
        found = self._store.query(f"{query} AND at < ?", (start, end))
        others = [seq for seq, negative in found if not negative]
        share = 1 - len(others) / len(found)
        turning = 3 * share / (1 + 2 * share) - share
        seqs = rows.as_json(self._rng.sample(others, round(turning * len(found))))
        with totals.reflagging(self._store.db.conn, seqs):
            self._store.db.execute(
                f"UPDATE verdicts SET intended = -1 WHERE seq {rows.AMONG}", [seqs]
            )

    def _between(self, start: int, end: int) -> Sequence[Dated]:
        return self._posts[bisect_left(self._times, start) : bisect_left(self._times, end)]


def planted_spikes(planter: Planter, posts: Sequence[Dated], trials: int) -> None:
    onsets, table = planter.onsets(trials), []
    for kind in (*TRIPLED, ODDS):
        has = TRIPLED.get(kind, TRIPLED["negative posts"])
        share = sum(bool(has(post)) for _, post in posts) / len(posts)
        minutes = sorted(planter.minutes_to_tell(kind, onset) for onset in onsets)
        told = [sum(each <= limit for each in minutes) for limit in (10, 60, 60 * SPIKE_HOURS)]
        table.append([kind, f"{share:.1%}", *told, minutes[trials // 2], minutes[-1]])
    limits = [f"Of {trials}, told in 10 min", "In 1 h", f"In {SPIKE_HOURS} h"]
    print(tabulate(table, ["Tripled", "Usual share", *limits, "Median min", "Slowest"], "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("database", type=Path, help="made by `deadpan replay --db`")
    parser.add_argument("start", type=parse_time, help="the first of 30 days")
    parser.add_argument("--overlay", type=parse_time, metavar="END")
    parser.add_argument("--trials", type=int, default=40)
    options, rng = parser.parse_args(), random.Random(0)
    with Store.open(options.database, read_only=True) as real:
        if not options.overlay:
            false_alarms(real, None, options.start)
            return
        posts = overlay(real, options.start, options.overlay, rng)
    with tempfile.TemporaryDirectory() as folder, Store.open(Path(folder, "db"), True) as store:
        for first in range(0, len(posts), 5000):
            store.add(post for _, post in posts[first : first + 5000])
        false_alarms(store, TRACK, options.start)
        planted_spikes(Planter(store, posts, rng), posts, options.trials)


if __name__ == "__main__":
    main()
