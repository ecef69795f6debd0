"""Turns a live stream's posts, in whatever order and however often, into conversations."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from deadpan.context import as_turn, find_context
from deadpan.metrics import Metrics
from deadpan.records import Conversation, Notice, Post, Turn
from deadpan.settings.daemon import Daemon
from deadpan.streams.pipeline.linking.eviction import DAY, Eviction
from deadpan.streams.pipeline.linking.state import (
    ERASED,
    FORMAT,
    TURN,
    VERSION,
    WAITING,
    Changes,
    State,
    check_format,
)
from deadpan.streams.pipeline.linking.waiting import WaitingRoom

#: The most waiting replies that one step releases, so that a flood of them comes in batches.
_RELEASES_AT_ONCE = 500
#: Waits run this much slower behind a backlog, in which the parent may well be.
BACKLOG_PATIENCE = 10

_encode = msgspec.msgpack.Encoder().encode
_decode_turn = msgspec.msgpack.Decoder(Turn).decode
_decode_post = msgspec.msgpack.Decoder(Post).decode


@dataclass
class Step:
    """What to deliver, and then, or in the same transaction, what to write.

    In that order, a post that is in the state has been delivered, and its repeats can be dropped.
    """

    conversations: list[Conversation] = field(default_factory=list)
    #: Posts whose text must be erased downstream, after the conversations are handled.
    erased: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=dict)
    repeats: int = 0
    gave_up: int = 0
    evicted: int = 0

    def count(self, metrics: Metrics) -> None:
        """Count the step, once it is committed."""
        metrics.repeats.inc(self.repeats)
        metrics.waits_expired.inc(self.gave_up)
        metrics.evicted.inc(self.evicted)


class Linker:
    """Owns one state store. Each step must be committed before the next, or the linker dropped."""

    def __init__(self, state: State, daemon: Daemon) -> None:
        check_format(state.get(VERSION), "The thread state")
        self._state = state
        self._room = WaitingRoom(daemon.parent_wait_seconds, daemon.max_waiting)
        self._eviction = Eviction(state, daemon.state_days * DAY, daemon.state_grace_minutes * 60)
        self._step = Step()
        # What this step has read or written, and which of that is to be written.
        self._known: dict[str, Turn | None] = {}
        self._turns: Changes = {}
        self._waiting: Changes = {}
        self._arrivals: list[Post] = []
        for stored in state.scan(WAITING):
            post = _decode_post(stored)
            self._room.hold(post.id, self._awaited(post))
            self._known.clear()

    @property
    def waiting(self) -> int:
        """How many replies have not been linked yet."""
        return len(self._room)

    @property
    def has_more(self) -> bool:
        """Whether a step with no input would release replies."""
        return self._room.any_ready

    def link(self, records: Iterable[Post | Notice], now: float) -> Step:
        """Take posts and delete notices in order of arrival. `now` is seconds since the epoch."""
        for record in records:
            if isinstance(record, Post):
                self._admit(record)
            elif record.erases is not None:
                self._erase(record.erases, record.source)
        self._step.gave_up += self._room.advance(0)
        for _ in range(_RELEASES_AT_ONCE):
            if not self._room.any_ready:
                break
            self._release(self._room.take())

        step, self._step = self._step, Step()
        step.changes = self._eviction.record(self._arrivals, now) | self._turns | self._waiting
        self._known, self._turns, self._waiting, self._arrivals = {}, {}, {}, []
        return _sealed(step)

    def tick(self, seconds: float, *, behind: bool) -> Step:
        """Let running time pass: evict, and end waits. `link` releases those that ended."""
        gave_up = self._room.advance(seconds / BACKLOG_PATIENCE if behind else seconds)
        changes, evicted = self._eviction.evict(seconds)
        return _sealed(Step(changes=changes, gave_up=gave_up, evicted=evicted))

    def flush(self) -> None:
        """End every wait, since the input has ended."""
        self._step.gave_up += self._room.flush()

    def _admit(self, post: Post) -> None:
        stored = self._stored(post.id)
        if post.id in self._room or stored not in (None, ERASED):
            self._step.repeats += 1
            return
        if stored == ERASED:
            post = _blanked(post)
        awaited = self._awaited(post)
        if awaited is None:
            self._link(post)
        else:
            self._room.hold(post.id, awaited)
            self._waiting[WAITING + post.id.encode()] = _encode(post)

    def _awaited(self, post: Post) -> str | None:
        parent_id = post.parent_id
        if parent_id is None or parent_id == post.id or self._turn(parent_id):
            return None
        embedded = {turn.id: turn for turn in post.embedded}
        if parent_id not in embedded:
            return parent_id
        # A parent in the payload has not waited for its own parent, as a kept one has.
        older = embedded[parent_id].parent_id
        if older is None or older in embedded or older == post.id or self._turn(older):
            return None
        return older

    def _link(self, post: Post) -> None:
        conversation = find_context(post, self._turn)
        self._step.conversations.append(conversation)
        self._keep(as_turn(conversation))
        self._arrivals.append(post)
        self._room.linked(post.id)

    def _release(self, post_id: str) -> None:
        post = self._waiting_post(post_id)
        self._waiting[WAITING + post_id.encode()] = None
        # A crash may have kept its turn, and lost the end of its wait.
        if post is not None and self._stored(post_id) in (None, ERASED):
            self._link(post)

    def _erase(self, post_id: str, source: str) -> None:
        self._step.erased.append(post_id)
        if post_id in self._room and (post := self._waiting_post(post_id)):
            self._waiting[WAITING + post_id.encode()] = _encode(_blanked(post))
        stored = self._stored(post_id)
        if stored is not None and stored != ERASED:
            self._keep(replace(_decode_turn(stored), text=None))
        elif stored is None and post_id not in self._room:
            self._turns[TURN + post_id.encode()] = ERASED
            self._known[post_id] = Turn(post_id, None)
            self._arrivals.append(Post(post_id, "", source))
            self._room.linked(post_id)

    def _keep(self, turn: Turn) -> None:
        self._known[turn.id] = turn
        self._turns[TURN + turn.id.encode()] = _encode(turn)

    def _stored(self, post_id: str) -> bytes | None:
        key = TURN + post_id.encode()
        return self._turns.get(key) or self._state.get(key)

    def _turn(self, post_id: str) -> Turn | None:
        if post_id in self._known:
            return self._known[post_id]
        stored = self._stored(post_id)
        turn = None
        if stored is not None:
            turn = Turn(post_id, None) if stored == ERASED else _decode_turn(stored)
        self._known[post_id] = turn
        return turn

    def _waiting_post(self, post_id: str) -> Post | None:
        key = WAITING + post_id.encode()
        stored = self._waiting.get(key) or self._state.get(key)
        return _decode_post(stored) if stored else None


def payload_turns(conversation: Conversation) -> list[Turn]:
    """The context that came in the post's payload, which may have no verdict of its own."""
    embedded = conversation.post.embedded
    if not embedded:
        return []
    ids = {turn.id for turn in embedded}
    prior = (conversation.grandparent, conversation.parent)
    return [turn for turn in prior if turn and turn.id in ids]


def _blanked(post: Post) -> Post:
    return replace(post, text="", author=None, status="deleted")


def _sealed(step: Step) -> Step:
    # Last, because recovery never ends on a changelog whose last record was compacted away.
    if step.changes:
        step.changes[VERSION] = b"%d" % FORMAT
    return step
