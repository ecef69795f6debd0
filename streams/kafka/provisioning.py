"""Creates the topics that are missing, and checks those that exist."""

import logging
from collections.abc import Collection, Mapping
from typing import NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from deadpan.errors import DeadpanError
from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.cluster import MAX_MESSAGE_BYTES, BrokerUnavailable
from deadpan.streams.kafka.topics import COMPACTION_LAG, DAY_MS, POLICY, Config, Topics

MESSAGE_BYTES = "max.message.bytes"
#: Just under Kafka's default limit on a message, and the least that Deadpan works with.
SMALLEST_LIMIT = 1_000_000
#: What managed clusters commonly allow: messages of 8 MiB, and segments of four hours.
_MANAGED_MESSAGE_BYTES = 8 << 20
_MANAGED_SEGMENT_MS = DAY_MS // 6
_IN_SYNC = "min.insync.replicas"
_MOST_REPLICAS = 3
#: A broker's own replication factors tell how large its cluster is meant to be.
_REPLICATED = ("default", "offsets.topic")

logger = logging.getLogger(__name__)


class Topic(NamedTuple):
    """A topic as the cluster has it."""

    #: Changes when the topic is deleted and made anew. Empty before Kafka 2.8.
    id: str
    partitions: int


class Provisioner:
    """Its methods raise Kafka's own errors too."""

    def __init__(self, admin: KafkaAdminClient, settings: Kafka, topics: Topics) -> None:
        self._admin = admin
        self._settings = settings
        self._topics = topics

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        found = {}
        for topic in self._admin.describe_topics(list(names)):
            error = errors.for_code(topic["error_code"])
            if error is errors.NoError:
                identity = str(topic.get("topic_id") or "")
                found[topic["name"]] = Topic(identity, len(topic["partitions"]))
            elif error is not errors.UnknownTopicOrPartitionError:
                raise error(topic["name"])
        return found

    def ensure(self, partitions: Mapping[str, int]) -> dict[str, Topic]:
        """Describe topics, having created those that were missing with so many partitions."""
        found = self.describe(partitions)
        if missing := [name for name in partitions if name not in found]:
            replicas = self._replicas()
            for name in missing:
                self._create(name, partitions[name], replicas)
            self._admin.wait_for_topics(missing)
            found = self.describe(partitions)
        if len(found) < len(partitions):
            raise errors.LeaderNotAvailableError
        return found

    def check(self, names: Collection[str], adopt: Collection[str] = ()) -> dict[str, Config]:
        """Refuse topics that would lose posts or keep erased ones, and return their settings.

        Those in `adopt` have just been made anew under a running daemon, perhaps by a broker that
        creates any topic that is named. They are given the right policy rather than refused.
        """
        found = self._configs(ConfigResourceType.TOPIC, names)
        if unread := [name for name in names if not found[name]]:
            logger.warning("Cannot read topics' settings to check them", extra={"topics": unread})
        for name, config in found.items():
            wanted = self._topics.configs[name]
            if not self._policy_suits(name, config):
                if name not in adopt:
                    raise _unsuitable(name, POLICY, config, wanted[POLICY])
                self._alter(name, POLICY, config)
            if name in self._topics.erasable and int(config.get(COMPACTION_LAG, 0)) > DAY_MS:
                self._alter(name, COMPACTION_LAG, config)
            limit = int(config.get(MESSAGE_BYTES, SMALLEST_LIMIT))
            if limit < SMALLEST_LIMIT and name not in self._topics.inputs:
                raise _unsuitable(name, MESSAGE_BYTES, config, f"at least {SMALLEST_LIMIT}")
        return found

    def check_replicas(self, names: Collection[str]) -> None:
        """Warn of topics that could lose messages with one broker. Operators must mend those."""
        advised = self._settings.replicas or min(_MOST_REPLICAS, len(self._brokers()))
        configs = self._configs(ConfigResourceType.TOPIC, names)
        frail = []
        for topic in self._admin.describe_topics(list(names)):
            replicas = min((len(each["replica_nodes"]) for each in topic["partitions"]), default=0)
            in_sync = int(configs[topic["name"]].get(_IN_SYNC, 2))
            if replicas < advised or (replicas >= _MOST_REPLICAS and in_sync < 2):
                frail.append(topic["name"])
        if frail:
            advice = {"replicas": advised, _IN_SYNC: 2 if advised >= _MOST_REPLICAS else 1}
            details = {"topics": sorted(frail), "advised": advice}
            logger.warning("Topics are less durable than the cluster allows", extra=details)

    def check_session(self) -> None:
        """Refuse a `--session-seconds` with which the broker would not let a worker join."""
        config, seconds = self._broker_config(), self._settings.session_seconds
        least, most = (f"group.{limit}.session.timeout.ms" for limit in ("min", "max"))
        for key, sign in ((least, 1), (most, -1)):
            if key in config and sign * (seconds * 1000 - int(config[key])) < 0:
                raise DeadpanError(
                    f"Kafka at {self._settings.broker} does not allow --session-seconds "
                    f"{seconds:g}: its {key} is {config[key]}. Give {int(config[key]) / 1000:g}."
                )

    def _policy_suits(self, name: str, config: Config) -> bool:
        wanted = str(self._topics.configs[name][POLICY]).split(",")
        policy = {word.strip() for word in str(config.get(POLICY, ",".join(wanted))).split(",")}
        if "delete" in wanted:
            return ("compact" in policy) == ("compact" in wanted)
        for_ever = all(int(config.get(key, 0)) < 0 for key in ("retention.ms", "retention.bytes"))
        return "compact" in policy and ("delete" not in policy or for_ever)

    def _alter(self, name: str, key: str, config: Config) -> None:
        value = self._topics.configs[name][key]
        change = ConfigResource(ConfigResourceType.TOPIC, name, {key: str(value)})
        if self._admin.alter_configs([change], raise_on_unknown=False)["topic"][name] != "OK":
            raise _unsuitable(name, key, config, value)
        logger.warning("Changed a topic's setting", extra={"topic": name, key: value})
        config[key] = value

    def _create(self, name: str, partitions: int, replicas: int) -> None:
        # Two of three outlive a broker, and still take writes while it is away.
        durable: Config = {_IN_SYNC: 2 if replicas >= _MOST_REPLICAS else 1}
        for config in _within_caps(self._topics.configs[name] | durable):
            topic = {
                "num_partitions": partitions,
                "replication_factor": replicas,
                "configs": {key: str(value) for key, value in config.items()},
            }
            (answer,) = self._admin.create_topics({name: topic}, raise_errors=False)["topics"]
            error = errors.for_code(answer["error_code"])
            if error is errors.NoError:
                details = {"topic": name, "partitions": partitions, "replicas": replicas}
                logger.info("Created a topic", extra=details)
            if error in (errors.NoError, errors.TopicAlreadyExistsError):
                return
            if error.retriable:
                raise error(name)
        raise DeadpanError(
            f"Kafka at {self._settings.broker} will not create {name} ({error.__name__}: "
            f"{answer.get('error_message')}). Create it as docs/kafka.md describes."
        )

    def _replicas(self) -> int:
        """Brokers that are down, or have yet to start, count too: a topic keeps its replicas."""
        brokers, config = self._brokers(), self._broker_config()
        up = sum(not broker.get("is_fenced") for broker in brokers)
        signs = [
            len(brokers),
            len({address.strip() for address in (self._settings.broker or "").split(",")}),
            *(int(config.get(f"{kind}.replication.factor", 1)) for kind in _REPLICATED),
        ]
        replicas = self._settings.replicas or min(_MOST_REPLICAS, max(signs))
        if up < replicas:
            raise BrokerUnavailable(
                f"New topics need {replicas} replicas, and only {up} of the brokers at "
                f"{self._settings.broker} can take one. Start the others, or give --replicas {up}."
            )
        return replicas

    def _brokers(self) -> list[dict[str, object]]:
        return list(self._admin.describe_cluster()["brokers"])

    def _broker_config(self) -> Config:
        up = [str(each["broker_id"]) for each in self._brokers() if not each.get("is_fenced")]
        if not up:
            raise errors.BrokerNotAvailableError
        return self._configs(ConfigResourceType.BROKER, up[:1])[up[0]]

    def _configs(self, kind: ConfigResourceType, names: Collection[str]) -> dict[str, Config]:
        """Empty for whatever the cluster will not tell this user."""
        resources = [ConfigResource(kind, name) for name in names]
        try:
            answer = self._admin.describe_configs(resources, config_filter="all")
        except errors.IncompatibleBrokerVersion:
            answer = {}
        except errors.KafkaConnectionError:
            if not self._settings.kafka_version:
                raise
            answer = {}  # A broker that cannot say what it supports hangs up on what it does not.
        found = answer.get(kind.name.lower(), {})
        return {
            name: {key: each["value"] for key, each in found.get(name, {}).items() if each["value"]}
            for name in names
        }


def _within_caps(wanted: Config) -> list[Config]:
    """Settings to ask for in turn. The last leaves the size of messages to the cluster."""
    modest = dict(wanted)
    if "segment.ms" in wanted:
        modest["segment.ms"] = max(int(wanted["segment.ms"]), _MANAGED_SEGMENT_MS)
    largest: Config = {MESSAGE_BYTES: MAX_MESSAGE_BYTES}
    return [wanted | largest, modest | {MESSAGE_BYTES: _MANAGED_MESSAGE_BYTES}, modest]


def _unsuitable(name: str, key: str, config: Config, wanted: object) -> DeadpanError:
    return DeadpanError(
        f"The topic {name} has {key}={config[key]}, and Deadpan needs {wanted}. Change it, for "
        f"instance with kafka-configs.sh --alter --topic {name} --add-config."
    )
