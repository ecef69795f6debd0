"""Reads the phrases and topics that reviewers type, and catches their slips."""

import difflib
from collections.abc import Collection, Iterable

from deadpan.errors import DeadpanError, Unconfirmed
from deadpan.lexicon_updater.records import EVERY_TOPIC
from deadpan.lexicon_updater.review.database import Key
from deadpan.lexicon_updater.review.waiting import loosely
from deadpan.models.text.tokens import words_of
from deadpan.models.xphemisms.lexicon import Entry


def normalise(phrase: str) -> str:
    """Spell a phrase as `Entry.key` does."""
    return " ".join(words_of(phrase))


def tidy(text: str) -> str:
    """With single spaces."""
    if not (text := " ".join(text.split())).isprintable():
        raise DeadpanError(f"{text[:80]!a} holds a character that cannot be printed. Retype it.")
    return text


def find_keys(keys: Collection[Key], phrase: str, topic: str | None, where: str) -> list[Key]:
    """Those that a reviewer means. `where` says what the keys are, should there be none."""
    wanted, topic = normalise(phrase), topic and tidy(topic).lower()
    spelt = sorted({key for key in keys if key[0] == wanted})
    if found := [key for key in spelt if not topic or key[1] in (topic, EVERY_TOPIC)]:
        return found
    if spelt:
        topics = ", ".join(key[1] for key in spelt)
        raise DeadpanError(f"{phrase!r} is {where} under {topics}, not under {topic!r}.")
    near = difflib.get_close_matches(wanted[:100], {key[0] for key in keys}, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise DeadpanError(f"{phrase[:100]!r} is not {where}.{hint}")


def check_topic(topic: str, topics: Collection[str], *, may_be_new: bool) -> None:
    """Raise `Unconfirmed` for an unknown topic; or with `may_be_new`, for a likely slip."""
    if topic in topics:
        return
    near = difflib.get_close_matches(topic, topics, n=1, cutoff=0.8)
    if near or not may_be_new:
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise Unconfirmed(
            f"There is no topic {topic!r}, so this would start one.{hint} "
            f"The topics are {', '.join(sorted(topics))}."
        )


def check_unlisted(entry: Entry, listed: Iterable[Entry]) -> None:
    """Raise `Unconfirmed` if the lexicon has this phrase already, in any form or topic."""
    words = loosely(entry.key[0])
    alike = [
        other
        for other in listed
        if any(loosely(normalise(each)) == words for each in (other.phrase, *other.forms))
    ]
    if not alike:
        return
    other = max(alike, key=lambda each: each.key == entry.key)
    outcome = (
        "would change its meaning and tone, and keep its rules"
        if other.key == entry.key
        else "would add a second entry, which competes with it"
    )
    raise Unconfirmed(
        f"{other.phrase!r} is already in the lexicon under {other.topic}, meaning "
        f"{other.meaning!r} with a tone of {other.tone:g}. Accepting this {outcome}."
    )
