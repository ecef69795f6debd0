"""Keeps `tags`, `phrases` and `counts`, which make the page quick, in step with `verdicts`."""

from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection

from deadpan.store.rows import AMONG
from deadpan.store.schema import WIDTHS

_ADD_TAGS = """INSERT OR IGNORE INTO tags
    SELECT at, seq, json_extract(value, '$.topic'), json_extract(value, '$.phrase'),
        json_extract(value, '$.kind'), source, community, score, flagged, dimorphism, model_version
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


def _changes(rows: str) -> str:
    """`changes` holds what the chosen verdicts contribute to `counts`, a few rows for each."""
    widths = ", ".join(f"({width})" for width in WIDTHS)
    return f"""WITH widths (width) AS (VALUES {widths}), scopes (everyone) AS (VALUES (0), (1)),
    finest AS (
        SELECT {_period(str(WIDTHS[0]))} AS at, community, source, model_version,
            count(*) AS posts, count(score) AS scored, total(flagged) AS flagged,
            total(score IS NOT NULL AND NOT context_complete) AS incomplete,
            total(dimorphism) AS dimorphism
        FROM verdicts WHERE {rows} GROUP BY 1, 2, 3, 4),
    changes AS (
        SELECT width, iif(everyone, '', community) AS community, {_period("width")} AS at, source,
            model_version, posts, scored, flagged, incomplete, dimorphism
        FROM finest CROSS JOIN widths CROSS JOIN scopes WHERE everyone OR community != '')"""


def _count(rows: str, sign: str) -> str:
    columns = ("posts", "scored", "flagged", "incomplete", "dimorphism")
    updates = ", ".join(f"{name} = {name} {sign} excluded.{name}" for name in columns)
    return f"""{_changes(rows)} INSERT INTO counts SELECT * FROM changes WHERE true
        ON CONFLICT (width, community, at, source, model_version) DO UPDATE SET {updates}"""


_COUNT = _count("seq > ?", "+")
_UNCOUNT = _count(f"seq {AMONG}", "-")
_RECOUNT = _count(f"seq {AMONG}", "+")
_REFLAG_TAGS = f"""UPDATE tags SET flagged = (SELECT flagged FROM verdicts WHERE seq = tags.seq)
    WHERE (at, seq) IN (SELECT at, seq FROM verdicts WHERE seq {AMONG})"""
_DROP_EMPTY = f"""{_changes(f"seq {AMONG}")} DELETE FROM counts WHERE posts = 0
    AND (width, community, at, source) IN (SELECT width, community, at, source FROM changes)"""


def add_after(connection: Connection, seq: int) -> None:
    """Take in every verdict stored after `seq`."""
    connection.execute(_ADD_TAGS, (seq,))
    connection.execute(_ADD_PHRASES, (seq,))
    connection.execute(_COUNT, (seq,))


@contextmanager
def reflagging(connection: Connection, seqs: str) -> Iterator[None]:
    """The block may change the flags of the verdicts in a JSON list."""
    connection.execute(_UNCOUNT, (seqs,))
    yield
    connection.execute(_RECOUNT, (seqs,))
    connection.execute(_REFLAG_TAGS, (seqs,))


def remove_tags(connection: Connection, seqs: str) -> None:
    """Forget the tags of the verdicts in a JSON list."""
    if connection.execute(_DROP_TAGS, (seqs,)).rowcount:
        connection.execute(_DROP_PHRASES)


def remove(connection: Connection, seqs: str) -> None:
    """Take out the verdicts in a JSON list, just before they are deleted."""
    remove_tags(connection, seqs)
    connection.execute(_UNCOUNT, (seqs,))
    connection.execute(_DROP_EMPTY, (seqs,))
