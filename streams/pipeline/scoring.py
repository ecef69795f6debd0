"""Gets a verdict for every post, even for one that crashes the model or the whole process."""

import logging
import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from deadpan.engine import Engine
from deadpan.errors import DeadpanError
from deadpan.identity import blanked, post_name
from deadpan.records import Conversation, Post, Verdict, format_time

#: A post is blamed once the process has died this often with nothing else in hand.
DEATHS_TO_BLAME = 2
_MAX_SUSPECTS = 5000
#: While the stream has work, others rest this many times as long as they have had the model.
_REST = 3
_BUSY_SECONDS = 2.0
_HARMLESS = Conversation(Post("check", "The train left on time this morning."), "check")

T = TypeVar("T")
logger = logging.getLogger(__name__)


class Judge:
    """Wraps the engine for a daemon. One thread may call `judge` at a time.

    The ids in hand are noted in `folder`. If they are still there at the next start, the process
    died over them, and they are retried one by one until the culprit is known.
    """

    def __init__(self, engine: Engine, folder: Path) -> None:
        self.engine = engine
        self._since: float | None = None
        self._model = Lock()
        self._wanted_until = 0.0
        self._in_hand = folder / ".scoring"
        self._deaths = self._recall(folder / ".suspects")
        self._file = os.open(self._in_hand, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    @property
    def busy_seconds(self) -> float:
        """How long the engine has been on the call that it is in."""
        since = self._since
        return 0.0 if since is None else time.monotonic() - since

    @property
    def is_wanted(self) -> bool:
        """Whether the stream has work, or had some a moment ago."""
        return time.monotonic() < self._wanted_until

    def close(self) -> None:
        """Close the note of what is in hand."""
        os.close(self._file)

    def judge(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        """As `Engine.judge`, with removed posts' verdicts blanked and edits' dated.

        Raises `DeadpanError` if the model fails on a harmless post too.
        """
        return list(map(finished, self._judge(conversations), conversations))

    def expect_work(self) -> None:
        """The stream has records in hand. Reading and linking them needs the CPU too."""
        self._wanted_until = max(self._wanted_until, time.monotonic() + _BUSY_SECONDS)

    def judge_aside(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        """For one other thread, with a few posts. The stream keeps most of the model's time."""
        with self._model:
            began = time.monotonic()
            verdicts = self.engine.judge(conversations)
        if self.is_wanted:
            time.sleep(_REST * (time.monotonic() - began))
        return verdicts

    def _judge(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        if not conversations:
            return []
        if len(conversations) == 1:
            return [self._judge_alone(conversations[0])]
        if not any(post_name(each.post.id) in self._deaths for each in conversations):
            try:
                return self._attempt(conversations)
            except Exception:
                logger.debug("A batch failed; retrying it in halves", exc_info=True)
        middle = len(conversations) // 2
        return self._judge(conversations[:middle]) + self._judge(conversations[middle:])

    def _judge_alone(self, conversation: Conversation) -> Verdict:
        post = conversation.post
        if self._deaths.get(post_name(post.id), 0) >= DEATHS_TO_BLAME:
            logger.error("A post keeps ending the process", extra={"post": post.id})
        else:
            try:
                return self._attempt([conversation])[0]
            except Exception:
                logger.exception("The model failed on a post", extra={"post": post.id})
        try:
            self._attempt([_HARMLESS])
        except Exception as error:
            raise DeadpanError(
                f"The model fails on every post ({type(error).__name__}). No post was lost: "
                "repair or replace the model, and start again."
            ) from error
        # The engine passes over the text of a post whose status is settled.
        (unscored,) = self.engine.judge([replace(conversation, post=replace(post, status="bot"))])
        return replace(unscored, status="failed")

    def _attempt(self, conversations: Sequence[Conversation]) -> list[Verdict]:
        ids = [post_name(conversation.post.id) for conversation in conversations]
        with suppress(OSError):  # A full disk is no fault of these posts.
            os.pwrite(self._file, msgspec.json.encode(ids), 0)
        self._since, self._wanted_until = time.monotonic(), math.inf
        try:
            with self._model:
                return self.engine.judge(conversations)
        finally:
            self._since, self._wanted_until = None, time.monotonic() + _BUSY_SECONDS
            os.ftruncate(self._file, 0)

    def _recall(self, path: Path) -> dict[str, int]:
        deaths = _read(path, dict[str, int]) or {}
        if suspects := _read(self._in_hand, list[str]):
            for post_id in suspects:
                deaths[post_id] = deaths.pop(post_id, 0) + (len(suspects) == 1)
            deaths = dict(list(deaths.items())[-_MAX_SUSPECTS:])
            with suppress(OSError):
                path.write_bytes(msgspec.json.encode(deaths))
        return deaths


def finished(verdict: Verdict, conversation: Conversation) -> Verdict:
    """The engine's verdict, dated if its post is an edit and blanked if it is removed."""
    post = conversation.post
    if post.edited is not None and post.status != "deleted":
        verdict = replace(verdict, edited_at=format_time(post.edited))
    return blanked(verdict) if post.erased else verdict


def _read(path: Path, kind: type[T]) -> T | None:
    """None for a file that is missing or cut short, which costs only a few more attempts."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
