"""Watches a worker's agents, for its health and its lag metrics."""

import asyncio
import time
from functools import partial

from deadpan.metrics import Metrics
from deadpan.streams.kafka.fetching import Consumer
from deadpan.streams.kafka.stages import Stage
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.pipeline.health import RoleHealth

_SECONDS_BETWEEN_CHECKS = 0.25
#: Recovery counts as progress for this long after it has read something.
_RECOVERY_SECONDS = 5.0


class Monitor:
    """A worker is well while each agent either advances or has nothing to do."""

    def __init__(
        self, consumer: Consumer, watch: Watch, metrics: Metrics, health: RoleHealth
    ) -> None:
        self._consumer = consumer
        self._watch = watch
        self._metrics = metrics
        self._health = health
        self._lags = {stage.name: 0 for stage in consumer.stages}
        self._advanced = dict.fromkeys(self._lags, time.monotonic())
        #: When what a stage has in hand reached Kafka, or else when nothing was left.
        self._up_to = dict.fromkeys(self._lags, 0.0)
        self._started = time.time()
        for name in self._lags:
            metrics.lag.labels(name)
            metrics.lag_seconds.labels(name).set_function(partial(self._lag_seconds, name))

    def began(self, stage: Stage, queued_at: float) -> None:
        """An agent has taken up a portion."""
        self._up_to[stage.name] = max(self._up_to[stage.name], queued_at)

    def advanced(self, stage: Stage) -> None:
        """An agent has finished one."""
        self._advanced[stage.name] = time.monotonic()

    async def run(self) -> None:
        """Report until cancelled."""
        while True:
            self._check()
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)

    def _check(self) -> None:
        consumer, view, now = self._consumer, self._watch.view, time.monotonic()
        for stage in consumer.stages:
            progress = consumer.progress(stage, view).items()
            lag = self._lags[stage.name] = sum(max(0, view.ends[p] - at) for p, at in progress)
            self._metrics.lag.labels(stage.name).set(lag)
            if not lag and consumer.open:
                self._advanced[stage.name], self._up_to[stage.name] = now, time.time()

        if not self._watch.current:
            self._health.blocked(self._watch.obstacle or "Kafka does not answer")
        elif consumer.open:
            self._health.beat(now - min(self._advanced.values()))
        elif now - consumer.last_restored < _RECOVERY_SECONDS:
            self._advanced = dict.fromkeys(self._lags, now)
            self._health.beat()

    def _lag_seconds(self, name: str) -> float:
        since = self._up_to[name] or self._started
        return max(0.0, time.time() - since) if self._lags[name] else 0.0
