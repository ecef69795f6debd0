"""What several machines must agree on, and how they reach the broker safely."""

import json
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer

from deadpan.authors import author_key, pseudonymise
from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.records import Gap, Post
from deadpan.streams.kafka.cluster import Cluster
from deadpan.streams.kafka.publisher import Publisher
from tests.daemon.harness import PATIENCE, Threads, append, as_bytes, reddit, tweet
from tests.kafka.broker import USER
from tests.kafka.site import Site

pytestmark = pytest.mark.kafka


def lexicon_of(worker):
    return [sample.labels["version"] for sample in worker.samples("deadpan_lexicon_info")]


def test_two_machines_give_the_verdicts_of_one(site, tmp_path):
    threads = Threads()
    first, second = (
        site.start(name, "--partitions", 6, env={"XDG_STATE_HOME": str(tmp_path / f"{name} home")})
        for name in ("first", "second")
    )
    for worker in (first, second):
        worker.until(
            lambda w=worker: any(len(e["partitions"]) == 3 for e in w.events("Took up partitions"))
        )
    site.send(threads.more(2000, shuffled=True))

    for machine in (first, second):
        machine.until_stored(2000)
        assert machine.contexts() == threads.contexts()
        assert machine.query("SELECT count(DISTINCT author) FROM verdicts") == [(7 * 2,)]
        machine.until(lambda m=machine: m.metric("posts_total") > 0)

    lexicons = LexiconDatabase(first.folder / FILE_NAME)
    Review(lexicons).add("unbadge", "firing", "dismiss from a job", 4)
    version = lexicons.lexicon().version
    assert second.terminate() == 0
    first.until(lambda: lexicon_of(first) == [version])
    second.start()  # Its own recorder knows nothing of the review, and must not undo it.
    second.until(second.healthy)
    site.send([tweet(number, "My boss unbadged me from my job.") for number in range(1, 41)])
    second.until_stored(2040)
    assert lexicon_of(first) == lexicon_of(second) == [version]
    rows = second.query("SELECT lexicon_version, xphemisms FROM verdicts WHERE length(id) < 3")
    tagged = {(found, json.loads(tags)[0]["text"]) for found, tags in rows}
    assert tagged == {(f"{version}-fast", "unbadged")}


def test_a_given_author_key_is_not_shared_but_required(site):
    first = site.start("first", roles=["worker"], env={"DEADPAN_AUTHOR_KEY": "between ourselves"})
    first.until(first.healthy)
    second = site.start("second", roles=["worker"])
    assert second.wait() == 1
    assert "DEADPAN_AUTHOR_KEY" in second.log
    assert not any(b"ourselves" in m.value() for m in site.read(site.topics.installation))


def test_the_author_key_is_made_for_the_installation(site):
    site.send([tweet(1, "Good morning.", author="ada")])
    daemon = site.start()
    daemon.until_stored(1)

    assert not site.holds(site.topics.installation, author_key())
    mine = pseudonymise(Post("1", "", "twitter", author="ada"), author_key()).author
    ((stored,),) = daemon.query("SELECT author FROM verdicts")
    assert len(stored) == len(mine)
    assert stored != mine


def test_an_old_data_folder_is_no_guide_to_new_topics(site, tmp_path):
    payloads = Threads().more(50)
    site.send(payloads)
    daemon = site.start()
    daemon.until_stored(50)
    assert daemon.terminate() == 0

    with Site(site.address, tmp_path) as anew:
        anew.send([*payloads, tweet(1, "Something new.")])
        daemon = anew.start()
        daemon.until_stored(51)
        daemon.until(lambda: daemon.metric("posts_total") == 51)


def test_only_committed_transactions_are_scored_and_posts_may_be_large(site):
    site.prepare()
    options = {"transactional.id": site.namespace, "message.max.bytes": 8 << 20, "log_level": 0}
    producer = Producer({"bootstrap.servers": site.address, **options})
    producer.init_transactions(PATIENCE)
    long = "A rather long post. " * 4000
    posts = [
        reddit("t3_a", long),
        reddit("t1_b", long, "t3_a"),
        reddit("t1_c", long, "t1_b", "t3_a"),
    ]
    producer.begin_transaction()
    producer.produce(site.topics.inputs[1], as_bytes(reddit("t3_aborted", "Never mind.")))
    producer.flush(PATIENCE)
    producer.abort_transaction(PATIENCE)
    for payload in (*posts, b"x" * (3 << 20)):
        producer.begin_transaction()
        producer.produce(site.topics.inputs[1], as_bytes(payload))
        producer.commit_transaction(PATIENCE)
    daemon = site.start()

    daemon.until_stored(3)
    assert daemon.contexts()["t1_c"] == (["t3_a", "t1_b"], True)
    daemon.until(lambda: daemon.metric("rejects_total") and not daemon.metric("lag_messages"))
    assert site.read(site.topics.rejects)[0].value().startswith(b"xxx")
    assert daemon.stored() == 3

    producer.begin_transaction()
    producer.produce(site.topics.inputs[1], as_bytes(reddit("t3_open", "Still thinking.")))
    producer.flush(PATIENCE)
    daemon.until(lambda: daemon.metric("lag_messages", stage="intake"))
    assert daemon.stored() == 3
    producer.commit_transaction(PATIENCE)
    daemon.until(lambda: daemon.stored() == 4 and not daemon.metric("lag_messages"))


@pytest.mark.parametrize("way", ["PLAIN", "SCRAM-SHA-512", "certificate"])
def test_sasl_and_tls(site, broker, tmp_path, way):
    flags = ["--kafka-ca", broker.certificate]
    if way == "certificate":
        flags += ["--broker", broker.tls_address, "--kafka-cert", broker.certificate]
        flags += ["--kafka-key", broker.key]
    else:
        (tmp_path / "password").write_text(f"{broker.password}\n")
        flags += ["--broker", broker.sasl_address, "--sasl-mechanism", way, "--sasl-user", USER]
        flags += ["--sasl-password-file", tmp_path / "password"]
    threads = Threads()
    append(tmp_path / "posts.jsonl", threads.more(100))
    daemon = site.start("daemon", *flags, "--log-level", "debug")

    published = site.publish(tmp_path / "posts.jsonl", *flags)
    assert published.returncode == 0, published.stderr
    daemon.until_stored(100)
    assert daemon.contexts() == threads.contexts()
    command_line = Path(f"/proc/{daemon.process.pid}/cmdline").read_text()
    assert daemon.terminate() == 0
    assert broker.password not in daemon.log + published.stderr + command_line


def test_a_wrong_password_or_certificate_is_named(site, broker):
    flags = ["--broker", broker.sasl_address, "--sasl-user", USER]
    wrong = {"DEADPAN_SASL_PASSWORD": "not the password"}
    refused = site.start(
        "a", *flags, "--kafka-ca", broker.certificate, roles=["recorder"], env=wrong
    )
    untrusting = site.start("b", *flags, roles=["recorder"], env=wrong)

    assert refused.wait() == untrusting.wait() == 1
    assert "refused the user deadpan" in refused.log
    assert "--kafka-ca" in untrusting.log
    assert "not the password" not in refused.log + untrusting.log


def test_a_gap_in_what_is_published_reaches_the_recorder(site):
    gap = Gap("disconnected", "bluesky", "The service no longer had these posts.", time.time())
    with Publisher(Cluster(site.settings)) as publisher:
        publisher.report_gap(gap)
    recorder = site.start(roles=["recorder"])

    recorder.until(lambda: recorder.metric("gaps_total", kind="disconnected") == 1)
    assert recorder.query("SELECT input, ended FROM gaps") == [("bluesky", gap.end)]
