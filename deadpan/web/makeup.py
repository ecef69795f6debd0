"""What the charts must allow for: posts that come in threads, and a mix of posts that changes.

The stored totals know of neither. So a bounded number of posts is read, in runs across the window,
along with the threads of the flagged ones.
"""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np

from deadpan.analysis import mix
from deadpan.analysis.posts import KIND, KINDS, Coded, Column
from deadpan.store import Store
from deadpan.store.rows import READABLE
from deadpan.web.asking import DURING, Asking
from deadpan.web.periods import Window
from deadpan.web.selection import FACETS, POST_FACETS, Selection

_RUNS, _POSTS_A_RUN = 8, 1500
#: With fewer pairs of posts from one thread, their likeness is unknown, and the worst is assumed.
_FEWEST_PAIRS = 100
_FEWEST_IN_A_HALF = 200
_THREAD = "source || ' ' || thread_id"


class Makeup(Asking):
    """`scored` is the number of posts in each of the window's periods."""

    def __init__(
        self, store: Store, selection: Selection, window: Window, scored: Sequence[int]
    ) -> None:
        super().__init__(store, selection, window)
        flagged = f"verdicts AS t INDEXED BY verdicts_flagged WHERE flagged = 1 AND {DURING}"
        flagged += f" {self._matching(POST_FACETS)}"
        if selection.by_tag:
            flagged = f"""verdicts WHERE seq IN (SELECT seq FROM tags AS t NOT INDEXED
                WHERE flagged AND {DURING} {self._matching(FACETS)})"""
        at, threads, self._communities = self._columns(
            ["at", _THREAD, "coalesce(community, '')"], flagged
        )
        self._at, self._threads = at, _coded(threads).codes
        runs = [self._run(*each) for each in _runs(window, scored)]
        self._posts = [np.concatenate(column) for column in zip(*runs, strict=True)]
        self._share = self._share_of_pairs() if runs else 0.0

    def effect(self, period: tuple[int, int] | None = None, community: str | None = None) -> float:
        """The design effect of the flagged share: 1 + ρ × a post's fellows in its thread.

        Threads' sizes are not stored. But a flagged post has, on average, p + ρ(1 - p) flagged
        fellows for each fellow, so the flagged posts alone give their number.
        """
        chosen = np.ones(len(self._at), bool)
        if period:
            chosen = (self._at >= period[0]) & (self._at < period[1])
        if community:
            chosen = self._communities == community
        sizes = np.bincount(self._threads[chosen]) if chosen.any() else np.ones(1)
        return 1 + self._share * float(sizes @ (sizes - 1) / sizes.sum())

    def changes(self) -> list[str]:
        """How the later half of the posts differs from the earlier, if it plainly does."""
        if not self._posts or len(self._posts[0]) < 2 * _FEWEST_IN_A_HALF:
            return []
        _, _, at, length, kind, *origins = self._posts
        classes = [Coded(kind, list(KINDS)), *(mix.origin(_coded(each)) for each in origins)]
        earlier, later = np.array_split(np.argsort(at, kind="stable"), 2)
        return mix.contrasts(mix.Traits(length, classes), later, earlier)

    def _share_of_pairs(self) -> float:
        """ρ / (p + ρ(1 - p)): how much of flagged posts' meeting in threads is not by chance."""
        threads, flagged = _coded(self._posts[0]).codes, self._posts[1]
        sizes, p = np.bincount(threads), float(flagged.mean()) if len(flagged) else 0.0
        if (pairs := sizes @ (sizes - 1)) < _FEWEST_PAIRS or p in (0, 1):
            return 1.0
        variance, sums = p * (1 - p), np.bincount(threads, flagged - p)
        rho = float(np.clip((sums @ sums - len(flagged) * variance) / (pairs * variance), 0, 1))
        return rho / (p + rho * (1 - p))

    def _run(self, start: int, end: int, most: int) -> list[Column]:
        selection = self._selection
        if len(selection.values("track")) == 1:
            posts = "(SELECT seq AS place FROM tracked WHERE track = :track"
            posts += f" AND {DURING}) CROSS JOIN verdicts AS t ON seq = place WHERE"
        elif len(selection.values("community")) == 1:
            posts = (
                "verdicts AS t INDEXED BY verdicts_by_community WHERE community = :community AND"
            )
        else:
            posts = "verdicts AS t INDEXED BY verdicts_by_time WHERE"
        posts += f" {READABLE} AND {DURING} {self._matching(POST_FACETS)} LIMIT {most}"
        columns = [_THREAD, "flagged", "at", "length(text)", KIND]
        return self._columns(
            [*columns, "source", "coalesce(community, '')"], posts, start=start, end=end
        )

    def _columns(self, columns: Sequence[str], rows: str, **more: int) -> list[Column]:
        arrays = ", ".join(f"json_group_array(c{n})" for n in range(len(columns)))
        named = ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(columns))
        query = f"SELECT {arrays} FROM (SELECT {named} FROM {rows})"
        (row,) = self._store.query(query, self._parameters | more)
        lists = map(msgspec.json.decode, row)
        return [np.array(v, object if v and isinstance(v[0], str) else np.int64) for v in lists]


def _runs(window: Window, scored: Sequence[int]) -> list[tuple[int, int, int]]:
    """Stretches with about as many posts each, and how many of them to read: all, if few."""
    total = sum(scored)
    parts: dict[int, list[tuple[int, int, int]]] = {}
    for period, count, before in zip(
        window.periods, scored, itertools.accumulate([0, *scored]), strict=False
    ):
        if count:
            parts.setdefault(before * _RUNS // total, []).append((*period, count))
    return [
        (part[0][0], part[-1][1], -(-sum(p[2] for p in part) * _RUNS * _POSTS_A_RUN // total))
        for part in parts.values()
    ]


def _coded(names: Column) -> Coded:
    listed = names.tolist()
    codes = dict(zip(dict.fromkeys(listed), itertools.count()))
    return Coded(np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed)), list(codes))
