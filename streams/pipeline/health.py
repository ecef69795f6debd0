"""Health means progress: a role is well while it finishes work, or finds that there is none."""

import logging
import time
from collections.abc import Callable

from deadpan.metrics import Metrics

_REASONS_SHOWN = 5

logger = logging.getLogger(__name__)


class Stopped(Exception):
    """The daemon was told to stop while it was waiting out a fault. Nothing was acknowledged."""


class RoleHealth:
    """One role's signs of life. Its own thread reports them; any thread may ask."""

    def __init__(self, role: str, metrics: Metrics, stall_seconds: float) -> None:
        self._role = role
        self._stall_seconds = stall_seconds
        self._gauge = metrics.progress.labels(role)
        self._gauge.set_to_current_time()
        self._last: float | None = None
        self._obstacle: str | None = None
        self._blocked_at = 0.0
        self._unread: Callable[[], list[str]] = list

    def watch(self, unread: Callable[[], list[str]]) -> None:
        """A role is also unwell while `unread` gives a reason why some input is not being read."""
        self._unread = unread

    def beat(self, seconds_ago: float = 0.0) -> None:
        """The role made progress, or was idle with nothing to do."""
        self._last = time.monotonic() - seconds_ago
        self._gauge.set(time.time() - seconds_ago)
        if self._obstacle is not None and self._last >= self._blocked_at:
            logger.info("Resumed", extra={"role": self._role})
            self._obstacle = None

    def blocked(self, obstacle: str) -> None:
        """Say what is in the way. It is logged once, however often it is met."""
        self._blocked_at = time.monotonic()
        if obstacle != self._obstacle:
            logger.warning("Blocked; retrying", extra={"role": self._role, "reason": obstacle})
            self._obstacle = obstacle

    def problem(self) -> str | None:
        """Why the role is unwell, if it is."""
        if self._last is None:
            state = "starting"
        elif (idle := time.monotonic() - self._last) > self._stall_seconds:
            state = f"no progress for {idle:.0f} s"
        elif unread := self._unread():
            state = "; ".join(unread[:_REASONS_SHOWN])
        else:
            return None
        return f"{self._role}: {state}" + (f" ({self._obstacle})" if self._obstacle else "")
