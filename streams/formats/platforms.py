"""Tells the platforms' own payloads apart, by their keys."""

from collections.abc import Mapping

from deadpan.records import SOURCES, Notice, Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats import bluesky, convokit, mastodon, twitter, twitter_notices
from deadpan.streams.formats.columns import find_columns
from deadpan.streams.formats.fields import Record, part

_DEFAULTS = Reading()


def decode_post(record: Record, included: Mapping[str, Record] | None) -> Post | Notice | None:
    """None for a record that is in no platform's own shape."""
    if "text" in record or "full_text" in record:
        if _is_v1(record):
            return twitter.decode_v1(record)
        if convokit.is_utterance(record):
            return convokit.decode_utterance(record)
        if (included is not None or _has_v2_keys(record)) and not _is_exported(record):
            return twitter.decode_v2(record, included or {})
    if "legacy" in record and twitter.is_from_site(record):
        return twitter.decode_from_site(record)
    if "uri" in record and isinstance(record.get("record"), dict):
        return bluesky.decode_view(record)
    return _from_mastodon(record)


def withheld(record: Record) -> Notice | None:
    """The notice for a record that must not be read as a post, whichever key a flag names."""
    found = _from_mastodon(record)
    return found if isinstance(found, Notice) else None


def decode_event(record: Record) -> Post | Notice | None:
    """None for a record that is no message of a platform's stream."""
    if bluesky.is_event(record):
        return bluesky.decode_event(record)
    if "event" in record and mastodon.is_event(record):
        return mastodon.decode_event(record)
    if "kind" in record and record["kind"] in ("more", "t2", "t4", "t5", "t6"):
        return Notice("more" if record["kind"] == "more" else "other", "reddit")
    if "uri" in record and bluesky.is_stub(record):
        return Notice("unavailable", bluesky.SOURCE)
    return twitter_notices.decode_notice(record)


def is_v2_response(record: Record) -> bool:
    """A bare `data` may be anyone's wrapper."""
    if "includes" in record or "matching_rules" in record or "__twarc" in record:
        return True
    data = record.get("data")
    first = data[0] if isinstance(data, list) and data else data
    return isinstance(first, dict) and _may_be_v2(first)


def _from_mastodon(record: Record) -> Post | Notice | None:
    if "content" in record and isinstance(record.get("account"), dict):
        return mastodon.decode_status(record)
    if "type" in record and mastodon.is_activity(record):
        return mastodon.decode_activity(record)
    return mastodon.decode_notification(record) if mastodon.is_notification(record) else None


def _is_v1(record: Record) -> bool:
    if "screen_name" in part(record, "user"):
        return "id_str" in record or "id" in record
    if "id_str" not in record and not ("id" in record and _has_v1_keys(record)):
        return False
    return not _is_exported(record)


def _has_v1_keys(record: Record) -> bool:
    return (
        "in_reply_to_status_id" in record
        or "extended_tweet" in record
        or "retweeted_status" in record
        or "full_text" in record
    )


def _has_v2_keys(record: Record) -> bool:
    if "id" in record and not twitter.V2_KEYS.isdisjoint(record):
        return True
    return ("author_id" in record or "conversation_id" in record) and _may_be_v2(record)


def _may_be_v2(record: Record) -> bool:
    """A tweet's id is a string of digits, and it has none of the plain shape's other keys."""
    post_id = record.get("id")
    return (
        isinstance(post_id, str)
        and post_id.isdigit()
        and {"parent_id", "thread_id", "created_utc", "community"}.isdisjoint(record)
        and record.get("source") not in SOURCES
    )


def _is_exported(record: Record) -> bool:
    """Whether a record with some of a tweet's keys has its time or parent under other names.

    Read as the API's, it would lose them.
    """
    columns = find_columns(tuple(record), _DEFAULTS)
    if columns is None or isinstance(record.get("referenced_tweets"), list):
        return False
    if "created_at" not in record and columns.time not in (None, "timestamp_ms"):
        return True
    return not (columns.parent or "in_reply_to_status_id").startswith("in_reply_to_status_id")
