"""Keeps `tags`, `counts` and the other tables that make the page quick in step with `verdicts`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from deadpan.store import search
from deadpan.store.rows import AMONG
from deadpan.store.schema import WIDTHS

_TOTALS = ("posts", "scored", "flagged", "incomplete", "dimorphism", "negative", "positive")
#: Each table of totals, and whether it is by track.
_TABLES = (("counts", False), ("track_counts", True))
_IN_TRACKS = "verdicts, json_each(tracks) WHERE tracks != '[]'"
_ADD_TRACKED = f"INSERT OR IGNORE INTO tracked SELECT value, at, seq FROM {_IN_TRACKS} AND seq > ?"
_DROP_TRACKED = f"""DELETE FROM tracked
    WHERE (track, at, seq) IN (SELECT value, at, seq FROM {_IN_TRACKS} AND seq {AMONG})"""
_ADD_TAGS = """INSERT OR IGNORE INTO tags
    SELECT at, seq, json_extract(value, '$.topic'), json_extract(value, '$.phrase'),
        json_extract(value, '$.kind'), source, community, score, flagged, dimorphism, model_version,
        intended, tracks
    FROM verdicts, json_each(xphemisms) WHERE seq > ? AND xphemisms != '[]'"""
_ADD_PHRASES = """INSERT INTO phrases
    SELECT json_extract(value, '$.topic'), json_extract(value, '$.phrase'),
        json_extract(value, '$.kind'), json_extract(value, '$.meaning')
    FROM verdicts, json_each(xphemisms) WHERE seq > ? AND xphemisms != '[]'
    ON CONFLICT (topic, phrase, kind) DO UPDATE SET meaning = excluded.meaning
    WHERE meaning != excluded.meaning"""
_DROP_TAGS = f"""DELETE FROM tags
    WHERE (at, seq) IN (SELECT at, seq FROM verdicts WHERE seq {AMONG} AND xphemisms != '[]')"""
_DROP_PHRASES = """DELETE FROM phrases AS p WHERE NOT EXISTS
    (SELECT 1 FROM tags WHERE topic = p.topic AND phrase = p.phrase AND kind = p.kind)"""


def _period(width: str) -> str:
    """The start of the period that holds `at`. SQLite's % keeps the sign of dates before 1970."""
    return f"at - (at % {width} + {width}) % {width}"


def _changes(rows: str, by_track: bool) -> str:
    """`changes` holds what the chosen verdicts contribute to the totals, a few rows for each."""
    widths = ", ".join(f"({width})" for width in WIDTHS)
    track, verdicts = ("value", f"{_IN_TRACKS} AND") if by_track else ("''", "verdicts WHERE")
    return f"""WITH widths (width) AS (VALUES {widths}), scopes (everyone) AS (VALUES (0), (1)),
    finest AS (
        SELECT {_period(str(WIDTHS[0]))} AS at, community, source, model_version, {track} AS track,
            count(*) AS posts, count(score) AS scored, total(flagged) AS flagged,
            total(score IS NOT NULL AND NOT context_complete) AS incomplete,
            total(dimorphism) AS dimorphism,
            total(intended < 0) AS negative, total(intended > 0) AS positive
        FROM {verdicts} {rows} GROUP BY 1, 2, 3, 4, 5),
    changes AS (
        SELECT {"track, " * by_track} width, iif(everyone, '', community) AS community,
            {_period("width")} AS at, source, model_version, {", ".join(_TOTALS)}
        FROM finest CROSS JOIN widths CROSS JOIN scopes WHERE everyone OR community != '')"""


def _count(rows: str, sign: str) -> list[str]:
    updates = ", ".join(f"{name} = {name} {sign} excluded.{name}" for name in _TOTALS)
    return [
        f"""{_changes(rows, by_track)} INSERT INTO {table} SELECT * FROM changes WHERE true
        ON CONFLICT DO UPDATE SET {updates}"""
        for table, by_track in _TABLES
    ]


_COUNT = _count("seq > ?", "+")
_UNCOUNT = _count(f"seq {AMONG}", "-")
_RECOUNT = _count(f"seq {AMONG}", "+")
_RETAG = [each.replace("seq > ?", f"seq {AMONG}") for each in (_ADD_TAGS, _ADD_PHRASES)]
_REFLAG_TAGS = f"""UPDATE tags
    SET (flagged, intended) = (SELECT flagged, intended FROM verdicts WHERE seq = tags.seq)
    WHERE (at, seq) IN (SELECT at, seq FROM verdicts WHERE seq {AMONG})"""
_DROP_EMPTY = [
    f"""{_changes(f"seq {AMONG}", by_track)} DELETE FROM {table}
    WHERE posts = 0 AND ({key}) IN (SELECT {key} FROM changes)"""
    for table, by_track in _TABLES
    for key in ["track, " * by_track + "width, community, at, source"]
]


def add_after(connection: Connection, seq: int) -> None:
    """Take in every verdict stored after `seq`."""
    _run(connection, [_ADD_TAGS, _ADD_PHRASES, _ADD_TRACKED, *_COUNT], seq)
    search.add_after(connection, seq)


@contextmanager
def reflagging(connection: Connection, seqs: str) -> Iterator[None]:
    """The block may change the flags and the sentiment of the verdicts in a JSON list."""
    _run(connection, _UNCOUNT, seqs)
    yield
    _run(connection, [*_RECOUNT, _REFLAG_TAGS], seqs)


@contextmanager
def rewriting(connection: Connection, seqs: str) -> Iterator[None]:
    """The block may change all of `rows.JUDGEMENT` for the verdicts in a JSON list."""
    _run(connection, [_DROP_TAGS, *_UNCOUNT, *_DROP_EMPTY], seqs)
    yield
    _run(connection, [*_RETAG, *_RECOUNT], seqs)
    connection.execute(_DROP_PHRASES)


def remove_words(connection: Connection, seqs: str) -> None:
    """Forget what the verdicts in a JSON list say, while they still have their text."""
    search.remove(connection, seqs)
    if connection.execute(_DROP_TAGS, (seqs,)).rowcount:
        connection.execute(_DROP_PHRASES)


def remove(connection: Connection, seqs: str) -> None:
    """Take out the verdicts in a JSON list, just before they are deleted."""
    remove_words(connection, seqs)
    _run(connection, [_DROP_TRACKED, *_UNCOUNT, *_DROP_EMPTY], seqs)


def _run(connection: Connection, statements: Iterable[str], parameter: int | str) -> None:
    for statement in statements:
        connection.execute(statement, (parameter,))
