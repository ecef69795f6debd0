"""A post's whole life, on two workers, whose partitions each hold a part of it."""

import json

import pytest

from tests.daemon.harness import reddit, tweet, tweet_deletion
from tests.formats.samples import sky_event, toot
from tests.kafka.site import share_partitions

pytestmark = pytest.mark.kafka

#: In every text that must go, and in no other.
SECRET = "marzipan"


def by(author_id, payload):
    return payload | {"user": {"id_str": str(author_id), "screen_name": f"user{author_id}"}}


def with_parent(number, parent, text):
    replied_to = [{"type": "replied_to", "id": str(parent)}]
    return {
        "data": {"id": str(number), "text": "I see.", "referenced_tweets": replied_to},
        "includes": {"tweets": [{"id": str(parent), "text": text}]},
    }


def posts(n):
    """One of each kind that a removal must reach. `n` tells one set from another."""
    original = by(7, tweet(n + 1, f"The {SECRET} is in the drawer."))
    return [
        original,
        by(8, tweet(n + 2, f"RT @user7: {original['text']}")) | {"retweeted_status": original},
        with_parent(n + 3, n + 4, f"Only {SECRET} is left."),
        tweet(n + 5, f"A {SECRET} with no date.") | {"created_at": "the day after never"},
        by(n + 9, tweet(n + 6, f"All my {SECRET} is here.")),
        sky_event(text=f"Blue {SECRET} today.") | {"did": f"did:plc:gone{n}"},
        reddit(f"t3_s{n}", "What is for tea?"),
        reddit(f"t1_a{n}", f"Just {SECRET} again.", f"t3_s{n}"),
        reddit(f"t1_b{n}", f"More {SECRET} than ever.", f"t3_s{n}"),
        {"id": str(n), "source": "forum", "text": f"Our {SECRET} thread."},
        {"id": str(n), "source": "reviews", "text": "A fine kettle."},
        toot(str(n), f"<p>A private {SECRET}.</p>", visibility="direct"),
    ]


def removals(n):
    account = {"active": False, "status": "deleted", "did": f"did:plc:gone{n}"}
    return [
        *map(tweet_deletion, (n + 1, n + 4, n + 5)),
        {"user_delete": {"id": n + 9, "timestamp_ms": "1800000000000"}},
        {"did": account["did"], "time_us": 18 * 10**14, "kind": "account", "account": account},
        reddit(f"t1_a{n}", "[deleted]", f"t3_s{n}", author="[deleted]"),
        {"id": f"t1_b{n}", "source": "reddit", "text": "[removed]"},  # It names no thread.
        {"id": str(n), "source": "forum", "deleted": True},
    ]


@pytest.fixture
def recorder(site):
    """With two workers, on topics that are to be compacted within two seconds, not a day."""
    site.prepare()
    for topic in site.topics.erasable:
        site.configure(topic, max_compaction_lag_ms=2000)
    recorder = site.start("recorder", roles=["recorder"])
    share_partitions(*(site.start(name, roles=["worker"]) for name in ("first", "second")))
    return recorder


def texts(recorder):
    rows = recorder.query("SELECT source, id, text FROM verdicts WHERE text != ''")
    return {(source, post_id): text for source, post_id, text in rows}


def test_what_is_removed_leaves_the_topics_though_nothing_more_is_sent(site, recorder):
    names = site.topics
    site.send(posts(100))
    recorder.until_stored(10)
    assert all(site.holds(topic, SECRET.encode()) for topic in names.erasable)

    site.send([*removals(100), *removals(200), *posts(200)])  # These come in any order.
    recorder.until_stored(20)

    def gone():
        return not any(site.holds(topic, SECRET.encode()) for topic in names.erasable)

    recorder.until(gone)
    kept = {
        key: text
        for n in (100, 200)
        for key, text in (
            (("twitter", str(n + 3)), "I see."),
            (("reddit", f"t3_s{n}"), "What is for tea?"),
            (("reviews", str(n)), "A fine kettle."),
        )
    }
    recorder.until(lambda: texts(recorder) == kept)
    assert recorder.query("SELECT id FROM turns WHERE text IS NOT NULL") == []
    assert not site.holds(names.rejects, SECRET.encode())
    assert len(site.read(names.rejects)) == 2

    # What compaction leaves is enough to fill another database.
    another = site.start("another", roles=["recorder"])
    another.until(lambda: texts(another) == kept)


def test_edits_quotes_and_namesakes_hold_across_partitions(site, recorder):
    def version(number, text, history):
        return {"data": {"id": str(number), "text": text, "edit_history_tweet_ids": history}}

    comment = reddit("t1_c", f"I like {SECRET}.", "t3_s")
    site.send(
        [
            version(2, "The corrected tweet.", ["1", "2"]),
            version(1, f"The first {SECRET} tweet.", ["1"]),
            reddit("t3_s", "What is for tea?"),
            comment,
            comment | {"body": "I like toast.", "edited": 1_700_000_500},
            tweet(3, "Look at this.") | {"is_quote_status": True, "quoted_status_id_str": "2"},
            {"id": "1", "source": "forum", "text": "A question."},
            {"id": "1", "source": "reviews", "text": "A review."},
            {"id": "2", "source": "forum", "text": "An answer.", "parent_id": "1"},
        ]
    )

    expected = {
        ("twitter", "1"): "The corrected tweet.",
        ("twitter", "3"): "Look at this.",
        ("reddit", "t3_s"): "What is for tea?",
        ("reddit", "t1_c"): "I like toast.",
        ("forum", "1"): "A question.",
        ("forum", "2"): "An answer.",
        ("reviews", "1"): "A review.",
    }
    recorder.until(lambda: texts(recorder) == expected)
    ((quoted,),) = recorder.query("SELECT context_ids FROM verdicts WHERE id = '3'")
    assert json.loads(quoted) == ["1"]
    recorder.until(lambda: not site.holds(site.topics.verdicts, SECRET.encode()))
    keys = {each.key() for each in site.read(site.topics.verdicts) if each.value()}
    assert keys == {b"1", b"3", b"t3_s", b"t1_c", b"forum:1", b"forum:2", b"reviews:1"}

    site.send([tweet_deletion(2)])
    del expected["twitter", "1"]
    recorder.until(lambda: texts(recorder) == expected)
    recorder.until(lambda: not site.holds(site.topics.verdicts, b"corrected"))
