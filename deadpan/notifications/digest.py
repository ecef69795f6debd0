"""The daily digest: each track's day beside the day before."""

import re
from collections import Counter
from collections.abc import Sequence

from deadpan.errors import DeadpanError
from deadpan.notifications.activity import DAY, SARCASM, VOLUME, Activity, base_of, total
from deadpan.notifications.messages import QUOTES, Message, period, spell_moment
from deadpan.notifications.outbox import Memory
from deadpan.notifications.wording import SAID, name_of, spell_share, to_quote
from deadpan.store import Store

_MOST_CANDIDATES = 5000


class Digest:
    """Raises `DeadpanError` unless `time_of_day` is like 08:30."""

    def __init__(self, time_of_day: str) -> None:
        # A time in a TOML file has seconds.
        if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", time_of_day.strip())):
            raise DeadpanError("--notify-digest should be a UTC time of day, such as 08:30.")
        self._offset = 3600 * int(clock[1]) + 60 * int(clock[2])

    def check(
        self, store: Store, tracks: Sequence[str | None], memory: Memory, now: float
    ) -> list[Message]:
        """After a stop, only the latest that was missed is sent."""
        end = int(now - (now - self._offset) % DAY)
        last, memory.digest = memory.digest, max(end, memory.digest or end)
        return [_digest(store, tracks, end)] if last is not None and last < end else []


def _digest(store: Store, tracks: Sequence[str | None], end: int) -> Message:
    start, days = end - DAY, []
    for track in tracks:
        counts = Activity(store, track).counts
        days.append((track, total(counts(start, end)), total(counts(start - DAY, start))))
    days.sort(key=lambda day: -day[1][VOLUME])
    everything = Activity(store, None)
    hits, show = everything.hits(SARCASM, start, end, _MOST_CANDIDATES), "sarcasm"
    if len(hits) < QUOTES:
        hits, show = everything.hits(VOLUME, start, end, _MOST_CANDIDATES), "all"
    return Message(
        "digest",
        f"The day to {spell_moment(end)}",
        [_line(*day) for day in days],
        to_quote(hits),
        period(start, end) | {"show": show},
    )


def _line(track: str | None, day: Counter[str], before: Counter[str]) -> str:
    posts, earlier = day[VOLUME], before[VOLUME]
    line = (
        f"{name_of(track)}: {posts:,} post{'s' * (posts != 1)}, against {earlier:,} the day before"
    )
    shares = [
        f"{share} {said}" + (f" (from {was})" if (was := _share(measure, before)) else "")
        for measure, said in SAID.items()
        if (share := _share(measure, day))
    ]
    return "; ".join([line, *shares]) + "."


def _share(measure: str, day: Counter[str]) -> str | None:
    posts = day[base_of(measure)]
    return spell_share(day[measure] / posts) if posts else None
