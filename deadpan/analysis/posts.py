"""The scored posts in a scope, as columns of numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from deadpan.analysis.scope import CALENDAR, DAY, Scope, period_name
from deadpan.errors import DeadpanError
from deadpan.store import Store
from deadpan.store.rows import AMONG, READABLE, as_json

Column = NDArray[Any]

#: Where a post stands in its thread, as SQL gives it.
KINDS = ("opening posts", "direct replies", "deeper replies", "replies that lack context")
KIND = """CASE WHEN NOT context_complete THEN 3 WHEN context_ids = '[]' THEN 0
    WHEN instr(context_ids, '","') THEN 2 ELSE 1 END"""
#: The lengths, in characters, at which one band of posts ends and the next begins.
LENGTHS = (25, 50, 100, 200, 400, 800, 1600)
CELLS = len(KINDS) * (len(LENGTHS) + 1)

_SEQS_AT_ONCE = 50_000
_MILLION = 1_000_000
_NUMBERS = {
    "seq": "seq",
    "at": "at",
    "length": "length(text)",
    "score": f"iif(marker, {_MILLION + 1}, CAST(score * {_MILLION} AS INTEGER))",
    # SQLite's time goes by the number of values, so the small ones travel as one.
    "packed": f"flagged + 2 * coalesce(intended < 0, 0) + 4 * coalesce(intended > 0, 0)"
    f" + 8 * (created_at IS NULL) + 16 * {KIND}",
}
_NAMES = {
    "thread": "thread_id",
    "community": "coalesce(community, '')",
    "setting": "source || char(31) || model_version || char(31) || tracks",
}


class Coded(NamedTuple):
    """A column of names, as positions in a list."""

    codes: Column
    names: list[str]


class Tags(NamedTuple):
    """One entry for each phrase in each post. `phrase` is a position in `phrases`."""

    post: Column
    phrase: Column
    #: Each one's topic, wording and kind.
    phrases: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Posts:
    """In the order of storing. An erased post is left out, since it has no text and no tags."""

    scope: Scope
    seq: Column
    at: Column
    length: Column
    #: In millionths. An author's marker ranks above every score.
    score: Column
    flagged: Column
    negative: Column
    positive: Column
    undated: Column
    kind: Column
    #: Threads of different sources are different threads.
    thread: Column
    community: Coded
    source: Coded
    model: Coded
    #: Each name is a JSON list.
    tracks: Coded

    @classmethod
    def read(cls, store: Store, scope: Scope) -> Self:
        """In short queries, so that a daemon's writes are not held up. No posts is an error."""
        scope = scope.as_stored(store)
        conditions, parameters = scope.sql()
        arrays = ", ".join(f"json_group_array({sql})" for sql in (_NUMBERS | _NAMES).values())
        query = f"""SELECT {arrays} FROM verdicts NOT INDEXED
            WHERE seq > :after AND seq <= :after + {_SEQS_AT_ONCE} AND {READABLE} {conditions}"""
        codes = {name: defaultdict[str, int](count().__next__) for name in _NAMES}
        parts: dict[str, list[Column]] = {name: [] for name in _NUMBERS | _NAMES}
        first = store.query("SELECT coalesce(min(seq), 1) FROM verdicts")[0][0]
        for after in range(first - 1, store.last_position(), _SEQS_AT_ONCE):
            (row,) = store.query(query, {**parameters, "after": after})
            for name, packed in zip(parts, row, strict=True):
                values = msgspec.json.decode(packed)
                numbers = map(codes[name].__getitem__, values) if name in codes else values
                parts[name].append(np.fromiter(numbers, np.int64, len(values)))
        if not sum(map(len, parts["seq"])):
            raise DeadpanError(
                f"{store.path} has no scored posts{scope.described()}. "
                + ("Loosen the filters." if conditions else "`deadpan replay` adds some.")
            )
        found = {name: np.concatenate(chunks) for name, chunks in parts.items()}
        settings = np.array([name.rsplit("\x1f", 2) for name in codes["setting"]], object)
        source, model, tracks = (_recoded(found["setting"], names) for names in settings.T)
        threads = found["thread"] * len(source.names) + source.codes
        flagged, negative, positive, undated = (found["packed"] & bit > 0 for bit in (1, 2, 4, 8))
        return cls(
            scope,
            found["seq"],
            found["at"],
            found["length"],
            found["score"],
            flagged,
            negative,
            positive,
            undated,
            found["packed"] // 16,
            np.unique(threads, return_inverse=True)[1],
            Coded(found["community"], list(codes["community"])),
            source,
            model,
            tracks,
        )

    def __len__(self) -> int:
        return len(self.seq)

    @cached_property
    def cell(self) -> Column:
        """Posts in one cell are alike in kind and in length."""
        return np.asarray(np.digitize(self.length, LENGTHS) * len(KINDS) + self.kind)

    def groups(self, by: str) -> dict[str, Column]:
        """The positions of each group's posts: periods in order, and others largest first."""
        if by in CALENDAR:
            days, day = np.unique(self.at // DAY, return_inverse=True)
            coded = _recoded(day, [period_name(by, int(each) * DAY) for each in days])
            # The time of storing stands in for a missing date, but says nothing of the post.
            coded = Coded(np.where(self.undated, len(coded.names), coded.codes), [*coded.names, ""])
        else:
            coded = getattr(self, "tracks" if by == "track" else by)
        order = np.argsort(coded.codes, kind="stable")
        ends = np.cumsum(np.bincount(coded.codes, minlength=len(coded.names)))
        found = dict(zip(coded.names, np.split(order, ends[:-1]), strict=True))
        if by == "track":
            pieces = defaultdict(list)
            for listed, members in found.items():
                for name in msgspec.json.decode(listed):
                    pieces[name].append(members)
            found = {name: np.sort(np.concatenate(each)) for name, each in pieces.items()}
        names = sorted(name for name in found if name and len(found[name]))
        if by not in CALENDAR:
            names.sort(key=lambda name: -len(found[name]))
        return {name: found[name] for name in names}

    def during(self, period: Scope) -> Column:
        """The positions of the dated posts in a period."""
        start = -np.inf if period.since is None else period.since
        end = np.inf if period.until is None else period.until
        return np.flatnonzero((self.at >= start) & (self.at < end) & ~self.undated)

    def tags(self, store: Store) -> Tags:
        """The phrases that were tagged in these posts."""
        ((seqs, names),) = store.query(
            """SELECT json_group_array(seq),
                json_group_array(topic || char(31) || phrase || char(31) || kind)
            FROM tags NOT INDEXED WHERE at BETWEEN ? AND ?""",
            (int(self.at.min()), int(self.at.max())),
        )
        codes = defaultdict[str, int](count().__next__)
        phrase = np.fromiter(map(codes.__getitem__, msgspec.json.decode(names)), np.int64)
        seq = np.array(msgspec.json.decode(seqs), np.int64)
        post = np.searchsorted(self.seq, seq).clip(max=len(self) - 1)
        ours = self.seq[post] == seq
        phrases = [(a, b, c) for a, b, c in (name.split("\x1f", 2) for name in codes)]
        return Tags(post[ours], phrase[ours], phrases)

    def tagged(self, tags: Tags, kind: str | None = None, topic: str | None = None) -> Column:
        """Whether each post has a phrase of this kind, on this topic."""
        wanted = [kind in (None, k) and topic in (None, t) for t, _, k in tags.phrases]
        found = np.zeros(len(self), bool)
        found[tags.post[np.array(wanted, bool)[tags.phrase]]] = True
        return found

    def texts(self, store: Store, positions: Column, most: int) -> Iterator[str]:
        """The first `most` characters of each post. One that has gone since is empty."""
        query = f"""SELECT json_group_array(seq), json_group_array(substr(text, 1, {most}))
            FROM verdicts WHERE seq {AMONG}"""
        for start in range(0, len(positions), 5000):
            seqs = self.seq[positions[start : start + 5000]].tolist()
            (row,) = store.query(query, [as_json(seqs)])
            found = dict(zip(*map(msgspec.json.decode, row), strict=True))
            yield from (found.get(seq, "") for seq in seqs)


def _recoded(codes: Column, names: Sequence[str] | Column) -> Coded:
    """Merge the codes that have the same name."""
    distinct, position = np.unique(np.array(names, object), return_inverse=True)
    return Coded(position[codes], distinct.tolist())
