"""One exchange, as each exporter saves it: a post, and a reply ten minutes later."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deadpan.settings.reading import Reading
from tests.formats.samples import T0, conversations_in, posts_in

POST, REPLY = "The ferry is off again", "Splendid, I love a swim"
TEXT = (POST, REPLY)
IDS = ("1724551110000000001", "1724551110000000002")
PARENT = (None, IDS[0])
EPOCH = (T0, T0 + 600)
ISO = ("2023-11-14T22:13:20.000Z", "2023-11-14T22:23:20.000Z")
NAIVE = ("2023-11-14 22:13:20", "2023-11-14 22:23:20")
LOCAL = ("2023-11-15 06:13:20", "2023-11-15 06:23:20")
V1 = ("Tue Nov 14 22:13:20 +0000 2023", "Tue Nov 14 22:23:20 +0000 2023")
WHO = ("ana", "ben")
LATER = "2024-02-02T00:00:00Z"
LINKS = tuple(f"https://twitter.com/{who}/status/{id}" for who, id in zip(WHO, IDS, strict=True))
THREAD = "https://www.reddit.com/r/boats/comments/abc123/the_ferry/"
VIDEO = ("UgzFerry", "UgzFerry.9aSwim")
SKY = ("at://did:plc:a/app.bsky.feed.post/1", "at://did:plc:b/app.bsky.feed.post/2")

#: A tuple holds a column's two cells. Any other value is in both rows.
LINKED = {
    "minet": (
        "twitter",
        {
            "id": IDS,
            "timestamp_utc": EPOCH,
            "local_time": LOCAL,
            "text": TEXT,
            "to_tweetid": PARENT,
        },
    ),
    "snscrape": (
        "twitter",
        {"url": LINKS, "date": ISO, "rawContent": TEXT, "id": IDS, "retweetCount": 0}
        | {
            "user": "{'username': 'a', 'id': 7, 'created': datetime(2010), 'bio': '%s'}"
            % ("x" * 600)
        }
        | {"conversationId": IDS[0], "inReplyToTweetId": PARENT, "retweetedTweet": None},
    ),
    "Apify's tweets": (
        "twitter",
        {"type": "tweet", "id": IDS, "text": TEXT, "retweetCount": 0, "createdAt": V1}
        | {"isReply": (False, True), "inReplyToId": PARENT, "author/createdAt": LATER},
    ),
    "twikit": (
        "twitter",
        {"id": IDS, "full_text": TEXT, "created_at": V1, "in_reply_to": PARENT, "retweet_count": 0},
    ),
    "TAGS": (
        "twitter",
        {"id_str": IDS, "from_user": WHO, "text": TEXT, "created_at": V1}
        | {"time": "14/11/2023 22:13:20", "in_reply_to_status_id_str": PARENT},
    ),
    "rtweet": (
        "twitter",
        {"status_id": tuple(f"x{each}" for each in IDS), "created_at": NAIVE, "text": TEXT}
        | {"source": ("Buffer", "TweetDeck"), "reply_to_status_id": ("NA", f"x{IDS[0]}")}
        | {"is_retweet": "FALSE", "retweet_status_id": "NA", "account_created_at": LATER},
    ),
    "twitteR": (
        "twitter",
        {
            "text": TEXT,
            "replyToSN": ("NA", "ana"),
            "created": NAIVE,
            "replyToSID": PARENT,
            "id": IDS,
        },
    ),
    "academictwitteR": (
        "twitter",
        {"tweet_id": IDS, "text": TEXT, "user_created_at": LATER, "created_at": ISO}
        | {"sourcetweet_type": ("NA", "replied_to"), "sourcetweet_id": ("NA", IDS[0])},
    ),
    "NodeXL": (
        "twitter",
        {"Vertex 1": WHO, "Vertex 2": "ana", "ID": (3, 4), "Relationship": ("Tweet", "Replies to")}
        | {
            "Tweet": TEXT,
            "Tweet Date (UTC)": NAIVE,
            "Imported ID": IDS,
            "In-Reply-To Tweet ID": PARENT,
        },
    ),
    "Brandwatch": (
        "twitter",
        {"Query Id": 9, "Date": NAIVE, "Title": "Cut…", "Url": LINKS, "Page Type": "twitter"}
        | {"Full Text": TEXT, "Thread Entry Type": ("post", "reply"), "Subreddit": None}
        | {"Thread Id": 0, "Twitter Reply to": (None, f"http://twitter.com/Ana/statuses/{IDS[0]}")},
    ),
    "Apify's Reddit": (
        "reddit",
        {"id": ("t3_abc123", "t1_def456"), "parsedId": ("abc123", "def456"), "title": (POST, None)}
        | {"parentId": (None, "t3_abc123"), "communityName": "r/boats", "body": ("", REPLY)}
        | {"createdAt": ISO, "scrapedAt": LATER, "dataType": ("post", "comment")},
    ),
    "Communalytic": (
        "reddit",
        {"id": ("abc123", "def456"), "date": NAIVE, "title": (POST, ""), "text": ("", REPLY)}
        | {"comment_on": ("", "abc123"), "type": ("Submission", "Comment"), "upvote_ratio": 1}
        | {"permalink": (THREAD, f"{THREAD}def456/")},
    ),
    "YouTube Data Tools": (
        "youtube",
        {"id": VIDEO, "publishedAt": NAIVE, "text": (POST, "Splendid, I <b>love</b> a swim")}
        | {"authorChannelId": ("UCa", "UCb"), "isReply": (0, 1), "isReplyTo": ("", VIDEO[0])},
    ),
    "youtube-comment-downloader": (
        "youtube",
        {"cid": VIDEO, "text": TEXT, "time": "1 year ago", "author": WHO, "channel": ("UCa", "UCb")}
        | {"reply": (False, True), "time_parsed": EPOCH},
    ),
    "YouTube's API, flattened": (
        "youtube",
        {"id": VIDEO, "snippet.textDisplay": TEXT, "snippet.parentId": (None, VIDEO[0])}
        | {"snippet.publishedAt": ISO, "snippet.updatedAt": LATER},
    ),
    "TikTok": (
        "tiktok",
        {"cid": IDS, "aweme_id": "7300000000000000000", "text": TEXT, "create_time": EPOCH}
        | {"reply_id": ("0", IDS[0]), "reply_to_reply_id": "0"},
    ),
    "Apify's TikTok": (
        "tiktok",
        {"cid": IDS, "text": TEXT, "diggCount": 3, "createTimeISO": ISO, "repliesToId": PARENT},
    ),
    "Facepager": (
        "unknown",
        {"level": (1, 2), "id": (2, 3), "parent_id": (None, 2), "object_type": "data"}
        | {"query_time": LATER, "message": TEXT, "created_time": ISO},
    ),
    "a Bluesky data set": (
        "bluesky",
        {"text": TEXT, "created_at": ISO, "uri": SKY, "reply_to": (None, SKY[0])},
    ),
    "rtoot": (
        "mastodon",
        {"id": IDS, "created_at": NAIVE, "content": (f"<p>{POST}</p>", f"<p>{REPLY}</p>")}
        | {
            "visibility": "public",
            "spoiler_text": "",
            "in_reply_to_id": PARENT,
            "reblog": "list()",
        },
    ),
    "home-made": (
        "unknown",
        {"key": IDS, "text": TEXT, "answers_to": PARENT, "sent_on": NAIVE, "scraped": LATER},
    ),
    "counted rows": (
        "unknown",
        {"id": (1, 2), "post_key": IDS, "text": TEXT, "parent_id": PARENT, "Datum": NAIVE},
    ),
    "roots of 0": ("unknown", {"id": (1, 2), "parent": (0, 1), "content": TEXT, "date": NAIVE}),
    "a parent's id under a text's name": (
        "unknown",
        {"id": IDS, "comment": TEXT, "parent_comment": PARENT, "day": "2023-11-14"}
        | {"time": ("22:13:20", "22:23:20")},
    ),
    "a day beside a full time": (
        "unknown",
        {
            "id": IDS,
            "text": TEXT,
            "replying_to_post": PARENT,
            "date": "2023-11-14",
            "post_time": NAIVE,
        },
    ),
}

#: These say that the second is a reply, but not to what.
UNLINKED = {
    "4CAT": {"id": IDS, "thread_id": IDS[0], "timestamp": LOCAL, "unix_timestamp": EPOCH}
    | {"body": TEXT, "is_retweet": "no", "is_reply": ("no", "yes")},
    "twint": {"id": IDS, "conversation_id": IDS[0], "tweet": TEXT, "timezone": ("+0800", "800")}
    | {"created_at": (f"{LOCAL[0]} CST", f"{LOCAL[1]} China Standard Time")}
    | {"reply_to": ("[]", "[{'screen_name': 'ana', 'id': '7'}]")},
    "the person replied to": {
        "id": IDS,
        "text": TEXT,
        "date": ISO,
        "author": WHO,
        "reply_to": (None, "ana"),
    },
    "a kind": {"id": IDS, "text": TEXT, "date": ISO, "type": ("comment", "reply")},
    "a depth": {"id": IDS, "text": TEXT, "date": ISO, "depth": (0, 2)},
    "a flag for the first": {"id": IDS, "text": TEXT, "date": ISO, "is_top_level": (True, False)},
    "a thread's first post": {"id": IDS, "message": TEXT, "date": ISO, "discussion": IDS[0]},
}


def rows_of(columns):
    cells = {
        name: each if isinstance(each, tuple) else (each, each) for name, each in columns.items()
    }
    return [{name: pair[number] for name, pair in cells.items()} for number in (0, 1)]


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def as_parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


SAVERS = {"csv": as_csv, "json": lambda rows: json.dumps(rows).encode(), "parquet": as_parquet}


def exchange(path):
    first, second = conversations_in(path).values()
    assert [(each.post.text, each.post.created) for each in (first, second)] == [
        (POST, T0),
        (REPLY, T0 + 600),
    ]
    assert (first.complete, first.post.status, second.post.status) == (True, None, None)
    return first, second


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("name", LINKED)
def test_dates_and_parents_are_found(save, name, saver):
    source, columns = LINKED[name]
    first, second = exchange(save(SAVERS[saver](rows_of(columns))))
    assert (second.parent and second.parent.text, second.complete) == (POST, True)
    assert first.post.source == second.post.source == source
    assert (
        first.post.community == second.post.community == ("boats" if source == "reddit" else None)
    )


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("name", UNLINKED)
def test_a_known_reply_with_no_parent_is_incomplete(save, name, saver):
    _, second = exchange(save(SAVERS[saver](rows_of(UNLINKED[name]))))
    assert (second.post.parent_id, second.complete) == (None, False)


@pytest.mark.parametrize(
    "row", [{"subreddit": "boats", "body": REPLY}, {"post_id": "p1", "comment_text": REPLY}]
)
def test_a_comment_is_a_reply(save, row):
    assert [each.complete for each in conversations_in(save(as_csv([row]))).values()] == [False]


def test_redditextractor_numbers_each_threads_comments_afresh(save):
    other = THREAD.replace("abc123", "xyz789")
    common = {"author": "ana", "date": "2023-11-14", "timestamp": T0}
    comments = [
        {"url": url, **common, "golds": 0, "comment": f"Comment {id}", "comment_id": id}
        for url in (THREAD, other)
        for id in ("1", "1_1")
    ]
    threads = [
        {"url": url, **common, "title": POST, "text": "", "subreddit": "boats", "comments": 2}
        for url in (THREAD, other)
    ]
    found = conversations_in(save(as_csv(comments)), save(as_csv(threads)))
    assert len(found) == 6
    last = found["t1_xyz789_1_1"]
    assert (last.grandparent.id, last.parent.id) == ("t3_xyz789", "t1_xyz789_1")
    assert (last.grandparent.text, last.post.community) == (POST, "boats")


def test_youtubes_threads_hold_their_replies(save):
    def comment(number, **more):
        snippet = {
            "textDisplay": "<b>x</b>",
            "textOriginal": TEXT[number],
            "publishedAt": ISO[number],
        }
        return {
            "id": VIDEO[number],
            "snippet": {**snippet, "authorChannelId": {"value": "UCa"}, **more},
        }

    thread = {"id": VIDEO[0], "snippet": {"videoId": "v", "topLevelComment": comment(0)}}
    thread["replies"] = {"comments": [comment(1, parentId=VIDEO[0])]}
    _, second = exchange(save({"kind": "youtube#commentThreadListResponse", "items": [thread]}))
    assert (second.parent.id, second.post.source, second.post.author) == (
        VIDEO[0],
        "youtube",
        "UCa",
    )


def test_telegram_numbers_each_chats_messages_afresh(save):
    def chat(id):
        styled = ["Splendid, I ", {"type": "italic", "text": "love"}, " a swim"]
        columns = {"id": (1, 2), "type": "message", "date": LOCAL, "date_unixtime": EPOCH}
        columns |= {"from_id": "user7", "text": (POST, styled), "text_entities": []}
        first, second = rows_of(columns)
        messages = [first, {**second, "reply_to_message_id": 1}]
        return save(
            json.dumps({"name": "Boats", "id": id, "messages": messages}, indent=1).encode()
        )

    _, second = exchange(chat(70))
    assert (second.parent.id, second.post.community) == ("70/1", "Boats")
    assert len(conversations_in(chat(70), chat(71))) == 4


@pytest.mark.parametrize(
    "columns",
    [
        LINKED["youtube-comment-downloader"][1],
        {"text": TEXT, "channel": ("UC" + "a" * 22, "UC" + "b" * 22)},
    ],
)
def test_a_commenters_channel_is_no_community(replay, save, columns):
    result = replay(save(as_csv(rows_of(columns))))
    assert len(result.verdicts) == 2
    assert "UCa" not in result.stdout


def test_flags_take_a_path(save):
    def item(number):
        inner = {"words": [{"said": TEXT[number]}], "at": {"utc": EPOCH[number]}}
        return {"item": {**inner, "key": IDS[number], "above": PARENT[number]}}

    paths = {"text_column": "item.words.0.said", "time_column": "item.at.utc"}
    paths |= {"id_column": "item.key", "parent_column": "item.above"}
    for saver in ("json", "parquet"):
        posts = posts_in(save(SAVERS[saver]([item(0), item(1)])), reading=Reading(**paths))
        found = [(post.id, post.text, post.parent_id, post.created) for post in posts]
        assert found == list(zip(IDS, TEXT, PARENT, EPOCH, strict=True))


def test_the_account_says_which_column_served_for_what(replay, save):
    path = save(as_csv(rows_of(LINKED["home-made"][1])))
    described = "text = text, id = key, parent = answers_to, time = sent_on"
    assert f"Columns: {path}: {described}\n" in replay(path).stderr
    assert "id = (none), parent = (none), time = (none)" in replay(save(b"text\nHello\n")).stderr
