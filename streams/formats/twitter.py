"""Twitter's API v1.1 and v2, twarc2's pages and flattened tweets, and X's account archives."""

import re
from collections.abc import Mapping

from deadpan.records import Notice, Post, Turn
from deadpan.streams.formats.fields import (
    Record,
    id_of,
    name_of,
    part,
    parts,
    required_id,
    safe_text,
    text_of,
)
from deadpan.streams.formats.times import time_of

SOURCE = "twitter"

#: Keys that only a v2 tweet has. One with none of them reads as a plain record.
V2_KEYS = frozenset(
    {"edit_history_tweet_ids", "referenced_tweets", "note_tweet", "public_metrics", "__twarc"}
)
#: The one key of a v1.1 stream message or a v2 compliance event.
NOTICE_KEYS = frozenset(
    {
        *("delete", "scrub_geo", "limit", "status_withheld", "user_withheld", "disconnect"),
        *("warning", "friends", "friends_str", "control", "info", "withheld", "drop", "undrop"),
        *("tweet_edit", "user_delete", "user_undelete", "user_protect", "user_unprotect"),
        *("user_suspend", "user_unsuspend", "user_profile_modification"),
    }
)

_RETWEET_PREFIX = re.compile(r"RT @\w+:")


def has_retweet_prefix(text: str) -> bool:
    """Account archives and many exports mark a retweet in no other way."""
    return _RETWEET_PREFIX.match(text) is not None


def decode_v1(tweet: Record) -> Post:
    """A v1.1 tweet, from a stream, the REST API or an account archive."""
    text = _whole_text(tweet)
    original = part(tweet, "retweeted_status")
    prefix = _RETWEET_PREFIX.match(text)
    if prefix and (whole := _whole_text(original)):
        text = safe_text(f"{prefix[0]} {whole}")
    user = part(tweet, "user")
    parent = tweet.get("in_reply_to_status_id_str") or tweet.get("in_reply_to_status_id")
    return Post(
        id=required_id(tweet.get("id_str") or tweet.get("id"), tweet),
        text=text,
        source=SOURCE,
        parent_id=id_of(parent, tweet),
        author=name_of(user.get("id_str") or user.get("id") or user.get("screen_name")),
        created=time_of(tweet.get("created_at") or tweet.get("timestamp_ms")),
        status="repost" if original or prefix else None,
        language=name_of(tweet.get("lang")),
    )


def included_tweets(page: Record) -> dict[str, Record]:
    """The tweets that a v2 response carries only as context, by id."""
    return {str(tweet.get("id")): tweet for tweet in parts(part(page, "includes"), "tweets")}


def decode_v2(tweet: Record, included: Mapping[str, Record]) -> Post:
    """A v2 tweet, with the ancestors that its response includes or that twarc has inlined."""
    text = _whole_text(tweet)
    original = _referenced(tweet, "retweeted", included)
    prefix = _RETWEET_PREFIX.match(text)
    if prefix and (whole := _whole_text(original)):
        text = safe_text(f"{prefix[0]} {whole}")

    parent = _referenced(tweet, "replied_to", included)
    grandparent = _referenced(parent, "replied_to", included)
    return Post(
        id=required_id(tweet.get("id"), tweet),
        text=text,
        source=SOURCE,
        parent_id=id_of(parent.get("id"), tweet),
        thread_id=id_of(tweet.get("conversation_id"), tweet),
        author=name_of(tweet.get("author_id") or part(tweet, "author").get("id")),
        created=time_of(tweet.get("created_at")),
        status="repost" if original or prefix else None,
        language=name_of(tweet.get("lang")),
        embedded=tuple(_turn(turn, included) for turn in (grandparent, parent) if "text" in turn),
    )


def decode_notice(kind: str, message: Record) -> Notice:
    """A stream message. Deleting a like erases nothing."""
    status = part(message, "delete", "status") or part(message, "delete", "tweet")
    return Notice(kind, SOURCE, id_of(status.get("id_str") or status.get("id"), message))


def decode_compliance_result(result: Record) -> Notice:
    """A line of a batch compliance job: whatever its reason, `delete` means keep it no longer."""
    erases = id_of(result.get("id"), result) if result["action"] == "delete" else None
    return Notice("compliance", SOURCE, erases)


def _whole_text(tweet: Record) -> str:
    return text_of(
        part(tweet, "note_tweet").get("text")
        or part(tweet, "extended_tweet").get("full_text")
        or tweet.get("full_text")
        or tweet.get("text")
    )


def _referenced(tweet: Record, kind: str, included: Mapping[str, Record]) -> Record:
    for reference in parts(tweet, "referenced_tweets"):
        if reference.get("type") == kind:
            return included.get(str(reference.get("id")), reference)
    return {}


def _turn(tweet: Record, included: Mapping[str, Record]) -> Turn:
    return Turn(
        required_id(tweet.get("id"), tweet),
        _whole_text(tweet),
        id_of(_referenced(tweet, "replied_to", included).get("id"), tweet),
        id_of(tweet.get("conversation_id"), tweet),
        time_of(tweet.get("created_at")),
    )
