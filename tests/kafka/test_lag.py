"""A stage's lag is that of its slowest partition."""

import time

import pytest
from aiokafka import ConsumerRecord
from kafka import TopicPartition

from deadpan.metrics import Metrics
from deadpan.streams.kafka.lag import Lag

BUSY, QUIET = TopicPartition("posts", 0), TopicPartition("posts", 1)


class Stage:
    def __init__(self, backlog):
        self.backlog, self._metrics = backlog, Metrics()
        self.lag = Lag("link", self._metrics, lambda: self.backlog)

    def take(self, partition, age):
        stamp = int(1000 * (time.time() - age))
        self.lag.took([ConsumerRecord(*partition, 0, stamp, 0, None, b"", None, 0, 0, ())])
        self.lag.take_stock()

    def says(self, seconds, messages):
        sample = self._metrics.registry.get_sample_value
        found = [sample(f"deadpan_lag_{u}", {"stage": "link"}) for u in ("seconds", "messages")]
        return found == [pytest.approx(seconds, abs=60), messages]


def test_a_quiet_partition_does_not_hide_a_busy_ones_backlog():
    stage = Stage({BUSY: 5000, QUIET: 1})
    stage.take(BUSY, age=3600)
    stage.take(QUIET, age=0)
    assert stage.says(3600, 5001)
    stage.take(BUSY, age=1800)
    assert stage.says(1800, 5001)
    stage.backlog = {BUSY: 0, QUIET: 1}
    assert stage.says(0, 1)


def test_a_worker_that_was_up_to_date_shows_the_backlog_that_it_takes_over():
    stage = Stage({QUIET: 0})
    stage.backlog = {BUSY: 5000, QUIET: 0}
    assert stage.says(0, 5000)
    stage.take(BUSY, age=3600)
    assert stage.says(3600, 5000)


def test_an_old_date_on_a_new_message_is_no_lag():
    stage = Stage({BUSY: 0})
    stage.backlog = {BUSY: 1}
    stage.take(BUSY, age=10**8)
    assert stage.says(0, 1)
