"""Finds the posts to show: the newest, those that match a search, or examples for a report."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from deadpan.errors import DeadpanError
from deadpan.store import search
from deadpan.store.rows import READABLE
from deadpan.tracks.parsing import parse
from deadpan.tracks.query import Group, Query, Subject, Term
from deadpan.tracks.words import fold, words_of
from deadpan.web.asking import DURING, Asking
from deadpan.web.selection import FACETS, POST_FACETS, TAG_FACETS

#: A post's time and its position in the database, which is the order of the list.
Place = tuple[int, int]

_SIGNS = {"negative": "<", "neutral": "=", "positive": ">"}
#: So many candidates of a search are sorted. More are met sooner by going back in time.
_FEW = 10_000
_AFTER_A_GLANCE, _MOST_AT_ONCE = 2000, 5000
_READ_AT_ONCE = 200
_MOST_WORDS = 50


def search_query(typed: str) -> Query:
    """In the language of tracks. What does not parse is taken as plain words, as pasted text is."""
    with suppress(DeadpanError):
        return parse(typed)
    folded = fold(typed)
    words = list(dict.fromkeys(words_of(folded) or folded.split()))[:_MOST_WORDS]
    return Group(tuple(map(Term, words)), needs_all=True) if words else Term(typed)


class Listing(Asking):
    """Lists only posts that have a score and still have their text."""

    def newest(self, limit: int, during: tuple[int, int]) -> list[Place]:
        """The newest posts before the selection's cursor, sought in one part of the window."""
        selection = self._selection
        before = selection.before or (self._window.end, 0)
        if selection.q:
            return self._searched(search_query(selection.q), limit, during, before)
        found = {
            (at, seq)
            for posts in self._posts(selection.shown)
            for at, seq in self._page(posts, limit, during, before)
        }
        return sorted(found, reverse=True)[:limit]

    def examples(self, show: str, order: str, limit: int, **tag: str) -> list[int]:
        """The positions of the first posts in some order. It reads every post that is selected."""
        (posts,) = self._posts(show)
        narrowed = "".join(f" AND {name} = :{name}" for name in tag)
        found = self._store.query(
            f"""SELECT seq FROM verdicts WHERE seq IN (SELECT seq FROM {posts}{narrowed})
            ORDER BY {order} LIMIT {limit}""",
            {**self._parameters, **tag},
        )
        return [seq for (seq,) in found]

    def _searched(
        self, query: Query, limit: int, during: tuple[int, int], before: Place
    ) -> list[Place]:
        """The index gives candidates, and their texts say which of them match."""
        match = search.expression(query)
        candidates = "SELECT rowid FROM search WHERE search MATCH :match"
        posts = f"verdicts AS t INDEXED BY verdicts_by_time WHERE {READABLE}"
        narrowed = ""
        if match is not None:
            counting = f"SELECT count(*) FROM ({candidates} LIMIT {_FEW})"
            if self._fetch(1, counting, match=match)[0][0] < _FEW:
                posts = f"verdicts AS t NOT INDEXED WHERE seq IN ({candidates})"
            else:
                narrowed = f" AND +seq IN ({candidates})"
        posts += f" AND {DURING} {self._matching(POST_FACETS)} {self.conditions()}"
        found: list[Place] = []
        size = 2 * limit
        # Listing all that hold a common word takes longer than reading the newest few posts.
        glancing = not (self._matching(FACETS) or self._sentiment() or self._selection.show)
        while len(found) < limit:
            page = self._page(posts + ("" if glancing else narrowed), size, during, before, match)
            found += islice(self._matches(query, page), limit - len(found))
            if len(page) < size:
                break
            size = _AFTER_A_GLANCE if glancing else min(10 * size, _MOST_AT_ONCE)
            before, glancing = page[-1], False
        return found

    def _matches(self, query: Query, places: list[Place]) -> Iterator[Place]:
        for start in range(0, len(places), _READ_AT_ONCE):
            some = places[start : start + _READ_AT_ONCE]
            verdicts = self._store.at(seq for _, seq in some)
            for at, seq in some:
                each = verdicts[seq]
                if query.matches(Subject(fold(each.text), each.community, each.source)):
                    yield at, seq

    def conditions(self) -> str:
        """What the selection asks of a verdict called `t`, besides its time and `POST_FACETS`."""
        selection, show = self._selection, self._selection.shown
        tags = f"SELECT 1 FROM tags WHERE at = t.at AND seq = t.seq {self._matching(TAG_FACETS)}"
        harsh_or_soft = f"EXISTS ({tags} AND kind != 'neutral')"
        needed = {"sarcasm": "t.flagged", "xphemisms": harsh_or_soft}.get(show, "true")
        if selection.by_tag:
            needed += f" AND EXISTS ({tags})"
        elif show == "notable":
            needed = f"(t.flagged OR {harsh_or_soft})"
        return f"AND {needed} {self._sentiment()}"

    def _page(
        self,
        posts: str,
        limit: int,
        during: tuple[int, int],
        before: Place,
        match: str | None = None,
    ) -> list[Place]:
        rows = self._fetch(
            2,
            f"""SELECT DISTINCT at, seq FROM {posts} AND (at < :at OR seq < :seq)
            ORDER BY at DESC, seq DESC LIMIT {limit}""",
            start=during[0],
            end=min(during[1], before[0] + 1),
            at=before[0],
            seq=before[1],
            match=match,
        )
        return [(at, seq) for at, seq in reversed(rows)]

    def _posts(self, show: str) -> list[str]:
        """FROM and WHERE clauses, one for each set of posts that `show` unites."""
        selection = self._selection
        where = f"WHERE {DURING} {self._matching(FACETS)} {self._sentiment()}"
        tags = f"tags AS t NOT INDEXED {where}"
        if selection.by_tag:
            narrowed = {"sarcasm": " AND flagged", "xphemisms": " AND kind != 'neutral'"}
            return [tags + narrowed.get(show, "")]
        if show == "all" and selection.track:
            posts = "tracked AS t CROSS JOIN verdicts USING (at, seq)"
            return [f"{posts} {where} AND t.track = :track AND {READABLE}"]
        if show == "all":
            only_one = len(selection.values("community")) == 1
            index = "verdicts_by_community" if only_one else "verdicts_by_time"
            where += " AND community = :community" if only_one else ""
            return [f"verdicts AS t INDEXED BY {index} {where} AND {READABLE}"]
        sarcasm = f"verdicts AS t INDEXED BY verdicts_flagged {where} AND flagged = 1"
        sets = {
            "sarcasm": f"{sarcasm} AND NOT erased",
            "xphemisms": f"{tags} AND kind != 'neutral'",
        }
        return [sets[show]] if show in sets else list(sets.values())

    def _sentiment(self) -> str:
        sentiment = self._selection.sentiment
        return f"AND intended {_SIGNS[sentiment]} 0" if sentiment else ""
