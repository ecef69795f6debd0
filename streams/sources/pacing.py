"""Slows a stream down to a steady rate."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
#: After a hold-up, no more than this is made up in a burst.
_CATCH_UP_SECONDS = 1.0


class Pace:
    """At most `rate` a second, or as fast as they come if it is None."""

    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._due = time.monotonic()

    def delay(self) -> float:
        """How many seconds to wait before the next."""
        if not self._rate:
            return 0.0
        now, due = time.monotonic(), self._due
        self._due = max(due, now - _CATCH_UP_SECONDS) + 1 / self._rate
        return max(0.0, due - now)


def paced(items: Iterable[T], rate: float | None) -> Iterator[T]:
    pace = Pace(rate)
    for item in items:
        if delay := pace.delay():
            time.sleep(delay)
        yield item
