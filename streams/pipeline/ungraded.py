"""The stored posts that wait for a second reader, highest score first."""

import time
from bisect import insort

from deadpan.store import Store, grades

#: Only the highest are held. The database is read again if they run out.
_MOST_HELD = 20_000
_ROWS_AT_ONCE = 20_000
_FIRST_DELAY, _LONGEST_DELAY = 2.0, 86_400.0


class Ungraded:
    """It is all derived from the database, so a restart loses nothing. Posts go by position."""

    def __init__(self, store: Store, above: float) -> None:
        #: Whether the last `refresh` reached the end of the database.
        self.complete = False
        self._store = store
        self._above = self._lowest = above
        self._position = 0
        self._left_some_out = False
        #: In ascending order.
        self._ready: list[tuple[float, int]] = []
        #: The scores of those that are out for grading, or put off.
        self._taken: dict[int, float] = {}
        self._due: dict[int, float] = {}
        self._delays: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._ready) + len(self._taken)

    @property
    def retrying(self) -> bool:
        """Whether a post that has failed only once is about to be tried again."""
        return any(self._delays[seq] == _FIRST_DELAY for seq in self._due)

    def refresh(self) -> int:
        """Take in some of what has been stored, and what is due again. Returns the rows passed."""
        now = time.monotonic()
        for seq in [seq for seq, due in self._due.items() if due <= now]:
            del self._due[seq]
            self.put_back(seq)
        if self._left_some_out and not self._ready:
            self._position, self._lowest, self._left_some_out = 0, self._above, False

        end = self._store.last_position()
        ((first,),) = self._store.query(
            "SELECT min(seq) FROM verdicts WHERE seq > ?", (self._position,)
        )
        after = self._position if first is None else first - 1
        last = max(after, min(end, after + _ROWS_AT_ONCE))
        if found := grades.ungraded(self._store, after, last, self._lowest):
            self._ready += [each for each in found if each[1] not in self._taken]
            self._ready.sort()
        if len(self._ready) > _MOST_HELD:
            del self._ready[:-_MOST_HELD]
            self._lowest, self._left_some_out = self._ready[0][0], True
        self._position, self.complete = last, last >= end
        return last - after

    def take(self) -> int | None:
        """The highest that is ready. Follow it with `done`, `put_back` or `put_off`."""
        if not self._ready:
            return None
        score, seq = self._ready.pop()
        self._taken[seq] = score
        return seq

    def done(self, seq: int) -> None:
        """It is graded, or gone."""
        del self._taken[seq]
        self._delays.pop(seq, None)

    def put_back(self, seq: int) -> None:
        insort(self._ready, (self._taken.pop(seq), seq))

    def put_off(self, seq: int) -> None:
        """It may be the cause of its failure, so it waits longer each time."""
        delay = min(8 * self._delays.get(seq, 0) or _FIRST_DELAY, _LONGEST_DELAY)
        self._due[seq], self._delays[seq] = time.monotonic() + delay, delay
