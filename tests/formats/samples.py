"""Made-up records in each platform's shape."""

import io
import json
from contextlib import suppress

from msgspec.structs import replace

from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats import decode_message
from deadpan.streams.replay.linking import read_conversations
from deadpan.streams.replay.ordering import read_ordered
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import read_feed
from deadpan.streams.sources.opening import FileFeed, StoppedError

T0 = 1_700_000_000


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def decoded(record):
    return decode_message(json.dumps(record).encode(), "here:1")


def from_any_file(record):
    return replace(record, file=None) if isinstance(record, Post) else record


def posts_in(*paths, reading=None, account=None):
    return list(map(from_any_file, read_ordered(paths, reading, account or Account())))


def followed(path, start=None, wait=lambda: False, identical=None):
    """As `read_arrivals`, but of a file that may grow, as a daemon reads it."""
    with io.FileIO(path) as file, suppress(StoppedError):
        feed = FileFeed(path, file, "utf-8", wait)
        for records in read_feed(feed, Reading(), start, identical):
            yield records, feed.position


def conversations_in(*paths):
    found = (each for batch in read_conversations(paths) for each in batch)
    return {each.post.id: replace(each, post=from_any_file(each.post)) for each in found}


def plain(id, text="The bus came early", parent=None, at=None, **more):
    return {"id": id, "text": text, "parent_id": parent, "created_utc": at, **more}


def comment(id, body="What a lovely platform", parent="t3_p1", at=T0 + 10, **more):
    fields = {"link_id": "t3_p1", "subreddit": "trains", "author": "ana"}
    return {"id": id, "parent_id": parent, "created_utc": at, "body": body, **fields, **more}


def submission(id="p1", title="The line is shut today", selftext="", at=T0, **more):
    fields = {"subreddit": "trains", "author": "ben"}
    return {"id": id, "title": title, "selftext": selftext, "created_utc": at, **fields, **more}


def listing(*children):
    return {"kind": "Listing", "data": {"after": None, "children": list(children)}}


def thing(kind, data):
    return {"kind": kind, "data": data}


def tweet(id, text="The bus came early", parent=None, second=20, **more):
    return {
        "created_at": f"Tue Nov 14 22:13:{second:02} +0000 2023",
        "id": id,
        "id_str": str(id),
        "text": text,
        "in_reply_to_status_id": parent,
        "in_reply_to_status_id_str": parent and str(parent),
        "user": {"id": 7, "id_str": "7", "screen_name": "ana"},
        "lang": "en",
        **more,
    }


def deletion(id):
    return {"delete": {"status": {"id": id, "id_str": str(id), "user_id": 7}}}


def tweet2(id, text="The bus came early", parent=None, **more):
    references = {"referenced_tweets": [{"type": "replied_to", "id": str(parent)}]}
    return {
        "id": str(id),
        "text": text,
        "author_id": "7",
        "conversation_id": "1",
        "created_at": "2023-11-14T22:13:20.000Z",
        **(references if parent else {}),
        **more,
    }


def sky_event(rkey="k1", operation="create", collection="app.bsky.feed.post", **record):
    commit = {"operation": operation, "collection": collection, "rkey": rkey}
    if operation != "delete":
        commit["record"] = {"text": "Snow again", "createdAt": "2023-11-14T22:13:20Z", **record}
    return {"did": "did:plc:ana", "time_us": T0 * 10**6, "kind": "commit", "commit": commit}


def toot(id="11", content="<p>Snow again</p>", **more):
    return {
        "id": id,
        "created_at": "2023-11-14T22:13:20.000Z",
        "in_reply_to_id": None,
        "spoiler_text": "",
        "content": content,
        "reblog": None,
        "account": {"id": "5", "acct": "ana", "bot": False},
        **more,
    }


def utterance(id, text, parent=None):
    fields = {"conversation_id": "p1", "speaker": "ana", "meta": {"subreddit": "trains"}}
    return {"id": id, "text": text, "reply-to": parent, "timestamp": T0, **fields}


EVERY_SHAPE = [
    plain("a", parent="b", at=T0, source="forum", label="SARCASM"),
    {"response": "Oh good", "context": ["It rains", "It pours"], "label": 1},
    comment("c1"),
    submission(selftext="Buses instead"),
    listing(
        thing("t1", comment("c1", replies=listing(thing("t1", comment("c2", parent="t1_c1"))))),
        thing("more", {"count": 2, "children": ["x", "y"]}),
    ),
    tweet(1, "RT @b: A…", retweeted_status=tweet(2, extended_tweet={"full_text": "All of it"})),
    {"tweet": tweet(3, full_text="From an archive")},
    deletion(1),
    {"data": [tweet2(3, parent=2)], "includes": {"tweets": [tweet2(2, parent=1), tweet2(1)]}},
    {"id": "5", "action": "delete", "reason": "deleted"},
    sky_event(langs=["en"], reply={"parent": {"uri": "at://p"}, "root": {"uri": "at://r"}}),
    {"post": {"uri": "at://a", "author": {"did": "d"}, "record": {"text": "Hello"}}},
    toot(reblog=toot("12", "<blockquote><p>So</p></blockquote><p>No</p>")),
    {"event": "update", "payload": json.dumps(toot())},
    {"type": "Create", "actor": "a", "object": {"id": "n", "content": "<p>Hi</p>"}},
    utterance("c1", "Hello", "p1"),
    {"type": "post", "id": "a", "text": "b", "created": 1.0, "embedded": [{"id": "c", "text": ""}]},
    {"type": "notice", "kind": "delete", "erases": "a"},
    {"id": {"0": "a", "1": "b"}, "text": {"0": "One", "1": "Two"}},
    {"id": "1", "tweet": "b'hi'", "date": "1/13/2024", "time": "3:04", "referenced_tweets": "[]"},
]
