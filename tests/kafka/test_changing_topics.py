"""Topics that grow, vanish or lose messages: what still exists is read, and the rest reported."""

import shutil
import signal

import msgspec
import pytest

from deadpan.streams.kafka.place import Place
from deadpan.streams.kafka.routing import partition_of
from tests.daemon.harness import Threads, tweet
from tests.kafka.site import partitions_of, share_partitions

pytestmark = pytest.mark.kafka


@pytest.fixture
def threads():
    return Threads()


def store_more(site, threads, recorder, count=300):
    site.send(threads.more(count, shuffled=True))
    recorder.until_stored(len(threads))
    assert recorder.contexts() == threads.contexts()


def gaps(recorder):
    return sorted(recorder.query("SELECT kind, input FROM gaps"))


def place_of(recorder):
    ((place,),) = recorder.query("SELECT place FROM state_kafka")
    return msgspec.msgpack.decode(place, type=Place)


def test_added_partitions_are_read_and_threads_stay_with_their_state(site, threads):
    first, second = (
        site.start(name, "--parent-wait-seconds", 30, roles=roles)
        for name, roles in (("first", ("worker", "recorder")), ("second", ("worker",)))
    )
    share_partitions(first, second)
    store_more(site, threads, first)

    for topic in (*site.topics.inputs, site.topics.verdicts, site.topics.posts):
        site.grow(topic, 8)
    store_more(site, threads, first, 1500)

    verdict = site.read(site.topics.verdicts)[0].value().replace(b'"id":"', b'"id":"copy of ', 1)
    producer = site.producer()
    producer.produce(site.topics.verdicts, verdict, b"copy", partition=7)
    producer.flush()
    first.until_stored(len(threads) + 1)
    assert gaps(first) == []


def test_topics_made_anew_under_a_running_daemon(site, threads):
    daemon = site.start()
    store_more(site, threads, daemon)
    names = site.topics

    # With more messages than before, so that the old offsets would pass for good ones.
    daemon.process.send_signal(signal.SIGSTOP)
    site.delete(names.inputs[0])
    site.create(names.inputs[0], 2)
    site.send(threads.more(1000, shuffled=True))
    daemon.process.send_signal(signal.SIGCONT)
    store_more(site, threads, daemon)

    for topic in (names.verdicts, names.changelog, names.posts):
        site.delete(topic)
        site.create(topic)
        store_more(site, threads, daemon)
    assert site.config(names.changelog)["cleanup.policy"] == "compact"
    assert gaps(daemon) == [("recreated", names.inputs[0])]

    site.delete(names.conversations)
    site.create(names.conversations, 2)
    daemon.until(lambda: ("recreated", names.conversations) in gaps(daemon))
    store_more(site, threads, daemon)
    assert daemon.metric("gaps_total") == 2


def test_topics_that_stay_deleted_are_made_again_as_they_should_be(site, threads):
    daemon = site.start("daemon", "--stall-seconds", 5)
    store_more(site, threads, daemon)
    names = site.topics
    facts = {each.key() for each in site.read(names.installation)}

    deleted = (names.verdicts, names.installation, names.lexicon)
    for topic in deleted:
        site.delete(topic)
    site.send(threads.more(300, shuffled=True))
    daemon.until(lambda: "has been deleted" in daemon.get("/healthz")[1])
    store_more(site, threads, daemon)

    daemon.until(daemon.healthy)
    assert {each["topic"] for each in daemon.events("Created a topic")} >= set(deleted)
    assert {each.key() for each in site.read(names.installation)} >= facts
    daemon.until(lambda: site.read(names.lexicon))
    assert gaps(daemon) == []


def test_verdicts_that_were_deleted_unread_are_scored_again(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    worker = site.start("worker", roles=["worker"])
    store_more(site, threads, recorder)
    scored = len(site.read(site.topics.conversations))
    recorder.until(lambda: sum(place_of(recorder).scored.offsets.values()) == scored)
    assert recorder.terminate() == 0
    site.send(threads.more(200))
    worker.until(lambda: worker.metric("posts_total") == 500)
    assert worker.terminate() == 0

    site.delete(site.topics.verdicts)
    worker.start()
    site.send(threads.more(800))
    worker.until(lambda: worker.metric("posts_total") == 800)
    recorder.start()

    recorder.until_stored(len(threads))
    assert recorder.contexts() == threads.contexts()
    assert gaps(recorder) == []
    worker.until(lambda: worker.metric("posts_total") == 800 + 200 + 800)  # But not the first 300.


def test_a_deleted_changelog_is_written_back(site, threads):
    recorder = site.start("recorder", roles=["recorder"])
    worker = site.start("worker", roles=["worker"])
    store_more(site, threads, recorder)

    def lose(*, changelog, folder):
        assert worker.terminate() == 0
        if changelog:
            site.delete(site.topics.changelog)
        if folder:
            shutil.rmtree(worker.folder)
        worker.start()
        store_more(site, threads, recorder)

    lose(changelog=True, folder=True)  # From the posts topic.
    assert gaps(recorder) == []
    site.expire(site.topics.posts)
    lose(changelog=True, folder=False)  # From the folder alone.
    assert "thread state" in worker.events("A topic was made anew")[0]["outcome"]
    lose(changelog=False, folder=True)  # And it is whole again.
    assert gaps(recorder) == []

    assert worker.terminate() == 0
    site.delete(site.topics.changelog)
    shutil.rmtree(worker.folder)
    worker.start()
    recorder.until(lambda: gaps(recorder) == [("recreated", site.topics.posts)])


def test_messages_that_expire_unread_are_reported(site):
    recorder = site.start("recorder", roles=["recorder"])
    worker = site.start("worker", roles=["worker"])
    tweets = site.topics.inputs[0]
    site.send([tweet(1, "The first.")], partition=0)
    recorder.until_stored(1)

    assert worker.terminate() == 0
    site.send([tweet(number, "Too late.") for number in range(2, 7)], partition=1)
    site.expire(tweets)
    worker.start()
    recorder.until(lambda: gaps(recorder))
    assert recorder.query("SELECT kind, input, lost FROM gaps") == [("expired", tweets, 5)]

    # And under a worker that is running, but held up by a transaction.
    producer = site.producer(transactional_id=site.namespace)
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(tweets, b"{}", partition=2)
    producer.flush()
    site.send([tweet(7, "Too late again.")], partition=2)
    site.expire(tweets)
    producer.abort_transaction()
    site.send([tweet(8, "In time.")], partition=2)
    recorder.until(lambda: len(gaps(recorder)) == 2 and recorder.stored() == 2)
    assert worker.metric("gaps_total", kind="expired") == 2

    # And under a recorder.
    assert recorder.terminate() == 0
    site.send([tweet(9, "Scored, but never stored.")])
    worker.until(lambda: worker.metric("posts_total") == 2)
    site.expire(site.topics.verdicts)
    recorder.start()
    recorder.until(lambda: ("expired", site.topics.verdicts) in gaps(recorder))


def test_a_reply_outwaits_a_backlog_on_another_worker(site):
    slow = {"FAULT_SLOW_INTAKE": "1"}
    recorder = site.start("recorder", roles=["recorder"])
    workers = [
        site.start(name, "--parent-wait-seconds", 1, roles=["worker"], env=slow) for name in "ab"
    ]
    share_partitions(*workers)
    # An input's partition goes with the state's of the same number.
    home = partition_of("twitter", 4)
    linker, other = sorted(workers, key=lambda worker: home not in partitions_of(worker))

    notices = [{"limit": {"track": number}} for number in range(1000)]
    site.send([*notices, tweet(1, "Sorry, I was in a queue.")], partition=min(partitions_of(other)))
    site.send([tweet(2, "No hurry.", parent=1), tweet(4, "Hello?", parent=3)], partition=home)

    recorder.until_stored(3)
    assert recorder.contexts() == {"1": ([], True), "2": (["1"], True), "4": ([], False)}
    linker.until(lambda: linker.metric("waits_expired_total") == 1)
