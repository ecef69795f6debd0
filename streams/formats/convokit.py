"""ConvoKit's utterances, under their present keys and their older ones."""

from deadpan.records import UNKNOWN_SOURCE, Post
from deadpan.streams.formats import reddit
from deadpan.streams.formats.fields import Record, id_of, name_of, part, required_id, text_of
from deadpan.streams.formats.times import time_if_any


def is_utterance(record: Record) -> bool:
    """Whether a record is a line of `utterances.jsonl`."""
    return (
        "text" in record
        and ("reply-to" in record or "reply_to" in record)
        and ("conversation_id" in record or "root" in record)
    )


def is_conversation_index(record: Record) -> bool:
    """Whether a record is `conversations.json`, which maps each thread's id to its details."""
    return bool(record) and all(
        isinstance(details, dict) and ("meta" in details or "num_comments" in details)
        for details in record.values()
    )


def decode_utterance(utterance: Record) -> Post:
    """Those from Reddit get their full names back, so they match the same posts in a dump."""
    post_id = required_id(utterance.get("id"), utterance)
    parent_id = id_of(utterance.get("reply-to", utterance.get("reply_to")), utterance)
    thread_id = id_of(utterance.get("conversation_id", utterance.get("root")), utterance)
    speaker = utterance.get("speaker", utterance.get("user"))
    author = name_of(speaker.get("id") if isinstance(speaker, dict) else speaker)
    community = name_of(part(utterance, "meta").get("subreddit"))
    text = text_of(utterance["text"])
    # Some corpora root their conversations at a comment, which names itself as the top level.
    rooted_at_comment = thread_id == part(utterance, "meta").get("top_level_comment")
    if community and thread_id:
        thread_id = reddit.full_name(thread_id, submission=not rooted_at_comment)
        post_id = reddit.parent_name(post_id, thread_id)
        parent_id = parent_id and reddit.parent_name(parent_id, thread_id)
    return Post(
        id=post_id,
        text=text,
        source="reddit" if community else UNKNOWN_SOURCE,
        parent_id=parent_id,
        thread_id=thread_id,
        community=community,
        author=None if author == "[deleted]" else author,
        created=time_if_any(utterance.get("timestamp")),  # Some corpora put words here.
        status=reddit.reddit_status(text, author if community else None),
    )
