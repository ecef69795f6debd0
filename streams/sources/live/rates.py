"""How soon a service may be asked again."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from dateutil.parser import parse

_LIMIT_HEADERS = ("RateLimit", "X-RateLimit", "X-Rate-Limit")
_SHORTEST, _LONGEST = 1.0, 3600.0
#: A larger number is a time since the epoch.
_A_YEAR = 365 * 86400


class Backoff(NamedTuple):
    """Waits that double from `first`, or that grow by it."""

    first: float
    longest: float
    doubles: bool = True

    def seconds(self, failures: int) -> float:
        """The wait after so many failures in a row."""
        factor = 2 ** min(failures - 1, 30) if self.doubles else failures
        return float(min(self.longest, self.first * factor))


class Budget:
    """Allows no more than `calls` in any `seconds`, of which `burst` may come at once."""

    def __init__(self, calls: int, seconds: float, burst: int) -> None:
        self._interval = seconds / (calls - burst)
        self._credit = (burst - 1) * self._interval
        self._due = self._paused_until = 0.0

    @property
    def delay(self) -> float:
        """Seconds until the next call is allowed."""
        return max(0.0, max(self._due - self._credit, self._paused_until) - time.monotonic())

    async def wait(self) -> None:
        while delay := self.delay:
            await asyncio.sleep(delay)

    async def spend(self) -> None:
        await self.wait()
        self._due = max(self._due, time.monotonic()) + self._interval

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """How many seconds a response asks its client to keep away, if it does."""
    when = headers.get("Retry-After")
    for name in _LIMIT_HEADERS:
        if when is None and headers.get(f"{name}-Remaining") == "0":
            when = headers.get(f"{name}-Reset")
    if when is not None:
        with suppress(ValueError, OverflowError):
            number = float(when) if when.replace(".", "").isdecimal() else parse(when).timestamp()
            seconds = number - time.time() if number > _A_YEAR else number
            return min(max(seconds, _SHORTEST), _LONGEST)
    return None
