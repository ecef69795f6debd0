"""Stores, erases, prunes and reads back verdicts."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec
from sqlite_utils import Database

from deadpan.models.rates import Calibration
from deadpan.records import Gap, Turn, Verdict
from deadpan.store import feedback, rows, totals
from deadpan.store.connection import explained, open_for_reading, open_for_writing, writing
from deadpan.store.rows import AMONG, COLUMNS, as_json, first_column

#: Rows that `prune` deletes in one transaction, so that other writers get their turn.
_PRUNE_BATCH = 5000
_SCRUB_WAIT_MS = 100


class Store:
    """One connection to a verdict database. Threads may share it; they take turns.

    Any method may raise `StoreUnavailable`, after which it is safe to call it again.
    """

    def __init__(self, db: Database, path: Path, keep_forever: bool, timeout: float) -> None:
        self.db = db
        self.path = path
        self._kept = keep_forever
        self._timeout = timeout
        self._lock = threading.RLock()
        self._erased_text_in_wal = False

    @classmethod
    def open(
        cls,
        path: Path | str,
        keep_forever: bool = False,
        *,
        read_only: bool = False,
        timeout: float = 5.0,
    ) -> Self:
        """Open the file, creating it unless `read_only`. A lock is waited for `timeout` seconds.

        What is stored with `keep_forever` is never pruned, whoever opens the file later.
        """
        path = Path(path)
        db = (open_for_reading if read_only else open_for_writing)(path, timeout)
        if keep_forever:
            # A replay can be repeated, whereas a daemon acknowledges what it has stored.
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA wal_autocheckpoint = 12000")
        store = cls(db, path, keep_forever, timeout)
        # The last writer may have been killed between erasing and scrubbing.
        store._erased_text_in_wal = not read_only
        return store

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._scrub()
            self.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        """Commit all that the block writes, `add` and `erase` included, or none of it."""
        with self._lock, explained(self.path):
            if self.db.conn.in_transaction:
                yield self.db
                return
            with writing(self.db):
                yield self.db
            self._scrub()

    def query(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """All the rows of a SELECT, as tuples."""
        with self._lock, explained(self.path):
            return self.db.conn.execute(sql, parameters).fetchall()

    def add(self, verdicts: Iterable[Verdict], turns: Iterable[Turn] = ()) -> list[Verdict]:
        """Store verdicts, and return those that were new. A post's first verdict stands.

        `turns` is context that is no post of its own. A post whose delete notice came first is
        stored, and returned, blanked.
        """
        first: dict[str, Verdict] = {}
        for verdict in verdicts:
            first.setdefault(verdict.id, verdict)
        ids, now = as_json(list(first)), time.time()
        with self.transaction() as db:
            known, erased = self._ids_in("verdicts", ids), self._ids_in("erasures", ids)
            new = [
                rows.blanked(verdict) if post_id in erased else verdict
                for post_id, verdict in first.items()
                if post_id not in known
            ]
            if new:
                last = self.last_position()
                rows.insert(db.conn, [rows.to_row(v, now, self._kept, v.id in erased) for v in new])
                totals.add_after(db.conn, last)
            if known and self._kept:
                db.execute(f"UPDATE verdicts SET kept = 1 WHERE kept = 0 AND id {AMONG}", (ids,))
            if texts := {turn.id: turn.text for turn in turns if turn.text is not None}:
                db.execute(
                    """INSERT INTO turns SELECT key, :now, :kept, value FROM json_each(:texts)
                    WHERE NOT EXISTS (SELECT 1 FROM erasures WHERE erasures.id = key)
                        AND NOT EXISTS (SELECT 1 FROM verdicts WHERE verdicts.id = key AND erased)
                    ON CONFLICT (id) DO UPDATE SET kept = 1 WHERE :kept AND NOT kept""",
                    {"texts": as_json(texts), "now": now, "kept": self._kept},
                )
        return new

    def erase(self, ids: Iterable[str]) -> int:
        """Erase posts' text, tags and author, now and should they come later.

        Returns how many stored verdicts lost their text. They still count in sarcasm rates.
        """
        listed = as_json(list(ids))
        if listed == "[]":
            return 0
        with self.transaction() as db:
            db.execute(
                """INSERT INTO erasures (id, stored_at, kept)
                SELECT value, ?, ? FROM json_each(?) WHERE true
                ON CONFLICT (id) DO UPDATE SET kept = max(kept, excluded.kept)""",
                (time.time(), self._kept, listed),
            )
            changes = db.conn.total_changes
            found = db.execute(
                f"SELECT seq FROM verdicts WHERE NOT erased AND id {AMONG}", (listed,)
            )
            seqs = list(first_column(found))
            totals.remove_tags(db.conn, as_json(seqs))
            # Rows are blanked, not deleted. Deleting makes SQLite move their neighbours between
            # pages, and even secure_delete leaves copies of those behind for a later erasure to
            # miss.
            db.execute(
                "UPDATE verdicts SET text = '', xphemisms = '[]', author = NULL, erased = 1"
                f" WHERE seq {AMONG}",
                (as_json(seqs),),
            )
            db.execute(f"UPDATE turns SET text = NULL WHERE id {AMONG}", (listed,))
            feedback.erase(db, listed)
            self._erased_text_in_wal |= db.conn.total_changes > changes
        return len(seqs)

    def prune(self, stored_before: float) -> int:
        """Delete what was stored before an epoch time, and return the number of verdicts."""
        oldest = f"WHERE kept = 0 AND stored_at < ? ORDER BY stored_at LIMIT {_PRUNE_BATCH}"
        pruned = 0
        while True:
            with self.transaction() as db:
                changes = db.conn.total_changes
                found = db.execute(f"SELECT seq FROM verdicts {oldest}", (stored_before,))
                seqs = as_json(list(first_column(found)))
                totals.remove(db.conn, seqs)
                pruned += db.execute(f"DELETE FROM verdicts WHERE seq {AMONG}", (seqs,)).rowcount
                for table in ("turns", "erasures", "gaps"):
                    db.execute(
                        f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} {oldest})",
                        (stored_before,),
                    )
                if db.conn.total_changes == changes:
                    return pruned

    def since(self, position: int, limit: int) -> list[tuple[int, Verdict]]:
        """Scored, unerased posts stored after `position`, each with its own. Start from 0."""
        found = self.query(
            f"SELECT {COLUMNS}, seq FROM verdicts NOT INDEXED"
            " WHERE seq > ? AND status = 'scored' AND NOT erased ORDER BY seq LIMIT ?",
            (position, limit),
        )
        return [(row[-1], rows.from_row(row)) for row in found]

    def last_position(self) -> int:
        """The position of the latest verdict that is still stored, or 0."""
        return int(self.query("SELECT coalesce(max(seq), 0) FROM verdicts")[0][0])

    def erased_since(self, position: int, limit: int) -> list[tuple[int, str]]:
        """The ids in delete notices after `position`, each with its own. Start from 0."""
        return self.query(
            "SELECT seq, id FROM erasures WHERE seq > ? ORDER BY seq LIMIT ?", (position, limit)
        )

    def get(self, ids: Iterable[str]) -> dict[str, Verdict]:
        """The stored verdicts among `ids`."""
        found = self.query(f"SELECT {COLUMNS} FROM verdicts WHERE id {AMONG}", [as_json(list(ids))])
        return {row[0]: rows.from_row(row) for row in found}

    def known(self, ids: Iterable[str]) -> set[str]:
        """Those of `ids` that have a verdict."""
        return self._ids_in("verdicts", as_json(list(ids)))

    def erased(self, ids: Iterable[str]) -> set[str]:
        """Those of `ids` that a delete notice has named."""
        return self._ids_in("erasures", as_json(list(ids)))

    def texts(self, ids: Iterable[str]) -> dict[str, str]:
        """The texts that are still to be had, of posts and of other context alike."""
        listed = as_json(list(ids))
        return dict(
            self.query(
                f"SELECT id, text FROM turns WHERE id {AMONG} AND text IS NOT NULL UNION ALL"
                f" SELECT id, text FROM verdicts WHERE id {AMONG}"
                " AND NOT erased AND status != 'deleted'",
                (listed, listed),
            )
        )

    def __len__(self) -> int:
        return int(self.query("SELECT count(*) FROM verdicts")[0][0])

    def __bool__(self) -> bool:
        return True

    def note_calibration(self, model_version: str, calibration: Calibration) -> None:
        """Keep a model's error rates with its verdicts, so that a report needs no model."""
        with self.transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO calibrations VALUES (?, ?)",
                (model_version, as_json(calibration)),
            )

    def calibration(self, model_version: str) -> Calibration | None:
        """What `note_calibration` kept."""
        found = self.query(
            "SELECT calibration FROM calibrations WHERE model_version = ?", (model_version,)
        )
        return msgspec.json.decode(found[0][0], type=Calibration) if found else None

    def add_gap(self, gap: Gap) -> None:
        """Keep a gap for the charts. The same gap again changes nothing."""
        name, reason = (text.encode(errors="replace").decode() for text in (gap.input, gap.reason))
        with self.transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO gaps VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (gap.kind, name, reason, gap.end, gap.start, gap.lost, time.time(), self._kept),
            )

    def gaps(self, start: float, end: float) -> list[Gap]:
        """The gaps that touch a stretch of time, oldest first."""
        found = self.query(
            "SELECT kind, input, reason, ended, began, lost FROM gaps"
            " WHERE ended >= ? AND coalesce(began, ended) < ? ORDER BY ended",
            (start, end),
        )
        return [Gap(*row) for row in found]

    def _ids_in(self, table: str, ids: str) -> set[str]:
        return set(first_column(self.query(f"SELECT id FROM {table} WHERE id {AMONG}", (ids,))))

    def _scrub(self) -> None:
        """Empty the WAL, whose old pages hold erased text. A reader puts it off to next time."""
        if not self._erased_text_in_wal:
            return
        self.db.execute(f"PRAGMA busy_timeout = {_SCRUB_WAIT_MS}")
        # The commit before this stands, so a fault here must not be reported as its failure.
        with suppress(sqlite3.OperationalError):
            busy, _, _ = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            self._erased_text_in_wal = bool(busy)
        self.db.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
