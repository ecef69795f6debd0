"""What a second reader needs of the database: its posts, its grades and the calls it has cost."""

import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from deadpan.records import Verdict
from deadpan.store import totals
from deadpan.store.connection import StoreUnavailable
from deadpan.store.rows import GRADED, as_json
from deadpan.store.verdicts import Store

_DAY_MINUTES = 24 * 60
#: The calls that may be made at once, after a quiet time, if an hour's share is fewer.
_BURST = 100
_UNGRADED = f"score >= ? AND NOT (marker OR erased OR {GRADED})"


def ungraded(store: Store, after: int, last: int, above: float) -> list[tuple[float, int]]:
    """The score and position of each post in a range that the reader could be asked about."""
    # As one value: sqlite3 lets go of the GIL at each row.
    ((found,),) = store.query(
        f"""SELECT json_group_array(json_array(score, seq)) FROM verdicts NOT INDEXED
        WHERE seq > ? AND seq <= ? AND {_UNGRADED}""",
        (after, last, above),
    )
    return msgspec.json.decode(found, type=list[tuple[float, int]])


def count_ungraded(store: Store, above: float) -> int:
    """How many posts `ungraded` would find in the whole database."""
    return int(store.query(f"SELECT count(*) FROM verdicts WHERE {_UNGRADED}", (above,))[0][0])


def write(store: Store, graded: Verdict, seq: int | None = None) -> bool:
    """Put a grade on the stored verdict of the same text, at `seq` if that is given.

    False if the post has been edited, erased, pruned or graded meanwhile.
    """
    sarcasm, polarity = graded.sarcasm, graded.polarity
    if sarcasm is None or polarity is None:
        return False
    with store.transaction() as db:
        found = db.execute(
            f"""SELECT seq, members, intended, spare FROM verdicts
            WHERE id = ? AND source = ? AND text = ? AND seq = coalesce(?, seq)
                AND model_version = ? AND NOT (erased OR {GRADED})""",
            (graded.id, graded.source, graded.text, seq, graded.versions.model),
        ).fetchone()
        if found is None:
            return False
        seq, *before, spare = found
        after = as_json(sarcasm.members), polarity.intended
        # The row keeps its size. If it grew, SQLite would move its neighbours to other pages, and
        # leave copies of their text behind where no erasure finds them.
        spare = " " * (len(spare) + _size(*before) - _size(*after))
        with totals.reflagging(db.conn, as_json([seq])):
            db.execute(
                "UPDATE verdicts SET members = ?, intended = ?, flagged = ?, spare = ?"
                " WHERE seq = ?",
                (*after, int(sarcasm.flagged), spare, seq),
            )
    return True


def _size(members: str, intended: float) -> int:
    """The bytes that these take in SQLite's record format, where whole numbers are short."""
    length = len(members.encode())
    return length + (2 * length + 13 > 127) + {0.0: 0, 1.0: 0, -1.0: 1}.get(intended, 8)


class DailyBudget:
    """So many calls in any 24 hours.

    While `paced`, they are spread over the day, or its first posts would take them all.
    """

    def __init__(self, store: Store, calls: int, clock: Callable[[], float] = time.time) -> None:
        self.paced = True
        self._store = store
        self._calls = calls
        self._clock = clock

    def left(self) -> int:
        """What remains of the last 24 hours' calls."""
        return max(0, self._calls - self._spent(self._clock() / 60)[0])

    def take(self) -> bool:
        """Raises `StoreUnavailable` if the call cannot be recorded."""
        if not self._allows():  # Mostly it does not, and that needs no lock.
            return False
        with self._store.transaction() as db:
            if not self._allows():
                return False
            minute = int(self._clock() // 60)
            db.execute("DELETE FROM reader_calls WHERE minute < ?", (minute - _DAY_MINUTES,))
            db.execute(
                "INSERT INTO reader_calls VALUES (?, 1)"
                " ON CONFLICT DO UPDATE SET calls = calls + 1",
                (minute,),
            )
        return True

    def give_back(self) -> None:
        """If that cannot be recorded, the call stays paid for."""
        with suppress(StoreUnavailable), self._store.transaction() as db:
            db.execute(
                "UPDATE reader_calls SET calls = calls - 1"
                " WHERE minute = (SELECT max(minute) FROM reader_calls WHERE calls > 0)"
            )

    def _allows(self) -> bool:
        spent, ahead = self._spent(self._clock() / 60)
        burst = max(_BURST, self._calls / 24)
        return spent < self._calls and not (self.paced and ahead + 1 > burst)

    def _spent(self, now: float) -> tuple[int, float]:
        """The day's calls, and the most by which any stretch up to now exceeds its even share."""
        ((spent, ahead),) = self._store.query(
            """SELECT coalesce(max(since), 0),
                coalesce(max(since - max(0, :now - minute) * :rate), 0)
            FROM (SELECT minute, sum(calls) OVER (ORDER BY minute DESC) AS since
                FROM reader_calls WHERE minute >= :first)""",
            {"now": now, "rate": self._calls / _DAY_MINUTES, "first": int(now) - _DAY_MINUTES},
        )
        return spent, ahead
