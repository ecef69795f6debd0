"""What thread state holds under each name, read through a cache that gathers one step's changes."""

import zlib

import msgspec
from msgspec import Struct

from deadpan.identity import post_name
from deadpan.records import Turn
from deadpan.streams.pipeline.linking.state import ENTRY, FORMAT_1_ERASED, Changes, State


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    """A post, another id of one, or a removed author. Fields may only be added, at the end."""

    #: Only its name, once it is erased.
    id: str
    #: Of the winning version's text. None while only a notice has named the post.
    checksum: int | None = None
    created: float | None = None
    author: str | None = None
    #: Whether the next three are set, so that it can be context.
    linked: bool = False
    text: str | None = None
    #: The name of its parent, or else of the post that it quotes.
    prior: str | None = None
    thread_id: str | None = None
    #: The winning version has yet to be linked.
    pending: bool = False
    #: Where the winning version stood in a replay's input.
    number: int = 0
    file: int | None = None
    edited: float | None = None
    erased: bool = False
    #: Only a stand-in such as `[deleted]` has come.
    placeholder: bool = False
    #: A repost's text is kept only as this name of its original.
    repost_of: str | None = None
    #: The name of the post for which this is another id.
    same_as: str | None = None
    #: The ids given to other files' posts that came with this id.
    namesakes: tuple[str, ...] = ()
    #: For a removed author, as in `Notice`.
    until: float | None = None


class Added(Struct, gc=False):
    """A new entry, as eviction must know of it."""

    source: str
    key: str
    created: float | None
    author: str | None


_UNREAD = Entry("")
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Entry).decode
_decode_format_1 = msgspec.msgpack.Decoder(Turn).decode


def key_of(source: str, name: str) -> str:
    """No source or id holds a NUL, so this is no key of format 1 either."""
    return f"{source}\0{name}"


def checksum_of(text: str) -> int:
    """Tells versions of a text apart after the text is gone."""
    return zlib.crc32(text.encode())


class Entries:
    """An entry may be changed in place, and is written if it is then `put`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._cache: dict[str, Entry | None] = {}
        self._changed: dict[str, Entry] = {}
        self._dropped: set[str] = set()
        self._added: list[Added] = []

    def __len__(self) -> int:
        """How many are in memory."""
        return len(self._cache)

    def get(self, source: str, name: str) -> Entry | None:
        key = key_of(source, name)
        entry = self._cache.get(key, _UNREAD)
        if entry is _UNREAD:
            stored = self._state.get(ENTRY + key.encode())
            entry = self._cache[key] = _decode(stored) if stored else None
        return entry

    def put(self, source: str, name: str, entry: Entry, *, new: bool = False) -> None:
        """A `new` entry is also put on eviction's books."""
        key = key_of(source, name)
        self._cache[key] = self._changed[key] = entry
        if new:
            self._added.append(Added(source, key, entry.created, entry.author))

    def format_1(self, post_id: str) -> Entry | None:
        """A turn as the first release kept it: by its id alone, with no source or author."""
        stored = None if post_id in self._dropped else self._state.get(ENTRY + post_id.encode())
        if not stored:
            return None
        if stored == FORMAT_1_ERASED:
            return Entry(post_name(post_id), erased=True)
        turn = _decode_format_1(stored)
        gone = turn.text is None
        return Entry(
            post_name(turn.id) if gone else turn.id,
            checksum_of(turn.text or ""),
            turn.created,
            linked=True,
            text=turn.text,
            prior=turn.parent_id,
            thread_id=turn.thread_id,
            erased=gone,
        )

    def drop_format_1(self, post_id: str) -> None:
        self._dropped.add(post_id)

    def take_changes(self) -> tuple[list[Added], Changes]:
        """What has changed since the last call. It must be committed before the next `get`."""
        changes: Changes = {
            ENTRY + key.encode(): _encode(entry) for key, entry in self._changed.items()
        }
        changes |= dict.fromkeys(ENTRY + post_id.encode() for post_id in self._dropped)
        added = self._added
        self._cache, self._changed, self._dropped, self._added = {}, {}, set(), []
        return added, changes
