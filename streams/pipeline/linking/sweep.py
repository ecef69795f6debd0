"""Finds removed authors' posts in thread state, a little at a time.

An index by author would cost a write for every post. Their text is unusable from the moment of
the removal, so going through the state in the background is soon enough to overwrite it.
"""

from collections.abc import Iterator

from deadpan.streams.pipeline.linking.eviction import Eviction
from deadpan.streams.pipeline.linking.state import SWEEP, Changes, State

#: In posts looked at. Reading a cohort costs about as much as looking at fifty.
_WORK_AT_ONCE = 50_000
_WORK_OF_A_COHORT = 50


class Sweep:
    """Authors stay in the state until a round that began after their removal has ended."""

    def __init__(self, state: State, eviction: Eviction) -> None:
        self._eviction = eviction
        self._due = {author.decode() for author in state.scan(SWEEP)}
        self._sought: set[str] = set()
        self._round: Iterator[list[tuple[str, str | None]]] = iter(())

    @property
    def busy(self) -> bool:
        return bool(self._due or self._sought)

    def add(self, author: str) -> Changes:
        self._due.add(author)
        return {SWEEP + author.encode(): author.encode()}

    def advance(self) -> tuple[list[str], Changes]:
        """The keys of some of their posts, and what to write once those are erased.

        It reads only what is committed, so call it at the start of a step.
        """
        if not self._sought:
            self._sought, self._due = self._due, set()
            self._round = self._eviction.cohorts()
        keys: list[str] = []
        work = 0
        for cohort in self._round:
            keys += [key for key, author in cohort if author in self._sought]
            work += _WORK_OF_A_COHORT + len(cohort)
            if work >= _WORK_AT_ONCE:
                return keys, {}
        done, self._sought = self._sought - self._due, set()
        return keys, dict.fromkeys(SWEEP + author.encode() for author in done)
