"""Watches a worker's agents, for its health and its lag metrics."""

import asyncio
import time
from functools import partial

from aiokafka.errors import IllegalStateError, KafkaError

from deadpan.metrics import Metrics
from deadpan.streams.kafka.fetching import Consumer, Stage
from deadpan.streams.pipeline.health import RoleHealth

_SECONDS_BETWEEN_CHECKS = 1.0
#: Without an answer from the broker for this long, it is taken to be away.
_SILENCE_SECONDS = 5.0
#: More unread messages than these are a backlog, not the flow of a live stream.
_BACKLOG = {"intake": 200, "link": 20}


class Monitor:
    """A worker is well while each agent either advances or has nothing to do."""

    def __init__(self, consumer: Consumer, metrics: Metrics, health: RoleHealth) -> None:
        self._consumer = consumer
        self._metrics = metrics
        self._health = health
        self._answered = -_SILENCE_SECONDS
        self._lags = {stage.name: 0 for stage in consumer.stages}
        self._advanced = dict.fromkeys(self._lags, time.monotonic())
        #: When what a stage has in hand reached Kafka, or else when nothing was left.
        self._up_to = dict.fromkeys(self._lags, 0.0)
        for name in self._lags:
            metrics.lag.labels(name)
            metrics.lag_seconds.labels(name).set_function(partial(self._lag_seconds, name))

    @property
    def connected(self) -> bool:
        """Whether the broker is answering."""
        return time.monotonic() - self._answered < _SILENCE_SECONDS

    @property
    def behind(self) -> bool:
        """Whether a missing parent might be in a backlog."""
        return any(self._lags[name] > most for name, most in _BACKLOG.items())

    def began(self, stage: Stage, queued_at: float) -> None:
        """An agent has taken up a portion."""
        self._up_to[stage.name] = max(self._up_to[stage.name], queued_at)

    def advanced(self, stage: Stage) -> None:
        """An agent has finished one."""
        self._advanced[stage.name] = time.monotonic()

    async def watch(self) -> None:
        """Report until cancelled."""
        while True:
            if self._consumer.open:
                await self._check()
            elif time.monotonic() - self._consumer.last_restored < _SILENCE_SECONDS:
                self._health.beat()
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS if self.connected else 0.1)

    async def _check(self) -> None:
        epoch = self._consumer.epoch
        try:
            self._lags = await self._consumer.lags()
        except (KafkaError, IllegalStateError, TimeoutError) as error:
            if epoch == self._consumer.epoch:
                self._health.blocked(f"Kafka does not answer: {type(error).__name__}")
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            return
        now = self._answered = time.monotonic()
        for name, lag in self._lags.items():
            self._metrics.lag.labels(name).set(lag)
            if not lag:
                self._advanced[name], self._up_to[name] = now, time.time()
        self._health.beat(now - min(self._advanced.values()))

    def _lag_seconds(self, name: str) -> float:
        since = self._up_to[name]
        return max(0.0, time.time() - since) if self._lags[name] and since else 0.0
