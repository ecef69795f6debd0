"""Scores the HTTP API's posts with the worker's own model, in the time that the stream leaves."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from deadpan.records import Conversation, Verdict
from deadpan.streams.formats.texts import conversation_of
from deadpan.streams.pipeline.limits import conversation_bytes
from deadpan.streams.pipeline.scoring import Judge
from deadpan.tracks.matching import Tracks
from deadpan.web.api_shapes import PostToScore

#: The stream waits for the model no longer than one such step takes.
_POSTS_A_STEP, _BYTES_A_STEP = 32, 16_000
#: While the stream has nothing to score, steps are this many times as large, which is quicker.
_WHEN_IDLE = 6


def score(posts: Sequence[PostToScore], judge: Judge, tracks: Tracks) -> Iterator[list[Verdict]]:
    """Every post gets a verdict, whether or not it matches a track."""
    step: list[Conversation] = []
    size = 0
    for number, post in enumerate(posts, 1):
        conversation = conversation_of(post.text, post.context or (), post.source, number - 1)
        step.append(replace(conversation, tracks=tuple(tracks.of(conversation.post))))
        size += conversation_bytes(conversation)
        times = 1 if judge.is_wanted else _WHEN_IDLE
        full = len(step) >= times * _POSTS_A_STEP or size >= times * _BYTES_A_STEP
        if full or number == len(posts):
            yield judge.judge_aside(step)
            step, size = [], 0
