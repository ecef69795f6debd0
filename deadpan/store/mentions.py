"""Ids that reveal their authors: where `verdicts` holds them, and hiding them on erasure.

Such an id is in its own post's row, and in others' as their thread or their context.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from sqlite3 import Connection

import msgspec

from deadpan.identity import PostKey, names_in, post_name, reveals_author
from deadpan.records import ANY_SOURCE
from deadpan.store.rows import AMONG, as_json

_IDS = "SELECT seq, source, id, thread_id, context_ids FROM verdicts"
_MAY_HOLD_ANY = "instr(id || thread_id || context_ids, '://')"
_decode = msgspec.json.Decoder(list[str]).decode


def add_after(connection: Connection, seq: int) -> None:
    """Take in every verdict stored after `seq`."""
    found = connection.execute(f"{_IDS} WHERE seq > ? AND {_MAY_HOLD_ANY}", (seq,))
    connection.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", _rows(found))


def remove(connection: Connection, seqs: str) -> None:
    """Take out the verdicts in a JSON list, just before they are deleted."""
    found = connection.execute(f"{_IDS} WHERE seq {AMONG} AND {_MAY_HOLD_ANY}", (seqs,))
    connection.executemany("DELETE FROM mentions WHERE digest = ? AND seq = ?", _rows(found))


def positions(connection: Connection, names: Iterable[str]) -> list[int]:
    """The verdicts that may hold an id with one of these names."""
    query = f"SELECT seq FROM mentions WHERE digest {AMONG}"
    return [seq for (seq,) in connection.execute(query, (as_json(list(map(_digest, names))),))]


def hide(connection: Connection, gone: Collection[PostKey]) -> list[tuple[int, PostKey]]:
    """Hide the ids that these names reach. Returns the rows whose own id it was, with that id."""
    digests = as_json([_digest(name) for _, name in gone])
    found = connection.execute(
        f"{_IDS} WHERE seq IN (SELECT seq FROM mentions WHERE digest {AMONG})", (digests,)
    ).fetchall()
    if not found:
        return []
    remove(connection, as_json([row[0] for row in found]))
    own, kept = [], []
    for seq, source, post_id, thread_id, context in found:
        ids = [_hidden(source, each, gone) for each in (post_id, thread_id, *_decode(context))]
        if ids[0] != post_id:
            own.append((seq, (source, post_id)))
        kept.append((seq, source, ids[0], ids[1], as_json(ids[2:])))
    connection.executemany(
        "UPDATE verdicts SET id = ?3, thread_id = ?4, context_ids = ?5"
        " WHERE seq = ?1 AND source = ?2",
        kept,
    )
    connection.executemany("INSERT OR IGNORE INTO mentions VALUES (?, ?)", _rows(kept))
    return own


def _hidden(source: str, post_id: str, gone: Collection[PostKey]) -> str:
    """An id as it may be stored, given the names that are removed."""
    if reveals_author(post_id) and is_among(source, names_in(post_id), gone):
        return post_name(post_id)
    return post_id


def is_among(source: str, names: Iterable[str], gone: Collection[PostKey]) -> bool:
    """Whether any of these names is removed, in this source or in all."""
    return any((source, name) in gone or (ANY_SOURCE, name) in gone for name in names)


def _rows(verdicts: Iterable[tuple[int, str, str, str, str]]) -> Iterator[tuple[int, int]]:
    for seq, _, post_id, thread_id, context in verdicts:
        ids = filter(reveals_author, {post_id, thread_id, *_decode(context)})
        for name in {name for each in ids for name in names_in(each)}:
            yield _digest(name), seq


def _digest(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=6).digest(), signed=True)
