"""Ways of getting payloads into a verdict database within the test's own process."""

from contextlib import closing
from functools import cache
from threading import Event

import msgspec

from deadpan.engine import Engine
from deadpan.metrics import Metrics
from deadpan.settings.daemon import Daemon
from deadpan.settings.scoring import Scoring
from deadpan.store import Store
from deadpan.streams.embedded import Embedded
from deadpan.streams.formats import decode_message
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.storing import Storage
from deadpan.streams.sources.source import Arrivals
from deadpan.tracks.tracking import Tracking
from tests.daemon.harness import as_bytes

KEY = "format 1"


@cache
def _engine():
    return Engine.load(Scoring(model="fast"))


class _Batches:
    """A source that hands over its batches one at a time, and then ends or is stopped."""

    def __init__(self, batches, stop):
        self._batches, self._stop = list(batches), stop
        self.ended = False

    def take(self, most, seconds):
        payloads = self._batches.pop(0) if self._batches else []
        if not self._batches and self._stop:
            self._stop.set()
        self.ended = not (self._batches or self._stop)
        return Arrivals([r for each in payloads for r in decode_message(as_bytes(each), "feed:1")])

    def problems(self):
        return []

    def _nothing(self, *_):
        pass

    resume = acknowledge = stop = raise_failure = _nothing


def run_daemon(database, *batches, ends=True, tracks=None):
    """One run of the embedded daemon's loop. Unless its input `ends`, replies are left waiting."""
    metrics, stop = Metrics(), Event()
    health = RoleHealth("worker", metrics, 60)
    storage = Storage(database, 0, metrics, health, stop)
    with storage.store, closing(Judge(_engine(), database.parent)) as judge:
        settings = Daemon(parent_wait_seconds=600)
        intake = Intake(KEY.encode(), metrics, Tracking(tracks))
        daemon = Embedded(settings, storage, intake, judge, metrics, health)
        daemon.run(_Batches(batches, None if ends else stop), stop)
    return metrics


def forget_threads(database):
    """As eviction does, days later."""
    with Store.open(database) as store, store.transaction() as db:
        db.execute("DELETE FROM state_turns")
        db.execute("DELETE FROM state_linking")


def stored(database):
    """Every verdict in its JSON form."""
    with Store.open(database, read_only=True) as store:
        return msgspec.to_builtins(list(store.at(range(store.last_position() + 1)).values()))


def texts(database):
    return {(each["source"], each["id"]): each["text"] for each in stored(database)}


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
