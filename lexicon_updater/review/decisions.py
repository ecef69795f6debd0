"""What a reviewer can see and decide, from the page or the command line."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby

import msgspec
from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import (
    EVERY_TOPIC,
    Candidate,
    Change,
    Evidence,
    Refusal,
    Trends,
    queue_order,
)
from deadpan.lexicon_updater.review.database import Key, LexiconDatabase, latest_revision
from deadpan.lexicon_updater.review.history import SET, History, Slot, Value, describe, record
from deadpan.lexicon_updater.review.trends import find_trends
from deadpan.lexicon_updater.review.typed import (
    check_topic,
    check_unlisted,
    find_keys,
    normalise,
    tidy,
)
from deadpan.lexicon_updater.review.waiting import Decided, rejections, settle, waiting
from deadpan.models.xphemisms.adoption import fit_to_examples
from deadpan.models.xphemisms.entry import NEUTRAL
from deadpan.models.xphemisms.lexicon import Entry, Lexicon


class Review:
    """Thread-safe. Every decision is a revision, whose number its method returns.

    A phrase may be given in any letter case. With no topic, `accept` takes its likeliest and the
    rest take all that it has. A mistake raises `DeadpanError` and changes nothing; a likely one
    raises `Unconfirmed`, unless `force` is given.

    With `on_card`, a decision is on a candidate as the page showed it. It stands though a cycle has
    since replaced that candidate, and is refused if someone else has decided on it.
    """

    def __init__(self, database: LexiconDatabase) -> None:
        self.database = database

    def topics(self) -> list[str]:
        """The lexicon's topics, sorted."""
        return list(self.database.lexicon().topics)

    def queue(self, topic: str | None = None) -> list[Candidate]:
        """The waiting candidates, by topic, and in each as `queue_order` has them."""
        with self.database.reading() as db:
            found = sorted(waiting(db).values(), key=lambda c: (c.topic, queue_order(c), c.phrase))
        return [
            replace(candidate, rank=rank)
            for name, group in groupby(found, lambda candidate: candidate.topic)
            if not topic or name == tidy(topic).lower()
            for rank, candidate in enumerate(group, 1)
        ]

    def agenda(self) -> list[Candidate]:
        """The whole queue in one order, whatever the topic: the newest coinages first."""
        return sorted(self.queue(), key=queue_order)

    def proposed(self) -> list[Candidate]:
        """Every candidate that is kept, waiting or decided, in no order."""
        with self.database.reading() as db:
            return list(waiting(db, or_decided=True).values())

    def accept(
        self,
        phrase: str,
        topic: str | None = None,
        *,
        spelling: str | None = None,
        new_topic: str | None = None,
        meaning: str | None = None,
        tone: float | None = None,
        forms: Sequence[str] | None = None,
        on_card: bool = False,
        force: bool = False,
    ) -> int:
        """Move a candidate into the lexicon. What is not given stays as it was proposed."""
        with self._deciding() as db:
            found = self._candidates(db, phrase, topic, on_card)
            key, candidate = max(found.items(), key=lambda item: item[1].score)
            spelling = tidy(candidate.phrase if spelling is None else spelling)
            if forms is None:
                forms = candidate.forms if normalise(spelling) == key[0] else ()
            corrected = replace(
                candidate,
                phrase=spelling,
                forms=tuple(map(tidy, forms)),
                topic=tidy(candidate.topic if new_topic is None else new_topic).lower(),
                meaning=tidy(candidate.meaning if meaning is None else meaning),
                tone=candidate.tone if tone is None else tone,
            )
            entry, listed = (
                entry_of(corrected, "discovered"),
                self.database.entries(db, muting=False),
            )
            if entry.key != key and not force:
                check_topic(entry.topic, {each[1] for each in (key, *listed)}, may_be_new=False)
                check_unlisted(entry, listed.values())
            if entry.key not in listed:
                entry = fitted(entry, candidate, listed)
            description = describe("Accepted", [entry.key])
            values = self.listing(_merged(entry, listed))
            if entry.key != key:
                description += describe(", proposed as", [key])
                # Or it would come back in its uncorrected form.
                topic = key[1] if entry.key[0] == key[0] else EVERY_TOPIC
                values[Slot("rejection", key[0], topic)] = SET
            return record(db, description, values)

    def reject(self, phrase: str, topic: str | None = None, *, on_card: bool = False) -> int:
        """Drop a candidate, and never propose it for that topic again."""
        with self._deciding() as db:
            keys = list(self._candidates(db, phrase, topic, on_card))
            return record(db, describe("Rejected", keys), _slots(rejections=keys))

    def add(
        self, phrase: str, topic: str, meaning: str, tone: float, *, force: bool = False
    ) -> int:
        """Add a phrase, under a new topic if need be, or correct the meaning and tone of one."""
        entry = Entry(tidy(phrase), tidy(topic).lower(), tidy(meaning), float(tone), "added")
        with self._deciding() as db:
            listed = self.database.entries(db, muting=False)
            if not force:
                check_topic(entry.topic, {key[1] for key in listed}, may_be_new=True)
            verb = "Changed" if entry.key in listed else "Added"
            return record(db, describe(verb, [entry.key]), self.listing(_merged(entry, listed)))

    def mute(self, phrase: str, topic: str | None = None, *, on_card: bool = False) -> int:
        """Stop tagging a phrase. A waiting candidate is never proposed again, for any topic."""
        with self._deciding() as db:
            entries = self.database.entries(db)
            if on_card:
                keys = list(self._candidates(db, phrase, topic, on_card))
            else:
                known = [*entries, *waiting(db)]
                keys = find_keys(known, phrase, topic, "in the lexicon or the queue")
            tagged = [key for key in keys if key in entries and entries[key].prior != 0]
            proposed = list({(key[0], EVERY_TOPIC) for key in keys if key not in entries})
            if not (tagged or proposed):
                return latest_revision(db)
            return record(db, describe("Muted", [*tagged, *proposed]), _slots(tagged, proposed))

    def unmute(self, phrase: str, topic: str | None = None) -> int:
        """Undo `mute` or `reject`: the phrase is tagged, or may be proposed, again."""
        with self._deciding() as db:
            keys = find_keys([*_mutes(db), *rejections(db)], phrase, topic, "muted or rejected")
            return record(db, describe("Restored", keys), _slots(keys, keys, None))

    def undo(self, revision: int) -> int:
        """Take back one decision, whatever has been decided on other phrases since."""
        with self._deciding() as db:
            return History(db).undo(revision)

    def rollback(self, revision: int | None = None) -> int:
        """Restore the decisions of a revision; by default, undo the last that still holds."""
        with self._deciding() as db:
            return History(db).roll_back(revision)

    def history(self) -> list[Change]:
        """Every revision, oldest first."""
        with self.database.reading() as db:
            return History(db).changes()

    def refusals(self) -> list[Refusal]:
        """What is muted or rejected, by phrase."""
        with self.database.reading() as db:
            found = [Refusal(*key, "muted") for key in _mutes(db)]
            found += [Refusal(*key, "rejected") for key in rejections(db)]
        return sorted(found, key=lambda each: (each.phrase, each.topic))

    def trends(self, days: int = 7) -> Trends:
        """The phrases that moved in the last `days` days with data."""
        with self.database.reading() as db:
            return find_trends(db, self.database.entries(db), days)

    def listing(self, entry: Entry) -> dict[Slot, Value | None]:
        """What `record` needs to put an entry in the lexicon."""
        shadowed = self.database.own_entries().get(entry.key)
        value = msgspec.json.encode(entry), msgspec.json.encode(shadowed)
        return {Slot("entry", *entry.key): value, Slot("mute", *entry.key): None}

    @contextmanager
    def _deciding(self) -> Iterator[sqlite3.Connection]:
        with self.database.writing() as db:
            yield db
            settle(db, self.database.entries(db))

    def _candidates(
        self, db: sqlite3.Connection, phrase: str, topic: str | None, on_card: bool
    ) -> dict[Key, Candidate]:
        found, key = waiting(db), (normalise(phrase), tidy(topic or "").lower())
        if key in found or not on_card:
            keys = find_keys(found, phrase, topic, "waiting for review")
            return {each: found[each] for each in keys}
        if how := Decided(db, self.database.entries(db)).how(key):
            raise DeadpanError(
                f"{phrase[:100]!r} is not waiting for review any more: it is {how}. "
                "Nothing was changed."
            )
        # A cycle has dropped it. The card gives the rest, which `Entry` checks.
        nothing = Evidence(0, 0, 0)
        return {key: Candidate(tidy(phrase), key[1], 1, "neutral", NEUTRAL, "", 0, [], nothing)}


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


def fitted(entry: Entry, candidate: Candidate, listed: Mapping[Key, Entry]) -> Entry:
    """With the rules that it needs to be tagged in the candidate's examples."""
    texts = [example.text for example in candidate.examples]
    return fit_to_examples(entry, texts, Lexicon(listed.values())) if texts else entry


def _merged(entry: Entry, listed: Mapping[Key, Entry]) -> Entry:
    """A phrase that is listed already keeps its cues and forms."""
    if (known := listed.get(entry.key)) is None:
        return entry
    return replace(known, meaning=entry.meaning, tone=entry.tone, prior=known.prior or None)


def _mutes(db: sqlite3.Connection) -> list[Key]:
    query = "SELECT phrase, topic FROM edits WHERE until IS NULL AND entry IS NULL"
    return db.execute(query).fetchall()


def _slots(
    mutes: Sequence[Key] = (), rejections: Sequence[Key] = (), value: Value | None = SET
) -> dict[Slot, Value | None]:
    slots = [Slot("mute", *key) for key in mutes] + [Slot("rejection", *key) for key in rejections]
    return dict.fromkeys(slots, value)
