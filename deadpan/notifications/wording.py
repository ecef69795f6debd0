"""Puts a spike into words, and chooses the posts that it quotes."""

from collections.abc import Sequence
from typing import cast

from deadpan.notifications.activity import (
    DAY,
    DYSPHEMISMS,
    NEGATIVITY,
    PHRASE,
    SARCASM,
    VOLUME,
    Hit,
)
from deadpan.notifications.inert import inert
from deadpan.notifications.messages import QUOTES, Message, Topic, period, spell_moment
from deadpan.notifications.rises import Rise
from deadpan.notifications.spikes import Spike

#: What is said of the posts that have a measure.
SAID = {
    NEGATIVITY: "were negative",
    SARCASM: "were flagged as sarcastic",
    DYSPHEMISMS: "had a dysphemism",
}
_VIEWS = {
    VOLUME: {"show": "all"},
    NEGATIVITY: {"show": "all", "sentiment": "negative"},
    SARCASM: {"show": "sarcasm"},
    DYSPHEMISMS: {"show": "xphemisms", "kind": "dysphemism"},
}
_MOST_RISES = 6
_SPARE_QUOTES = 5 * QUOTES


def describe(spike: Spike) -> Message:
    first, *others = spike.rises[:_MOST_RISES]
    phrase = first.measure.removeprefix(PHRASE)
    if first.measure in _VIEWS:
        *more, last = [each.measure for each in spike.rises if each.measure in _VIEWS]
        what = f"a spike in {', '.join(more)}{' and ' * bool(more)}{last}"
    else:
        what = f"“{inert(phrase)}” is rising"
    lines = [f"In the {spell_length(first.window)} to {spell_moment(first.end)}, {_change(first)}"]
    for rise in others:
        lines.append(f"In the {spell_length(rise.window)} to then, {_change(rise)}")
    lines += [_change(rise) for rise in spike.beside if rise.hits]
    view = {"track": spike.track} if spike.track else {}
    view |= period(first.start, first.end)
    view |= _VIEWS.get(first.measure, {"show": "xphemisms", "phrase": phrase})
    topic = cast(Topic, first.measure.partition(":")[0])
    return Message(topic, f"{name_of(spike.track)}: {what}", lines, to_quote(spike.hits), view)


def name_of(track: str | None) -> str:
    return inert(track) if track else "All posts"


def to_quote(hits: Sequence[Hit]) -> list[int]:
    """The clearest, from different threads and authors and in different words, where there are."""
    varied: list[int] = []
    alike: list[int] = []
    seen: set[str] = set()
    for hit in sorted(hits, key=lambda hit: -hit.strength):
        marks = {hit.thread, hit.opening, hit.author or hit.thread}
        if marks & seen:
            alike.append(hit.seq)
        else:
            varied.append(hit.seq)
            seen |= marks
        if len(varied) == _SPARE_QUOTES:
            break
    return [*varied, *alike][:_SPARE_QUOTES]


def spell_share(share: float) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def spell_length(seconds: float) -> str:
    if seconds >= 2 * DAY:
        return f"{seconds / DAY:.0f} days"
    return f"{seconds / 3600:.0f} hours" if seconds >= 7200 else f"{seconds / 60:.0f} minutes"


def _change(rise: Rise) -> str:
    if rise.measure == VOLUME:
        return (
            f"there were {rise.hits:,} posts, against up to {rise.expected:,.0f} at the usual pace "
            "for the time of day."
        )
    said = SAID.get(rise.measure) or f"used “{inert(rise.measure.removeprefix(PHRASE))}”"
    return (
        f"{rise.hits:,} of {rise.posts:,} posts ({spell_share(rise.hits / rise.posts)}) {said}, "
        f"against {spell_share(rise.expected / rise.posts)} in the "
        f"{spell_length(rise.usual_seconds)} before."
    )
