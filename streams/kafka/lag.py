"""How far a stage is behind, in messages and in seconds."""

import time
from collections.abc import Callable, Iterable, Mapping

from kafka import TopicPartition

from deadpan.metrics import Metrics
from deadpan.streams.kafka.wire import Received

#: How many messages are left in each of a stage's partitions.
Backlog = Mapping[TopicPartition, int]


class Lag:
    """Times are kept by partition, since a quiet one is up to date however far a busy one lags.

    One thread reports. Any thread may scrape, and so call `backlog`.
    """

    def __init__(self, stage: str, metrics: Metrics, backlog: Callable[[], Backlog]) -> None:
        self._backlog = backlog
        #: When what was last taken of a partition reached Kafka, or else when nothing was left.
        self._up_to: dict[TopicPartition, float] = {}
        #: When each partition became this process's, which serves until it is first read.
        self._owned_since: dict[TopicPartition, float] = {}
        self.take_stock()
        metrics.lag.labels(stage).set_function(lambda: sum(backlog().values()))
        metrics.lag_seconds.labels(stage).set_function(self._seconds)

    def took(self, records: Iterable[Received]) -> None:
        """These are now in hand."""
        oldest: dict[tuple[str, int], float] = {}
        for record in records:
            oldest.setdefault((record.topic, record.partition), record.timestamp / 1000)
        for where, queued in oldest.items():
            partition = TopicPartition(*where)
            # A producer may stamp a message with its post's own date.
            self._up_to[partition] = max(self._up_to.get(partition, 0.0), queued)

    def take_stock(self) -> None:
        """Note which partitions have nothing left, and which have come or gone."""
        backlog, now = self._backlog(), time.time()
        self._owned_since = {p: self._owned_since.get(p, now) for p in backlog}
        self._up_to = {p: self._up_to.get(p, 0.0) if left else now for p, left in backlog.items()}

    def _seconds(self) -> float:
        behind, now = [p for p, left in self._backlog().items() if left], time.time()
        times = [self._up_to.get(p) or self._owned_since.get(p, now) for p in behind]
        return now - min([now, *times])
