"""Watches a worker's agents, for its health and its lag metrics."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial

from deadpan.metrics import Metrics
from deadpan.streams.kafka.fetching import Consumer
from deadpan.streams.kafka.lag import Backlog, Lag
from deadpan.streams.kafka.stages import Stage
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.kafka.wire import Received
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
        self._health = health
        self._backlogs: dict[str, Backlog] = {stage.name: {} for stage in consumer.stages}
        self._lags = {
            name: Lag(name, metrics, partial(self._backlog, name)) for name in self._backlogs
        }
        self._advanced = dict.fromkeys(self._lags, time.monotonic())

    def began(self, stage: Stage, records: Iterable[Received]) -> None:
        """An agent has taken up a portion."""
        self._lags[stage.name].took(records)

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
            backlog = {p: max(0, view.ends[p] - at) for p, at in progress}
            self._backlogs[stage.name] = backlog
            self._lags[stage.name].take_stock()
            if consumer.open and not any(backlog.values()):
                self._advanced[stage.name] = now

        if not self._watch.current:
            self._health.blocked(self._watch.obstacle or "Kafka does not answer")
        elif consumer.open:
            self._health.beat(now - min(self._advanced.values()))
        elif now - consumer.last_restored < _RECOVERY_SECONDS:
            self._advanced = dict.fromkeys(self._lags, now)
            self._health.beat()

    def _backlog(self, name: str) -> Backlog:
        return self._backlogs[name]
