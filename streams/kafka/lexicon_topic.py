"""Carries whole lexicons from the recorder to the workers. The latest stands."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock

from kafka import TopicPartition

from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.streams.kafka.cluster import BrokerUnavailable, Cluster
from deadpan.streams.kafka.installation import append, read_all
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.watch import Watch

_POLL_SECONDS = 0.25

logger = logging.getLogger(__name__)


class LexiconTopic:
    """The topic, for those who write it and those who read it."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster = cluster
        self._topic = topics.lexicon
        self._standing: Lexicon | None = None
        self._lock = Lock()

    def publish(self, lexicon: Lexicon, receipt: Path) -> None:
        """Publish a lexicon if it is news. `receipt` keeps the last version sent from here.

        A second recorder, or one with a fresh folder, thus cannot undo reviews by starting.
        """
        with self._lock:
            self._publish(lexicon, receipt)

    def pass_on(self, adopt: Callable[[Lexicon], None] | None) -> None:
        """Give `adopt` the lexicon that stands, if there is one."""
        with self._lock:
            if (lexicon := self._latest()) is not None and adopt:
                adopt(lexicon)

    def follow(self, watch: Watch, adopt: Callable[[Lexicon], None] | None, stop: Event) -> None:
        """Read the topic whenever it changes, until told to stop."""
        read = None
        while not stop.wait(_POLL_SECONDS):
            view = watch.view
            state = (view.layout.topics[self._topic], view.ends[TopicPartition(self._topic, 0)])
            if state != read:
                with suppress(BrokerUnavailable), self._cluster.explained():
                    self.pass_on(adopt)
                    read = state

    def _publish(self, lexicon: Lexicon, receipt: Path) -> None:
        last = receipt.read_text() if receipt.exists() else Lexicon.builtin().version
        current = self._latest()
        if current is not None and lexicon.version == last:
            if current.version != last:
                details = {"lexicon": current.version, "own": last}
                logger.warning("Workers follow another recorder's lexicon", extra=details)
            return
        if current is None or current.version != lexicon.version:
            append(self._cluster, self._topic, {"lexicon": lexicon.to_bytes()})
            logger.info("Published the lexicon", extra={"lexicon": lexicon.version})
        receipt.write_text(lexicon.version)

    def _latest(self) -> Lexicon | None:
        """The lexicon that stands, if there is one. A topic made anew is given it back."""
        if records := read_all(self._cluster, self._topic):
            self._standing = Lexicon.from_bytes(records[-1].value)
        elif self._standing is not None:
            append(self._cluster, self._topic, {"lexicon": self._standing.to_bytes()})
        return self._standing
