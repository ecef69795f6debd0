"""Copies the verdicts topic into SQLite.

It is in no consumer group. Its offsets are committed with the rows that they stand for, so each
database gets every verdict, and a new one is filled from what the topic still holds.
"""

import logging
import time
from contextlib import closing
from threading import Event

import msgspec
from kafka import KafkaConsumer

from deadpan.metrics import Metrics
from deadpan.records import Turn, Verdict
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.shared import Installation
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.wire import Received, check_message_format, origin_of, read_verdict
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.storing import Storage

_SECONDS_BETWEEN_CHECKS = 2.0
#: Each commit waits for the disk, so verdicts are given this long to gather.
_SECONDS_BETWEEN_COMMITS = 0.03
_DRAIN_SECONDS = 5.0
_SCHEMA = """CREATE TABLE IF NOT EXISTS state_offsets (
    installation TEXT, partition INTEGER, offset INTEGER, PRIMARY KEY (installation, partition))"""

logger = logging.getLogger(__name__)


class Recorder:
    """Runs in a thread of its own."""

    def __init__(
        self,
        cluster: Cluster,
        topics: Topics,
        installation: Installation,
        storage: Storage,
        metrics: Metrics,
        health: RoleHealth,
    ) -> None:
        self._cluster = cluster
        self._topics = topics
        self._installation = installation
        self._identity = ""
        self._models: set[str] = set()
        self._storage = storage
        self._metrics = metrics
        self._health = health
        self._next_check = 0.0
        #: When what is being stored reached the topic, or else when nothing was left.
        self._up_to = 0.0
        metrics.lag.labels("record")
        metrics.lag_seconds.labels("record").set_function(self._lag_seconds)
        self._behind = False

    def run(self, stop: Event) -> None:
        """Record until told to stop, and then briefly what is left."""
        self._cluster.persist(lambda: self._record(stop), self._health, stop)

    def _record(self, stop: Event) -> None:
        topic = self._topics.verdicts
        self._identity = self._identity or self._installation.identity()
        positions = dict.fromkeys(range(self._topics.partitions[topic]))
        positions |= self._storage.persist(self._stored_offsets)
        with closing(self._cluster.consumer(topic, positions)) as consumer:
            for tp, first in consumer.beginning_offsets(list(consumer.assignment()), 3000).items():
                if (stored := positions[tp.partition]) is not None and stored < first:
                    details = {**tp._asdict(), "messages": first - stored}
                    logger.error("Kafka deleted messages before they were read", extra=details)
            while not stop.is_set():
                if time.monotonic() >= self._next_check:
                    self._check_lag(consumer)
                began = time.monotonic()
                self._copy(consumer)
                self._storage.prune_if_due()
                time.sleep(max(0, began + _SECONDS_BETWEEN_COMMITS - time.monotonic()))
            deadline = time.monotonic() + _DRAIN_SECONDS
            while time.monotonic() < deadline and self._check_lag(consumer):
                self._copy(consumer)

    def _check_lag(self, consumer: KafkaConsumer) -> int:
        self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        ends = consumer.end_offsets(list(consumer.assignment()), 3000)
        lag = sum(max(0, end - (consumer.position(tp, 3000) or 0)) for tp, end in ends.items())
        self._metrics.lag.labels("record").set(lag)
        self._behind = lag > 0
        if not lag:
            self._up_to = time.time()
            self._health.beat()
        return lag

    def _lag_seconds(self) -> float:
        return max(0.0, time.time() - self._up_to) if self._behind and self._up_to else 0.0

    def _copy(self, consumer: KafkaConsumer) -> None:
        fetched: dict[object, list[Received]] = consumer.poll(200)
        if not fetched:
            return
        oldest = min(records[0].timestamp for records in fetched.values()) / 1000
        self._up_to = max(self._up_to, oldest)
        verdicts: list[Verdict] = []
        turns: list[Turn] = []
        erased: list[str] = []
        offsets = []
        for records in fetched.values():
            offsets.append((self._identity, records[-1].partition, records[-1].offset + 1))
            for record in records:
                check_message_format(record)
                try:
                    if record.value is None:
                        erased.append((record.key or b"").decode())
                    else:
                        verdict, context = read_verdict(record)
                        verdicts.append(verdict)
                        turns += context
                except (msgspec.DecodeError, UnicodeDecodeError):
                    logger.error("Skipped what is no verdict", extra={"at": origin_of(record)})

        for version in {verdict.versions.model for verdict in verdicts} - self._models:
            if calibration := self._installation.calibration(version):
                self._storage.note_model(version, calibration)
            self._models.add(version)

        def write() -> int:
            store = self._storage.store
            with store.transaction() as db:
                new = store.add(verdicts, turns)
                store.erase(erased)
                db.conn.executemany("REPLACE INTO state_offsets VALUES (?, ?, ?)", offsets)
            return len(new)

        was_behind, self._behind = self._behind, True
        self._metrics.stored.inc(self._storage.persist(write))
        self._behind = was_behind
        self._health.beat()

    def _stored_offsets(self) -> dict[int, int]:
        with self._storage.store.transaction() as db:
            db.execute(_SCHEMA)
            query = "SELECT partition, offset FROM state_offsets WHERE installation = ?"
            return dict(db.execute(query, (self._identity,)).fetchall())
