"""What has become of verdicts since they were stored, for programs that follow the database.

A trigger notes each verdict that is erased or graded where it lies. Edits are noted here.
"""

from collections.abc import Sequence
from sqlite3 import Connection

from deadpan.identity import blanked
from deadpan.records import Verdict
from deadpan.store.rows import as_json

TABLES = (
    """CREATE TABLE revisions (
    -- Changes to verdicts that a reader may have seen.
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    was INTEGER NOT NULL,              -- the `seq` that the verdict had
    seq INTEGER,                       -- the one that it has; NULL if it is withdrawn
    tracks TEXT NOT NULL,              -- JSON, those that it was in
    withdrawal TEXT,                   -- JSON: what stands in for it, since an edit left the tracks
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL
)""",
    "CREATE INDEX revisions_by_seq ON revisions (seq)",
    "CREATE INDEX revisions_by_age ON revisions (stored_at) WHERE kept = 0",
    """CREATE TRIGGER note_revisions AFTER UPDATE OF erased, members, xphemisms ON verdicts BEGIN
    INSERT INTO revisions
    VALUES (NULL, old.seq, new.seq, old.tracks, NULL, strftime('%s'), new.kept);
END""",
)


def note_edits(
    connection: Connection, edits: Sequence[tuple[int, Verdict, Verdict]], now: float, kept: bool
) -> None:
    """Each is a position, the verdict that was there, and the next, which may not be stored."""
    for was, earlier, verdict in edits:
        (seq,) = connection.execute(
            "SELECT max(seq) FROM verdicts WHERE id = ? AND source = ?",
            (verdict.id, verdict.source),
        ).fetchone()
        withdrawal = None if seq else as_json(blanked(verdict))
        # Whoever has yet to hear of an earlier change must get this version instead.
        connection.execute(
            "UPDATE revisions SET seq = ?, withdrawal = ? WHERE seq = ?", (seq, withdrawal, was)
        )
        connection.execute(
            "INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (was, seq, as_json(earlier.tracks), withdrawal, now, kept),
        )
