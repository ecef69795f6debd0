"""The roles of a daemon on Kafka."""

import asyncio
import logging
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, TypeVar

from deadpan.authors import is_users_own
from deadpan.daemon.process import Process
from deadpan.daemon.reader import start_reader
from deadpan.daemon.updater import start_updater, watch_lexicon
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.paths import state_folder
from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.lexicon_topic import LexiconTopic
from deadpan.streams.kafka.recorder import Recorder
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.track_keeper import TopicKeeper
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.pipeline.scoring import Judge

if TYPE_CHECKING:
    from deadpan.daemon.notifying import Notifications

_TRACK_POLL_SECONDS = 0.25

T = TypeVar("T")

logger = logging.getLogger(__name__)


class KafkaRoles:
    """Starts the recorder before the worker, so that it stops after it and stores its last."""

    def __init__(self, process: Process, settings: Kafka) -> None:
        self._process = process
        self._cluster = Cluster(settings)
        topics = Topics(settings)
        self._installation = Installation(self._cluster, topics)
        self._watch = Watch(self._cluster, topics, self._installation, process.metrics)
        self._lexicon = LexiconTopic(self._cluster, topics)

    def run(self, notifications: "Notifications | None") -> None:
        """Run until stopped. A broker that is down is waited for."""
        process = self._process
        with process.running():
            health = {role: process.health_of(role) for role in process.roles if role != "updater"}
            # A wrong --model should not have to wait for the broker to be found out.
            judge = process.judge if "worker" in health else None
            if notifications:
                notifications.start(process, health.get("recorder") or health["worker"])
            first_look = partial(self._watch.start, for_worker=judge is not None)
            self._persist(first_look, next(iter(health.values())))
            process.supervisor.start("watch", self._watch.run)
            self._follow_tracks(next(iter(health.values())))
            adopt = process.adopt if judge else None
            process.supervisor.start("lexicon", partial(self._lexicon.follow, self._watch, adopt))
            if "recorder" in health:
                self._start_recorder(health["recorder"])
            start_updater(process)
            if judge:
                self._start_worker(judge, health["worker"])

    def _follow_tracks(self, health: RoleHealth) -> None:
        tracking, keeper = self._process.tracking, TopicKeeper(self._cluster, self._installation)
        self._persist(partial(tracking.start, keeper, shared=True), health)

        def follow(stop: Event) -> None:
            while not stop.wait(_TRACK_POLL_SECONDS):
                tracking.refresh()

        self._process.supervisor.start("tracks", follow)

    def _start_recorder(self, health: RoleHealth) -> None:
        process = self._process
        storage = process.open_storage(health, process.supervisor.stopping)
        recorder = Recorder(
            self._cluster, self._watch, self._installation, storage, process.metrics, health
        )

        def record(stop: Event) -> None:
            with storage.store:
                recorder.run(stop)

        def publish(lexicon: Lexicon) -> None:
            receipt = process.folder / "lexicon.published"
            self._persist(partial(self._lexicon.publish, lexicon, receipt), health)

        watch_lexicon(process, publish)
        start_reader(process, health)
        process.supervisor.start("recorder", record)

    def _start_worker(self, judge: Judge, health: RoleHealth) -> None:
        from deadpan.streams.kafka.worker import Worker  # A recorder alone has no use for Faust.

        process = self._process
        key = self._persist(
            partial(self._installation.author_key, process.scoring.author_key), health
        )
        if not process.scoring.author_key and is_users_own(key):
            advice = "Delete author.key, so that your other exports get a new one."
            details = {"folder": state_folder(), "advice": advice}
            logger.warning("An earlier release published this user's author key", extra=details)
        self._persist(partial(self._lexicon.pass_on, process.adopt), health)
        model = judge.engine.model
        self._persist(
            partial(self._installation.announce_model, model.version, model.calibration), health
        )
        state = _state_folder(process.folder, self._persist(self._installation.identity, health))

        async def work(stop: Event) -> None:
            intake = Intake(key, process.metrics, process.tracking)
            await Worker(
                self._cluster,
                self._watch,
                process.daemon,
                state,
                intake,
                judge,
                process.metrics,
                health,
            ).run(stop)

        # Not asyncio.run, which on a failure would wait for Faust's tasks to agree to end.
        def run(stop: Event) -> None:
            asyncio.new_event_loop().run_until_complete(work(stop))

        process.supervisor.start("worker", run)

    def _persist(self, attempt: Callable[[], T], health: RoleHealth) -> T:
        return self._cluster.persist(attempt, health, self._process.supervisor.stopping)


def _state_folder(data: Path, identity: str) -> Path:
    """State that belongs to topics since deleted goes, or new posts would look like repeats."""
    for other in data.glob("threads/state-*"):
        if other.name != f"state-{identity}":
            shutil.rmtree(other)
    folder = data / "threads" / f"state-{identity}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
