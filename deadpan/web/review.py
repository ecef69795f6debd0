"""The review page: what it needs of the lexicon, what it shows, and what its buttons send."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, Protocol
from urllib.parse import urlencode

import msgspec

from deadpan.errors import DeadpanError

VIEWS = {
    "queue": "X-phemisms",
    "plain": "Plain synonyms",
    "trends": "Trends",
    "decisions": "Decisions",
    "refused": "Muted and rejected",
}
ROWS_A_PAGE = 40


class Review(Protocol):
    """`lexicon_updater.review.decisions.Review`, whose records only this page reads.

    Methods are called from any thread, and raise `DeadpanError` to refuse.
    """

    def topics(self) -> Sequence[str]: ...

    def agenda(self) -> Sequence[Any]: ...

    def proposed(self) -> Sequence[Any]: ...

    def trends(self) -> Any: ...

    def history(self) -> Sequence[Any]: ...

    def refusals(self) -> Sequence[Any]: ...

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
    ) -> int: ...

    def reject(self, phrase: str, topic: str | None = None, *, on_card: bool = False) -> int: ...

    def mute(self, phrase: str, topic: str | None = None, *, on_card: bool = False) -> int: ...

    def unmute(self, phrase: str, topic: str | None = None) -> int: ...

    def undo(self, revision: int) -> int: ...


class Decision(msgspec.Struct, frozen=True):
    """What a button sends. Accept on a card sends all that the card shows, from `spelling` on."""

    action: Literal["accept", "reject", "mute", "unmute", "undo"]
    phrase: str = ""
    topic: str = ""
    revision: int = 0
    on_card: bool = False
    force: bool = False
    spelling: str | None = None
    new_topic: str | None = None
    meaning: str | None = None
    tone: Annotated[float, msgspec.Meta(ge=1, le=5)] | None = None
    forms: tuple[str, ...] | None = None

    def apply(self, review: Review | None) -> int:
        """Return the revision, or raise `DeadpanError` if it cannot be carried out."""
        if review is None:
            raise DeadpanError("This process keeps no lexicon. Use the recorder's page.")
        if self.action == "undo":
            return review.undo(self.revision)
        if self.action == "unmute":
            return review.unmute(self.phrase, self.topic)
        if self.action != "accept":
            refuse = review.reject if self.action == "reject" else review.mute
            return refuse(self.phrase, self.topic, on_card=self.on_card)
        return review.accept(
            self.phrase,
            self.topic,
            spelling=self.spelling,
            new_topic=self.new_topic,
            meaning=self.meaning,
            tone=self.tone,
            forms=self.forms,
            on_card=self.on_card,
            force=self.force,
        )


def card_name(candidate: Any) -> str:
    """Short enough that all of a page's fit in an address."""
    return hashlib.sha256(f"{candidate.topic}\n{candidate.phrase}".encode()).hexdigest()[:12]


def standing_cards(review: Review | None, names: Collection[str]) -> dict[str, Any]:
    """The named candidates as they are stored now, even if they have been decided on."""
    cards = {card_name(each): each for each in review.proposed()} if review else {}
    return {name: cards[name] for name in names if name in cards}


def review_page(review: Review, query: Mapping[str, str]) -> dict[str, Any]:
    """The values for `review.html`. The address gives a `view`, a `topic` and a `start`."""
    view, start = query.get("view") or "queue", query.get("start") or "0"
    topic = query.get("topic", "").strip().lower()
    if view not in VIEWS or not (start.isdecimal() and len(start) < 10):
        raise DeadpanError("The review page has no such part. Start again from /review.")
    candidates, trends = review.agenda(), review.trends()
    by_topic: dict[str, Sequence[Any]] = {
        "queue": [each for each in candidates if not each.plain],
        "plain": [each for each in candidates if each.plain],
        "trends": trends.found,
        "refused": review.refusals(),
    }
    lists = {
        name: [each for each in found if not topic or each.topic in (topic, "")]
        for name, found in by_topic.items()
    }
    lists["decisions"] = list(reversed(review.history()))
    first = min(int(start), max(len(lists[view]) - 1, 0))

    def address(**changes: object) -> str:
        values = {"view": view, "topic": topic} | changes
        return "/review?" + urlencode({name: value for name, value in values.items() if value})

    return {
        "VIEWS": VIEWS,
        "view": view,
        "topic": topic,
        "topics": review.topics(),
        "in_topic": Counter(each.topic for each in by_topic.get(view, ())),
        "lists": lists,
        "rows": lists[view][first : first + ROWS_A_PAGE],
        "first": first,
        "previous": max(first - ROWS_A_PAGE, 0),
        "mix": trends.mix,
        "address": address,
        "card_name": card_name,
    }
