"""Copies the verdicts and references topics into SQLite.

It is in no consumer group. Its offsets are committed with the rows that they stand for, so each
database gets every verdict, and a new one is filled from what the topic still holds.
"""

import copy
import time
from functools import partial
from threading import Event

from kafka import KafkaConsumer, KafkaProducer, TopicPartition, errors

from deadpan.metrics import Metrics
from deadpan.records import Gap
from deadpan.streams.kafka import routing
from deadpan.streams.kafka.batch import Batch
from deadpan.streams.kafka.cluster import REQUEST_MS, BrokerUnavailable, Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.lag import Backlog, Lag
from deadpan.streams.kafka.layout import Redo, View
from deadpan.streams.kafka.place import Place
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.kafka.wire import Received, size_of
from deadpan.streams.pipeline.gaps import report_gap
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.linking.eviction import DAY
from deadpan.streams.pipeline.storing import Storage

#: Each commit waits for the disk, so verdicts are given this long to gather.
_SECONDS_BETWEEN_COMMITS = 0.03
_DRAIN_SECONDS = 5.0
_BATCH_BYTES = 2 << 20
#: Kafka bounds a fetch by its compressed size, so it is unpacked this many messages at a time.
_UNPACKED_AT_ONCE = 200


class Recorder:
    """Runs in a thread of its own."""

    def __init__(
        self,
        cluster: Cluster,
        watch: Watch,
        installation: Installation,
        storage: Storage,
        metrics: Metrics,
        health: RoleHealth,
    ) -> None:
        self._cluster = cluster
        self._watch = watch
        self._installation = installation
        self._storage = storage
        self._metrics = metrics
        self._health = health
        self._models: set[str] = set()
        self._gaps_stored = 0
        self._producer: KafkaProducer | None = None
        self._place = Place("")
        #: A view that the recorder has yet to catch up with, and when it did.
        self._goal: View | None = None
        self._goal_reached: float | None = None
        self._lag = Lag("record", metrics, lambda: self._backlog(watch.view))

    def run(self, stop: Event) -> None:
        """Record until told to stop, and then briefly what is left."""
        while not stop.is_set():
            self._cluster.persist(partial(self._record, stop), self._health, stop)

    def _record(self, stop: Event) -> None:
        """Returns early if the topics change, or if Kafka deletes what is next."""
        view = self._find_place()
        offsets = {p: self._place.due(p) or 0 for p in _partitions(view)}
        consumer = self._cluster.consumer(offsets)
        try:
            while not stop.is_set() and self._watch.view.layout == view.layout:
                began = time.monotonic()
                self._copy(consumer, view)
                self._take_stock(view)
                self._storage.prune_if_due()
                time.sleep(max(0, began + _SECONDS_BETWEEN_COMMITS - time.monotonic()))
            if stop.is_set():
                self._drain(consumer, view)
        except errors.LogTruncationError as error:
            # A replica that lacked some messages has become the leader, and reuses their offsets.
            parted = {p: at.offset if at else 0 for p, at in error.divergent_offsets.items()}
            self._place.move_to(view.layout, parted)
            self._storage.persist(partial(self._place.save, self._storage.store))
        except errors.OffsetOutOfRangeError:
            return
        finally:
            consumer.close()
            if producer := self._producer:
                self._producer = None
                producer.close(timeout=1)

    def _drain(self, consumer: KafkaConsumer, view: View) -> None:
        deadline, last = time.monotonic() + _DRAIN_SECONDS, self._fresh_view()
        while last.layout == view.layout and self._behind(last) and time.monotonic() < deadline:
            self._copy(consumer, view)

    def _find_place(self) -> View:
        """Mend or report whatever has become of the messages that are still to be stored."""
        store, identity = self._storage.store, self._installation.identity()
        place = self._storage.persist(lambda: Place.load(store, identity))
        view = self._fresh_view()
        remade = place.remade(view)
        if remade or (not place.topic_ids and self._watch.awaits_redo(view.layout)):
            self._watch.request_redo(view.layout, place.scored)
            if (after := self._fresh_view()).layout.topics != view.layout.topics:
                raise BrokerUnavailable("The topics are changing.")
            view = after
        for topic in remade:
            del place.offsets[topic]
        offsets = {}
        for partition in _partitions(view):
            if (due := place.due(partition)) is not None:
                self._watch.report_expired(view, partition, due)
            offsets[partition] = max(due or 0, view.starts[partition])
        place.move_to(view.layout, offsets)
        self._storage.persist(lambda: place.save(store))
        self._place, self._goal, self._goal_reached = place, None, None
        return view

    def _fresh_view(self) -> View:
        asked = self._watch.hurry()
        while (view := self._watch.view).began < asked:
            if time.monotonic() > asked + _DRAIN_SECONDS:
                raise BrokerUnavailable(self._watch.obstacle or "Kafka does not answer.")
            time.sleep(0.01)
        return view

    def _take_stock(self, reading: View) -> None:
        view = self._watch.view
        if view.layout != reading.layout:
            return
        if not self._watch.current:
            self._health.blocked(self._watch.obstacle or "Kafka does not answer.")
        else:
            self._lag.take_stock()
            if not self._behind(view):
                self._health.beat()
        for gap in self._installation.gaps(after=self._gaps_stored):
            self._storage.persist(partial(self._store_gap, gap, view))
            self._gaps_stored += 1
        self._note_scored(view)

    def _store_gap(self, gap: Gap, view: View) -> None:
        """A daemon has counted the gap in a topic that it found. `publish` has no metrics."""
        store = self._storage.store
        old = gap.end < time.time() - DAY or gap in store.gaps(gap.end, gap.end + 1)
        if old or gap.input in view.layout.topics:
            store.add_gap(gap)
        else:
            report_gap(gap, self._metrics, store)

    def _note_scored(self, view: View) -> None:
        """Keep track of how far back the workers would have to go if the topics were deleted."""
        goal = self._goal = self._goal or view
        if self._goal_reached is None:
            self._goal_reached = None if self._behind(goal) else time.monotonic()
        # Only a later view shows that what was read came from the goal's own topics.
        elif view.began > self._goal_reached:
            topic = goal.layout.names.conversations
            offsets = {p.partition: goal.due(p) for p in goal.layout.partitions([topic])}
            scored = Redo(goal.layout.topics[topic].id, offsets)
            if scored != self._place.scored:
                self._place.scored = scored
                self._storage.persist(partial(self._place.save, self._storage.store))
            self._goal, self._goal_reached = None, None

    def _backlog(self, view: View) -> Backlog:
        place = self._place
        left: dict[TopicPartition, int] = {}
        for partition in _partitions(view):
            same = place.topic_ids.get(partition.topic) == view.layout.topics[partition.topic].id
            due = place.due(partition) if same else None
            left[partition] = max(0, view.ends[partition] - max(due or 0, view.starts[partition]))
        return left

    def _behind(self, view: View) -> bool:
        return any(self._backlog(view).values())

    def _copy(self, consumer: KafkaConsumer, view: View) -> None:
        records = _poll(consumer)
        if not records:
            # Compaction may have taken a partition's last message.
            if self._behind(self._watch.view):
                at = {p: consumer.position(p, REQUEST_MS) for p in _partitions(view)}
                self._place.move_to(view.layout, {p: at[p] for p in at if at[p] is not None})
            return
        self._lag.took(records)
        batch = Batch.read(records, view.layout.names)
        for version in {verdict.versions.model for verdict in batch.verdicts} - self._models:
            if calibration := self._installation.calibration(version):
                self._storage.note_model(version, calibration)
            self._models.add(version)

        place = copy.deepcopy(self._place)
        place.move_to(
            view.layout, {TopicPartition(r.topic, r.partition): r.offset + 1 for r in records}
        )

        def write() -> int:
            store = self._storage.store
            with store.transaction():
                new, verdicts, turns = batch.write(store)
                # Before the commit, after which the database would no longer tell what they are.
                self._send(routing.to_erase(view.layout, verdicts, turns))
                place.save(store)
            return new

        self._metrics.stored.inc(self._storage.persist(write))
        self._place = place
        self._health.beat()

    def _send(self, outputs: routing.Outputs) -> None:
        if not outputs:
            return
        self._producer = self._producer or self._cluster.producer(max_block_ms=REQUEST_MS)
        sending = [
            self._producer.send(topic, value, key, headers, partition)
            for (topic, partition), messages in outputs.items()
            for key, value, headers in messages
        ]
        for sent in sending:
            sent.get(REQUEST_MS / 1000)


def _partitions(view: View) -> list[TopicPartition]:
    return view.layout.partitions(view.layout.names.recorded)


def _poll(consumer: KafkaConsumer) -> list[Received]:
    records: list[Received] = []
    size = 0
    while size < _BATCH_BYTES:
        fetched = consumer.poll(0 if records else 200, _UNPACKED_AT_ONCE)
        more = [record for part in fetched.values() for record in part]
        records += more
        size += sum(map(size_of, more))
        if len(more) < _UNPACKED_AT_ONCE:
            break
    return records
