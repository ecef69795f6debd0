"""Counts each phrase's uses by day, for `trends`.

`uses` holds the totals. `sightings` holds digests of each use's post, author and thread, so that an
author counts once a day however many cycles there are, and so that a deleted post can be taken out.
"""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b

import msgspec

from deadpan.analysis.movements import group_name
from deadpan.identity import post_name
from deadpan.lexicon_updater.review.database import Key
from deadpan.models.xphemisms.entry import Entry
from deadpan.records import Verdict
from deadpan.store.rows import AMONG, as_json

DAY = 86_400
#: Beyond this many, the oldest sightings go. Their totals stay.
MOST_SIGHTINGS = 2_000_000
#: A vast backlog must fit in memory. Trends are of shares, so they can spare its later uses.
_MOST_A_CYCLE = 1_000_000
#: A day's smaller communities are counted as one.
_GROUPS_A_DAY = 200
_OTHERS = "the smaller communities"


class Usage:
    """The tags of one cycle's verdicts. `version` is that of the lexicon as it now is."""

    def __init__(self, now: float, version: str) -> None:
        self._today, self._version = int(now // DAY), version
        self._sightings: dict[tuple[str, str, int, int], tuple[int, int, float]] = {}
        self._traffic: Counter[tuple[int, str]] = Counter()
        #: The days that have posts which another version of the lexicon tagged.
        self._outdated: set[int] = set()

    def count(self, verdict: Verdict, document_id: str, created: float | None) -> None:
        """A post with no time, or one in the future, belongs to today."""
        day = self._today if created is None else min(int(created // DAY), self._today)
        self._traffic[day, group_name(verdict.source, verdict.community)] += 1
        if not verdict.versions.lexicon.startswith(self._version):  # It may end in -fast.
            self._outdated.add(day)
        for tag in verdict.xphemisms if len(self._sightings) < _MOST_A_CYCLE else ():
            # With the topic, so that nobody can be followed from one topic to another.
            author = _digest(tag.topic, verdict.author or document_id)
            thread = _digest(tag.topic, verdict.source, verdict.thread_id)
            polarity = verdict.polarity.intended if verdict.polarity else 0.0
            self._sightings.setdefault(
                (tag.topic, tag.phrase, day, author),
                (thread, _digest(post_name(document_id)), polarity),
            )

    def save(self, db: sqlite3.Connection, entries: Mapping[Key, Entry], keep_days: int) -> None:
        """Add to the stored counts, and keep the newest days that have any."""
        _watch(db, entries, max([*self._outdated, *newest_days(db, 1)], default=None))
        db.executemany(
            "INSERT OR IGNORE INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)",
            ((*key, *rest) for key, rest in self._sightings.items()),
        )
        self._save_traffic(db)
        if kept := newest_days(db, keep_days):
            for table in ("uses", "sightings", "traffic"):
                db.execute(f"DELETE FROM {table} WHERE day < ?", (kept[0],))
        for (day,) in db.execute(
            "SELECT max(day) FROM (SELECT day, sum(sum(uses)) OVER (ORDER BY day DESC) AS so_far"
            " FROM uses GROUP BY day) WHERE so_far > ?",
            (MOST_SIGHTINGS,),
        ).fetchall():
            db.execute("DELETE FROM sightings WHERE day < ?", (day,))

    def _save_traffic(self, db: sqlite3.Connection) -> None:
        rows, places = [], Counter[int]()
        for (day, name), posts in self._traffic.most_common():
            places[day] += 1
            rows.append((day, name if places[day] <= _GROUPS_A_DAY else _OTHERS, posts))
        db.executemany(
            "INSERT INTO traffic VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET posts = posts + excluded.posts",
            rows,
        )


def forget(db: sqlite3.Connection, names: Collection[str]) -> None:
    """Take out the uses in some documents, given the `post_name`s of their ids."""
    gone = db.execute(
        f"DELETE FROM sightings WHERE post {AMONG} RETURNING polarity, day, topic, phrase",
        (as_json([_digest(name) for name in names]),),
    ).fetchall()
    which = "(day, topic, phrase) = (?2, ?3, ?4)"
    db.executemany(f"UPDATE uses SET uses = uses - 1, polarity = polarity - ?1 WHERE {which}", gone)
    db.executemany(f"DELETE FROM uses WHERE {which} AND uses = 0", gone)


def newest_days(db: sqlite3.Connection, count: int) -> list[int]:
    """Of those that have uses, oldest first."""
    rows = db.execute("SELECT DISTINCT day FROM uses ORDER BY day DESC LIMIT ?", (count,))
    return sorted(day for (day,) in rows)


def steady_since(db: sqlite3.Connection, entries: Mapping[Key, Entry]) -> dict[Key, int | None]:
    """The day from which each phrase has been tagged as it now is. None stands for always.

    A phrase that is muted, or has changed since the last cycle, is left out.
    """
    since = {row[:2]: row[2] for row in db.execute("SELECT phrase, topic, since FROM watched")}
    changed = _changed(db, entries)
    return {
        key: since.get(key)
        for key, entry in entries.items()
        if entry.prior != 0 and key not in changed
    }


def _watch(db: sqlite3.Connection, entries: Mapping[Key, Entry], last_day: int | None) -> None:
    """Note the phrases whose counts up to `last_day` were made under other rules."""
    changed, since = _changed(db, entries), None if last_day is None else last_day + 1
    known = {row[:2] for row in db.execute("SELECT phrase, topic FROM watched")}
    db.executemany("DELETE FROM watched WHERE (phrase, topic) = (?, ?)", known - entries.keys())
    db.executemany(
        "REPLACE INTO watched VALUES (?, ?, ?, ?)",
        [
            (*key, rules, since if key in changed else None)
            for key, rules in _rules(db, entries)
            if key in changed or key not in known
        ],
    )


def _changed(db: sqlite3.Connection, entries: Mapping[Key, Entry]) -> set[Key]:
    """By a review, a file or an upgrade, since the last cycle."""
    before = {row[:2]: row[2] for row in db.execute("SELECT phrase, topic, rules FROM watched")}
    if before:
        changed = {key for key, rules in _rules(db, entries) if before.get(key) != rules}
        changed |= before.keys() - entries.keys()
    else:
        # A first cycle, or the first since format 1, whose lexicon is known only by its counts.
        changed = set(db.execute("SELECT phrase, topic FROM edits"))
        if used := set(db.execute("SELECT DISTINCT phrase, topic FROM uses")):
            changed |= {key for key, each in entries.items() if (each.phrase, key[1]) not in used}
    # A phrase takes its words from any shorter one within it, and from its other meanings.
    within = {
        " ".join(words[start:end])
        for words in (phrase.split() for phrase, _ in changed)
        for end in range(len(words) + 1)
        for start in range(end)
    }
    return {key for key in entries if key[0] in within}


def _rules(db: sqlite3.Connection, entries: Mapping[Key, Entry]) -> Iterator[tuple[Key, int]]:
    """A digest of each entry and its last revision, which shows a mute that was undone too."""
    edits = db.execute("SELECT phrase, topic, max(coalesce(until, since)) FROM edits GROUP BY 1, 2")
    revised = {row[:2]: row[2] for row in edits}
    for key, entry in entries.items():
        yield key, _digest(msgspec.json.encode([entry, revised.get(key)]).decode())


def _digest(*parts: str) -> int:
    joined = "\n".join(parts).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(joined, digest_size=6).digest(), signed=True)
