"""Which of the queue's candidates are waiting.

A candidate that has been decided on stays in the queue, out of sight, so that undoing the decision
brings it back with its examples.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from deadpan.lexicon_updater.discovery.words import skeleton
from deadpan.lexicon_updater.records import EVERY_TOPIC, Candidate, Passage
from deadpan.lexicon_updater.review.database import Key


class Decided:
    """Tells the candidates that the lexicon or a rejection has settled."""

    def __init__(self, db: sqlite3.Connection, listed: Collection[Key]) -> None:
        self._refused = set(rejections(db))
        self._topics: dict[str, set[str]] = defaultdict(set)
        for phrase, topic in listed:
            self._topics[phrase].add(topic)
        accepted = db.execute("SELECT phrase, topic FROM edits WHERE until IS NULL")
        self._accepted = {(loosely(phrase), topic) for phrase, topic in accepted}

    def how(self, key: Key, listed_as: Collection[str] = ()) -> str | None:
        """To follow "it is". `listed_as` are the meanings that it had when it was proposed."""
        phrase, topic = key
        if topics := self._topics[phrase] - (set(listed_as) - {topic}):
            return f"in the lexicon under {', '.join(sorted(topics))}"
        if (loosely(phrase), topic) in self._accepted:
            return f"in the lexicon under {topic}, in another form"
        if not self._refused.isdisjoint([key, (phrase, EVERY_TOPIC)]):
            return "rejected, or was accepted with a correction"
        return None


def settle(db: sqlite3.Connection, listed: Collection[Key]) -> None:
    """Hide the candidates that are decided, and show those that no longer are."""
    decided = Decided(db, listed)
    changed = [
        (now, phrase, topic)
        for phrase, topic, stored, was in db.execute(
            "SELECT phrase, topic, candidate, decided FROM queue"
        )
        if (now := bool(decided.how((phrase, topic), _decode(stored).evidence.listed_as))) != was
    ]
    db.executemany("UPDATE queue SET decided = ? WHERE (phrase, topic) = (?, ?)", changed)


def waiting(db: sqlite3.Connection, or_decided: bool = False) -> dict[Key, Candidate]:
    """With their examples, in no order."""
    examples: dict[Key, list[Passage]] = defaultdict(list)
    for phrase, topic, example in db.execute(
        "SELECT phrase, topic, example FROM examples ORDER BY rowid"
    ):
        examples[phrase, topic].append(msgspec.json.decode(example, type=Passage))
    rows = db.execute(
        "SELECT phrase, topic, candidate FROM queue WHERE ? OR NOT decided", [or_decided]
    )
    return {row[:2]: replace(_decode(row[2]), examples=examples[row[:2]]) for row in rows}


def rejections(db: sqlite3.Connection) -> list[Key]:
    """What must not be proposed again."""
    return db.execute("SELECT phrase, topic FROM rejections WHERE until IS NULL").fetchall()


def loosely(phrase: str) -> tuple[str, ...]:
    """The same for every inflection of a normalised phrase."""
    return tuple(map(skeleton, phrase.split()))


def _decode(stored: bytes) -> Candidate:
    return msgspec.json.decode(stored, type=Candidate)
