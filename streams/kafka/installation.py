"""What the processes of one installation share, in partition 0 of a compacted topic.

That is its identity, the key that hides authors, its models' error rates, what is known of its
topics, and the gaps that the recorder should draw.
"""

import hashlib
import logging
import secrets
import time
from collections.abc import Mapping
from contextlib import closing
from threading import RLock

import msgspec
from kafka import TopicPartition, errors

from deadpan.authors import author_key
from deadpan.errors import DeadpanError
from deadpan.models.rates import Calibration
from deadpan.records import Gap
from deadpan.streams.kafka.cluster import REQUEST_MS, Cluster
from deadpan.streams.kafka.topics import Topics
from deadpan.streams.kafka.wire import Received, check_message_format

_IDENTITY = "identity/"
_AUTHOR_KEY = "author-key/"
_GIVEN_KEY = "given-author-key"
_MODEL = "model/"
_GAP = "gap/"
#: Every release reads these two topics alike, and passes over the keys that it does not know.
_FORMAT_HEADER = ("deadpan-format", b"1")

logger = logging.getLogger(__name__)


class Installation:
    """Any thread may use it. What reaches Kafka raises Kafka's errors, and may be tried again."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster = cluster
        self._topic = topics.installation
        self._lock = RLock()
        self._facts: dict[str, bytes] = {}

    @property
    def has_identity(self) -> bool:
        """Whether a worker or a recorder has ever started on this topic, as last read."""
        return bool(self.under(_IDENTITY))

    def refresh(self) -> None:
        """Read the topic. If it has been made anew, write back what it held."""
        with self._lock:
            records = read_all(self._cluster, self._topic)
            found = {record.key.decode(errors="replace"): record.value for record in records}
            if lost := {key: value for key, value in self._facts.items() if key not in found}:
                append(self._cluster, self._topic, lost)
            self._facts = self._facts | found

    def under(self, prefix: str) -> dict[str, bytes]:
        """The facts whose keys begin so, oldest first, as last read."""
        return {key: value for key, value in self._facts.items() if key.startswith(prefix)}

    def put(self, facts: Mapping[str, bytes]) -> None:
        """State facts, in place of any under the same keys."""
        with self._lock:
            if news := {
                key: value for key, value in facts.items() if self._facts.get(key) != value
            }:
                append(self._cluster, self._topic, news)
                self.refresh()

    def agree(self, proposals: Mapping[str, bytes]) -> dict[str, bytes]:
        """The first proposal under each prefix. Each has its own key, so compaction keeps it."""
        with self._lock:
            unsettled = [prefix for prefix in proposals if not self.under(prefix)]
            self.put({prefix + secrets.token_hex(8): proposals[prefix] for prefix in unsettled})
            return {prefix: next(iter(self.under(prefix).values())) for prefix in proposals}

    def identity(self) -> str:
        """Changes if the topics are made anew, when offsets and state on disk no longer apply."""
        first = self.agree({_IDENTITY: secrets.token_bytes(16)})[_IDENTITY]
        return hashlib.sha256(first).hexdigest()[:12]

    def author_key(self, given: str | None) -> bytes:
        """The given key, which never reaches Kafka, or else one made for this installation."""
        self.refresh()
        mark = self._facts.get(_GIVEN_KEY)
        if given:
            key = author_key(given)
            if mark and mark != _fingerprint(key):
                logger.warning("The author key has changed; give every worker the same one")
            self.put({_GIVEN_KEY: _fingerprint(key)})
            return key
        if mark:
            raise DeadpanError(
                "Other workers of this installation were given an author key. Give this one the "
                "same, in DEADPAN_AUTHOR_KEY or --author-key-file."
            )
        return self.agree({_AUTHOR_KEY: secrets.token_hex(32).encode()})[_AUTHOR_KEY]

    def announce_model(self, version: str, calibration: Calibration) -> None:
        """Tell the recorder a model's error rates, before it sees that model's verdicts."""
        self.put({_MODEL + version: msgspec.json.encode(calibration)})

    def calibration(self, version: str) -> Calibration | None:
        """What a worker has announced."""
        self.refresh()
        found = self._facts.get(_MODEL + version)
        return msgspec.json.decode(found, type=Calibration) if found else None

    def announce_gap(self, name: str, gap: Gap) -> bool:
        """Pass a gap on to the recorders. False if one of that name is known already."""
        with self._lock:
            known = _GAP + name in self._facts
            if not known:
                self.put({_GAP + name: msgspec.json.encode(gap)})
            return not known

    def gaps(self, after: int) -> list[Gap]:
        """Those that have been announced, as last read, but for the first so many."""
        found = list(self.under(_GAP).values())[after:]
        return [msgspec.json.decode(value, type=Gap) for value in found]


def _fingerprint(key: bytes) -> bytes:
    # Slow, since people choose these keys and anyone who reads the topic may guess at them.
    return hashlib.scrypt(key, salt=_GIVEN_KEY.encode(), n=2**14, r=8, p=1, dklen=4)


def read_all(cluster: Cluster, topic: str) -> list[Received]:
    """The keyed values in partition 0 of a small topic."""
    partition = TopicPartition(topic, 0)
    records: list[Received] = []
    with closing(cluster.consumer({partition: 0})) as consumer:
        consumer.seek(partition, consumer.beginning_offsets([partition], REQUEST_MS)[partition])
        end = consumer.end_offsets([partition], REQUEST_MS)[partition]
        deadline = time.monotonic() + 3 * REQUEST_MS / 1000
        while consumer.position(partition, REQUEST_MS) < end:
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError
            records += consumer.poll(500).get(partition, ())
    for record in records:
        check_message_format(record)
    return [record for record in records if record.key and record.value is not None]


def append(cluster: Cluster, topic: str, values: Mapping[str, bytes]) -> None:
    """Add to partition 0 of a topic, and wait until every replica has it."""
    producer = cluster.producer(max_block_ms=REQUEST_MS, enable_idempotence=False)
    try:
        sending = [
            producer.send(topic, value, key.encode(), [_FORMAT_HEADER], partition=0)
            for key, value in values.items()
        ]
        for sent in sending:
            sent.get(REQUEST_MS / 1000)
    finally:
        producer.close(timeout=1)
