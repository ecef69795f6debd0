import random
import time
from itertools import count
from threading import Event

import pytest
from msgspec.structs import replace

from deadpan.metrics import Metrics
from deadpan.notifications.addresses import Address
from deadpan.notifications.notifier import Notifier
from deadpan.notifications.spikes import Conditions
from deadpan.notifications.watcher import Watcher
from deadpan.records import Polarity, Versions
from deadpan.settings.notifying import Outages
from deadpan.store import Store
from deadpan.tracks.matching import Tracks
from deadpan.tracks.tracking import TrackFile, Tracking
from tests.notifications.webhook import Webhook
from tests.store.samples import NOON, tag, verdict

PAGE = "https://deadpan.example"


class Scene:
    """A recorder's database and notifier, on a clock that the test moves."""

    def __init__(self, folder, hook, tracks=("acme",)):
        self.store, self.hook, self.now = Store.open(folder / "verdicts.db", True), hook, NOON
        self.tracking = Tracking(Tracks({name: name for name in tracks}))
        self.tracking.start(TrackFile(folder / "tracks.json"))
        self.faults, self.lag = {}, 0
        self._numbers, self._random = count(), random.Random(0)
        self.restart()

    def restart(self, hooks=None, digest=None, ways=None):
        addresses = [Address(each.address, n) for n, each in enumerate(hooks or [self.hook], 1)]
        watcher = Watcher(self.store, self.tracking, ways or Conditions(), lambda: self.lag, digest)
        self.metrics = Metrics()
        self.notifier = Notifier(
            addresses,
            self.store,
            self.metrics,
            Outages(),
            lambda: self.faults,
            live=list(self.faults),
            watcher=watcher,
            page=PAGE,
        )

    def post(
        self, at, negative=0.3, sarcastic=0.03, words=None, model="m1", lexicon="l1", **fields
    ):
        number, chance = next(self._numbers), self._random.random
        text = f"Post {number} says {words(number) if words else 'little'}."
        tags = [tag(text, "axed", kind="dysphemism")] if "axed" in text else []
        tags += [tag(text, "let go")] if "let go" in text else []
        post = verdict(f"p{number}", text, at=at, marker=chance() < sarcastic, tags=tags)
        usual = {
            "author": f"a{number}",
            "polarity": Polarity(0, 0, 0, -0.5 if chance() < negative else 0.5),
            "versions": Versions(model, lexicon),
            "tracks": list(self.tracking.tracks.queries),
        }
        return replace(post, **usual | fields)

    def talk(self, minutes, pace=5, watched=True, **how):
        """So many posts a minute, looked at each minute."""
        posts = []
        for _ in range(minutes):
            posts += [self.post(self.now + 60 * n // pace, **how) for n in range(pace)]
            self.now += 60
            if watched:
                self.store.add(posts)
                posts = []
                self.tick()
        self.store.add(posts)

    def settle(self, hours=6, **how):
        self.talk(60 * hours, watched=False, **how)
        self.tick()

    def tick(self, seconds=0):
        self.now += seconds
        self.notifier.check(self.now)
        for courier in self.notifier.couriers:
            courier.deliver(self.now, Event())

    def to_the_present(self, hours_ago):
        """Undated posts are stored by the real clock."""
        self.now = int(time.time()) - 3600 * hours_ago


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def scene(request, tmp_path, hook):
    scene = Scene(tmp_path, hook, getattr(request, "param", ("acme",)))
    with scene.store:
        yield scene
