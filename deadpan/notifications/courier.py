"""Delivers one address's messages, and tries again those that fail."""

import logging
import time
from threading import Event

from deadpan.metrics import Metrics
from deadpan.notifications.addresses import Address, Undelivered
from deadpan.notifications.outbox import Outbox

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 2, 600

logger = logging.getLogger(__name__)


class Courier:
    """Each has a thread of its own, so an address that hangs holds up nothing else."""

    def __init__(self, address: Address, outbox: Outbox, page: str, metrics: Metrics) -> None:
        self._address = address
        self._outbox = outbox
        self._page = page
        self._sent = metrics.deliveries.labels(address.name, "sent")
        self._failed = metrics.deliveries.labels(address.name, "failed")
        self._waiting = metrics.notifications_waiting.labels(address.name)
        #: Sent, but still in an outbox that was locked or full.
        self._delivered: int | None = None

    def deliver(self, now: float, stop: Event) -> None:
        """Try all that is due. A message leaves the outbox only after its service has taken it."""
        began = time.monotonic()
        while True:
            if self._delivered is not None:
                self._outbox.remove(self._delivered)
                self._delivered = None
            self._waiting.set(self._outbox.count(self._address.key))
            if stop.is_set() or not (waiting := self._outbox.next_due(self._address.key, now)):
                return
            number, message, failures = waiting
            details = {"address": self._address.name, "topic": message.topic}
            try:
                self._address.send(message, self._outbox.quotes(message), self._page)
            except Undelivered as error:
                pause = min(_FIRST_RETRY_SECONDS << failures, _LONGEST_RETRY_SECONDS)
                self._failed.inc()
                retry = {"reason": str(error), "retry_seconds": pause}
                logger.warning("A notification was not delivered", extra=details | retry)
                self._outbox.put_off(number, now + time.monotonic() - began + pause)
            else:
                self._delivered = number
                self._sent.inc()
                logger.info("Notified", extra=details)
