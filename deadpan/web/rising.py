"""Picks the page's rising phrases. The test itself is `analysis.movements`."""

from collections.abc import Sequence

from deadpan.analysis.movements import Contrast, Uses, find_movements
from deadpan.web.queries import PhraseCount, Queries


def rising(
    queries: Queries, phrases: Sequence[PhraseCount], split: int, posts: tuple[int, int], most: int
) -> tuple[list[PhraseCount], str | None]:
    """The x-phemisms that rise, surest first, and any warning about the mix of posts.

    Reading authors and threads is slow, so only the `most` that rise without them get that far.
    """
    promising = find_movements(
        {
            each: Contrast(*map(Uses.independent, (each.earlier, each.later, *posts)))
            for each in phrases
            if each.kind != "neutral"
        }
    )
    risen = [each for each, found in promising.items() if found.direction == "rising"][:most]
    if not risen:
        return [], None
    by_name = {(each.topic, each.phrase): each for each in risen}
    counter = queries.counter(split)
    movements = counter.movements(by_name, family=len(promising))
    sure = [by_name[name] for name, found in movements.items() if found.direction == "rising"]
    return sure, counter.mix()
