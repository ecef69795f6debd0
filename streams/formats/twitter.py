"""Tweets of the API's v1.1 and v2, of twarc2, of X's own site and of its account archives."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from deadpan.records import Post, Turn
from deadpan.streams.formats.fields import (
    Record,
    aliases_of,
    id_of,
    name_of,
    part,
    parts,
    required_id,
    safe_text,
    text_of,
)
from deadpan.streams.formats.times import time_if_any, time_of

SOURCE = "twitter"

#: Keys that only a v2 tweet has. One with none of them reads as a plain record.
V2_KEYS = frozenset(
    {
        *("edit_history_tweet_ids", "referenced_tweets", "note_tweet", "public_metrics", "__twarc"),
        *("edit_history_post_ids", "referenced_posts", "note_post"),
    }
)

_RETWEET_PREFIX = re.compile(r"RT @\w+:")
_ADDRESS = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/[^?\s]*?/status(?:es)?/(\d+)")


def has_retweet_prefix(text: str) -> bool:
    """Account archives and many exports mark a retweet in no other way."""
    return _RETWEET_PREFIX.match(text) is not None


def id_in_address(address: str | None) -> str | None:
    """The id in a link to a tweet."""
    found = _ADDRESS.match(address or "")
    return found[1] if found else None


def decode_v1(tweet: Record) -> Post:
    """A v1.1 tweet, from a stream, the REST API or an account archive."""
    original, quoted = part(tweet, "retweeted_status"), part(tweet, "quoted_status")
    parent_id = _v1_id(tweet, "in_reply_to_status_id")
    text = _text(tweet, original)
    quoted_id = None if original else _v1_id(quoted) or _v1_id(tweet, "quoted_status_id")
    post = Post(
        id=required_id(_v1_id(tweet), tweet),
        text=text,
        source=SOURCE,
        parent_id=parent_id,
        thread_id=id_of(tweet.get("conversation_id_str"), tweet),
        author=_v1_author(tweet),
        created=time_of(tweet.get("created_at") or tweet.get("timestamp_ms")),
        status="repost" if original or has_retweet_prefix(text) else None,
        language=name_of(tweet.get("lang")),
        embedded=(_v1_turn(quoted),) if _v1_id(quoted) and quoted_id and not parent_id else (),
        quoted_id=quoted_id,
        repost_of=_v1_id(original),
        repost_author=_v1_author(original),
    )
    return _noting_reply(as_version(post, part(tweet, "edit_history").get("edit_tweet_ids")))


def is_from_site(record: Record) -> bool:
    """Whether a record is a tweet as X's own pages fetch it, and as Zeeschuimer saves it."""
    return "full_text" in part(record, "legacy")


def decode_from_site(result: Record) -> Post:
    """It is a v1.1 tweet under `legacy`, with some of its parts kept outside."""
    tweet = _as_v1(result)
    retweeted = part(result, "legacy", "retweeted_status_result", "result")
    quoted = part(result, "quoted_status_result", "result")
    return decode_v1(
        {**tweet, "retweeted_status": _as_v1(retweeted), "quoted_status": _as_v1(quoted)}
    )


def included_tweets(page: Record) -> dict[str, Record]:
    """The tweets that a v2 response carries only as context, by id."""
    includes = part(page, "includes")
    return {
        str(each.get("id")): each for each in parts(includes, "tweets") + parts(includes, "posts")
    }


def decode_v2(tweet: Record, included: Mapping[str, Record]) -> Post:
    """A v2 tweet, with the ancestors that its response includes or that twarc has inlined."""
    original = _referenced(tweet, "retweeted", included)
    parent = _referenced(tweet, "replied_to", included)
    quoted = {} if original else _referenced(tweet, "quoted", included)
    above = (_referenced(parent, "replied_to", included), parent) if parent else (quoted,)
    text = _text(tweet, original)
    post = as_version(
        Post(
            id=required_id(tweet.get("id"), tweet),
            text=text,
            source=SOURCE,
            parent_id=id_of(parent.get("id"), tweet),
            thread_id=id_of(tweet.get("conversation_id"), tweet),
            author=_v2_author(tweet),
            created=time_of(tweet.get("created_at")),
            status="repost" if original or has_retweet_prefix(text) else None,
            language=name_of(tweet.get("lang")),
            embedded=tuple(_v2_turn(turn, included) for turn in above if "text" in turn),
            quoted_id=id_of(quoted.get("id"), tweet),
            repost_of=id_of(original.get("id"), tweet),
            repost_author=_v2_author(original),
        ),
        tweet.get("edit_history_tweet_ids") or tweet.get("edit_history_post_ids"),
    )
    return _noting_reply(post, addressed=bool(tweet.get("in_reply_to_user_id")))


def _noting_reply(post: Post, addressed: bool = False) -> Post:
    """A conversation has the id of its first tweet, which may be addressed to someone too."""
    is_later = addressed if post.thread_id is None else post.thread_id != post.id
    unlinked = is_later and post.parent_id is None and post.status is None
    return replace(post, reply=True) if unlinked else post


def as_version(post: Post, history: Any) -> Post:
    """Each edit has a new id. The post keeps the first, and is known by the others too."""
    if not isinstance(history, list) or len(history) < 2:
        return post
    ids = aliases_of(history)
    if post.id not in ids:
        return post
    number = ids.index(post.id)
    return replace(
        post,
        id=ids[0],
        thread_id=ids[0] if post.thread_id in ids else post.thread_id,
        aliases=ids[1:],
        # Times are given to the second, in which two versions may fall.
        edited=(post.created or _time_in_id(post.id)) + number / 1000 if number else None,
    )


def _time_in_id(tweet_id: str) -> float:
    """An id's upper bits are milliseconds since a moment in November 2010."""
    number = int(tweet_id) if tweet_id.isdecimal() and len(tweet_id) < 20 else 0
    return ((number >> 22) + 1_288_834_974_657) / 1000


def _text(tweet: Record, original: Record) -> str:
    """A retweet's own copy of the text is cut short."""
    text = _whole_text(tweet)
    if original and (prefix := _RETWEET_PREFIX.match(text)) and (whole := _whole_text(original)):
        return safe_text(f"{prefix[0]} {whole}")
    return text


def _whole_text(tweet: Record) -> str:
    return text_of(
        part(tweet, "note_tweet").get("text")
        or part(tweet, "note_post").get("text")
        or part(tweet, "extended_tweet").get("full_text")
        or tweet.get("full_text")
        or tweet.get("text")
    )


def _as_v1(result: Record) -> Record:
    result = part(result, "tweet") or result  # One whose replies are limited has a further level.
    if not (tweet := part(result, "legacy")):
        return {}
    control = part(result, "edit_control")
    return {
        "id": result.get("rest_id"),
        **tweet,
        "note_tweet": part(result, "note_tweet", "note_tweet_results", "result"),
        "edit_history": part(control, "edit_control_initial") or control,
    }


def _v1_id(record: Record, key: str = "id") -> str | None:
    return id_of(record.get(f"{key}_str") or record.get(key), record) if record else None


def _v1_author(tweet: Record) -> str | None:
    user = part(tweet, "user")
    return name_of(
        user.get("id_str") or user.get("id") or tweet.get("user_id_str") or user.get("screen_name")
    )


def _v1_turn(tweet: Record) -> Turn:
    return Turn(
        required_id(_v1_id(tweet), tweet),
        _whole_text(tweet),
        _v1_id(tweet, "in_reply_to_status_id"),
        created=time_if_any(tweet.get("created_at")),
        author=_v1_author(tweet),
    )


def _v2_author(tweet: Record) -> str | None:
    return name_of(tweet.get("author_id") or part(tweet, "author").get("id"))


def _referenced(tweet: Record, kind: str, included: Mapping[str, Record]) -> Record:
    for reference in parts(tweet, "referenced_tweets") or parts(tweet, "referenced_posts"):
        if reference.get("type") == kind:
            return included.get(str(reference.get("id")), reference)
    return {}


def _v2_turn(tweet: Record, included: Mapping[str, Record]) -> Turn:
    return Turn(
        required_id(tweet.get("id"), tweet),
        _whole_text(tweet),
        id_of(_referenced(tweet, "replied_to", included).get("id"), tweet),
        id_of(tweet.get("conversation_id"), tweet),
        time_if_any(tweet.get("created_at")),
        _v2_author(tweet),
    )
