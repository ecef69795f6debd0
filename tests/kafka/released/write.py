"""Writes `format-1.tar.xz`: an installation as the release c110dc6 left it, with work in hand.

Run it in a checkout of that commit, whose code and test helpers it uses:

    PYTHONPATH=. python PATH/TO/write.py

Each round of posts got one stage less far than the round before, so every topic has unread
messages. The archive holds the data folder, and the topics with the group's offsets.
"""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, TopicPartition

from tests.daemon.harness import reddit, tweet, tweet_deletion
from tests.kafka.broker import apache_kafka
from tests.kafka.site import Site


def with_its_parent(number, text, parent, parent_text):
    replied_to = [{"type": "replied_to", "id": str(parent)}]
    return {
        "data": {"id": str(number), "text": text, "referenced_tweets": replied_to},
        "includes": {"tweets": [{"id": str(parent), "text": parent_text}]},
    }


STORED = [
    tweet(1, "The ferry is late again.", author="ada"),
    tweet(2, "What a lovely surprise.", parent=1, author="bo"),
    tweet(3, "I keep my key under the flowerpot.", author="ada"),
    tweet_deletion(3),
    tweet_deletion(4),
    tweet(6, "I am still waiting for you.", parent=5),
    reddit("t3_a", "Night trains are back."),
    reddit("t1_b", "About time too.", "t3_a"),
    {"id": "f1", "text": "The kettle has passed away.", "source": "forum"},
    b"{not json",
]
SCORED = [
    with_its_parent(11, "So it has come to this.", 10, "The bakery has run out of bread."),
    tweet(12, "My locker code is written on my hand."),
]
LINKED = [reddit("t1_c", "They never left.", "t1_b", "t3_a"), tweet_deletion(12)]
TAKEN_IN = [tweet(13, "It is always late.", parent=2), tweet_deletion(11)]
SENT = [reddit("t1_d", "They did where I live.", "t1_c", "t3_a")]


def messages(site, *topics):
    return {
        topic.removeprefix(site.namespace): [
            (each.partition(), each.key(), each.value(), each.headers() or [])
            for each in site.read(topic)
        ]
        for topic in topics
    }


def offsets(site, *topics):
    consumer = Consumer({"bootstrap.servers": site.address, "group.id": site.namespace})
    found = consumer.committed([TopicPartition(name, p) for name in topics for p in range(4)], 60)
    consumer.close()
    return [
        (each.topic.removeprefix(site.namespace), each.partition, each.offset)
        for each in found
        if each.offset >= 0
    ]


def work_through(site, payloads, posts, roles=("worker",)):
    site.send(payloads, key="in order")
    daemon = site.start("data", roles=roles, module="deadpan")
    daemon.until(lambda: daemon.metric("posts_total") == posts and daemon.healthy())
    daemon.until(lambda: not daemon.metric("lag_messages"))
    assert daemon.terminate() == 0


def main(scratch):
    os.environ["XDG_STATE_HOME"] = str(scratch / "home")
    with apache_kafka() as broker, Site(broker.address, scratch) as site:
        names = site.topics
        work_through(site, STORED, 6, roles=("worker", "recorder"))
        work_through(site, SCORED, 2)
        topics = messages(site, names.verdicts, names.rejects, names.lexicon, names.installation)
        committed = offsets(site, names.conversations)
        work_through(site, LINKED, 1)
        topics |= messages(site, names.conversations, names.changelog)
        committed += offsets(site, names.posts)
        kept = shutil.copytree(scratch / "data", scratch / "kept")
        work_through(site, TAKEN_IN, 1)
        committed += offsets(site, *names.inputs)
        site.send(SENT, key="in order")
        topics |= messages(site, names.posts, *names.inputs)
    (scratch / "kafka").write_bytes(msgspec.msgpack.encode([topics, committed]))

    def needed(entry):
        """RocksDB's logs name the machine's folders, and the lexicon has tests of its own."""
        entry.uname = entry.gname = ""
        return None if Path(entry.name).name.startswith(("LOG", "lexicon.db")) else entry

    with tarfile.open(Path(__file__).with_name("format-1.tar.xz"), "w:xz") as archive:
        archive.add(kept, "data", filter=needed)
        archive.add(scratch / "kafka", "kafka.msgpack", filter=needed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
