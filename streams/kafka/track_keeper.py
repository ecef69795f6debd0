"""Keeps the tracks in the installation's topic, where every process finds them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread

from deadpan.streams.kafka.cluster import BrokerUnavailable, Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.topics import Topics
from deadpan.tracks.tracking import Tracking

_KEY = "tracks"
_FETCH_SECONDS = 3.0


class TopicKeeper:
    """A `tracks.tracking.Keeper`. It reads what `installation` last fetched."""

    def __init__(self, cluster: Cluster, installation: Installation) -> None:
        self._cluster = cluster
        self._installation = installation

    def __str__(self) -> str:
        return "the installation's topic"

    def read(self) -> bytes | None:
        return self._installation.under(_KEY).get(_KEY)

    def write(self, value: bytes) -> None:
        """Raises `BrokerUnavailable`."""
        with self._cluster.explained():
            self._installation.put({_KEY: value})


@contextmanager
def following(cluster: Cluster, tracking: Tracking) -> Iterator[None]:
    """Keep up with the installation's tracks, in a process that only publishes.

    The topic is the daemons' to make. Until one has, the flags' tracks stand.
    """
    topics = Topics(cluster.settings)
    installation, stop = Installation(cluster, topics), Event()
    keeper, started = TopicKeeper(cluster, installation), False

    def fetch() -> None:
        nonlocal started
        with suppress(BrokerUnavailable), cluster.explained():
            if not started:
                with closing(cluster.admin()) as admin:
                    if topics.installation not in admin.list_topics():
                        return
            installation.refresh()
            if not started:
                tracking.start(keeper, shared=True)
            started = True
            tracking.refresh()

    def keep_fetching() -> None:
        while not stop.wait(_FETCH_SECONDS):
            fetch()

    fetch()
    Thread(target=keep_fetching, name="tracks", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
