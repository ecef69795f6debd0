"""Turns posts and notices, in whatever order and however often, into conversations."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from deadpan.context import find_context, prior_id
from deadpan.identity import post_name, reveals_author
from deadpan.metrics import Metrics
from deadpan.records import Conversation, Notice, Post, Turn
from deadpan.settings.daemon import Daemon
from deadpan.streams.pipeline.linking.entries import Entries, Entry, key_of
from deadpan.streams.pipeline.linking.eviction import DAY, Eviction
from deadpan.streams.pipeline.linking.register import Register
from deadpan.streams.pipeline.linking.state import (
    FORMAT,
    VERSION,
    WAITING,
    Changes,
    State,
    check_format,
)
from deadpan.streams.pipeline.linking.sweep import Sweep
from deadpan.streams.pipeline.linking.waiting import WaitingRoom

#: The most waiting replies that one step releases, so that a flood of them comes in batches.
_RELEASES_AT_ONCE = 500
_CHARACTERS_AT_ONCE = 1 << 20
#: Waits run this much slower behind a backlog, in which the parent may well be.
BACKLOG_PATIENCE = 10

_encode = msgspec.msgpack.Encoder().encode
_decode_post = msgspec.msgpack.Decoder(Post).decode


@dataclass
class Step:
    """What to deliver, and then, or in the same transaction, what to write.

    In that order, a post that is in the state has been delivered, and its repeats can be dropped.
    """

    #: One for each new post, and for each version that replaces an earlier one.
    conversations: list[Conversation] = field(default_factory=list)
    #: Removals and other ids, for the store. Their order among the conversations does not matter.
    notices: list[Notice] = field(default_factory=list)
    changes: Changes = field(default_factory=dict)
    #: The copies that were dropped, and those that replaced an earlier version.
    repeats: list[Post] = field(default_factory=list)
    edits: list[Post] = field(default_factory=list)
    gave_up: int = 0
    evicted: int = 0
    #: Conversations that were taken out again, since they match no track.
    untracked: int = 0

    def count(self, metrics: Metrics) -> None:
        """Count the step, once it is committed."""
        metrics.repeats.inc(len(self.repeats))
        metrics.edits.inc(len(self.edits))
        metrics.waits_expired.inc(self.gave_up)
        metrics.evicted.inc(self.evicted)
        metrics.untracked.inc(self.untracked)


class Linker:
    """Owns one state store. Each step must be committed before the next, or the linker dropped.

    With `in_order`, parents come before their replies or not at all, so no reply waits. That is
    for a replay, whose state is thrown away and so is not swept either.
    """

    def __init__(
        self, state: State, daemon: Daemon, *, in_order: bool = False, keep_deleted: bool = False
    ) -> None:
        version = state.get(VERSION)
        check_format(version, "The thread state")
        self._state = state
        self._in_order = in_order
        self._room = WaitingRoom(daemon.parent_wait_seconds, daemon.max_waiting)
        self._eviction = Eviction(state, daemon.state_days * DAY, daemon.state_grace_minutes * 60)
        if version == b"1":
            self._eviction.note_format_1()
        self._sweep = Sweep(state, self._eviction)
        self._entries = Entries(state)
        self._register = Register(self._entries, keep_deleted=keep_deleted)
        self._register.reads_format_1 = self._eviction.holds_format_1
        self._step = Step()
        #: This step's changes to all but entries and cohorts.
        self._other: Changes = {}
        self._now = 0.0
        self._ended = False
        for stored in list(state.scan(WAITING)):
            self._resume(_decode_post(stored))

    @property
    def waiting(self) -> int:
        """How many replies have not been linked yet."""
        return len(self._room)

    @property
    def has_more(self) -> bool:
        """Whether a step with no input has work to do."""
        return self._room.any_ready or bool(self._other) or (self._ended and self._sweep.busy)

    def link(self, records: Iterable[Post | Notice], now: float) -> Step:
        """Take posts and notices in order of arrival. `now` is seconds since the epoch."""
        self._now = now
        if self._ended:
            self._advance_sweep()
        for record in records:
            if isinstance(record, Post):
                self._admit(record)
            elif record.has_effect:
                self._note(record)
        self._step.gave_up += self._room.advance(0)
        released = characters = 0
        while (
            self._room.any_ready
            and released < _RELEASES_AT_ONCE
            and characters < _CHARACTERS_AT_ONCE
        ):
            released += 1
            characters += self._release(self._room.take())
        return self._finish()

    def tick(self, seconds: float, *, waited: float) -> Step:
        """Let running time pass: evict, and end waits. `link` releases those that ended.

        Only `waited` of it counts for waits: less behind a backlog, in which parents may be.
        """
        self._step.gave_up += self._room.advance(waited)
        if self._other:  # What was resumed is not committed yet, and eviction reads the state.
            return self._finish()
        self._advance_sweep()
        step = self._finish()
        changes, step.evicted = self._eviction.evict(seconds)
        step.changes.pop(VERSION, None)
        step.changes |= changes
        self._register.reads_format_1 = self._eviction.holds_format_1
        return _sealed(step)

    def flush(self) -> None:
        """End every wait and finish every sweep, since the input has ended."""
        self._step.gave_up += self._room.flush()
        self._ended = True

    def _finish(self) -> Step:
        step, self._step = self._step, Step()
        other, self._other = self._other, {}
        added, entries = self._entries.take_changes()
        # A waiting post is written before its entry, and deleted after it, so no crash loses it.
        step.changes = (
            self._eviction.record(added, self._now)
            | {key: value for key, value in other.items() if value is not None}
            | entries
            | {key: None for key, value in other.items() if value is None}
        )
        return _sealed(step)

    def _resume(self, post: Post) -> None:
        key = _key(post)
        entry = self._register.find(post.source, post.id)
        if entry is not None and entry.pending and self._state.get(WAITING + key.encode()):
            self._room.hold(key, self._awaited(post))
            return
        # It was kept in format 1, or a crash came between writing it and its entry.
        self._other[WAITING + post.id.encode()] = self._other[WAITING + key.encode()] = None
        if key not in self._room:
            self._admit(post)

    def _admit(self, post: Post) -> None:
        admission = self._register.admit(post)
        outcome, post, entry = admission.outcome, admission.post, admission.entry
        self._step.notices += admission.notices
        if outcome in ("repeat", "conflict"):
            self._step.repeats.append(post)
            if entry.linked:
                self._wake(post.source, post.aliases)
            return
        if outcome == "newer":
            self._step.edits.append(post)
        if self._in_order:
            self._link(post, entry)
        elif (key := _key(post)) in self._room:
            self._other[WAITING + key.encode()] = _encode(post)
        elif _has_waited(post, entry) or not (awaited := self._awaited(post)):
            self._link(post, entry)
        else:
            self._room.hold(key, awaited)
            self._other[WAITING + key.encode()] = _encode(post)

    def _note(self, notice: Notice) -> None:
        notices = self._register.note(notice)
        self._step.notices += notices
        if notices and notice.erases_author is not None and not self._in_order:
            self._other |= self._sweep.add(notice.erases_author)
        if notice.aliases and self._is_linked(notice.source, notice.aliases[0], None):
            self._wake(notice.source, notice.aliases)

    def _awaited(self, post: Post) -> str | None:
        """The key of the ancestor that must come first."""
        awaited = None if post.sought else prior_id(post)
        if awaited is None or self._is_linked(post.source, awaited, post.file):
            return None
        embedded = {turn.id: turn for turn in post.embedded}
        if awaited in embedded:
            # A parent in the payload has not waited for its own parent, as a kept one has.
            awaited = embedded[awaited].parent_id
            if awaited is None or awaited in embedded or awaited == post.id:
                return None
            if self._is_linked(post.source, awaited, post.file):
                return None
        entry = self._register.find(post.source, awaited, post.file)
        return key_of(post.source, post_name(entry.id if entry else awaited))

    def _is_linked(self, source: str, post_id: str, file: int | None) -> bool:
        entry = self._register.find(source, post_id, file)
        return entry is not None and entry.linked

    def _link(self, post: Post, entry: Entry) -> None:
        source = post.source
        removed = self._register.post_is_removed(post, entry)
        if removed != post.erased:
            post = replace(post, erased=removed)
        if post.embedded:
            post = replace(post, embedded=tuple(self._carried(source, t) for t in post.embedded))
        conversation = find_context(post, lambda post_id: self._turn(source, post_id, post.file))
        if entry.linked:
            conversation = replace(conversation, again=True)
        self._step.conversations.append(conversation)

        prior = conversation.parent.id if conversation.parent else prior_id(post)
        entry.linked, entry.pending, entry.prior = True, False, prior and post_name(prior)
        entry.text = None if post.status == "deleted" or post.repost_of else post.text
        # An id that reveals an author is kept only where no reply could do without it.
        spare = post.thread_id is not None or conversation.thread_id == post.id
        spare = spare and reveals_author(conversation.thread_id)
        entry.thread_id = None if spare else conversation.thread_id
        self._entries.put(source, post_name(post.id), entry)
        if removed:
            self._register.erase(source, entry)
        if not self._in_order:
            self._wake(source, (post.id, *post.aliases))

    def _release(self, key: str) -> int:
        """Returns the length of the post's text."""
        place = WAITING + key.encode()
        stored = self._other.get(place) or self._state.get(place)
        self._other[place] = None
        if stored is None:
            return 0
        post = _decode_post(stored)
        entry = self._entries.get(post.source, post_name(post.id))
        if entry is None:  # It has been evicted, under a wait longer than the state is kept.
            entry = self._register.admit(post).entry
        if entry.same_as is None:
            self._link(post, entry)
        return len(post.text)

    def _wake(self, source: str, ids: Iterable[str]) -> None:
        for post_id in ids:
            self._room.linked(key_of(source, post_name(post_id)))

    def _turn(self, source: str, post_id: str, file: int | None) -> Turn | None:
        register = self._register
        entry = register.find(source, post_id, file)
        if entry is None or not entry.linked:
            return None
        holder = register.find(source, entry.repost_of) if entry.repost_of else entry
        text = None if holder is None or register.is_removed(source, entry) else holder.text
        return Turn(entry.id, text, entry.prior, entry.thread_id, entry.created, entry.author)

    def _carried(self, source: str, turn: Turn) -> Turn:
        """A payload may still hold the text of a post that is gone."""
        register = self._register
        if register.id_is_removed(source, turn.id) or register.author_is_removed(
            source, turn.author, turn.created
        ):
            return replace(turn, text=None, author=None)
        return turn

    def _advance_sweep(self) -> None:
        if not self._sweep.busy:
            return
        keys, changes = self._sweep.advance()
        for key in keys:
            source, _, name = key.partition("\0")
            entry = self._entries.get(source, name)
            if entry is not None and not entry.erased and self._register.is_removed(source, entry):
                self._register.erase(source, entry)
        self._other |= changes


def _key(post: Post) -> str:
    return key_of(post.source, post_name(post.id))


def _has_waited(post: Post, entry: Entry) -> bool:
    """An edit does not wait again for the parent that an earlier version waited for."""
    return entry.linked and entry.prior == post_name(prior_id(post) or "")


def _sealed(step: Step) -> Step:
    # Last, because recovery never ends on a changelog whose last record was compacted away.
    if step.changes:
        step.changes[VERSION] = b"%d" % FORMAT
    return step
