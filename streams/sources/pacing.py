"""Slows a stream down to a steady rate."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
#: After a hold-up, no more than this is made up in a burst.
_CATCH_UP_SECONDS = 1.0


def paced(items: Iterable[T], rate: float | None) -> Iterator[T]:
    """At most `rate` items a second, or as fast as they come if it is None."""
    due = time.monotonic()
    for item in items:
        if rate:
            now = time.monotonic()
            if due > now:
                time.sleep(due - now)
            due = max(due, now - _CATCH_UP_SECONDS) + 1 / rate
        yield item
