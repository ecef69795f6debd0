import html
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.records import Notice, Post, Reject, Turn
from deadpan.streams.formats import decode_message
from deadpan.streams.formats.limits import KEPT_BYTES, MAX_RECORD_BYTES, MAX_TEXT_CHARACTERS
from tests.formats.samples import (
    EVERY_SHAPE,
    T0,
    comment,
    decoded,
    listing,
    plain,
    sky_event,
    submission,
    thing,
    toot,
    tweet,
    tweet2,
    utterance,
)


def one(record):
    [found] = decoded(record)
    return found


def test_reddit_comment():
    assert one(comment("c1", "Hello", "t1_c0", T0, context="/r/trains/?context=3")) == Post(
        "t1_c1", "Hello", "reddit", "t1_c0", "t3_p1", "trains", "ana", T0
    )


@pytest.mark.parametrize(
    ("given_parent", "parent"),
    [(int("k3x9", 36), "t1_k3x9"), (None, "t3_p1"), ("p1", "t3_p1"), ("12e345", "t1_12e345")],
)
def test_reddit_parent_as_each_year_spells_it(given_parent, parent):
    assert one(comment("c1", parent=given_parent)).parent_id == parent


@pytest.mark.parametrize(
    ("title", "body", "text", "status"),
    [
        ("Shut", "Again", "Shut\n\nAgain", None),
        ("Shut", "[removed]", "Shut", None),
        ("Shut", None, "Shut", None),
        ("[deleted by user]", "[removed]", "[deleted by user]", "deleted"),
    ],
)
def test_submission_is_title_then_body(title, body, text, status):
    post = one(submission("p1", title, body))
    assert (post.id, post.text, post.status) == ("t3_p1", text, status)


@pytest.mark.parametrize(
    ("author", "status"),
    [
        *((name, "bot") for name in ("AutoModerator", "RemindMeBot", "gif_bot", "trains-ModTeam")),
        *((name, None) for name in ("Talbot", "iamarobot", "[deleted]")),
    ],
)
def test_bots(author, status):
    post = one(comment("c1", author=author))
    assert post.status == status
    assert (post.author is None) == (author == "[deleted]")


def test_nested_thread_loses_only_its_bad_comment():
    reply = thing("t1", comment("c2", parent="t1_c1", replies=""))
    bad = thing("t1", comment("c1", at="soon", replies=listing(reply, thing("more", {}))))
    found = decoded([listing(thing("t3", submission())), listing(bad)])
    assert [type(each) for each in found] == [Post, Reject, Post, Notice]


def test_home_made_tree_is_linked_by_its_nesting():
    reply = {"id": "c", "body": "No"}
    tree = submission(comments=[{"id": "b", "body": "Yes", "replies": [reply]}])
    assert [(post.id, post.parent_id, post.community) for post in decoded(tree)] == [
        ("t3_p1", None, "trains"),
        ("b", "t3_p1", "trains"),
        ("c", "b", "trains"),
    ]


def test_v1_prefers_string_ids():
    post = one({**tweet(1500000000000000001, parent=1500000000000000003), "id": 1.5e18})
    assert (post.id, post.parent_id) == ("1500000000000000001", "1500000000000000003")
    assert (post.source, post.created, post.thread_id) == ("twitter", T0, None)


def test_v2_includes_are_context_and_not_posts():
    included = [tweet2(2, "Parent", parent=1), tweet2(1, "Root"), tweet2(9, "Quoted")]
    post = one({"data": tweet2(3, parent=2), "includes": {"tweets": included}})
    root, parent = Turn("1", "Root", None, "1", T0, "7"), Turn("2", "Parent", "1", "1", T0, "7")
    assert post.embedded == (root, parent)


def test_flattened_v2_equals_its_page():
    parent = tweet2(2, "Parent", parent=1)
    flat = tweet2(3, referenced_tweets=[{"type": "replied_to", **parent}])
    assert one(flat) == one({"data": [tweet2(3, parent=2)], "includes": {"tweets": [parent]}})


def test_v2_with_only_its_default_fields():
    assert one({"data": {"id": "20", "text": "Hello"}}).source == "twitter"


def test_bluesky_post_and_its_deletion_agree_on_the_id():
    links = {"parent": {"uri": "at://p"}, "root": {"uri": "at://r"}}
    post = one(sky_event(reply=links, langs=["de", "en"], createdAt="nonsense"))
    assert (post.parent_id, post.thread_id, post.language) == ("at://p", "at://r", "en")
    assert post.created == T0
    assert one(sky_event(operation="delete")).erases == post.id
    assert one(sky_event(operation="delete", collection="app.bsky.feed.like")).erases is None


@pytest.mark.parametrize("operation", ["create", "delete"])
def test_both_versions_of_jetstream_agree(operation):
    first = sky_event(operation=operation)
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    payload = {"$type": kind, "did": first["did"], "seq": 1, **first["commit"]}
    assert one({"$type": "message", "payload": payload}) == one(first)


def test_bluesky_feed_item():
    view = {"uri": "at://a", "author": {"did": "d"}, "record": {"text": "Hello"}}
    assert one({"feed": [{"post": view, "reply": {"root": {}}}]}).id == "at://a"


def test_mastodon_html_becomes_text():
    content = (
        "<blockquote><p>He is gone</p></blockquote><p>1 &lt; 2<br />"
        '<a href="x">#<span>Maths</span></a></p><p>&lt;b&gt; isn&#39;t a tag</p>'
    )
    text = "Sums\n\n> He is gone\n\n1 < 2\n#Maths\n\n<b> isn't a tag"
    assert one(toot(content=content, spoiler_text="Sums")).text == text


def test_mastodon_boosts_bots_streams_and_archives():
    assert one(toot(content="", reblog=toot("12"))).status == "repost"
    assert one(toot(account={"acct": "feed", "bot": True})).status == "bot"
    assert one({"event": "update", "payload": json.dumps(toot())}) == one(toot())
    assert one({"event": "delete", "payload": "11"}).erases == "11"
    note = {"id": "n/2", "inReplyTo": "n/1", "content": "<p>Hi</p>"}
    post = one({"orderedItems": [{"type": "Create", "actor": "a", "object": note}]})
    assert (post.id, post.parent_id, post.text) == ("n/2", "n/1", "Hi")


def test_convokit_old_and_new_keys():
    old = {"id": "c1", "text": "Hi", "reply_to": "p1", "root": "p1", "user": "ana", "timestamp": T0}
    expected = Post("t1_c1", "Hi", "reddit", "t3_p1", "t3_p1", "trains", "ana", T0)
    assert one({**old, "meta": {"subreddit": "trains"}}) == expected
    assert one(utterance("c1", "Hi", "p1")) == expected


def test_plain_ids_stay_as_given():
    post = one(plain(7, parent="t3_x", source="reddit"))
    assert (post.id, post.parent_id, post.source) == ("7", "t3_x", "reddit")
    assert one(plain("a", source="iac_forum")).source == "iac_forum"


def test_shared_task_context_becomes_two_turns():
    post = one({"response": "Oh good", "context": ["a", "b", "c"], "label": "SARCASM"})
    older, parent = post.embedded
    assert (older.text, parent.text, post.label) == ("b", "c", True)
    assert (post.parent_id, parent.parent_id) == (parent.id, older.id)


def test_made_ids_depend_on_the_whole_row_and_not_on_its_order():
    row = {"response": "Oh good", "context": ["a"], "row": 1}
    others = [{**row, "context": ["b"]}, {**row, "row": 2}, {**row, "response": "Oh bad"}]
    assert len({one(each).id for each in [row, *others]}) == 4
    assert one(row).id == one(dict(reversed(row.items()))).id


@pytest.mark.parametrize(
    ("label", "meaning"),
    [("NOT_SARCASM", False), ("Sarcastic", True), (0, False), ("1.0", True), ("negative", None)],
)
def test_labels(label, meaning):
    post = one(plain("a", "RT @b: Hello", label=label))
    assert (post.label, post.status) == (meaning, "repost" if meaning is None else None)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: {"data": rows},
        lambda rows: {row["id"]: row for row in rows},
        lambda rows: [json.dumps(row) for row in rows],
        lambda rows: {key: {str(n): row[key] for n, row in enumerate(rows)} for key in rows[0]},
    ],
    ids=["wrapped", "keyed", "encoded twice", "by column"],
)
def test_wrappers(wrap):
    rows = [comment("c1"), comment("c2")]
    assert decoded(wrap(rows)) == decoded(rows)


@given(st.lists(st.sampled_from([*"&<>;#a \"'", "amp;", "lt;", "#x200B;", "copy", "#39;"])))
def test_text_does_not_depend_on_escaping(pieces):
    text = "".join(pieces)
    for quote in (False, True):
        assert one(comment("c", html.escape(text, quote))) == one(comment("c", text))


@pytest.mark.parametrize("shape", EVERY_SHAPE)
def test_encoded_records_come_back_unchanged(shape):
    records = decoded(shape)
    assert records
    for record in records:
        assert not isinstance(record, Reject)
        assert decode_message(msgspec.json.encode(record), "") == [record]


@pytest.mark.parametrize("change", [{"created": 1e30}, {"id": ""}, {"status": "x"}, {"text": 1}])
def test_encoded_posts_are_checked(change):
    assert isinstance(one({"type": "post", "id": "a", "text": "b", **change}), Reject)


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        (b"hello", "not valid JSON"),
        (b'{"id": "a", "text": "caf\xe9"}', "not UTF-8"),
        (b"[1, 2]", "expected a JSON object"),
        (b"[" + b"{}," * 500_000 + b"{}]", "more than 500,000 items"),
        (b"12", "expected a JSON object"),
        (b'{"level": "info", "message": "started"}', "any known format"),
        (b'{"id": [], "text": "a"}', "neither a string nor a number"),
        (b'{"id": "a", "text": {"b": 1}}', "not a string"),
        (b'{"id": "a", "text": "b", "created_utc": 1e40}', "outside the years"),
        (b'{"id": "a", "text": "b", "created_utc": "March"}', "neither a date"),
        (b'{"a":' * 501 + b"1" + b"}" * 501, "nested more than 500"),
        (b"[" * 10**6, "nested more than 500"),
        (b'{"text": "%s"}' % (b"a" * (MAX_TEXT_CHARACTERS + 1)), "longer than 200,000"),
        (b'{"id": "%s", "text": ""}' % (b"a" * 513), "longer than 512"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rejects_keep_their_bytes(raw, reason):
    [reject] = decode_message(raw, "topic[0]@5")
    assert reason in reject.reason
    assert (reject.origin, reject.raw) == ("topic[0]@5", raw[:KEPT_BYTES])


def test_oversized_message():
    [reject] = decode_message(bytes(MAX_RECORD_BYTES + 1), "")
    assert "larger than 64 MiB" in reject.reason


def test_brackets_in_text_are_not_nesting():
    assert one(plain("a", "[" * 5000)).text == "[" * 5000


def test_keep_alives_and_marks():
    assert decode_message(b"\r\n", "") == []
    assert decode_message(b'\xef\xbb\xbf{"id": "a", "text": "b"}', "") == [Post("a", "b")]
