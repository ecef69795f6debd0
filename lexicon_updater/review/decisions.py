"""What a reviewer can see and decide, from the page or the command line."""

import difflib
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import msgspec
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import EVERY_TOPIC, Candidate, Change, Passage, Trend
from deadpan.lexicon_updater.review.database import (
    Key,
    LexiconDatabase,
    add_revision,
    latest_revision,
    undo_of,
)
from deadpan.lexicon_updater.review.trends import find_trends
from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.lexicon import Entry
from deadpan.records import format_time


class Review:
    """Thread-safe. A method that changes the lexicon returns the new revision.

    A phrase may be given in any letter case. With no topic, `accept` takes its likeliest and the
    rest take all that it has. A mistake raises `DeadpanError` and changes nothing.
    """

    def __init__(self, database: LexiconDatabase) -> None:
        self.database = database

    def topics(self) -> list[str]:
        """The lexicon's topics, sorted."""
        return list(self.database.lexicon().topics)

    def queue(self, topic: str | None = None) -> list[Candidate]:
        """The waiting candidates, by topic, best first."""
        examples: dict[Key, list[Passage]] = defaultdict(list)
        with self.database.reading() as db:
            for phrase, its_topic, example in db.execute(
                "SELECT phrase, topic, example FROM examples ORDER BY rowid"
            ):
                examples[phrase, its_topic].append(msgspec.json.decode(example, type=Passage))
            rows = db.execute(
                "SELECT phrase, topic, candidate FROM queue WHERE topic = coalesce(?, topic)"
                " ORDER BY topic, score DESC, phrase",
                (topic and _tidy(topic).lower(),),
            ).fetchall()
        return [
            replace(_candidate(row[2]), rank=rank, examples=examples[row[:2]])
            for _, group in groupby(rows, lambda row: row[1])
            for rank, row in enumerate(group, 1)
        ]

    def accept(
        self,
        phrase: str,
        topic: str | None = None,
        *,
        spelling: str | None = None,
        new_topic: str | None = None,
        meaning: str | None = None,
        tone: float | None = None,
    ) -> int:
        """Move a candidate into the lexicon, with whatever the reviewer corrects."""
        with self.database.writing() as db:
            keys = _all(_waiting(db), phrase, topic, "waiting for review")
            query = "SELECT candidate FROM queue WHERE (phrase, topic) = (?, ?)"
            found = {key: _candidate(*db.execute(query, key).fetchone()) for key in keys}
            key, candidate = max(found.items(), key=lambda item: item[1].score)
            spelling = _tidy(spelling or candidate.phrase)
            topic = _tidy(new_topic or candidate.topic).lower()
            corrected = replace(
                candidate,
                phrase=spelling,
                forms=candidate.forms if spelling == candidate.phrase else (),
                topic=topic,
                meaning=_tidy(meaning or (candidate.meaning if topic == key[1] else topic)),
                tone=candidate.tone if tone is None else tone,
            )
            entry = entry_of(corrected, "discovered")
            if entry.key[0] != key[0]:
                _reject(db, (key[0], EVERY_TOPIC))  # Or it would come back in its uncorrected form.
            return self.put(db, [entry], "Accepted")

    def reject(self, phrase: str, topic: str | None = None) -> None:
        """Drop a candidate, and never propose it for that topic again."""
        with self.database.writing() as db:
            for key in _all(_waiting(db), phrase, topic, "waiting for review"):
                _reject(db, key)

    def add(self, phrase: str, topic: str, meaning: str, tone: float) -> int:
        """Add a phrase, under a new topic if need be, or correct the meaning and tone of one."""
        entry = Entry(_tidy(phrase), _tidy(topic).lower(), _tidy(meaning), float(tone), "added")
        with self.database.writing() as db:
            _end_edits(db, [entry.key], "entry IS NULL")
            if known := self.database.entries(db).get(entry.key):
                # Its cues and forms still hold.
                prior = known.prior or None
                entry = replace(known, meaning=entry.meaning, tone=entry.tone, prior=prior)
            return self.put(db, [entry], "Changed" if known else "Added")

    def mute(self, phrase: str, topic: str | None = None) -> int:
        """Stop tagging a phrase. A waiting candidate is never proposed again, for any topic."""
        with self.database.writing() as db:
            entries = self.database.entries(db)
            keys = _all([*entries, *_waiting(db)], phrase, topic, "in the lexicon or the queue")
            if any(key not in entries for key in keys):
                _reject(db, (keys[0][0], EVERY_TOPIC))
            tagged = [key for key in keys if key in entries and entries[key].prior != 0]
            if not tagged:
                return latest_revision(db)
            revision = add_revision(db, _describe("Muted", tagged), latest_revision(db))
            db.executemany(
                "INSERT INTO edits (phrase, topic, since) VALUES (?, ?, ?)",
                [(*key, revision) for key in tagged],
            )
            return revision

    def unmute(self, phrase: str, topic: str | None = None) -> int:
        """Undo `mute` or `reject`: the phrase is tagged, or may be proposed, again."""
        with self.database.writing() as db:
            query = "SELECT phrase, topic FROM edits WHERE until IS NULL AND entry IS NULL"
            muted = db.execute(query).fetchall()
            keys = _all([*muted, *rejections(db)], phrase, topic, "muted or rejected")
            db.executemany("DELETE FROM rejections WHERE (phrase, topic) = (?, ?)", keys)
            if keys := [key for key in keys if key in muted]:
                _end_edits(db, keys, "entry IS NULL")
                add_revision(db, _describe("Unmuted", keys), latest_revision(db))
            return latest_revision(db)

    def rollback(self, revision: int | None = None) -> int:
        """Restore the reviewed changes of a revision; by default, undo the last that still holds.

        History is never rewritten: a rollback is a new revision, and can itself be rolled back.
        """
        with self.database.writing() as db:
            latest = latest_revision(db)
            target = undo_of(db, latest) if revision is None else revision
            if target is None:
                raise DeadpanError("The lexicon has no reviewed change to undo.")
            if not 0 <= target <= latest:
                raise DeadpanError(
                    f"There is no revision {target}: the lexicon's go from 0 to {latest}. "
                    "`deadpan lexicon history` lists them."
                )
            new = add_revision(db, f"Rolled back to revision {target}", undo_of(db, target))
            held = "since <= :target AND coalesce(until > :target, TRUE)"
            values = {"target": target, "new": new}
            db.execute(
                f"UPDATE edits SET until = :new WHERE until IS NULL AND NOT ({held})", values
            )
            db.execute(
                "INSERT INTO edits SELECT phrase, topic, entry, shadowed, :new, NULL FROM edits"
                f" WHERE until IS NOT NULL AND {held}",
                values,
            )
            return new

    def history(self) -> list[Change]:
        """Every revision, oldest first."""
        with self.database.reading() as db:
            rows = db.execute("SELECT revision, at, description FROM revisions ORDER BY revision")
            return [Change(revision, format_time(at), text) for revision, at, text in rows]

    def trends(self, days: int = 7) -> list[Trend]:
        """The phrases that moved in the last `days` days with data, strongest first."""
        with self.database.reading() as db:
            return find_trends(db, self.database.entries(db), days)

    def put(self, db: sqlite3.Connection, entries: Sequence[Entry], verb: str) -> int:
        """Make one revision that holds these entries, within the caller's transaction."""
        keys = [entry.key for entry in entries]
        own = self.database.own_entries()
        _end_edits(db, keys, "TRUE")
        revision = add_revision(db, _describe(verb, keys), latest_revision(db))
        encode = msgspec.json.encode
        db.executemany(
            "INSERT INTO edits VALUES (?, ?, ?, ?, ?, NULL)",
            [
                (*entry.key, encode(entry), encode(own.get(entry.key)), revision)
                for entry in entries
            ],
        )
        db.executemany("DELETE FROM queue WHERE phrase = ?", [key[:1] for key in keys])
        return revision


def entry_of(candidate: Candidate, origin: str) -> Entry:
    """A candidate as the lexicon holds it."""
    return Entry(
        candidate.phrase,
        candidate.topic,
        candidate.meaning,
        float(candidate.tone),
        origin,
        forms=candidate.forms,
    )


def rejections(db: sqlite3.Connection) -> list[Key]:
    """What must not be proposed again."""
    return db.execute("SELECT phrase, topic FROM rejections").fetchall()


def normalise(phrase: str) -> str:
    """Spell a phrase as `Entry.key` does."""
    return " ".join(words_of(phrase))


def _tidy(text: str) -> str:
    if not (text := " ".join(text.split())).isprintable():
        raise DeadpanError(f"{text[:80]!a} holds a character that cannot be printed. Retype it.")
    return text


def _candidate(stored: bytes) -> Candidate:
    return msgspec.json.decode(stored, type=Candidate)


def _waiting(db: sqlite3.Connection) -> list[Key]:
    return db.execute("SELECT phrase, topic FROM queue").fetchall()


def _reject(db: sqlite3.Connection, key: Key) -> None:
    db.execute("INSERT OR IGNORE INTO rejections VALUES (?, ?)", key)
    db.execute("DELETE FROM queue WHERE phrase = ? AND ? IN (topic, ?)", (*key, EVERY_TOPIC))


def _end_edits(db: sqlite3.Connection, keys: Iterable[Key], condition: str) -> None:
    """End edits at the revision that the caller is about to make."""
    db.executemany(
        "UPDATE edits SET until = ?"
        f" WHERE (phrase, topic) = (?, ?) AND until IS NULL AND {condition}",
        [(latest_revision(db) + 1, *key) for key in keys],
    )


def _describe(verb: str, keys: Iterable[Key]) -> str:
    return f"{verb} " + ", ".join(f'"{phrase}" ({topic})' for phrase, topic in keys)


def _all(keys: Sequence[Key], phrase: str, topic: str | None, where: str) -> list[Key]:
    wanted, topic = normalise(phrase), topic and _tidy(topic).lower()
    spelt = sorted({key for key in keys if key[0] == wanted})
    if found := [key for key in spelt if not topic or key[1] in (topic, EVERY_TOPIC)]:
        return found
    if spelt:
        topics = ", ".join(key[1] for key in spelt)
        raise DeadpanError(f"{phrase!r} is {where} under {topics}, not under {topic!r}.")
    near = difflib.get_close_matches(wanted[:100], {key[0] for key in keys}, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise DeadpanError(f"{phrase[:100]!r} is not {where}.{hint}")
