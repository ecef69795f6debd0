"""Works out a `PhraseHistory` from a verdict database."""

import difflib
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

from msgspec import structs

from deadpan.analysis.movements import Contrast, find_movements
from deadpan.analysis.phrase_counts import COUNTED, Period, Phrase, PhraseCounter
from deadpan.analysis.phrase_history import PhraseHistory, PhraseSummary, Point, Series, finite
from deadpan.analysis.scope import CALENDAR, DAY, Scope, period_name, spell, stored_names
from deadpan.errors import DeadpanError
from deadpan.records import format_time
from deadpan.store import Store

STEPS = ("hour", *CALENDAR)
_HOUR = 3600
#: By default, a series takes the first step that covers nearly all posts in so many days.
_DAYS_COVERED = {"hour": 3, "day": 70, "week": 400, "month": 3650, "year": math.inf}
_DRAWN = 6
_METHOD = (
    "We counted the posts in which Deadpan tagged each phrase, per 1,000 scored posts, and "
    "compared {later} ({later_posts:,} posts) with {earlier} ({earlier_posts:,}), in UTC{scope}. "
    "Erased and undated posts were left out. Each of the {tested:,} phrases with five uses or "
    "more had an exact binomial test, on counts divided by their design effect for authors and "
    "threads. A phrase is rising or fading if it passed at a false discovery rate of 5% "
    "(Benjamini and Hochberg), and its rate changed by a factor of 1.5. The intervals are Clopper"
    " and Pearson's, for each phrase alone. First seen is the first tag in these posts, and not "
    "the phrase's coinage."
)


def trace(
    store: Store,
    scope: Scope,
    phrases: Sequence[str] = (),
    topics: Sequence[str] = (),
    earlier: str | None = None,
    later: str | None = None,
    every: str | None = None,
    limit: int = 15,
) -> PhraseHistory:
    """Every phrase is tested, so that choosing some to show changes no result."""
    if every not in (None, *STEPS):
        raise DeadpanError(f"A series can go by {', '.join(STEPS)}, but not by {every!r}.")
    scope = scope.as_stored(store)
    conditions, parameters = scope.sql()
    hours: list[tuple[int, int]] = store.query(
        f"""SELECT at - (at % {_HOUR} + {_HOUR}) % {_HOUR}, count(*) FROM verdicts
        WHERE {COUNTED} {conditions} GROUP BY 1 ORDER BY 1""",
        parameters,
    )
    if not hours:
        raise DeadpanError(f"There are no scored posts with dates{scope.described()}.")
    periods = _periods(hours, earlier, later)
    step = every or _step(hours)
    counter = PhraseCounter(store, periods, conditions, parameters)
    names = [Scope(*period).described().strip().replace(",", "") for period in periods]
    if 0 in counter.posts:
        raise DeadpanError(
            f"There are no posts {names[counter.posts.index(0)]}. These run from "
            f"{spell(hours[0][0])} to {spell(hours[-1][0] + _HOUR)}."
        )

    summaries, contrasts = {}, {}
    for phrase in counter.phrases():
        if uses := counter.uses(phrase):
            contrasts[phrase] = counter.contrast(phrase, uses)
            summaries[phrase] = _summary(phrase, [use.at for use in uses], contrasts[phrase])
    movements = find_movements(contrasts)
    for phrase, (movement, *figures) in movements.items():
        ratio, low, high, q = map(finite, figures)
        summaries[phrase] = structs.replace(
            summaries[phrase], movement=movement, ratio=ratio, low=low, high=high, q=q
        )
    surest = {each: n for n, each in enumerate(movements) if movements[each].direction}
    chosen = sorted(
        _chosen(list(summaries), phrases, topics),
        key=lambda each: (surest.get(each, math.inf), -summaries[each].uses, each),
    )

    @cache
    def name_of(hour: int) -> str:
        return format_time(hour)[:16] if step == "hour" else period_name(step, hour)

    posts: Counter[str] = Counter()
    for hour, number in hours:
        posts[name_of(hour)] += number
    series = []
    for each in chosen if phrases else chosen[:_DRAWN]:
        used = Counter(name_of(use.at - use.at % _HOUR) for use in counter.uses(each))
        points = [Point(name, n, used[name], 1000 * used[name] / n) for name, n in posts.items()]
        series.append(Series(*each, points))

    notes = [mix] if (mix := counter.mix()) else []
    if counter.lexicons > 1:
        notes.append(
            f"{counter.lexicons} versions of the lexicon tagged these posts. A phrase is tested "
            "only where it was listed, but its series may step. `deadpan rescore` mends that."
        )
    first, second = (name.removeprefix("from ") for name in names)
    sides: dict[str, Any] = {"earlier_posts": counter.posts[0], "later_posts": counter.posts[1]}
    return PhraseHistory(
        earlier=first,
        later=second,
        every=step,
        phrases=[summaries[each] for each in chosen],
        series=series,
        named=bool(phrases),
        limit=limit,
        notes=notes,
        method=_METHOD.format(
            earlier=first, later=second, scope=scope.described(), tested=len(movements), **sides
        ),
        **sides,
    )


def _summary(phrase: Phrase, times: Sequence[int], contrast: Contrast) -> PhraseSummary:
    earlier, later, earlier_posts, later_posts = (int(part.number) for part in contrast)
    return PhraseSummary(
        *phrase,
        format_time(min(times)),
        format_time(max(times)),
        len(times),
        earlier,
        later,
        1000 * earlier / earlier_posts if earlier_posts else None,
        1000 * later / later_posts if later_posts else None,
    )


def _chosen(used: list[Phrase], phrases: Sequence[str], topics: Sequence[str]) -> list[Phrase]:
    if topics:
        topics = stored_names("topic", topics, sorted({topic for topic, _ in used}))
        used = [each for each in used if each[0] in topics]
    if not phrases:
        return used
    known = {phrase.casefold(): phrase for _, phrase in used}
    wanted = set()
    for typed in phrases:
        plain = " ".join(typed.replace("’", "'").casefold().split())
        if plain not in known:
            near = difflib.get_close_matches(plain[:100], known, n=3)
            hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise DeadpanError(
                f"None of these posts is tagged {typed[:100]!r}.{hint} "
                "`deadpan lexicon list` gives each phrase's dictionary form."
            )
        wanted.add(known[plain])
    return [each for each in used if each[1] in wanted]


def _periods(
    hours: Sequence[tuple[int, int]], earlier: str | None, later: str | None
) -> tuple[Period, Period]:
    """One that is not given is all before, or all after, the other. By default they are halves."""
    start, end = hours[0][0], hours[-1][0] + _HOUR
    if end - start > 14 * DAY:
        start, end = start - start % DAY, end + -end % DAY

    def read(text: str) -> Period:
        given = Scope.period(text)
        since, until = given.since, given.until
        return start if since is None else since, end if until is None else until

    if earlier and later:
        first, second = read(earlier), read(later)
        if first[1] > second[0]:
            raise DeadpanError("The earlier period must end before the later one starts.")
        return first, second
    if earlier:
        return (first := read(earlier)), (first[1], end)
    if later:
        return (start, (second := read(later))[0]), second
    if len(hours) < 2:
        raise DeadpanError("These posts are all of one hour. Name two periods to compare.")
    middle = max(_quantile(hours, 0.5), hours[1][0])
    if end - start > 14 * DAY and middle - middle % DAY > hours[0][0]:
        middle -= middle % DAY
    return (start, middle), (middle, end)


def _step(hours: Sequence[tuple[int, int]]) -> str:
    days = (_quantile(hours, 0.99) - _quantile(hours, 0.01)) / DAY
    return next(step for step, most in _DAYS_COVERED.items() if days <= most)


def _quantile(hours: Sequence[tuple[int, int]], share: float) -> int:
    """The hour in which this share of the posts is passed."""
    running = list(accumulate(posts for _, posts in hours))
    return hours[bisect_right(running, share * running[-1])][0]
