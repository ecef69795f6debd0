"""What is told, and what is not."""

import re
import time
from urllib.parse import parse_qsl, urlsplit

import pytest

from deadpan.notifications.digest import Digest
from deadpan.notifications.spikes import Conditions
from deadpan.records import Notice
from deadpan.web.selection import Selection


def links(message):
    found = re.findall(r"https://deadpan\.example/\S+", message["message"])
    return [Selection.parse(dict(parse_qsl(urlsplit(each).query))) for each in found]


@pytest.mark.parametrize(
    ("scene", "name"), [(["acme"], "acme"), ([], "All posts")], indirect=["scene"]
)
def test_a_threefold_spike_is_told_once_within_ten_minutes(scene, hook, name):
    scene.settle(1)
    scene.talk(10, 15)
    [message] = hook.taken
    assert message["title"] == f"{name}: a spike in volume"
    assert "posts, against up to 50 at the usual pace" in message["message"]
    quoted = re.findall(r"“(Post \d+ says little\.)”", message["message"])
    assert len(set(quoted)) == 3
    *each, whole = links(message)
    for text, link in zip(quoted, each, strict=True):
        assert scene.store.query("SELECT at FROM verdicts WHERE text = ?", [text]) == [
            (link.start,)
        ]
    assert (whole.track or "All posts", whole.end - whole.start) == (name, 600)
    scene.restart()
    scene.talk(100, 15)
    assert len(hook.taken) == 1


def test_a_later_spike_is_another_event(scene, hook):
    scene.settle(1)
    for _ in range(2):
        scene.talk(10, 15)
        scene.talk(120)
    assert hook.titles == ["acme: a spike in volume"] * 2


@pytest.mark.parametrize(
    ("how", "title", "view"),
    [
        ({"negative": 0.9}, "a spike in negativity", {"sentiment": "negative"}),
        ({"sarcastic": 0.4}, "a spike in sarcasm", {"show": "sarcasm"}),
        ({"words": lambda n: "axed" * (n % 2)}, "a spike in dysphemisms", {"kind": "dysphemism"}),
        ({"words": lambda n: "let go" * (n % 2)}, "“let go” is rising", {"phrase": "let go"}),
    ],
)
def test_a_share_that_rises_is_told_once(scene, hook, how, title, view):
    scene.settle()
    scene.talk(10, **how)
    assert hook.titles == [f"acme: {title}"]
    assert re.search(r"\d+ of \d+ posts .* in the 6 hours before", hook.taken[0]["message"])
    assert view.items() <= vars(links(hook.taken[0])[-1]).items()
    scene.talk(150, **how)
    assert len(hook.taken) == 1


def test_an_uproar_is_one_event_whatever_rises_in_it(scene, hook):
    scene.settle()
    scene.talk(90, 15, negative=0.7, sarcastic=0.2, words=lambda n: "axed" * (n % 5 == 0))
    assert len(hook.taken) == 1


@pytest.mark.parametrize("voice", [{"thread_id": "busy"}, {"author": "loud"}])
def test_one_thread_or_author_is_no_spike(scene, hook, voice):
    scene.settle()
    for _ in range(130):
        rant = {"negative": 1, "sarcastic": 1, "words": lambda _: "axed, let go", **voice}
        scene.store.add([scene.post(scene.now + second, **rant) for second in range(20)])
        scene.talk(1)
    assert hook.taken == []


def test_nor_is_the_end_of_one_authors_bland_flood(scene, hook):
    flood = {"negative": 0, "sarcastic": 0, "author": "loud"}
    scene.store.add([scene.post(scene.now + 3 * n, **flood) for n in range(7200)])
    scene.settle()
    scene.talk(60)
    assert hook.taken == []


def test_a_backlog_is_no_spike_and_nor_is_the_end_of_an_outage(scene, hook):
    scene.settle()
    scene.talk(120, watched=False)
    scene.talk(15)
    scene.talk(180, 0)
    scene.talk(40)
    assert hook.taken == []


@pytest.mark.parametrize(("lag", "messages"), [(300, 0), (0, 1)])
def test_undated_posts_are_a_spike_only_outside_a_backlog(scene, hook, lag, messages):
    scene.to_the_present(hours_ago=1)
    scene.tick()
    scene.talk(60, watched=False)
    scene.store.add([scene.post(None) for _ in range(300)])
    scene.now, scene.lag = time.time(), lag
    scene.tick()
    assert len(hook.taken) == messages


def test_a_new_track_is_no_spike_even_with_backdated_posts(scene, hook):
    scene.settle()
    scene.tracking.change("news", "news", None)
    for minute in range(45):
        scene.store.add([scene.post(scene.now - 7200 - 300 * minute, tracks=["news"])])
        scene.store.add([scene.post(scene.now + n, tracks=["news"]) for n in range(40)])
        scene.talk(1)
    assert hook.taken == []


@pytest.mark.parametrize(
    ("change", "how"),
    [
        (lambda scene: scene.tracking.change("acme", "acme OR the", "acme"), {"pace": 30}),
        (lambda scene: scene.restart(ways=Conditions(choosing="x")), {"pace": 30}),
        (lambda scene: scene.restart(ways=Conditions(flagging="reader")), {"sarcastic": 0.5}),
        (lambda _: None, {"model": "m2", "sarcastic": 0.5, "negative": 0.9}),
        (lambda _: None, {"lexicon": "l2", "words": lambda _: "axed, let go"}),
        (lambda _: None, {"source": "bluesky", "pace": 30, "negative": 0.9}),
    ],
    ids=["query", "listeners", "reader", "model", "lexicon", "source"],
)
def test_a_change_in_the_daemon_is_no_spike(scene, hook, change, how):
    scene.settle()
    change(scene)
    scene.talk(70, **how)
    assert hook.taken == []


def test_the_mornings_rise_is_no_spike(scene, hook):
    scene.settle(2, pace=2)
    for pace in (3, 4, 5, 7, 9, 12):  # The first day's, with nothing to go by.
        scene.talk(30, pace)
    scene.talk(19 * 60, 1, watched=False)
    assert hook.taken == []
    for _ in range(3):  # An office, which opens at once.
        scene.talk(60, 12, watched=False)
        scene.talk(23 * 60, 1, watched=False)
    scene.talk(60, 12)
    assert hook.taken == []


def test_a_silent_track_that_wakes_is_a_spike_if_its_source_was_up(scene, hook):
    scene.faults = {"bluesky": None}
    scene.restart()
    scene.talk(45, 0)
    scene.talk(5, 10)
    assert hook.titles == ["acme: a spike in volume"]


def test_an_outage_is_told_once_across_restarts_and_flapping(scene, hook):
    for fault, minutes, messages in [
        ("It answered 503", 4, 0),
        (None, 1, 0),
        ("It answered 503", 7, 1),
        (None, 2, 1),
        ("It answered 503", 7, 1),
        (None, 7, 1),
        ("It answered 503", 7, 2),
    ]:
        scene.faults = {"bluesky": fault}
        scene.restart()
        scene.talk(minutes, 0)
        assert hook.titles == ["bluesky is down"] * messages
    assert "since 12:06 UTC on 14 November: It answered 503." in hook.taken[0]["message"]


def test_the_digest_comes_once_a_day_beside_the_day_before(scene, hook):
    scene.restart(digest=Digest("12:00"))
    scene.tick(0)
    scene.tick(60)
    scene.now -= 60
    scene.talk(24 * 60, 1, watched=False, negative=0)
    scene.talk(24 * 60, 2, watched=False, negative=1)
    for _ in range(2):
        scene.restart(digest=Digest("12:00"))
        scene.talk(3, 0)
    [message] = [each for each in hook.taken if each["type"] == "info"]
    assert message["title"] == "The day to 12:00 UTC on 16 November"
    line = "acme: 2,880 posts, against 1,440 the day before; 100% were negative (from 0%)"
    assert message["message"].startswith(line)
    assert len(links(message)) == 4


def erase_most(scene):
    """Four in five of the posts so far, with no regard to their tags."""
    ids = scene.store.query("SELECT source, id FROM verdicts ORDER BY seq")
    scene.store.erase([Notice("delete", *key) for n, key in enumerate(ids) if n % 5])


@pytest.mark.parametrize("scene", [["acme"], []], indirect=True)
def test_erased_posts_do_not_thin_the_usual_share_of_tags(scene, hook):
    how = {"words": lambda n: "axed, let go" * (n % 2)}
    scene.talk(180, watched=False, **how)
    erase_most(scene)
    scene.tick()
    scene.talk(12, **how)
    assert hook.titles == []


def test_the_digest_leaves_erased_posts_out_of_the_share_of_dysphemisms(scene, hook):
    scene.restart(digest=Digest("13:00"))
    scene.talk(2, 0)
    scene.talk(20, watched=False, negative=1, words=lambda n: "axed" * (n % 2))
    erase_most(scene)
    scene.now += 3600
    scene.talk(2, 0)
    [message] = hook.taken
    assert re.search(r"100 posts.* 100% were negative.* 50% had a dysphemism", message["message"])
