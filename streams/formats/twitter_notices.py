"""What X sends beside tweets: stream messages, compliance events and results, and activity."""

from deadpan.records import PRIVATE, Notice
from deadpan.streams.formats.fields import Record, aliases_of, id_of, name_of, part, required_id
from deadpan.streams.formats.times import time_if_any
from deadpan.streams.formats.twitter import SOURCE

_TAKE_A_POST = ("delete", "drop")
_TAKE_AN_AUTHOR = ("user_delete", "user_protect", "user_suspend")
#: The one key of a v1.1 stream message or a v2 compliance event.
_KINDS = frozenset(
    {
        *(*_TAKE_A_POST, *_TAKE_AN_AUTHOR, "scrub_geo", "limit", "status_withheld", "disconnect"),
        *("user_withheld", "warning", "friends", "friends_str", "control", "info", "withheld"),
        *("undrop", "tweet_edit", "user_undelete", "user_unprotect", "user_unsuspend"),
        *("user_profile_modification",),
    }
)
#: X's names for direct messages, in its streams and in an account's archive.
_MESSAGES = frozenset({"direct_message", "direct_message_events", "dmConversation"})


def decode_notice(record: Record) -> Notice | None:
    """None for any other record."""
    if len(record) <= 4:
        for key, details in record.items():
            if key in _MESSAGES:
                return Notice(PRIVATE, SOURCE)
            if key in _KINDS and isinstance(details, dict | list):
                return _message(key, part(record, key))
    if "event_type" in record and "payload" in record:
        return _activity(str(record["event_type"]), part(record, "payload"))
    if "noteTweet" in record:
        return Notice("note", SOURCE)
    if "start" in record and ("tweet_count" in record or "post_count" in record):
        return Notice("count", SOURCE)
    if "action" in record and "id" in record and "reason" in record and "text" not in record:
        # A line of a batch job: whatever its reason, `delete` means keep it no longer.
        erases = id_of(record["id"], record) if record["action"] == "delete" else None
        return Notice("compliance", SOURCE, erases)
    return None


def _message(kind: str, details: Record) -> Notice:
    if kind in _TAKE_A_POST:  # Deleting a like erases nothing.
        tweet = part(details, "status") or part(details, "tweet") or part(details, "post")
        return Notice(kind, SOURCE, id_of(tweet.get("id_str") or tweet.get("id"), details))
    if kind in _TAKE_AN_AUTHOR:
        user = part(details, "user") or details
        at = time_if_any(details.get("event_at") or details.get("timestamp_ms"))
        author = name_of(user.get("id_str") or user.get("id"))
        return Notice(
            kind, SOURCE, erases_author=author, until=None if kind == "user_delete" else at
        )
    history = details.get("edit_tweet_ids") or details.get("edit_post_ids")
    return Notice(kind, SOURCE, aliases=aliases_of(history))


def _activity(kind: str, payload: Record) -> Notice | None:
    """None where the payload is a new tweet."""
    if kind == "post.delete":
        return Notice("delete", SOURCE, required_id(payload.get("id"), payload))
    if kind.startswith(("dm.", "chat.")):
        return Notice(PRIVATE, SOURCE)
    return None if "text" in payload else Notice("event", SOURCE)
