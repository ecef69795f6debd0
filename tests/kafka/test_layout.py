"""Where reading goes on from, and how waits keep time, worked out with no broker."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition

from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.backlog import WaitClock
from deadpan.streams.kafka.layout import Committed, Layout, Redo, View
from deadpan.streams.kafka.provisioning import Topic
from deadpan.streams.kafka.topics import Topics

NAMES = Topics(Kafka(input_topic=("feed",)))
LAYOUT = Layout(NAMES, {name: Topic(f"{name}-id", 1) for name in NAMES.configs}, {})
FEED, POSTS, CONVERSATIONS = (TopicPartition(name, 0) for name in NAMES.consumed)


def remade(topic):
    return replace(LAYOUT, topics={**LAYOUT.topics, topic: Topic("another", 1)})


def asked(redo):
    return replace(remade(NAMES.verdicts), redo={"request": redo})


@pytest.mark.parametrize(
    ("layout", "due"),
    [
        (LAYOUT, (50, 50, 50)),
        (remade("feed"), (0, 50, 50)),
        (remade(NAMES.posts), (0, 0, 50)),
        (remade(NAMES.changelog), (50, 0, 50)),
        (remade(NAMES.conversations), (50, 0, 0)),
        (remade(NAMES.verdicts), (50, 50, 50)),
        (asked(Redo(f"{NAMES.conversations}-id", {0: 20})), (50, 50, 20)),
        (asked(Redo(f"{NAMES.conversations}-id", {0: 70})), (50, 50, 50)),
        (asked(Redo("an earlier topic", {0: 20})), (50, 50, 0)),
    ],
)
def test_a_stage_goes_back_if_its_input_or_its_output_is_made_anew(layout, due):
    partitions = (FEED, POSTS, CONVERSATIONS)
    committed = {each: Committed(50, LAYOUT.stamp(each.topic)) for each in partitions}
    view = View(0, layout, dict.fromkeys(partitions, 5), dict.fromkeys(partitions, 90), committed)
    assert tuple(map(view.due, partitions)) == due
    assert tuple(map(view.resume, partitions)) == tuple(max(5, offset) for offset in due)


@pytest.mark.parametrize(("offset", "due"), [(50, 50), (91, 5)])
def test_an_offset_that_a_person_set_is_followed_if_the_topic_has_it(offset, due):
    assert View(0, LAYOUT, {FEED: 5}, {FEED: 90}, {FEED: Committed(offset, "")}).due(FEED) == due


def view_of(sent, taken_in):
    return View(
        0, LAYOUT, {FEED: 0}, {FEED: sent, POSTS: taken_in}, {FEED: Committed(taken_in, "")}
    )


def test_waits_keep_time_beside_a_steady_flow():
    clock = WaitClock(30)
    counted = [
        clock.advance(1, view_of(1000 * (second + 1), 1000 * second), {POSTS: 1000 * second - 500})
        for second in range(100)
    ]
    assert sum(counted) > 95


@given(st.lists(st.tuples(*[st.integers(0, 50)] * 3), min_size=1, max_size=200), st.data())
def test_no_wait_ends_before_all_that_came_ahead_of_the_reply_is_linked(seconds, data):
    clock, reply_at = WaitClock(4), data.draw(st.integers(0, len(seconds) - 1))
    sent = taken_in = linked = ahead = waited = 0
    for second, (sending, taking, linking) in enumerate(seconds):
        linked = min(taken_in, linked + linking)
        taken_in = min(sent, taken_in + taking)
        view = view_of(sent, taken_in)
        sent += sending  # The view is always a little out of date.
        if second == reply_at:
            ahead, waited = sent, 0
        waited += clock.advance(1, view, {POSTS: linked})
        assert second < reply_at or waited < 4 or linked >= ahead
