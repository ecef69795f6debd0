"""One installation on a broker: its daemons, and the producers and consumers around them."""

import random
import secrets
import subprocess
import sys
import time
from threading import Event

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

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

    def send(self, payloads, key=None):
        """Raw payloads, with keys that scatter a thread over the partitions unless one is given."""
        self.prepare()
        producer = Producer({**self._client, "enable.idempotence": True, "compression.type": "lz4"})
        tweets, reddit, _ = self.topics.inputs
        failures = []
        for payload in payloads:
            producer.produce(
                reddit if isinstance(payload, dict) and "subreddit" in payload else tweets,
                as_bytes(payload),
                key or self._random.randbytes(4),
                on_delivery=lambda error, _: error and failures.append(error),
            )
        assert producer.flush(PATIENCE) == 0
        assert not failures

    def read(self, topic):
        """All that a topic holds now."""
        consumer = Consumer({**self._client, "group.id": "reader", "enable.auto.commit": False})
        numbers = consumer.list_topics(topic, timeout=PATIENCE).topics[topic].partitions
        partitions = [TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers]
        extents = [consumer.get_watermark_offsets(each, timeout=PATIENCE) for each in partitions]
        consumer.assign(partitions)
        messages, deadline = [], time.monotonic() + PATIENCE
        while len(messages) < sum(end - start for start, end in extents):
            assert time.monotonic() < deadline
            messages += [each for each in consumer.consume(1000, 0.1) if not each.error()]
        consumer.close()
        return messages

    def publish(self, *arguments, **options):
        command = [sys.executable, "-m", "deadpan", "publish", *self.flags, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
