"""What each revision did, and how to take it back. History is never rewritten.

A revision starts and ends rows of `edits` and `rejections`. Undoing one is a new revision that
puts back what it ended, so that an undo can itself be undone.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import Change
from deadpan.lexicon_updater.review.database import add_revision, latest_revision, undo_of
from deadpan.records import format_time


class Slot(NamedTuple):
    """One thing that a reviewer can settle about a phrase in a topic."""

    kind: Literal["entry", "mute", "rejection"]
    phrase: str
    topic: str


#: An entry, and what the user's files said of it. A mute or a rejection holds `SET`.
Value = tuple[bytes | None, bytes | None]
SET: Value = None, None


class History:
    """Every decision, as the caller's transaction sees them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._latest = latest_revision(db)
        self._spans: dict[Slot, list[tuple[int, int | None, Value]]] = defaultdict(list)
        self._touched: dict[int | None, set[Slot]] = defaultdict(set)
        for *name, entry, shadowed, since, until in db.execute(
            "SELECT iif(entry IS NULL, 'mute', 'entry'), phrase, topic, entry, shadowed, since,"
            " until FROM edits UNION ALL"
            " SELECT 'rejection', phrase, topic, NULL, NULL, since, until FROM rejections"
        ):
            self._spans[slot := Slot(*name)].append((since, until, (entry, shadowed)))
            self._touched[since].add(slot)
            self._touched[until].add(slot)

    def changes(self) -> list[Change]:
        """Oldest first."""
        rows = self._db.execute("SELECT revision, at, description FROM revisions ORDER BY revision")
        return [
            Change(number, format_time(at), text, self._state(number)) for number, at, text in rows
        ]

    def undo(self, revision: int) -> int:
        """Take back one revision, and leave the later ones as they are."""
        self._check(revision, first=1)
        query = "SELECT description FROM revisions WHERE revision = ?"
        (description,) = self._db.execute(query, (revision,)).fetchone()
        if (state := self._state(revision)) != "holds":
            reason = {
                "undone": "has been undone already",
                "replaced": "was changed by a later decision. Undo that one first",
                "no decision": "is no reviewer's decision, so there is nothing to undo",
            }[state]
            raise DeadpanError(f"Revision {revision}, {description}, {reason}.")
        before = {slot: self._value(slot, revision - 1) for slot in self._touched[revision]}
        # Or each undoing of an undoing would quote all those before it.
        verb, _, rest = description.partition(": ")
        opposite = {"Undid": "Redid", "Redid": "Undid"}.get(verb)
        return record(
            self._db, f"{opposite}: {rest}" if opposite else f"Undid: {description}", before
        )

    def roll_back(self, revision: int | None) -> int:
        """Restore a revision whole; by default, the one before the last change that holds."""
        target = undo_of(self._db, self._latest) if revision is None else revision
        if target is None:
            raise DeadpanError("The lexicon has no reviewed change to undo.")
        self._check(target, first=0)
        wanted = {
            slot: then
            for slot in self._spans
            if (then := self._value(slot, target)) != self._value(slot, self._latest)
        }
        new = add_revision(self._db, f"Rolled back to revision {target}", undo_of(self._db, target))
        _write(self._db, new, wanted)
        return new

    def _state(self, revision: int) -> Literal["holds", "undone", "replaced", "no decision"]:
        slots = list(self._touched[revision])
        before, after, now = (
            [self._value(slot, at) for slot in slots]
            for at in (revision - 1, revision, self._latest)
        )
        if before == after:
            return "no decision"
        return "holds" if now == after else "undone" if now == before else "replaced"

    def _value(self, slot: Slot, revision: int) -> Value | None:
        for since, until, value in self._spans[slot]:
            if since <= revision and (until is None or revision < until):
                return value
        return None

    def _check(self, revision: int, first: int) -> None:
        if not first <= revision <= self._latest:
            raise DeadpanError(
                f"There is no revision {revision}: the latest is {self._latest}. "
                "`deadpan lexicon history` lists them."
            )


def record(db: sqlite3.Connection, description: str, values: Mapping[Slot, Value | None]) -> int:
    """Make a revision that gives these slots their values. None empties one."""
    revision = add_revision(db, description, latest_revision(db))
    _write(db, revision, values)
    return revision


def describe(verb: str, keys: Iterable[tuple[str, str]]) -> str:
    """Such as: Muted "pass away" (death)."""
    return f"{verb} " + ", ".join(f'"{phrase}" ({topic or "any topic"})' for phrase, topic in keys)


def _write(db: sqlite3.Connection, revision: int, values: Mapping[Slot, Value | None]) -> None:
    holding = "SET until = ? WHERE (phrase, topic) = (?, ?) AND until IS NULL"
    for (kind, *key), value in values.items():
        if kind == "rejection":
            db.execute(f"UPDATE rejections {holding}", (revision, *key))
            if value:
                db.execute("INSERT INTO rejections VALUES (?, ?, ?, NULL)", (*key, revision))
            continue
        is_mute = kind == "mute"
        db.execute(f"UPDATE edits {holding} AND (entry IS NULL) = ?", (revision, *key, is_mute))
        if value:
            db.execute("INSERT INTO edits VALUES (?, ?, ?, ?, ?, NULL)", (*key, *value, revision))
