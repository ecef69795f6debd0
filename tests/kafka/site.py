"""One installation on a broker: its daemons, and the producers and consumers around them."""

import random
import secrets
import subprocess
import sys
import time
from functools import cached_property
from threading import Event

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from deadpan.metrics import Metrics
from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.installation import Installation
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.watch import Watch
from deadpan.streams.pipeline.health import RoleHealth
from tests.daemon.harness import PATIENCE, Daemon, as_bytes

BOTH = ("worker", "recorder")


class Site:
    """A context manager, with a namespace of its own. `mock` is for librdkafka's mock cluster."""

    def __init__(self, address, folder, mock=False):
        self.address = address
        self.folder = folder
        self.namespace = f"test{secrets.token_hex(4)}"
        self.settings = Kafka(broker=address, namespace=self.namespace)
        self.topics = Topics(self.settings)
        self.flags = ["--broker", address, "--namespace", self.namespace]
        self._client = {"bootstrap.servers": address, "log_level": 0}
        self._mock = mock
        self._prepared = False
        self._daemons = []
        self._random = random.Random(0)
        if mock:
            self.flags += ["--kafka-version", "2.1"]
            self.prepare()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self._daemons:
            daemon.kill()

    def prepare(self):
        """Create the topics, so that posts can be sent before any daemon has started."""
        if self._prepared:
            return
        if self._mock:  # It cannot be asked to create a topic, but makes any that is named.
            producer = Producer(self._client)
            for topic in self.topics.configs:
                producer.list_topics(topic, timeout=PATIENCE)
        else:
            cluster, metrics = Cluster(self.settings), Metrics()
            watch = Watch(cluster, self.topics, Installation(cluster, self.topics), metrics)
            health = RoleHealth("worker", metrics, PATIENCE)
            cluster.persist(lambda: watch.start(for_worker=False), health, Event())
        self._prepared = True

    def start(self, name="daemon", *flags, roles=BOTH, **options):
        """Later flags override those here. A reply waits longer than any test by default."""
        arguments = ["run", *self.flags, "--model", "fast", "--session-seconds", 6]
        arguments += ["--parent-wait-seconds", 600, *(f"--role={role}" for role in roles), *flags]
        self._daemons.append(Daemon(self.folder / name, *arguments, **options))
        return self._daemons[-1]

    def send(self, payloads, key=None, partition=-1, compression="lz4"):
        """Raw payloads, with keys that scatter a thread over the partitions unless one is given."""
        self.prepare()
        producer = self.producer(
            enable_idempotence=True, compression_type=compression, message_max_bytes=8 << 20
        )
        tweets, reddit, _ = self.topics.inputs
        failures = []
        for payload in payloads:
            producer.produce(
                reddit if isinstance(payload, dict) and "subreddit" in payload else tweets,
                as_bytes(payload),
                key or self._random.randbytes(4),
                partition=partition,
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert producer.flush(PATIENCE) == 0
        assert not failures

    def read(self, topic):
        """All that a topic holds now."""
        options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._client | options)
        unread = set(consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        messages, deadline = [], time.monotonic() + PATIENCE
        while unread:
            assert time.monotonic() < deadline
            for each in consumer.consume(1000, 0.1):
                if not each.error():
                    messages.append(each)
                elif each.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(each.partition())
        consumer.close()
        return messages

    def holds(self, topic, words):
        """Whether a key, a value or a header in the topic has these bytes."""
        return any(
            words in part
            for each in self.read(topic)
            for part in (each.key(), each.value(), *dict(each.headers() or ()).values())
            if part
        )

    @cached_property
    def admin(self):
        return AdminClient(self._client)

    def create(self, topic, partitions=4, **config):
        """As an operator would. `max_message_bytes` stands for `max.message.bytes`."""
        wanted = NewTopic(topic, partitions, 1, config=_dotted(config))
        self.admin.create_topics([wanted])[topic].result(PATIENCE)
        self._until_partitions(topic, partitions)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(PATIENCE)
        self._until_partitions(topic, 0)

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(PATIENCE)
        self._until_partitions(topic, partitions)

    def expire(self, topic):
        """Delete all that a topic holds, as its retention would."""
        ends = [TopicPartition(topic, number, OFFSET_END) for number in self._partitions(topic)]
        for deleting in self.admin.delete_records(ends).values():
            deleting.result(PATIENCE)

    def config(self, topic):
        (described,) = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in described.result(PATIENCE).items()}

    def configure(self, topic, **config):
        changes = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in _dotted(config).items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=changes)
        self.admin.incremental_alter_configs([resource])[resource].result(PATIENCE)
        deadline = time.monotonic() + PATIENCE
        while not _dotted(config).items() <= self.config(topic).items():
            assert time.monotonic() < deadline

    def producer(self, **options):
        return Producer(self._client | _dotted(options))

    def publish(self, *arguments, **options):
        command = [sys.executable, "-m", "deadpan", "publish", *self.flags, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)

    def _partitions(self, topic):
        """It asks after all topics, since a stock broker would create one that is named."""
        found = self.admin.list_topics(timeout=PATIENCE).topics.get(topic)
        return [n for n, each in found.partitions.items() if each.leader >= 0] if found else []

    def _until_partitions(self, topic, count):
        deadline = time.monotonic() + PATIENCE
        while len(self._partitions(topic)) != count:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def partitions_of(worker):
    """The partitions of thread state that it last took up."""
    taken = worker.events("Took up partitions")
    return set(taken[-1]["partitions"]) if taken else set()


def share_partitions(first, second):
    """Wait until two workers have half the state each."""

    def shared():
        mine, yours = partitions_of(first), partitions_of(second)
        return len(mine) == len(yours) == 2 and mine | yours == {0, 1, 2, 3}

    second.until(shared)


def _dotted(options):
    return {name.replace("_", "."): str(value) for name, value in options.items()}
