"""Puts a search's candidates in the review queue, and keeps the queue bounded."""

import sqlite3
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from deadpan.identity import post_name
from deadpan.lexicon_updater.records import Candidate
from deadpan.lexicon_updater.review.database import LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review, entry_of, fitted
from deadpan.lexicon_updater.review.history import describe, record
from deadpan.lexicon_updater.review.typed import normalise
from deadpan.lexicon_updater.review.waiting import Decided, loosely, settle, waiting

#: A topic's queue holds this many cycles' worth of x-phemisms, and as many plain synonyms.
_CYCLES_HELD = 2
_DROP = "DELETE FROM queue WHERE (phrase, topic) = (?, ?)"


def enqueue(
    database: LexiconDatabase,
    db: sqlite3.Connection,
    candidates: Sequence[Candidate],
    now: float,
    most: int,
    accept_above: float | None = None,
) -> None:
    """Within the caller's transaction. Decisions made while the search ran are respected."""
    decided = Decided(db, database.entries(db))
    fresh = {
        key: each
        for each in candidates
        if not decided.how(key := (normalise(each.phrase), each.topic), each.evidence.listed_as)
    }
    # The new evidence replaces the old, even if the spelling or the topic has changed.
    superseded = {loosely(phrase) for phrase, _ in fresh}
    db.executemany(_DROP, [*fresh, *(key for key in waiting(db) if loosely(key[0]) in superseded)])
    encode = msgspec.json.encode
    for key, candidate in fresh.items():
        bare = encode(replace(candidate, examples=[]))
        db.execute(
            "INSERT INTO queue VALUES (?, ?, ?, ?, ?, FALSE)", (*key, candidate.score, now, bare)
        )
        db.executemany(
            "INSERT INTO examples VALUES (?, ?, ?, ?, (SELECT stored FROM corpus WHERE id = ?), ?)",
            [
                (*key, each.post_id, encode(each), each.post_id, post_name(each.post_id))
                for each in candidate.examples
            ],
        )

    if accept_above is not None:
        # A phrase that was rolled back has been edited before, and now waits for a person.
        edited = {phrase for (phrase,) in db.execute("SELECT phrase FROM edits")}
        best = {
            phrase: candidate
            for (phrase, _), candidate in sorted(fresh.items(), key=lambda item: item[1].score)
            if candidate.score >= accept_above
            and phrase not in edited
            and (candidate.opinion is None or candidate.opinion.agrees)
        }
        for candidate in best.values():
            entry = entry_of(candidate, "discovered (not reviewed)")
            entry = fitted(entry, candidate, database.entries(db))
            description = describe("Automatically accepted", [entry.key])
            record(db, description, Review(database).listing(entry))
    settle(db, database.entries(db))

    held: Counter[tuple[str, bool]] = Counter()
    for key, candidate in sorted(waiting(db).items(), key=lambda item: -item[1].score):
        held[shelf := (candidate.topic, candidate.plain)] += 1
        if held[shelf] > _CYCLES_HELD * most:
            db.execute(_DROP, key)
