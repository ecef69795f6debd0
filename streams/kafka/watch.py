"""Looks at the cluster every second: the topics, their ends, and how far the workers have come.

It notices partitions that are added and topics that are deleted, which the clients would not for
minutes, and it reports what cannot be mended.
"""

import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from threading import Event

import msgspec
from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import OffsetSpec
from msgspec import Struct

from deadpan.errors import DeadpanError
from deadpan.metrics import Metrics
from deadpan.records import Gap
from deadpan.streams.kafka.cluster import BrokerUnavailable, Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.layout import Committed, Layout, Redo, View
from deadpan.streams.kafka.provisioning import MESSAGE_BYTES, SMALLEST_LIMIT, Provisioner, Topic
from deadpan.streams.kafka.topics import COMPACTION_LAG, DAY_MS, Topics
from deadpan.streams.pipeline.gaps import report_gap

_SECONDS_BETWEEN_LOOKS = 1.0
#: Without an answer for this long, the broker is taken to be away.
_SILENCE_SECONDS = 5.0
#: Whoever deletes a topic under a running daemon has this long to make it anew in their own way.
_SECONDS_MISSING = 15.0
_SHARDS = "shards/"

logger = logging.getLogger(__name__)


class _FirstSight(Struct):
    partitions: int
    starts: dict[int, int]


class Watch:
    """Call `start` once, and then `run` in a thread of its own. Any thread may read `view`."""

    view: View

    def __init__(
        self, cluster: Cluster, topics: Topics, installation: Installation, metrics: Metrics
    ) -> None:
        self._cluster = cluster
        self._topics = topics
        self._installation = installation
        self._metrics = metrics
        self._layout: Layout | None = None
        self._facts_read = -1
        self._missing_since: float | None = None
        self._answered = 0.0
        self._wake = Event()
        #: Why the last look failed, if it did.
        self.obstacle: str | None = None

    @property
    def current(self) -> bool:
        """Whether `view` is recent enough to go by."""
        return not self.obstacle and time.monotonic() - self._answered < _SILENCE_SECONDS

    def start(self, *, for_worker: bool) -> None:
        """Create and check the topics, and take the first look. Raises `BrokerUnavailable`."""
        with closing(self._cluster.admin()) as admin:
            provisioner = self._provisioner(admin)
            if for_worker:
                provisioner.check_session()
            self._look(admin)
            provisioner.check_replicas(self._topics.configs)

    def run(self, stop: Event) -> None:
        """Look until told to stop. Raises `DeadpanError` if a topic has become unfit for use."""
        while not stop.is_set():
            try:
                with self._cluster.explained(), closing(self._cluster.admin()) as admin:
                    while not stop.is_set():
                        self._look(admin)
                        self._wake.wait(_SECONDS_BETWEEN_LOOKS)
                        self._wake.clear()
            except BrokerUnavailable as error:
                self.obstacle = str(error)
                stop.wait(_SECONDS_BETWEEN_LOOKS)

    def hurry(self) -> float:
        """Have the next look taken at once. Returns the time after which it begins."""
        asked = time.monotonic()
        self._wake.set()
        return asked

    def report(self, name: str, gap: Gap) -> None:
        """Report a gap, unless it has been under this name. Raises Kafka's errors."""
        if self._installation.announce_gap(name, gap):
            report_gap(gap, self._metrics, None)

    def report_expired(self, view: View, partition: TopicPartition, due: int) -> None:
        """Report a gap if Kafka has deleted the offset that was due to be read."""
        topic, number = partition
        if (lost := view.starts[partition] - due) > 0:
            reason = (
                f"Kafka deleted up to {lost} messages of partition {number} that were still to be "
                "read. Publish their posts again if you have them, and lengthen its retention."
            )
            name = f"expired/{topic}/{view.layout.topics[topic].id}/{number}/{due}"
            self.report(name, Gap("expired", topic, reason, time.time(), lost=lost))

    def report_unmended(self, view: View, topic: str) -> None:
        """Report that a topic no longer has all that is needed to do its stage's work again."""
        reason = (
            "A later topic was deleted, and this one is being read again to make up for it, but "
            "its oldest messages have expired. Whatever only they could give back is lost."
        )
        name = f"unmended/{topic}/{view.layout.stamp(topic)}"
        self.report(name, Gap("recreated", topic, reason, time.time()))

    def awaits_redo(self, layout: Layout) -> bool:
        """Whether a recorder's topic has been made anew, and no recorder has asked for a redo."""
        sightings = (self._installation.under(f"topic/{name}/") for name in self._topics.recorded)
        ids = ({key.split("/")[2] for key in keys} for keys in sightings)
        return not layout.redo and any(len(seen) > 1 for seen in ids)

    def request_redo(self, layout: Layout, redo: Redo) -> None:
        """Ask the workers to score again, for the sake of a topic that has been made anew."""
        value = msgspec.json.encode(redo)
        self._installation.put({self._redo_prefix(layout.topics) + value.decode(): value})
        self.hurry()

    def _look(self, admin: KafkaAdminClient) -> None:
        began, names = time.monotonic(), self._topics
        provisioner = self._provisioner(admin)
        found = provisioner.describe(names.configs)
        if self._layout and (missing := set(names.configs) - set(found)):
            self._missing_since = self._missing_since or began
            if began - self._missing_since < _SECONDS_MISSING:
                raise BrokerUnavailable(f"The topic {min(missing)} has been deleted.")
        if not self._layout or found != self._layout.topics:
            self._layout = self._settle(admin, found)
        self._missing_since, layout = None, self._layout

        committed = self._committed(admin, layout)
        read = layout.partitions((*names.consumed, *names.recorded))
        starts = _offsets(admin, read, OffsetSpec.EARLIEST)
        others = layout.partitions((names.changelog, names.lexicon, names.installation))
        ends = _offsets(admin, read + others, OffsetSpec.LATEST)
        if (facts := ends[TopicPartition(names.installation, 0)]) != self._facts_read:
            self._installation.refresh()
            self._facts_read = facts
        requests = self._installation.under(self._redo_prefix(layout.topics))
        redo = {key: msgspec.json.decode(value, type=Redo) for key, value in requests.items()}

        if provisioner.describe(names.configs) != layout.topics:  # These may be another's offsets.
            raise BrokerUnavailable("The topics are changing.")
        self.view = View(began, replace(layout, redo=redo), starts, ends, committed)
        self._answered, self.obstacle = time.monotonic(), None

    def _settle(self, admin: KafkaAdminClient, found: Mapping[str, Topic]) -> Layout:
        """Create what is missing, check what is there, and agree with others how to use it."""
        names, provisioner = self._topics, self._provisioner(admin)
        before = self._layout.topics if self._layout else found
        remade = {name for name in found if found[name].id != before[name].id}
        provisioner.ensure({names.installation: 1})
        provisioner.check([names.installation], remade)
        self._installation.refresh()

        paired = (names.posts, names.changelog)
        default = self._cluster.settings.partitions
        fewest = min((found[name].partitions for name in paired if name in found), default=default)
        if names.changelog in found and not self._installation.has_identity:
            self._warn_if_forgotten(admin, found[names.changelog])
        shards = int(self._installation.agree({_SHARDS: b"%d" % fewest})[_SHARDS])
        topics = provisioner.ensure(
            {name: before[name].partitions if name in before else default for name in names.configs}
            | dict.fromkeys(paired, shards)
            | dict.fromkeys((names.lexicon, names.installation), 1)
        )
        configs = provisioner.check([name for name in topics if name not in names.inputs], remade)
        for name in paired:
            if topics[name].partitions < shards:
                raise DeadpanError(
                    f"{name} has {topics[name].partitions} partitions, and this installation's "
                    f"threads are spread over {shards}. Give it {shards}, or start again under a "
                    "new --namespace."
                )

        sights = self._first_sights(admin, topics)
        used = {name: min(topics[name].partitions, sights[name].partitions) for name in topics}
        used |= dict.fromkeys(paired, shards)
        written = (*paired, names.conversations, *names.recorded)
        if spare := [name for name in written if used[name] < topics[name].partitions]:
            logger.warning("Added partitions will stay empty", extra={"topics": spare})
        lags = [int(configs[name].get(COMPACTION_LAG, DAY_MS)) for name in names.erasable]
        self._facts_read = -1
        return Layout(
            names,
            topics,
            used,
            origins={
                TopicPartition(name, number): start
                for name, sight in sights.items()
                for number, start in sight.starts.items()
            },
            limits={
                name: int(configs[name].get(MESSAGE_BYTES, SMALLEST_LIMIT)) for name in configs
            },
            compaction_seconds=min(lags) / 1000,
        )

    def _warn_if_forgotten(self, admin: KafkaAdminClient, changelog: Topic) -> None:
        partitions = [
            TopicPartition(self._topics.changelog, n) for n in range(changelog.partitions)
        ]
        if any(_offsets(admin, partitions, OffsetSpec.LATEST).values()):
            outcome = (
                "It held the author key. Unless the workers are given one, authors get new hashes, "
                "and the removal of an author no longer reaches their earlier posts."
            )
            details = {"topic": self._topics.installation, "outcome": outcome}
            logger.warning("A topic was made anew", extra=details)

    def _first_sights(
        self, admin: KafkaAdminClient, topics: Mapping[str, Topic]
    ) -> dict[str, _FirstSight]:
        """How each topic was when this installation first saw it. Says which are made anew."""
        prefixes = {name: f"topic/{name}/{topic.id}/" for name, topic in topics.items()}
        proposals = {}
        for name, prefix in prefixes.items():
            count, starts = topics[name].partitions, {}
            if not self._installation.under(prefix):
                if self._installation.under(f"topic/{name}/"):
                    self._explain_remade(name, prefix)
                partitions = [TopicPartition(name, number) for number in range(count)]
                offsets = _offsets(admin, partitions, OffsetSpec.EARLIEST)
                starts = {each.partition: start for each, start in offsets.items() if start}
            proposals[prefix] = msgspec.json.encode(_FirstSight(count, starts))
        agreed = self._installation.agree(proposals)
        return {n: msgspec.json.decode(agreed[prefixes[n]], type=_FirstSight) for n in topics}

    def _explain_remade(self, name: str, key: str) -> None:
        names = self._topics
        if name in names.inputs:
            loss = "Any message in it that had not been read is lost. Publish those posts again."
        elif name == names.conversations:
            loss = (
                "Any post in it that had not been scored has no verdict. To get those, give your "
                "archives to `deadpan replay --db`."
            )
        else:
            outcome = {
                names.posts: "The input topics are read again, and repeats are dropped.",
                names.changelog: (
                    "It held the thread state, which is written back from the workers' folders "
                    f"and from {names.posts}. A post that neither has is lost as context. No step "
                    "is needed."
                ),
                names.rejects: "Earlier rejects are lost.",
                **dict.fromkeys(names.recorded, "What a recorder had not stored is scored again."),
            }.get(name, "Running processes write back what it held.")
            logger.warning("A topic was made anew", extra={"topic": name, "outcome": outcome})
            return
        reason = f"The topic was deleted and made anew. {loss}"
        self.report(key, Gap("recreated", name, reason, time.time()))

    def _committed(
        self, admin: KafkaAdminClient, layout: Layout
    ) -> dict[TopicPartition, Committed]:
        group = self._cluster.settings.namespace
        try:
            found = admin.list_group_offsets({group: layout.partitions(self._topics.consumed)})
        except errors.GroupAuthorizationFailedError:
            return {}  # A recorder does without, and a worker is told when it tries to join.
        return {
            partition: Committed(each.offset, each.metadata or "")
            for partition, each in found[group].items()
            if each.offset >= 0
        }

    def _redo_prefix(self, topics: Mapping[str, Topic]) -> str:
        return f"redo/{'/'.join(topics[name].id for name in self._topics.recorded)}/"

    def _provisioner(self, admin: KafkaAdminClient) -> Provisioner:
        return Provisioner(admin, self._cluster.settings, self._topics)


def _offsets(
    admin: KafkaAdminClient, partitions: Iterable[TopicPartition], which: OffsetSpec
) -> dict[TopicPartition, int]:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, which))
    return {partition: each.offset for partition, each in found.items()}
