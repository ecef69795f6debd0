"""A verdict as a row of the `verdicts` table, and back."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from sqlite3 import Connection
from typing import Any

import msgspec

from deadpan.records import READER, Context, Polarity, Sarcasm, Verdict, Versions, Xphemism

#: The columns that depend on the model and the lexicon.
JUDGEMENT = """context_complete, score, flagged, marker, members, literal, divergence, dimorphism,
    intended, xphemisms, model_version, lexicon_version"""
#: What `from_row` reads.
COLUMNS = f"""id, source, thread_id, community, author, created_at, status, text, context_ids,
    {JUDGEMENT}, edited_at, tracks, url, columns"""
#: Matches the values of one `as_json` parameter, however many they are.
AMONG = "IN (SELECT value FROM json_each(?))"
#: The posts that have a score, and still have their text.
READABLE = "status = 'scored' AND NOT erased"
#: Those that have a score, and have lost their text. The index `verdicts_erased` is spelt the same.
ERASED = "status = 'scored' AND erased"
#: Whether a second reader has graded the row. The index `verdicts_graded` is spelt the same.
GRADED = f"""instr(members, '"{READER}":') > 0"""

_encode = msgspec.json.Encoder().encode
_decode_tags = msgspec.json.Decoder(list[Xphemism]).decode
_UNSCORED = (None,) * 4


def as_json(value: object) -> str:
    """Text rather than bytes, which SQLite's JSON functions refuse."""
    return _encode(value).decode()


def as_text(name: str) -> str:
    """A file's name need not be valid Unicode; SQLite's text must be."""
    return name.encode(errors="backslashreplace").decode()


def judgement(verdict: Verdict) -> tuple[Any, ...]:
    """The values of `JUDGEMENT`."""
    sarcasm, polarity = verdict.sarcasm, verdict.polarity
    # sqlite3 looks for an adapter for each bool, which costs more than the rest of the row.
    return (
        int(verdict.context.complete),
        *(
            (sarcasm.score, int(sarcasm.flagged), int(sarcasm.marker), as_json(sarcasm.members))
            if sarcasm
            else _UNSCORED
        ),
        *(msgspec.structs.astuple(polarity) if polarity else _UNSCORED),
        as_json(verdict.xphemisms) if verdict.xphemisms else "[]",
        verdict.versions.model,
        verdict.versions.lexicon,
    )


def to_row(
    verdict: Verdict, now: float, kept: bool, erased: bool, skips_parent: bool
) -> tuple[Any, ...]:
    """A row for `insert`."""
    created_at = verdict.created_at
    return (
        verdict.id,
        verdict.source,
        verdict.thread_id,
        verdict.community,
        verdict.author,
        created_at,
        verdict.status,
        verdict.text,
        as_json(verdict.context.ids),
        *judgement(verdict),
        verdict.edited_at,
        as_json(verdict.tracks) if verdict.tracks else "[]",
        verdict.url,
        as_json(verdict.columns) if verdict.columns else "{}",
        int(datetime.fromisoformat(created_at).timestamp() if created_at else now),
        now,
        int(kept),
        int(erased),
        int(skips_parent),
    )


def insert(connection: Connection, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert many rows a statement, in powers of two so that few statements need compiling.

    `executemany` lets go of the GIL at each row, and beside a busy thread waits 5 ms to regain it.
    """
    done = 0
    while done < len(rows):
        size = min(256, 1 << (len(rows) - done).bit_length() - 1)
        values = ",".join([f"({','.join('?' * len(rows[0]))})"] * size)
        connection.execute(
            f"INSERT INTO verdicts ({COLUMNS}, at, stored_at, kept, erased, skips_parent)"
            f" VALUES {values}",
            list(chain.from_iterable(rows[done : done + size])),
        )
        done += size


def from_row(row: Sequence[Any]) -> Verdict:
    """Rebuild a verdict from `COLUMNS`."""
    ids, complete, score, flagged, marker, members = row[8:14]
    tags, model, lexicon, edited_at, tracks, url, columns = row[18:25]
    sarcasm = None
    if members is not None:
        sarcasm = Sarcasm(score, bool(flagged), bool(marker), msgspec.json.decode(members))
    return Verdict(  # type: ignore[call-arg]
        *row[:8],
        Context(msgspec.json.decode(ids), bool(complete)),
        sarcasm,
        None if row[14] is None else Polarity(*row[14:18]),
        _decode_tags(tags),
        Versions(model, lexicon),
        edited_at,
        msgspec.json.decode(tracks),
        url,
        msgspec.json.decode(columns),
    )


def first_column(rows: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """The values of a one-column query."""
    return (row[0] for row in rows)
