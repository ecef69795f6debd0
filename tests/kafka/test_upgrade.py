"""An installation that the release c110dc6 wrote goes on where it stopped. See `released/`."""

import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.daemon.harness import PATIENCE, reddit, tweet, tweet_deletion

pytestmark = pytest.mark.kafka

ARCHIVE = Path(__file__).parent / "released" / "format-1.tar.xz"


def restore(site):
    """The data folder, and the topics with that release's settings, messages and offsets."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(site.folder, filter="data")
    topics, committed = msgspec.msgpack.decode((site.folder / "kafka.msgpack").read_bytes())
    producer = site.producer(enable_idempotence=True)
    for suffix, messages in topics.items():
        name = site.namespace + suffix
        single = suffix in (".lexicon", ".installation")
        compacted = "compact" if single or suffix.endswith("changelog") else "delete"
        policy = "compact,delete" if suffix == ".verdicts" else compacted
        site.create(name, 1 if single else 4, cleanup_policy=policy)
        for partition, key, value, headers in messages:
            producer.produce(name, value, key, partition, headers=list(map(tuple, headers)))
    assert producer.flush(PATIENCE) == 0
    consumer = Consumer({"bootstrap.servers": site.address, "group.id": site.namespace})
    offsets = [TopicPartition(site.namespace + suffix, p, at) for suffix, p, at in committed]
    consumer.commit(offsets=offsets, asynchronous=False)
    consumer.close()


@pytest.mark.parametrize("folder", ["kept", "lost"])
def test_state_and_messages_of_the_first_release_open_whole(site, folder, tmp_path):
    restore(site)
    (key,) = (
        each.value() for each in site.read(site.topics.installation) if b"author" in each.key()
    )
    (tmp_path / "deadpan").mkdir()
    (tmp_path / "deadpan" / "author.key").write_bytes(key if folder == "kept" else b"another")
    if folder == "lost":
        shutil.rmtree(site.folder / "data")
    daemon = site.start("data", env={"XDG_STATE_HOME": str(tmp_path)})
    site.send(
        [
            tweet(5, "Here I am at last."),
            tweet(1, "The ferry is late again.", author="ada"),  # A repeat.
            tweet(4, "This was deleted before it came."),
            tweet(14, "Which flowerpot?", parent=3, author="ada"),
            reddit("t1_e", "Where is that?", "t1_d", "t3_a"),
            {"id": "f2", "text": "A sad day.", "source": "forum", "parent_id": "f1"},
        ]
    )

    roots = dict.fromkeys(("1", "3", "4", "5", "12", "t3_a", "f1"), ([], True))
    expected = roots | {
        "2": (["1"], True),
        "6": (["5"], True),
        "11": (["10"], True),
        "13": (["1", "2"], True),
        "14": ([], False),
        "t1_b": (["t3_a"], True),
        "t1_c": (["t3_a", "t1_b"], True),
        "t1_d": (["t1_b", "t1_c"], True),
        "t1_e": (["t1_c", "t1_d"], True),
        "f2": (["f1"], True),
    }
    daemon.until_stored(len(expected))
    assert daemon.contexts() == expected
    erased = "SELECT id FROM verdicts WHERE text = '' ORDER BY id"
    daemon.until(lambda: daemon.query(erased) == [("11",), ("12",), ("3",), ("4",)])
    assert daemon.query("SELECT text FROM turns") == [("The bakery has run out of bread.",)]
    # The installation keeps its author key.
    assert daemon.query("SELECT count(DISTINCT author) FROM verdicts WHERE id IN (1, 14)") == [(1,)]
    daemon.until(lambda: daemon.metric("repeats_total") and not daemon.metric("lag_messages"))
    assert daemon.metric("posts_total") == 9  # Nothing was scored again.

    site.send([tweet_deletion(10), tweet_deletion(1), tweet(15, "Gone?", parent=1)], key="in order")
    daemon.until(lambda: daemon.stored() == len(expected) + 1 and ("1",) in daemon.query(erased))
    daemon.until(lambda: daemon.query("SELECT text FROM turns") == [(None,)])
    assert daemon.contexts()["15"] == ([], False)
    assert daemon.query("SELECT * FROM gaps") == []
    exposed = daemon.events("An earlier release published this user's author key")
    assert bool(exposed) == (folder == "kept")
    assert not daemon.events("The changelog of the thread state here was deleted")
