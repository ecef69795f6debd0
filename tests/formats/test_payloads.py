"""Edits, quotes, removals and private posts, as each platform sends them."""

import json

import pytest

from deadpan.records import PRIVATE, Notice, Post, Reject, Turn
from deadpan.settings.reading import Reading
from deadpan.streams.formats import decode_message
from deadpan.streams.sources.arrivals import read_arrivals
from tests.formats.samples import (
    T0,
    comment,
    decoded,
    lines,
    plain,
    sky_event,
    submission,
    toot,
    tweet,
    tweet2,
)
from tests.pipeline.interfaces import on_disk, run_daemon, stored

SECRET = "<p>The key is under the marigolds</p>"
EVERYONE = "https://www.w3.org/ns/activitystreams#Public"
SKY = "at://did:plc:ana/app.bsky.feed.post/"
AT = "2023-11-14T22:13:20Z"


def one(record):
    [found] = decoded(record)
    return found


def in_file(path, reading=None):
    return [record for records, _ in read_arrivals(path, reading) for record in records]


def event(name, payload):
    return {"stream": ["user"], "event": name, "payload": json.dumps(payload)}


def activity(kind="Create", to=(EVERYONE,), cc=(), **note):
    note = {"id": "https://a.test/n/1", "type": "Note", "to": to, "cc": cc, **note}
    return {"type": kind, "actor": "https://a.test/u/ana", "to": to, "cc": cc, "object": note}


@pytest.fixture(params=["daemon", "replay"])
def verdicts(request, tmp_path, replay, save):
    """What one of the two ways in stores, by the last step of each id."""
    database = tmp_path / "out" / "verdicts.db"
    database.parent.mkdir()

    def run(*payloads):
        if request.param == "daemon":
            run_daemon(database, payloads)
        else:
            raw = b"".join(each if isinstance(each, bytes) else lines(each) for each in payloads)
            replay(save(raw), "--db", database)
        return {each["id"].rpartition("/")[2]: each for each in stored(database)}

    run.on_disk = lambda: on_disk(database.parent)
    return run


DIRECT = toot(content=SECRET, visibility="direct")
FOLLOWERS = ["https://a.test/u/ana/followers"]
PRIVATE_POSTS = {
    "status": toot(content=SECRET, visibility="private"),
    "another server's word": toot(content=SECRET, visibility="mutuals_only"),
    "with a bad date": {**DIRECT, "created_at": "soon"},
    "with no account": {**DIRECT, "account": None},
    "boost": toot(content="", visibility="public", reblog=DIRECT),
    "update": event("update", DIRECT),
    "edit": event("status.update", DIRECT),
    "notification": {"id": "3", "type": "mention", "account": {"acct": "b"}, "status": DIRECT},
    "streamed notification": event("notification", {"type": "mention", "status": DIRECT}),
    "conversation": {"id": "3", "unread": True, "accounts": [], "last_status": DIRECT},
    "streamed conversation": event("conversation", {"last_status": DIRECT}),
    "outbox message": activity(to=["https://b.test/u/ben"], content=SECRET),
    "outbox for followers": activity(to=FOLLOWERS, content=SECRET),
    "bare note": activity(to=FOLLOWERS, content=SECRET)["object"],
    "unknown wrapper": {"wrapped": {"twice": DIRECT}},
    "message on X": {"data": {"event_type": "dm.received", "payload": {"id": "1", "text": SECRET}}},
}


@pytest.mark.parametrize("name", PRIVATE_POSTS)
def test_a_private_post_is_only_a_notice(name):
    assert one(PRIVATE_POSTS[name]).kind == PRIVATE


@pytest.mark.parametrize("name", ["status", "update", "notification", "outbox message"])
@pytest.mark.parametrize("keys", [list, sorted], ids=["as sent", "keys sorted"])
def test_a_private_post_cut_anywhere_is_in_no_reject(name, keys):
    record = PRIVATE_POSTS[name]
    if name == "status":  # Mastodon says who may see a status before it gives the text.
        record = {"visibility": None, **record}
    if name in ("update", "notification"):
        status = {"visibility": None, **DIRECT}
        record = event("update", status) if name == "update" else {**record, "status": status}
    raw = json.dumps(record, sort_keys=keys is sorted).encode()
    for cut in range(1, len(raw)):
        assert "marigolds" not in repr(decode_message(raw[:cut], "")), raw[:cut]


def test_a_damaged_page_of_both_kinds_is_a_reject_without_its_bytes():
    raw = json.dumps(
        {"statuses": [toot(visibility="public"), DIRECT], "a": "\xe9"}, ensure_ascii=False
    )
    [reject] = decode_message(raw.encode("cp1252"), "")
    assert (type(reject), reject.raw) == (Reject, b"")


@pytest.mark.parametrize(
    ("name", "path"), [("outbox message", "object.content"), ("notification", "status.content")]
)
def test_no_flag_reads_a_private_post(save, name, path):
    [found] = in_file(save(PRIVATE_POSTS[name]), Reading(text_column=path))
    assert found.kind == PRIVATE


def test_private_rows_of_a_table_even_if_broken(save):
    rows = f"id,content,visibility\n1,{SECRET},direct\n2,a,b,{SECRET},private\n3,Hi,public\n"
    *private, post = in_file(save(rows.encode()))
    assert ([each.kind for each in private], post.text) == ([PRIVATE] * 2, "Hi")


def test_private_posts_reach_no_file(verdicts):
    quoting = toot("30", quote={"state": "accepted", "quoted_status": DIRECT})
    assert list(verdicts(*PRIVATE_POSTS.values(), quoting)) == ["30"]
    assert b"marigolds" not in verdicts.on_disk()


def test_unlisted_posts_are_public():
    assert one(toot(visibility="unlisted")).text == "Snow again"
    assert one(activity(to=FOLLOWERS, cc=[EVERYONE], content="<p>Hi</p>")).text == "Hi"


def versions(*ids):
    return {"edit_history_tweet_ids": list(map(str, ids))}


EDITS = {
    "mastodon": (
        toot(content="Before"),
        event("status.update", toot(content="After", edited_at=AT)),
    ),
    "outbox": (activity(content="Before"), activity("Update", content="After", updated=AT)),
    "bluesky": (sky_event(text="Before"), sky_event(operation="update", text="After")),
    "reddit": (comment("c1", "Before", edited=False), comment("c1", "After", edited=T0 + 99)),
    "old reddit": (comment("c1", "Before", edited="false"), comment("c1", "After", edited=True)),
    "reddit's moderators": (
        submission("p1", "After", "Before"),
        submission("p1", "After", "[removed]"),
    ),
    "x": (tweet2(6, "Before", **versions(5, 6)), tweet2(7, "After", **versions(5, 6, 7))),
    "x's new names": (tweet2(5, "Before"), tweet2(6, "After", edit_history_post_ids=["5", "6"])),
    "v1.1": (tweet(5, "Before"), tweet(6, "After", edit_history={"edit_tweet_ids": ["5", "6"]})),
    "plain": (plain("a", "Before"), plain("a", "After", edited_at=AT)),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_leaves_one_row_with_the_newest_text(verdicts, name, order):
    assert [each["text"] for each in verdicts(*EDITS[name][::order]).values()] == ["After"]


def test_xs_new_names_read_as_the_old():
    def page(word):
        post = tweet2(3, "Cut…", **{f"note_{word}": {"text": "Not cut"}})
        post[f"referenced_{word}s"] = [{"type": "replied_to", "id": "2"}]
        return {"data": [post], "includes": {f"{word}s": [tweet2(2, "Parent")]}}

    post = one(page("post"))
    assert post == one(page("tweet"))
    assert (post.text, post.parent_id, post.embedded[0].text) == ("Not cut", "2", "Parent")


def test_a_reply_that_names_no_parent_is_incomplete(verdicts):
    found = verdicts(
        tweet2(1, in_reply_to_user_id="9"),
        tweet2(2),
        tweet2(3, conversation_id=None, in_reply_to_user_id="9"),
        toot("4", in_reply_to_account_id="9"),
    )
    assert [found[each]["context"]["complete"] for each in "1234"] == [True, False, False, False]


def sky_quote(kind="record"):
    embed = {"record": {"uri": f"{SKY}k0"}}
    return {"$type": f"app.bsky.embed.{kind}", **(embed if kind == "record" else {"record": embed})}


RE_LINE = '<p class="quote-inline">RE: <a href="https://a.test/1"><span>a.test/1</span></a></p>'
QUOTES = {
    "v1.1": [tweet(2, "Bravo", quoted_status=tweet(1, "No trains"))],
    "v2": [
        {
            "data": tweet2(2, "Bravo", referenced_tweets=[{"type": "quoted", "id": "1"}])
            | {"conversation_id": "2"},
            "includes": {"tweets": [tweet2(1, "No trains")]},
        }
    ],
    "bluesky": [sky_event("k0", text="No trains"), sky_event("2", text="Bravo", embed=sky_quote())],
    "bluesky with a picture": [
        sky_event("k0", text="No trains"),
        sky_event("2", text="Bravo", embed=sky_quote("recordWithMedia")),
    ],
    "bluesky's view": [
        {
            "uri": f"{SKY}2",
            "record": {"text": "Bravo", "embed": sky_quote()},
            "embed": {"record": {"uri": f"{SKY}k0", "value": {"text": "No trains"}}},
        }
    ],
    "mastodon": [
        toot("2", f"{RE_LINE}<p>Bravo</p>", quote={"quoted_status": toot("1", "No trains")})
    ],
    "mastodon by id": [toot("1", "No trains"), toot("2", "Bravo", quote={"quoted_status_id": "1"})],
}


@pytest.mark.parametrize("name", QUOTES)
def test_a_quoted_post_is_the_prior_turn(verdicts, name):
    found = verdicts(*QUOTES[name])["2"]
    assert (found["text"], len(found["context"]["ids"])) == ("Bravo", 1)
    assert found["context"]["complete"]


def test_an_embedded_feed_is_no_quote():
    embed = {"record": {"uri": "at://did:plc:ana/app.bsky.feed.generator/cats"}}
    assert one(sky_event(embed=embed)).quoted_id is None


@pytest.mark.parametrize(
    ("claimed", "created"),
    [("2099-01-01T00:00:00Z", T0), ("1970-01-01T00:00:00Z", T0), ("2023-11-14T22:13:00Z", T0 - 20)],
)
def test_a_clients_time_stands_only_if_it_is_possible(claimed, created):
    assert one(sky_event(createdAt=claimed)).created == created


def test_bluesky_links_and_handles_alone_are_empty(verdicts):
    def link(start, end):
        feature = {"uri": "https://news.example/a/long/path"}
        return [{"index": {"byteStart": start, "byteEnd": end}, "features": [feature]}]

    found = verdicts(
        sky_event("a", text="news.example/a/l...", facets=link(0, 19)),
        sky_event("b", text="@ben-b.bsky.social"),
        sky_event("c", text="Café news.example ok", facets=link(6, 18)),
        sky_event("d", text="Read this now", facets=link(5, 9)),
    )
    assert [found[each]["status"] for each in "ab"] == ["empty", "empty"]
    assert found["c"]["text"] == "Café https://news.example/a/long/path ok"
    assert found["d"]["text"] == "Read this now"


def server_sent(ending):
    status = json.dumps(toot())
    text = f":)\nevent: update\ndata: {status}\n\n:thump\nevent: filters_changed\n\n"
    text += 'event: announcement\ndata: {"id": "4", "content": "Hi"}\n\nevent: delete\ndata: 11\n\n'
    return text.replace("\n", ending).encode()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_server_sent_events(save, ending):
    expected = [one(toot()), Notice("event", "mastodon"), Notice("delete", "mastodon", "11")]
    assert in_file(save(server_sent(ending))) == expected
    assert decode_message(server_sent(ending), "") == expected


def test_server_sent_lines_that_travel_alone():
    sent = (b":thump", b"event: update", b"data: " + lines(toot()), b"event: delete", b"data: 11")
    found = [each for line in sent for each in decode_message(line, "")]
    assert found == [one(toot()), Notice("delete", "mastodon", "11")]


@pytest.mark.parametrize(
    "record",
    [
        {"stream": ["user"], "event": "filters_changed"},
        event("notification", {"type": "follow", "account": {"acct": "ben"}}),
        {"$type": "app.bsky.feed.defs#notFoundPost", "uri": f"{SKY}x", "notFound": True},
        {"$type": "app.bsky.feed.defs#blockedPost", "uri": f"{SKY}x", "blocked": True},
        {"did": "did:plc:ana", "kind": "account", "account": {"active": True}},
        {
            "did": "did:plc:ana",
            "kind": "account",
            "account": {"active": False, "status": "throttled"},
        },
        {"data": {"event_type": "profile.update.bio", "payload": {"before": "a", "after": "b"}}},
        {"data": {"user_unprotect": {"user": {"id": "7"}}}},
    ],
)
def test_events_that_change_nothing(record):
    assert not one(record).has_effect


def sky_account(status):
    account = {"active": False, "status": status, "did": "did:plc:ana"}
    return {
        "did": "did:plc:ana",
        "time_us": (T0 + 5) * 10**6,
        "kind": "account",
        "account": account,
    }


def compliance(kind, **subject):
    return {"data": {kind: {**subject, "event_at": "2023-11-14T22:13:25Z"}}}


WORDS = "The key is under the marigolds"
REDACTED = (
    "kettle blue\n\n *This post was mass deleted and anonymized with [Redact](https://redact.dev)*"
)
REMOVALS = {
    **{
        f"bluesky {status}": (sky_event(text=WORDS), sky_account(status))
        for status in ("deleted", "takendown", "deactivated")
    },
    "bluesky v2": (
        sky_event(text=WORDS),
        {
            "$type": "message",
            "payload": {**sky_account("deleted"), "$type": "network.bsky.jetstream.x"},
        },
    ),
    **{
        kind: (tweet2(1, WORDS), compliance(kind, user={"id": "7"}))
        for kind in ("user_delete", "user_protect", "user_suspend")
    },
    "v1.1 user": (tweet(1, WORDS), {"user_delete": {"id": 7, "timestamp_ms": "1700000005000"}}),
    "drop": (tweet2(1, WORDS), compliance("drop", tweet={"id": "1"})),
    "post.delete": (
        tweet2(1, WORDS),
        {"data": {"event_type": "post.delete", "payload": {"id": "1"}}},
    ),
    "a later version": (
        tweet2(2, WORDS, **versions(1, 2)),
        compliance("delete", tweet={"id": "2"}),
    ),
    "a retweet": (
        tweet(2, "RT @a: The…", retweeted_status=tweet(1, WORDS)),
        compliance("drop", tweet={"id": "1"}),
    ),
    "outbox": (activity(content=WORDS), activity("Delete", type="Tombstone")),
    "server-sent": (toot(content=WORDS), b"event: delete\ndata: 11\n\n"),
    "[deleted]": (comment("c1", WORDS), comment("c1", "[deleted]")),
    "Redact": (comment("c1", WORDS), comment("c1", REDACTED, edited=T0 + 99)),
    "a title": (submission("p1", WORDS, "So"), submission("p1", WORDS, "[deleted]")),
    "a link's title": (submission("p1", WORDS, removed_by_category="deleted"),),
    "deleted later": (comment("c1", WORDS, _meta={"was_deleted_later": True}),),
    "plain [removed]": (plain("a", WORDS), plain("a", "[removed]")),
    "plain": (plain("a", WORDS, source="forum"), {"id": "a", "source": "forum", "deleted": True}),
    "plain author": (plain("a", WORDS, author="ana"), {"author": "ana", "deleted": True}),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", REMOVALS)
def test_a_removal_takes_the_text(verdicts, name, order):
    assert [each["text"] for each in verdicts(*REMOVALS[name][::order]).values()] == [""]
    assert b"marigolds" not in verdicts.on_disk()


def test_only_an_account_that_may_return_has_an_end_to_its_removal():
    assert [one(sky_account(each)).until for each in ("deleted", "suspended")] == [None, T0 + 5]
    kinds = ("user_delete", "user_protect")
    assert [one(compliance(each, user={"id": "7"})).until for each in kinds] == [None, T0 + 5]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("[ Removed by Reddit for breaking the [rules](/help/rules). ]", "deleted"),
        ("\\[deleted\\]", "deleted"),
        (REDACTED, "deleted"),
        ("oak tin ` this message was mass deleted/edited with redact.dev `", "deleted"),
        ("[removed] is all I see [sigh]", None),
        (f"I hate this:\n\n> {REDACTED.splitlines()[-1]}", None),
        ("Why does it say this post was mass deleted and anonymized with Redact", None),
    ],
)
def test_what_a_removal_leaves_on_reddit(body, status):
    assert one(comment("c1", body)).status == status


def cut(record):
    return json.dumps(record).encode()[:-2]


@pytest.mark.parametrize(
    ("raw", "source", "post_id", "author"),
    [
        (lines(tweet(5, created_at="soon")), "twitter", "5", "7"),
        (cut({"data": tweet2(5)}), "twitter", "5", "7"),
        (cut(sky_event()), "bluesky", f"{SKY}k1", "did:plc:ana"),
        (cut(event("update", toot(visibility="public"))), "mastodon", "11", "ana"),
        (lines(comment("c1", at="soon")), "reddit", "t1_c1", "ana"),
        (cut(comment("c1", pad="xx")), "reddit", "t1_c1", "ana"),
        (cut(plain("a", source="forum", author="ana", pad="xx")), "forum", "a", "ana"),
        (
            lines({"message_id": 4, "user": "ana", "text": "a", "date": "soon"}),
            "unknown",
            "4",
            "ana",
        ),
    ],
)
def test_a_reject_says_whose_text_it_holds(raw, source, post_id, author):
    [reject] = decode_message(raw, "")
    assert (reject.source, post_id in reject.post_ids, author in reject.authors) == (
        source,
        True,
        True,
    )


def test_a_tweet_as_xs_own_pages_fetch_it():
    def result(id, text, **more):
        legacy = {"id_str": id, "full_text": text, "user_id_str": "7", "created_at": AT, **more}
        return {"__typename": "Tweet", "rest_id": id, "legacy": legacy}

    quoting = result("2", "Cut…") | {
        "note_tweet": {"note_tweet_results": {"result": {"text": "Not cut"}}},
        "quoted_status_result": {"result": {"tweet": result("1", "No trains")}},
    }
    assert one({"item_id": "2", "source_platform": "twitter.com", "data": quoting}) == Post(
        *("2", "Not cut", "twitter"),
        author="7",
        created=T0,
        embedded=(Turn("1", "No trains", created=T0, author="7"),),
        quoted_id="1",
    )
    assert one(result("3", "So", in_reply_to_status_id_str="2")).parent_id == "2"
