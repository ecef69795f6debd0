"""Joins notifications to the process that records verdicts."""

import logging
import re
from collections.abc import Sequence
from threading import Event

from deadpan.daemon.process import Process
from deadpan.errors import DeadpanError
from deadpan.notifications.addresses import read_addresses
from deadpan.notifications.digest import Digest
from deadpan.notifications.notifier import Notifier
from deadpan.notifications.spikes import Conditions
from deadpan.notifications.watcher import Watcher
from deadpan.settings.notifying import Addressing, Notifying, Outages
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.sources.live.listener import Listener, faults_of

#: Stands for whatever else fails /healthz, such as a file that cannot be read, or a broker.
_INPUT = "Deadpan’s input"

logger = logging.getLogger(__name__)


class Notifications:
    """Checks the settings at once, so that a mistake stops the daemon before it begins."""

    def __init__(
        self,
        addressing: Addressing,
        outages: Outages,
        notifying: Notifying,
        listeners: Sequence[Listener],
    ) -> None:
        self._listeners = listeners
        self._addresses = read_addresses(addressing)
        self._outages = outages
        self._digest = Digest(notifying.notify_digest) if notifying.notify_digest else None
        self._page = (notifying.page_url or "").strip().rstrip("/")
        if self._page and not re.fullmatch(r"https?://[^\s?#@()<>]+", self._page):
            raise DeadpanError("--page-url should be like https://deadpan.example.org.")

    def start(self, process: Process, health: RoleHealth) -> None:
        """Call it before the work that may be blocked, such as waiting for a broker."""
        if "recorder" not in process.roles:
            logger.warning("Only a recorder uses --notify, so this process does not")
            return
        metrics, listeners = process.metrics, self._listeners

        def faults() -> dict[str, str | None]:
            live = faults_of(listeners)
            # A live source that is down fails /healthz too, and is one event.
            others = [] if any(live.values()) else process.problems()
            return live | {_INPUT: "; ".join(others) or None}

        def lag() -> float:
            families = metrics.lag_seconds.collect()
            return max((each.value for family in families for each in family.samples), default=0)

        reader = process.second_reader
        ways = Conditions(
            choosing=" ".join(sorted(each.name for each in listeners)),
            flagging=f"{reader.reader_model} {reader.reader_above}" if reader.reader else "",
        )
        # Two connections, so that a long query holds up no delivery.
        reading, writing = (
            process.open_storage(health, process.supervisor.stopping).store for _ in range(2)
        )
        notifier = Notifier(
            self._addresses,
            writing,
            metrics,
            self._outages,
            faults,
            live=[each.name for each in listeners],
            watcher=Watcher(reading, process.tracking, ways, lag, self._digest),
            page=self._page or process.url,
        )

        def notify(stop: Event) -> None:
            with reading, writing:
                notifier.run(stop)

        process.supervisor.start("notifier", notify)
