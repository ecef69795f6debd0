"""Sends live inputs on to Kafka, and forgets a batch only once the broker has it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from threading import Event
from typing import Protocol

from deadpan.records import Gap, Notice, Post, Reject
from deadpan.streams.pipeline.limits import BATCH_RECORDS
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.outbox import Outbox, abandoned_outboxes, own_outbox
from deadpan.streams.sources.pacing import Pace
from deadpan.streams.sources.source import Record
from deadpan.streams.sources.spooled import Feeder, Spooled

_WAIT_SECONDS = 0.25


class Destination(Protocol):
    def send(self, record: Post | Notice | Reject) -> None:
        """Queue a record."""

    def flush(self) -> None:
        """Wait until all that is queued is safe."""


class Forwarder:
    """At least once: after a kill, the batch that was in hand is sent again."""

    def __init__(
        self,
        destination: Destination,
        account: Account,
        on_gap: Callable[[Gap], None],
        rate: float | None,
        stop: Event,
    ) -> None:
        self._destination = destination
        self._account = account
        self._on_gap = on_gap
        self._pace = Pace(rate)
        self._stop = stop

    def run(self, feeders: Sequence[Feeder], folder: Path) -> None:
        """Until the feeders end or `stop` is set. What earlier runs left in `folder` goes first."""
        with own_outbox(folder) as outbox:
            for abandoned in abandoned_outboxes(folder):
                self._forward([], abandoned)
            self._forward(feeders, outbox)

    def _forward(self, feeders: Sequence[Feeder], outbox: Outbox) -> None:
        source = Spooled(feeders, outbox.spool)
        source.resume(outbox.bookmarks())
        try:
            while not (source.ended or self._stop.is_set()):
                self._send_batch(source, outbox)
        finally:
            source.stop()
        while outbox.spool:
            self._send_batch(source, outbox)
        source.raise_failure()

    def _send_batch(self, source: Spooled, outbox: Outbox) -> None:
        arrivals = source.take(BATCH_RECORDS, _WAIT_SECONDS)
        for record in accounted(arrivals.records, self._account):
            if delay := self._pace.delay():
                self._stop.wait(delay)
            self._destination.send(record)
        for gap in arrivals.gaps:
            self._on_gap(gap)
        self._destination.flush()
        outbox.save(arrivals.bookmarks)
        source.acknowledge()


def accounted(records: Iterable[Record], account: Account) -> Iterator[Post | Notice]:
    """Counts a live feed, whose repeats are left for the workers to drop."""
    for record in records:
        account.read += 1
        if isinstance(record, Reject):
            account.reject(record)
            continue
        if isinstance(record, Notice):
            account.notices[record.kind] += 1
        yield record
