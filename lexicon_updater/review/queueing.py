"""Puts a search's candidates in the review queue, and keeps the queue bounded."""

import sqlite3
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from deadpan.identity import post_name
from deadpan.lexicon_updater.discovery.words import skeleton
from deadpan.lexicon_updater.records import EVERY_TOPIC, Candidate
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review, entry_of, normalise, rejections

#: A topic's queue holds this many cycles' worth of candidates.
_CYCLES_HELD = 2


def enqueue(
    database: LexiconDatabase,
    db: sqlite3.Connection,
    candidates: Sequence[Candidate],
    now: float,
    most: int,
    accept_above: float | None = None,
) -> None:
    """Within the caller's transaction. Decisions made while the search ran are respected."""
    listed, refused = {phrase for phrase, _ in database.entries(db)}, set(rejections(db))
    fresh = {
        (phrase, candidate.topic): candidate
        for candidate in candidates
        if (phrase := normalise(candidate.phrase)) not in listed
        and refused.isdisjoint([(phrase, candidate.topic), (phrase, EVERY_TOPIC)])
    }
    # The new evidence replaces the old, even if the spelling or the topic has changed.
    superseded = {_loosely(phrase) for phrase in (*listed, *(key[0] for key in fresh))}
    waiting = db.execute("SELECT DISTINCT phrase FROM queue").fetchall()
    db.executemany(
        "DELETE FROM queue WHERE phrase = ?",
        [row for row in waiting if _loosely(*row) in superseded],
    )
    encode = msgspec.json.encode
    for key, candidate in fresh.items():
        bare = encode(replace(candidate, examples=[]))
        db.execute("INSERT INTO queue VALUES (?, ?, ?, ?, ?)", (*key, candidate.score, now, bare))
        db.executemany(
            "INSERT INTO examples VALUES (?, ?, ?, ?, (SELECT stored FROM corpus WHERE id = ?), ?)",
            [
                (*key, each.post_id, encode(each), each.post_id, post_name(each.post_id))
                for each in candidate.examples
            ],
        )
    db.execute(
        "DELETE FROM queue WHERE rowid IN (SELECT rowid FROM (SELECT rowid,"
        " row_number() OVER (PARTITION BY topic ORDER BY score DESC) AS place FROM queue)"
        " WHERE place > ?)",
        (_CYCLES_HELD * most,),
    )

    if accept_above is not None:
        # A phrase that was rolled back has been edited before, and now waits for a person.
        edited = {phrase for (phrase,) in db.execute("SELECT phrase FROM edits")}
        best = {
            phrase: entry_of(candidate, "discovered (not reviewed)")
            for (phrase, _), candidate in sorted(fresh.items(), key=lambda item: item[1].score)
            if candidate.score >= accept_above and phrase not in edited
        }
        if best:
            Review(database).put(db, list(best.values()), "Automatically accepted")


def _loosely(phrase: str) -> tuple[str, ...]:
    return tuple(map(skeleton, phrase.split()))
