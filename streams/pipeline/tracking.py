"""Lets only the posts that match a track go on to be scored."""

from collections.abc import Iterable

from msgspec.structs import replace

from deadpan.records import UNTRACKED, Conversation, Notice, Post
from deadpan.streams.pipeline.linking.linker import Step
from deadpan.tracks.matching import Tracks


def is_worth_linking(post: Post, tracks: Tracks) -> bool:
    """False for a live source's post that matches nothing, and changes nothing that is stored.

    A reply that is wanted brings its own ancestors, so there is no need to keep a whole network's.
    """
    changes = post.edited is not None or post.status == "deleted" or post.erased
    return not post.sought or changes or tracks.wants(post)


def tracked(step: Step, tracks: Tracks) -> Step:
    """A step with only the conversations that match, and what the rest mean for stored posts."""
    if not tracks:
        return step
    matching, others = split(step.conversations, tracks)
    step.untracked += len(others)
    step.conversations = matching + withdrawals(others)
    step.notices += removals(others)
    return step


def split(
    conversations: Iterable[Conversation], tracks: Tracks
) -> tuple[list[Conversation], list[Conversation]]:
    """Those that match, each with the names of its tracks, and the others."""
    matching, others = [], []
    for each in conversations:
        if names := tracks.of(each.post):
            # Its prior turns may get no verdicts, so they are stored as if it had carried them.
            prior = tuple(filter(None, (each.grandparent, each.parent)))
            post = replace(each.post, embedded=prior)
            matching.append(replace(each, post=post, tracks=tuple(names)))
        else:
            others.append(each)
    return matching, others


def withdrawals(others: Iterable[Conversation]) -> list[Conversation]:
    """For each edit, a stand-in with no text, which displaces what is stored of the post."""
    edits = (each.post for each in others if each.post.edited is not None)
    return [
        Conversation(
            Post(
                post.id,
                "",
                post.source,
                thread_id=post.thread_id,
                status=UNTRACKED,
                edited=post.edited,
                aliases=post.aliases,
                sought=post.sought,
            ),
            post.id,
            again=True,
        )
        for post in edits
        if post.status != "deleted"
    ]


def removals(others: Iterable[Conversation]) -> list[Notice]:
    """A post that comes as deleted has no text to match, but may be stored with some."""
    gone = (each.post for each in others if each.post.erased)
    return [Notice("delete", post.source, post.id, aliases=post.aliases) for post in gone]
