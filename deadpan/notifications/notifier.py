"""Runs the watchers and the couriers, none of which can stop or stall the daemon."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from threading import Event, Thread
from typing import get_args

from deadpan.metrics import Metrics
from deadpan.notifications.addresses import Address
from deadpan.notifications.courier import Courier
from deadpan.notifications.messages import Topic
from deadpan.notifications.outages import OutageWatch
from deadpan.notifications.outbox import Outbox
from deadpan.notifications.watcher import Watcher
from deadpan.settings.notifying import Outages
from deadpan.store import Store

#: Gives, for each source, why it is down, or None.
Faults = Callable[[], Mapping[str, str | None]]

_TICK_SECONDS = 1.0
_GIVE_UP_SECONDS = 86_400
#: On a stop, a delivery that is under way gets this long.
_FINISHING_SECONDS = 5.0

logger = logging.getLogger(__name__)


class Notifier:
    """`live` names those of the sources whose being up means that no post is being missed."""

    def __init__(
        self,
        addresses: Sequence[Address],
        store: Store,
        metrics: Metrics,
        outages: Outages,
        faults: Faults,
        *,
        live: Sequence[str] = (),
        watcher: Watcher | None = None,
        page: str = "",
    ) -> None:
        self._addresses = addresses
        self._outbox = Outbox(store)
        self._metrics = metrics
        self._outages = OutageWatch(60 * outages.notify_down_minutes)
        self._faults = faults
        self._live = live
        self._watcher = watcher
        self.couriers = [Courier(each, self._outbox, page, metrics) for each in addresses]
        for topic in get_args(Topic):
            metrics.notifications.labels(topic)

    def run(self, stop: Event) -> None:
        """Work until `stop` is set."""
        logger.info("Notifying", extra={"addresses": [each.name for each in self._addresses]})
        threads = [
            Thread(target=self._repeat, args=[partial(each.deliver, stop=stop), stop], daemon=True)
            for each in self.couriers
        ]
        for thread in threads:
            thread.start()
        self._repeat(self.check, stop)
        deadline = time.monotonic() + _FINISHING_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def check(self, now: float) -> None:
        """Put what is new into the outbox. If that fails, the next check finds it again."""
        before = self._outbox.memory()
        memory = deepcopy(before)
        messages = self._outages.check(self._faults(), memory, now)
        if self._watcher:
            up = [self._outages.up_since(name) for name in self._live]
            listening_since = max(filter(None, up)) if up and all(up) else None
            messages += self._watcher.check(memory, now, listening_since)
        if memory != before:
            self._outbox.add(messages, [each.key for each in self._addresses], memory, now)
        for message in messages:
            self._metrics.notifications.labels(message.topic).inc()
        if expired := self._outbox.expire(now - _GIVE_UP_SECONDS):
            self._metrics.notifications_dropped.inc(expired)
            logger.error("Gave up notifications after a day", extra={"messages": expired})

    def _repeat(self, work: Callable[[float], None], stop: Event) -> None:
        failing = False
        while not stop.is_set():
            try:
                work(time.time())
                failing = False
            except Exception:
                self._metrics.notifier_errors.inc()
                if not failing:
                    logger.exception("Notifications are held up; retrying")
                failing = True
            stop.wait(_TICK_SECONDS)
