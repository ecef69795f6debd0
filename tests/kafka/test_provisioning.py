"""Topics are made as durable as the cluster allows, and those that exist are checked."""

from contextlib import closing

import pytest
from kafka import errors

from deadpan.errors import DeadpanError
from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.cluster import BrokerUnavailable, Cluster
from deadpan.streams.kafka.provisioning import Provisioner
from deadpan.streams.kafka.topics import Topics
from tests.daemon.harness import append, tweet


class StubAdmin:
    """A cluster that one machine cannot run. It answers in the shapes of kafka-python's admin."""

    def __init__(self, up=1, down=0, config=None, allows=lambda topic: True):
        self.created = {}
        self._brokers = [{"broker_id": n, "is_fenced": n >= up} for n in range(up + down)]
        self._config = config or {}
        self._allows = allows

    def describe_cluster(self):
        return {"brokers": self._brokers}

    def describe_configs(self, resources, config_filter):
        configs = {name: topic["configs"] for name, topic in self.created.items()}
        return {
            kind: {name: {k: {"value": v} for k, v in found[name].items()} for name in found}
            for kind, found in (("broker", {"0": self._config}), ("topic", configs))
        }

    def describe_topics(self, names):
        unknown = {"error_code": errors.UnknownTopicOrPartitionError.errno}
        found = {
            name: {
                "error_code": 0,
                "partitions": [{"replica_nodes": range(t["replication_factor"])}],
            }
            for name, t in self.created.items()
        }
        return [{"name": name} | found.get(name, unknown) for name in names]

    def create_topics(self, topics, raise_errors):
        ((name, topic),) = topics.items()
        if not self._allows(topic):
            refusal = errors.PolicyViolationError.errno
            return {"topics": [{"error_code": refusal, "error_message": "Against the rules."}]}
        self.created[name] = topic
        return {"topics": [{"error_code": 0}]}

    def wait_for_topics(self, names):
        assert set(names) <= set(self.created)


def provision(admin, **options):
    settings = Kafka(**{"broker": "one:9092"} | options)
    topics = Topics(settings)
    Provisioner(admin, settings, topics).ensure(dict.fromkeys(topics.configs, 4))
    return admin.created.values()


@pytest.mark.parametrize(
    ("brokers", "options", "replicas", "in_sync"),
    [
        (1, {}, 1, "1"),
        (2, {}, 2, "1"),
        (3, {}, 3, "2"),
        (9, {}, 3, "2"),
        (3, {"replicas": 1}, 1, "1"),
    ],
)
def test_topics_have_the_replicas_that_the_cluster_allows(brokers, options, replicas, in_sync):
    created = provision(StubAdmin(brokers), **options)
    found = {(t["replication_factor"], t["configs"]["min.insync.replicas"]) for t in created}
    assert found == {(replicas, in_sync)}


@pytest.mark.parametrize(
    ("cluster", "options"),
    [
        ({"down": 2}, {}),
        ({"config": {"offsets.topic.replication.factor": "3"}}, {}),
        ({"config": {"default.replication.factor": "3"}}, {}),
        ({}, {"broker": "one:9092,two:9092,three:9092"}),
        ({}, {"replicas": 3}),
    ],
)
def test_no_topic_is_made_while_one_broker_of_three_is_up(cluster, options):
    admin = StubAdmin(**cluster)
    with pytest.raises(BrokerUnavailable, match=r"need 3 replicas.*--replicas 1"):
        provision(admin, **options)
    assert not admin.created


@pytest.mark.parametrize(("cap", "asked"), [(8 << 20, str(8 << 20)), (2 << 20, None)])
def test_topics_fit_a_managed_clusters_cap_on_messages(cap, asked):
    def allows(topic):
        config = topic["configs"]
        segment = int(config.get("segment.ms", 10**9))
        return int(config.get("max.message.bytes", 0)) <= cap and segment >= 4 * 3600_000

    created = provision(StubAdmin(3, allows=allows), topic_days=0.01)
    assert {topic["configs"].get("max.message.bytes") for topic in created} == {asked}


def test_topics_that_are_frailer_than_they_need_be_are_named(caplog):
    admin, settings = StubAdmin(3), Kafka(broker="one:9092")
    provision(admin)
    admin.created["deadpan.posts"]["replication_factor"] = 1
    admin.created["deadpan.verdicts"]["configs"]["min.insync.replicas"] = "1"
    Provisioner(admin, settings, Topics(settings)).check_replicas(admin.created)
    assert caplog.records[-1].topics == ["deadpan.posts", "deadpan.verdicts"]


def test_a_cluster_that_creates_nothing_is_quoted():
    with pytest.raises(DeadpanError, match=r"will not create deadpan\..*Against the rules"):
        provision(StubAdmin(allows=lambda topic: False))


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("topic", "config", "named"),
    [
        ("installation", {}, "cleanup.policy=delete"),
        ("lexicon", {"cleanup_policy": "compact,delete"}, "cleanup.policy=compact,delete"),
        ("changelog", {}, "cleanup.policy=delete"),
        ("verdicts", {}, "cleanup.policy=delete"),
        ("posts", {"cleanup_policy": "compact"}, "cleanup.policy=compact"),
        ("conversations", {"max_message_bytes": 9000}, "max.message.bytes=9000"),
    ],
)
def test_an_unfit_topic_is_refused_by_its_setting(site, topic, config, named):
    name = getattr(site.topics, topic)
    site.create(name, **config)
    with pytest.raises(DeadpanError, match=f"{name} has {named}, and Deadpan needs"):
        site.prepare()


@pytest.mark.kafka
def test_a_ready_made_topic_is_told_to_compact_within_a_day(site):
    site.create(site.topics.changelog, 3, cleanup_policy="compact")
    site.prepare()
    assert site.config(site.topics.changelog)["max.compaction.lag.ms"] == "86400000"
    with closing(Cluster(site.settings).admin()) as admin:
        found = Provisioner(admin, site.settings, site.topics).describe([site.topics.posts])
    assert found[site.topics.posts].partitions == 3


@pytest.mark.kafka
def test_nothing_is_published_to_a_topic_that_would_compact_a_thread_away(site, tmp_path):
    site.create(site.topics.inputs[0], cleanup_policy="compact")
    append(tmp_path / "posts.jsonl", [tweet(1, "Hello.")])
    published = site.publish(tmp_path / "posts.jsonl")
    assert published.returncode == 1
    assert "cleanup.policy=compact" in published.stderr


@pytest.mark.kafka
def test_a_session_that_the_broker_would_not_allow_is_refused_at_the_start(site):
    worker = site.start("worker", "--session-seconds", 3, roles=["worker"])
    assert worker.wait() == 1
    assert "--session-seconds 3: its group.min.session.timeout.ms is 6000" in worker.log
    assert not worker.events("Created a topic")

    secretive = {"FAULT_SECRETIVE_BROKER": "1"}
    worker = site.start("another", "--session-seconds", 3, roles=["worker"], env=secretive)
    assert worker.wait() == 1
    assert "does not allow this --session-seconds" in worker.log
