"""The full-text index, on SQLite's FTS5.

FTS5 keeps a deleted row's words until it next merges its segments, and SQLite 3.40 has no way to
hurry that for one row. So the index is never given a word or its position, only a short digest
that many words share. It finds candidates, and the text itself decides. An erased post's digests
leave the index at once, and `purge` then overwrites the segments that held them.
"""

import zlib
from collections.abc import Iterable
from sqlite3 import Connection

import msgspec

from deadpan.store.rows import AMONG, READABLE, as_json
from deadpan.tracks.query import Query, Term, spell
from deadpan.tracks.words import fold, tokens_of

TABLES = (
    "CREATE VIRTUAL TABLE search USING fts5 (digests, content='', detail=none, tokenize=ascii)",
    """CREATE TABLE search_purges (
    -- A row says that the segments of `search` still hold entries that were deleted.
    begun INTEGER PRIMARY KEY          -- 1 for those that the merge in hand will overwrite
)""",
)
_ROWS_AT_ONCE = 2000
_PAGES_AT_ONCE = 200
_DIGESTS = 1 << 18
_decode = msgspec.json.Decoder(list[tuple[int, str]]).decode


def add_after(connection: Connection, seq: int) -> None:
    """Take in every verdict stored after `seq`."""
    while found := _texts(connection, f"seq > ? ORDER BY seq LIMIT {_ROWS_AT_ONCE}", seq):
        _write(connection, None, found)
        seq = max(found)[0]


def add(connection: Connection, seqs: str) -> None:
    """Take in the verdicts in a JSON list."""
    if found := _texts(connection, f"seq {AMONG}", seqs):
        _write(connection, None, found)


def remove(connection: Connection, seqs: str) -> None:
    """Take out the verdicts in a JSON list, while they still have their text."""
    if found := _texts(connection, f"seq {AMONG}", seqs):
        _write(connection, "delete", found)
        connection.execute("INSERT OR IGNORE INTO search_purges VALUES (0)")


def purge(connection: Connection) -> bool:
    """Do a little of the merge that overwrites deleted entries. False once it has ended."""
    waiting = [begun for (begun,) in connection.execute("SELECT begun FROM search_purges")]
    if not waiting:
        return False
    # A negative number begins a merge of all segments, and a positive one goes on with it.
    pages = _PAGES_AT_ONCE if 1 in waiting else -_PAGES_AT_ONCE
    if pages < 0:
        connection.execute("UPDATE search_purges SET begun = 1")
    before = connection.total_changes
    connection.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", (pages,))
    if connection.total_changes - before > 1:
        return True
    connection.execute("DELETE FROM search_purges WHERE begun")
    return False


def expression(query: Query) -> str | None:
    """What MATCH needs to find all that a query may match. None if the index cannot narrow it."""

    def term(each: Term) -> str | bool:
        return f"({' AND '.join(map(digest, each.tokens))})" if each.tokens else True

    spelt = spell(query, term, " AND ")
    return spelt if isinstance(spelt, str) else None


def digest(word: str) -> str:
    """It is all digits, so nothing typed is ever FTS5's syntax."""
    return str(_digests([word])[0])


def _digests(words: Iterable[str]) -> list[int]:
    """Part of the stored format."""
    return [checksum % _DIGESTS for checksum in map(zlib.crc32, map(str.encode, words))]


def _texts(connection: Connection, which: str, parameter: object) -> list[tuple[int, str]]:
    # As one value, here and in `_write`: sqlite3 lets go of the GIL at each row.
    (found,) = connection.execute(
        f"""SELECT json_group_array(json_array(seq, text))
        FROM (SELECT seq, text FROM verdicts NOT INDEXED WHERE {READABLE} AND {which})""",
        (parameter,),
    ).fetchone()
    return _decode(found)


def _write(connection: Connection, command: str | None, texts: list[tuple[int, str]]) -> None:
    # Each value is a JSON list, whose brackets and commas FTS5 takes for spaces.
    entries = {seq: as_json(_digests(tokens_of(fold(text)))) for seq, text in sorted(texts)}
    connection.execute(
        "INSERT INTO search (search, rowid, digests)"
        " SELECT ?, CAST(key AS INTEGER), value FROM json_each(?)",
        (command, as_json(entries)),
    )
