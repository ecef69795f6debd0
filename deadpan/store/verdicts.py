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

from deadpan.errors import DeadpanError
from deadpan.identity import PostKey, author_name, names_in, post_name
from deadpan.models.rates import Calibration
from deadpan.records import ANY_SOURCE, Gap, Notice, References, Reject, Verdict
from deadpan.store import adding, mentions, rows, search, tidying
from deadpan.store.connection import explained, writing
from deadpan.store.erasure import Copy, Erasure, other_ids, reject_name, remembered
from deadpan.store.labels import Labels
from deadpan.store.rows import AMONG, COLUMNS, READABLE, as_json, as_text, first_column
from deadpan.store.schema import VERDICTS

#: Rows that `prune` deletes in one transaction, so that other writers get their turn.
_PRUNE_BATCH = 5000
_SCRUB_WAIT_MS = 100
_WAL_BYTES = 64 << 20


class Store:
    """One connection to a verdict database. Threads may share it; they take turns.

    Any method may raise `StoreUnavailable`, after which it is safe to call it again.
    """

    def __init__(self, db: Database, path: Path, keep_forever: bool, timeout: float) -> None:
        self.db = db
        self.path = path
        self.labels = Labels(db.conn, path, timeout)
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
        if not read_only:
            db = VERDICTS.open(path, timeout)
        elif path.is_file():
            db = VERDICTS.open_for_reading(path, timeout)
        else:
            raise DeadpanError(
                f"There is no database at {path}. `deadpan replay FILE --db {path}` makes one."
            )
        store = cls(db, path, keep_forever, timeout)
        try:
            if not read_only:
                store._prepare_to_write()
        except BaseException:
            db.close()
            raise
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

    def add(
        self, verdicts: Iterable[Verdict], references: Sequence[References] = ()
    ) -> list[Verdict]:
        """Store verdicts, and return those of new posts. Only a later version replaces a verdict.

        A post that an earlier removal reaches is stored, and returned, blanked.
        """
        with self.transaction() as db:
            addition = adding.Addition(db.conn, self.labels, time.time(), self._kept)
            new = addition.write(verdicts, references)
            self._erased_text_in_wal |= addition.erasure.overwrote
        return new

    def erase(self, notices: Sequence[Notice]) -> list[PostKey]:
        """Erase every copy of what is removed, now and should it come later. Authors are hashes.

        Returns the verdicts and turns that lost their text. They still count in sarcasm rates.
        """
        if not notices:
            return []
        with self._erasing() as erasure:
            erasure.apply(notices)
        return list(dict.fromkeys(erasure.reached))

    def add_rejects(self, rejects: Sequence[Reject]) -> None:
        """Keep rejects, within reach of the removals of their posts. Authors are hashes."""
        if not rejects:
            return
        with self._erasing() as erasure:
            copies = []
            for reject in rejects:
                row = (time.time(), as_text(reject.origin), as_text(reject.reason), reject.raw)
                added = self.db.conn.execute("INSERT INTO rejects VALUES (?, ?, ?, ?, NULL)", row)
                holder = reject_name(added.lastrowid or 0)
                names = [name for post_id in reject.post_ids for name in names_in(post_id)]
                names += map(author_name, reject.authors)
                copies += [Copy(name, reject.source, holder) for name in names]
            erasure.hold(copies)

    def prune(self, stored_before: float) -> int:
        """Delete what was stored before an epoch time, and return the number of verdicts."""
        oldest = f"WHERE kept = 0 AND stored_at < ? ORDER BY stored_at LIMIT {_PRUNE_BATCH}"
        pruned = 0
        while True:
            with self.transaction() as db:
                changes = db.conn.total_changes
                found = db.execute(f"SELECT seq FROM verdicts {oldest}", (stored_before,))
                seqs = as_json(list(first_column(found)))
                pruned += adding.delete(db.conn, seqs)
                db.execute("DELETE FROM rejects WHERE stored_at < ?", (stored_before,))
                for table in ("turns", "erasures", "copies", "gaps", "revisions"):
                    db.execute(
                        f"DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} {oldest})",
                        (stored_before,),
                    )
                if db.conn.total_changes == changes:
                    return pruned

    def purge_search(self) -> bool:
        """Overwrite some of what erased posts have left in the search index. False when done."""
        if not self.query("SELECT 1 FROM search_purges"):
            return False
        with self.transaction() as db:
            more = search.purge(db.conn)
            self._erased_text_in_wal |= not more
        return more

    def tidy(self) -> None:
        """Rebuild the file if verdicts have been rewritten. Other writers wait meanwhile."""
        with self._lock, explained(self.path):
            self._erased_text_in_wal |= tidying.tidy(self.db.conn)
            self._scrub()

    def since(self, position: int, limit: int) -> list[tuple[int, Verdict]]:
        """Scored, unerased posts stored after `position`, each with its own. Start from 0."""
        found = self.query(
            f"SELECT {COLUMNS}, seq FROM verdicts NOT INDEXED"
            f" WHERE seq > ? AND {READABLE} ORDER BY seq LIMIT ?",
            (position, limit),
        )
        return [(row[-1], rows.from_row(row)) for row in found]

    def last_position(self) -> int:
        """The position of the latest verdict that is still stored, or 0."""
        return int(self.query("SELECT coalesce(max(seq), 0) FROM verdicts")[0][0])

    def erased_since(self, position: int, limit: int) -> list[tuple[int, str, str]]:
        """The position, source and name of each removal after `position`. Start from 0."""
        return self.query(
            "SELECT seq, source, id FROM erasures WHERE seq > ? ORDER BY seq LIMIT ?",
            (position, limit),
        )

    def edited_since(self, position: int, limit: int) -> list[tuple[int, str, str, str]]:
        """The position, source, id and text of each edit stored after `position`."""
        return self.query(
            "SELECT seq, source, id, text FROM verdicts INDEXED BY verdicts_edited"
            " WHERE seq > ? AND edited_at IS NOT NULL ORDER BY seq LIMIT ?",
            (position, limit),
        )

    def withdrawn_between(self, after: int, last: int) -> list[PostKey]:
        """The source and name of each post that an edit took off the tracks in these revisions."""
        return self.query(
            "SELECT json_extract(withdrawal, '$.source'), json_extract(withdrawal, '$.id')"
            " FROM revisions WHERE number > ? AND number <= ? AND withdrawal IS NOT NULL",
            (after, last),
        )

    def get(self, keys: Iterable[PostKey]) -> dict[PostKey, Verdict]:
        """The stored verdicts of these posts. One that is erased is found by its old id too."""
        wanted = set(keys)
        ids = {each for _, post_id in wanted for each in (post_id, post_name(post_id))}
        found = self.query(f"SELECT {COLUMNS} FROM verdicts WHERE id {AMONG}", [as_json(list(ids))])
        stored = {(row[1], post_name(row[0])): row for row in found}
        return {
            (source, post_id): rows.from_row(row)
            for source, post_id in wanted
            if (row := stored.get((source, post_name(post_id))))
        }

    def at(self, positions: Iterable[int]) -> dict[int, Verdict]:
        """The verdicts that are still at these positions."""
        query = f"SELECT {COLUMNS}, seq FROM verdicts WHERE seq {AMONG}"
        return {row[-1]: rows.from_row(row) for row in self.query(query, [as_json([*positions])])}

    def erased(self, keys: Iterable[PostKey]) -> set[PostKey]:
        """Those of these posts, or of these `author_name`s, that a removal has reached."""
        names = {key: names_in(key[1]) for key in keys}
        listed = {name for each in names.values() for name in each}
        with self._lock, explained(self.path):
            gone = remembered(self.db.conn, listed)
        # A replay's row outlives a daemon's memory of its removal.
        query = f"SELECT source, id FROM verdicts WHERE erased AND id {AMONG}"
        gone |= dict.fromkeys(self.query(query, [as_json(list(listed))]))
        return {key for key in names if mentions.is_among(key[0], names[key], gone)}

    def texts(self, keys: Iterable[PostKey]) -> dict[PostKey, str]:
        """The texts that are still to be had, of posts and of other context alike."""
        wanted = set(keys)
        readable = "NOT erased AND status != 'deleted'"
        with self._lock, explained(self.path):
            posts = self.query(
                f"SELECT source, id, text FROM verdicts WHERE id {AMONG} AND {readable}",
                [as_json([post_id for _, post_id in wanted])],
            )
            texts = {row[:2]: row[2] for row in posts if row[:2] in wanted}
            for source, post_id in wanted - texts.keys():
                ids = as_json([post_id, *other_ids(self.db.conn, (source, post_id))])
                found = self.query(
                    f"""SELECT text FROM verdicts WHERE id {AMONG} AND source = ? AND {readable}
                    UNION ALL SELECT text FROM turns WHERE id {AMONG} AND source IN (?, ?)
                        AND text IS NOT NULL""",
                    (ids, source, ids, source, ANY_SOURCE),
                )
                if found:
                    texts[source, post_id] = found[0][0]
        return texts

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
        name, reason = as_text(gap.input), as_text(gap.reason)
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

    def _prepare_to_write(self) -> None:
        with explained(self.path):
            self.db.enable_wal()
            # A replay can be repeated, whereas a daemon acknowledges what it has stored.
            self.db.execute(f"PRAGMA synchronous = {'NORMAL' if self._kept else 'FULL'}")
            if self._kept:
                self.db.execute("PRAGMA wal_autocheckpoint = 12000")
            self.db.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
            self.db.execute("PRAGMA cache_size = -32768")
            # The last writer may have been killed between erasing and scrubbing.
            self._erased_text_in_wal = True
            if self.labels.are_copied():
                return
        with self.transaction() as db:
            labels = self.labels.restore()
            names = (name for label in labels for each in label.names for name in each)
            self.labels.erase(remembered(db.conn, names))

    @contextmanager
    def _erasing(self) -> Iterator[Erasure]:
        with self.transaction() as db:
            erasure = Erasure(db.conn, self.labels, time.time(), self._kept)
            yield erasure
            self._erased_text_in_wal |= erasure.overwrote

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
