import time

import pytest

from deadpan.metrics import Metrics
from deadpan.records import Post
from deadpan.settings.listening import Listening
from deadpan.streams.sources.live import x
from deadpan.streams.sources.live.addresses import open_listeners
from deadpan.streams.sources.spool import Spool
from deadpan.streams.sources.spooled import Spooled
from tests.daemon.harness import PATIENCE
from tests.live.standins import TOKEN, Jetstream, Mastodon, X


class Heard:
    """Takes from a listener as the daemon does, without scoring."""

    def __init__(self, service, folder, interest=None, **settings):
        self.service, self._folder, self._interest = service, folder, interest
        defaults = {"listen": (service.listen,), "mastodon_token": TOKEN, "x_token": TOKEN}
        self._settings = Listening(**defaults | settings)
        self.records, self.gaps, self.bookmarks = [], [], {}
        self.start()

    def start(self):
        self.metrics = Metrics()
        (self.listener,) = open_listeners(self._settings, self.metrics, self._interest)
        self.source = Spooled([self.listener], Spool(self._folder / "spool"))
        self.source.resume(self.bookmarks)

    def stop(self):
        self.source.stop()
        while self._take(0).bookmarks:
            pass

    @property
    def posts(self):
        return {each.id: each for each in self.records if isinstance(each, Post)}

    def context(self, post_id):
        """The texts that a post came with, once it has come."""
        self.until(lambda: post_id in self.posts)
        assert self.posts[post_id].sought
        return [turn.text for turn in self.posts[post_id].embedded]

    def connected(self):
        self.until(lambda: self.service.listeners and self.listener.outage is None)
        return self

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.listener.outage
            self._take(0.02)
            self.source.raise_failure()

    def _take(self, seconds):
        arrivals = self.source.take(1000, seconds)
        self.records += arrivals.records
        self.gaps += arrivals.gaps
        self.bookmarks |= arrivals.bookmarks
        self.source.acknowledge()
        return arrivals


@pytest.fixture
def hear(service, tmp_path, monkeypatch):
    monkeypatch.setattr(x, "_INDEXING_SECONDS", 0)
    started = []

    def hear(**settings):
        started.append(Heard(service, tmp_path, **settings))
        return started[-1]

    yield hear
    for heard in started:
        heard.stop()


@pytest.fixture(params=[Jetstream, Mastodon, X], ids=lambda kind: kind.name)
def service(request):
    with request.param() as service:
        yield service
