"""Sends decoded records to the input topics."""

from contextlib import closing
from typing import Self

from kafka.errors import KafkaError, MessageSizeTooLargeError

from deadpan.errors import DeadpanError
from deadpan.records import Gap, Notice, Post, Reject
from deadpan.streams.kafka import wire
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.provisioning import MESSAGE_BYTES, SMALLEST_LIMIT, Provisioner
from deadpan.streams.kafka.routing import partition_of
from deadpan.streams.kafka.topics import Topics

#: kafka-python queues without limit, so the reader is made to wait for it after this many bytes.
_IN_FLIGHT = 4 << 20
#: What it keeps for each message, besides the message.
_OVERHEAD = 500
_DELIVERY_SECONDS = 120


class Publisher:
    """A context manager. Leaving it waits until the broker has everything."""

    def __init__(self, cluster: Cluster) -> None:
        self.sent = 0
        self._cluster = cluster
        self._topics = Topics(cluster.settings)
        self._queued = 0
        self._failure: Exception | None = None
        # Of the topics that `--input-topic` names, only the first is written to.
        inputs = self._topics.inputs[: 1 if cluster.settings.input_topic else None]
        names = (*inputs, self._topics.rejects)
        with cluster.explained(), closing(cluster.admin()) as admin:
            provisioner = Provisioner(admin, cluster.settings, self._topics)
            self._found = provisioner.ensure(dict.fromkeys(names, cluster.settings.partitions))
            # A thread's posts share a key, so a compacted topic would keep only the last.
            rejects = provisioner.check(names)[self._topics.rejects]
            self._reject_limit = int(rejects.get(MESSAGE_BYTES, SMALLEST_LIMIT))
            self._producer = cluster.producer(
                linger_ms=5, batch_size=256 << 10, delivery_timeout_ms=_DELIVERY_SECONDS * 1000
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.flush()
        finally:
            self._producer.close(timeout=1)

    def send(self, record: Post | Notice | Reject) -> None:
        """Queue a record. Raises `DeadpanError` if an earlier one could not be delivered."""
        if isinstance(record, Reject):
            topic, message = self._topics.rejects, wire.rejected(record, self._reject_limit)
        else:
            topic, message = self._topics.input_for(record.source), wire.published(record)
        key, value, headers = message
        partition = partition_of((key or b"").decode(), self._found[topic].partitions)
        try:
            self._producer.send(topic, value, key, headers, partition).add_errback(self._fail)
        except KafkaError as error:
            self._fail(error)
        self.sent += 1
        self._queued += _OVERHEAD + len(value or b"")
        if self._failure or self._queued >= _IN_FLIGHT:
            self.flush()

    def report_gap(self, gap: Gap) -> None:
        """Have the recorder store and count what this process's input has lost."""
        cluster, topics = self._cluster, self._topics
        with cluster.explained():
            with closing(cluster.admin()) as admin:
                Provisioner(admin, cluster.settings, topics).ensure({topics.installation: 1})
            Installation(cluster, topics).announce_gap(f"published/{gap.input}/{gap.end}", gap)

    def flush(self) -> None:
        """Wait for the broker to acknowledge all that is queued."""
        self._queued = 0
        try:
            if not self._failure:
                self._producer.flush(_DELIVERY_SECONDS + 10)
        except KafkaError as error:
            self._fail(error)
        if isinstance(self._failure, MessageSizeTooLargeError):
            raise DeadpanError(
                f"A post is too large for its topic. Raise {MESSAGE_BYTES} on "
                f"{', '.join(self._topics.inputs)}, and publish again: repeats do no harm."
            )
        if self._failure:
            raise DeadpanError(
                f"Kafka at {self._cluster.settings.broker} did not take everything "
                f"({type(self._failure).__name__}). Publish again: repeats do no harm."
            )

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
