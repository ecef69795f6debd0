"""The `feedback` table, and its copy in a file of its own.

Verdicts can be made again from their posts, but labels cannot. So they are also kept beside the
database, from where a new one takes them back.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from sqlite_utils import Database, Migrations

from deadpan.identity import PostKey, post_name, reaches
from deadpan.records import ANY_SOURCE, Verdict
from deadpan.store.connection import Layout, explained, writing
from deadpan.store.rows import AMONG, as_json

_migrations = Migrations("labels")
_LABELS = Layout("file of labels", int.from_bytes(b"DPlb"), _migrations)
_INSERT = "INSERT OR REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


@_migrations()
def create_table(db: Database) -> None:
    db.execute(
        "CREATE TABLE feedback (id, sarcastic, marked_at, source, context_ids, context, text,"
        " names, edited_at, PRIMARY KEY (id, source))"
    )


@_migrations()
def note_sampled_labels(db: Database) -> None:
    db.execute("ALTER TABLE feedback ADD COLUMN sampled DEFAULT 0")


class Label(NamedTuple):
    """A row of `feedback`."""

    id: str
    sarcastic: bool
    marked_at: float
    source: str
    context_ids: list[str]
    context: list[str]
    text: str
    #: For each turn of the context, and then for the post: the names that erase it, its own first.
    names: list[list[str]]
    edited_at: str | None
    #: Whether it was given to a post of a stratified sample.
    sampled: bool


def copy_path(database: Path) -> Path:
    """`verdicts.labels.db` for `verdicts.db`, so that `rm verdicts.db*` spares it."""
    return database.with_name(f"{database.stem}.labels.db")


class Labels:
    """All that changes labels is called within a transaction of the verdict database."""

    def __init__(self, connection: sqlite3.Connection, database: Path, timeout: float) -> None:
        self._connection = connection
        self._copy = copy_path(database)
        self._timeout = timeout

    def all(self) -> list[Label]:
        """Oldest first."""
        return _read(self._connection)

    def put(self, label: Label) -> None:
        self._connection.execute(_INSERT, _to_row(label))
        self._save(self.all())

    def drop(self, key: PostKey) -> None:
        self._save([label for label in self.all() if (label.source, label.id) != key])

    def are_copied(self) -> bool:
        """Whether the table and its copy agree. It needs no transaction."""
        return self._copied() == self.all()

    def restore(self) -> list[Label]:
        """Give the table and its copy what the other has. Returns the labels of both."""
        by_age = sorted((*self._copied(), *self.all()), key=lambda label: label.marked_at)
        labels = list({(label.source, label.id): label for label in by_age}.values())
        self._save(labels)
        return labels

    def erase(self, gone: Mapping[PostKey, float | None]) -> None:
        """Drop the labels of removed posts, and their text from others' context."""
        if not self._mention_any(name for _, name in gone):
            return
        labels = self.all()

        def is_gone(label: Label, names: list[str]) -> bool:
            # An account that came back may have been labelled since, on a post that was spared.
            keys = ((source, name) for name in names for source in (label.source, ANY_SOURCE))
            return any(key in gone and reaches(gone[key], label.marked_at) for key in keys)

        kept = [label for label in labels if not is_gone(label, label.names[-1])]
        changed = len(kept) < len(labels)
        for label in kept:
            for place, names in enumerate(label.names[:-1]):
                if is_gone(label, names):
                    label.context_ids[place] = post_name(label.context_ids[place])
                    label.context[place], label.names[place] = "", []
                    changed = True
        if changed:
            self._save(kept)

    def follow_edits(self, edits: Iterable[Verdict]) -> None:
        """A label goes with the text that it was given to. Context takes the new text."""
        latest = {(edit.source, post_name(edit.id)): edit for edit in edits}
        if not latest or not self._mention_any(name for _, name in latest):
            return
        kept = []
        for label in self.all():
            for place, names in enumerate(label.names[:-1]):
                if names and (edit := latest.get((label.source, names[0]))):
                    label.context[place] = edit.text
            edit = latest.get((label.source, label.names[-1][0]))
            # A database that is being refilled meets the versions before the labelled one again.
            if not edit or edit.text == label.text or str(edit.edited_at) < (label.edited_at or ""):
                kept.append(label)
        self._save(kept)

    def _mention_any(self, names: Iterable[str]) -> bool:
        query = f"SELECT 1 FROM feedback, json_tree(names) WHERE atom {AMONG} LIMIT 1"
        return self._connection.execute(query, (as_json(list(names)),)).fetchone() is not None

    def _copied(self) -> list[Label]:
        if not self._copy.exists():
            return []
        with closing(_LABELS.open(self._copy, self._timeout)) as db, explained(self._copy):
            return _read(db.conn)

    def _save(self, labels: list[Label]) -> None:
        """The copy is committed first. If the table's commit then fails, `restore` evens them."""
        _rewrite(self._connection, labels)
        if labels or self._copy.exists():
            with (
                closing(_LABELS.open(self._copy, self._timeout)) as db,
                explained(self._copy),
                writing(db),
            ):
                _rewrite(db.conn, labels)


def _rewrite(connection: sqlite3.Connection, labels: list[Label]) -> None:
    # Rows that have moved leave copies in their old pages. Emptying the table zeroes them.
    connection.execute("DELETE FROM feedback")
    connection.executemany(_INSERT, map(_to_row, labels))


def _read(connection: sqlite3.Connection) -> list[Label]:
    decode = msgspec.json.decode
    rows = connection.execute("SELECT * FROM feedback ORDER BY marked_at, id, source")
    return [
        Label(
            post_id,
            bool(yes),
            at,
            source,
            decode(ids),
            decode(texts),
            text,
            decode(names),
            edit,
            bool(sampled),
        )
        for post_id, yes, at, source, ids, texts, text, names, edit, sampled in rows
    ]


def _to_row(label: Label) -> tuple[Any, ...]:
    return tuple(as_json(value) if isinstance(value, list) else value for value in label)
