from types import SimpleNamespace

import pytest

from deadpan.errors import DeadpanError
from deadpan.metrics import Metrics
from deadpan.records import Notice, Post, Turn
from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka import routing, wire
from deadpan.streams.kafka.layout import Layout
from deadpan.streams.kafka.topics import Topics
from tests.pipeline.test_linker import Stream


def received(message):
    return SimpleNamespace(topic="t", partition=0, offset=0, **message._asdict())


def homes(record):
    return set(routing.state_partitions(record, 16))


def test_the_partition_of_a_key_never_changes():
    assert [routing.partition_of(key, 16) for key in ("reddit", "twitter", "t3_p1")] == [7, 6, 12]


@pytest.mark.parametrize(
    ("root", "reply"),
    [
        (Post("t3_a", "", "reddit", None, "t3_a"), Post("t1_b", "", "reddit", "t3_a", "t3_a")),
        (Post("t3_a", "", "reddit"), Post("t1_b", "", "reddit", "t3_a", "t3_a")),
        (Post("t3_a", "", "reddit"), Post("t1_b", "", "reddit", "t3_a")),
        (Post("1", "", "twitter"), Post("2", "", "twitter", "1", "1")),
        (Post("1", "", "twitter", None, "1"), Post("2", "", "twitter", "1")),
    ],
)
def test_a_reply_and_a_delete_notice_reach_the_state_of_their_post(root, reply):
    assert homes(reply) <= homes(root) <= homes(Notice("delete", root.source, root.id))


def test_a_submission_is_passed_on_once_though_it_is_linked_twice_or_renamed():
    names, streams = Topics(Kafka()), [Stream() for _ in range(16)]
    layout, texts = Layout(names, {}, {names.posts: 16}), []
    for file, text in enumerate(["As first scraped.", "As scraped later."]):
        post = Post("t3_a", text, "reddit", file=file)
        assert len(homes(post)) == 2
        for partition in homes(post):
            step = streams[partition].linker.link([post], 0)
            streams[partition].commit(step)
            texts += [c.post.text for c in routing.passed_on(layout, partition, step).conversations]
    assert texts == ["As first scraped.", "As scraped later."]


def test_a_submissions_repeat_and_edit_count_once_though_it_is_linked_twice():
    names, streams, metrics = Topics(Kafka()), [Stream() for _ in range(16)], Metrics()
    layout, post = Layout(names, {}, {names.posts: 16}), Post("t3_a", "Tea?", "reddit")
    for partition in homes(post):
        copies = [post, post, Post("t3_a", "Coffee?", "reddit", edited=1)]
        routing.passed_on(layout, partition, streams[partition].linker.link(copies, 0)).count(
            metrics
        )
    counted = metrics.registry.get_sample_value
    assert counted("deadpan_repeats_total") == counted("deadpan_edits_total") == 1


def test_bundles_keep_order_and_stay_small():
    items = [Post(str(n), "word " * n) for n in range(600)] + [Notice("delete", erases="1")]
    messages = list(wire.bundled(items, 12.5))
    bundles = [wire.read_posts(received(message)) for message in messages]
    assert [item for bundle in bundles for item in bundle.items] == items
    assert {bundle.arrived for bundle in bundles} == {12.5}
    assert max(len(message.value) for message in messages) < 200_000


def test_a_published_post_arrives_as_it_was():
    post = Post("2", "a &amp; b", "twitter", "1", author="me", embedded=(Turn("1", "first"),))
    assert wire.read_input(received(wire.published(post))) == [post]


def test_a_stray_message_is_skipped_and_a_newer_format_refused():
    assert wire.read_posts(received(wire.Message(None, b"stray", []))).items == []
    with pytest.raises(DeadpanError, match="newer Deadpan"):
        wire.read_posts(received(wire.Message(None, b"", [("deadpan-format", b"99")])))
