"""A replay's second reader: verdicts are held back until the highest of them have been graded."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from deadpan.identity import PostKey, author_name, post_name
from deadpan.reader.grading import Grader
from deadpan.records import Notice, References, Turn, Verdict
from deadpan.store import Store
from deadpan.streams.replay.survey import Survey

#: A stretch is long enough to choose well from, and short enough to hold and to score again.
STRETCH = 50_000
_STRETCH_CHARACTERS = 32 << 20


class Scored(NamedTuple):
    """A batch of verdicts, with what the store and a reader need beside them."""

    verdicts: list[Verdict]
    references: list[References]
    #: For each verdict, the nearest turn above it.
    priors: list[Turn | None]


class Stretches:
    """Sends nothing that is removed, anywhere in the input or in the `store` that is added to.

    `notices` are the input's, with their authors hashed.
    """

    def __init__(
        self, grader: Grader, survey: Survey, notices: Iterable[Notice], store: Store | None = None
    ) -> None:
        self._grader = grader
        self._survey = survey
        self._store = store
        self._removed_authors = {
            (notice.source, author_name(notice.erases_author))
            for notice in notices
            if notice.erases_author is not None
        }

    def graded(self, batches: Iterable[Scored], expected: Callable[[], int]) -> Iterator[Scored]:
        """The same batches, with the budget shared among the `expected` number of posts."""
        budget = self._grader.budget
        whole = budget.left
        held: list[Scored] = []
        posts = characters = released = 0
        for batch in batches:
            if posts >= STRETCH or characters >= _STRETCH_CHARACTERS:
                released += posts
                reserve = round(whole * max(0, 1 - released / max(1, expected())))
                yield from self._release(held, max(0, budget.left - reserve))
                held, posts, characters = [], 0, 0
            held.append(batch)
            posts += len(batch.verdicts)
            texts = (each.text for each in (*batch.verdicts, *batch.priors) if each)
            characters += sum(map(len, filter(None, texts)))
        yield from self._release(held, budget.left)

    def _release(self, held: list[Scored], calls: int) -> Iterator[Scored]:
        verdicts = [verdict for batch in held for verdict in batch.verdicts]
        priors = [prior for batch in held for prior in batch.priors]
        high = [place for place, verdict in enumerate(verdicts) if self._grader.wants(verdict)]
        own = {at: _keys(verdicts[at].source, verdicts[at]) for at in high}
        ties = {(each.source, each.id): each for batch in held for each in batch.references}
        for at in high:
            own[at] |= _ties(ties.get((verdicts[at].source, post_name(verdicts[at].id))))
        above = {at: _keys(verdicts[at].source, priors[at]) for at in high}
        gone = (
            self._store.erased(set().union(*own.values(), *above.values())) if self._store else ()
        )
        places = [at for at in high if own[at].isdisjoint(gone)]
        texts = [
            self._text_of(verdicts[at].source, priors[at]) if above[at].isdisjoint(gone) else None
            for at in places
        ]
        regraded = self._grader.regrade([verdicts[at] for at in places], texts, calls)
        for place, verdict in zip(places, regraded, strict=True):
            verdicts[place] = verdict
        in_order = iter(verdicts)
        for batch in held:
            yield batch._replace(verdicts=list(islice(in_order, len(batch.verdicts))))

    def _text_of(self, source: str, turn: Turn | None) -> str | None:
        """The model read a turn that was removed later, as the daemon's would have."""
        self._survey.bound_memory()
        if turn is None or self._survey.register.id_is_removed(source, turn.id):
            return None
        return turn.text if self._removed_authors.isdisjoint(_keys(source, turn)) else None


def _keys(source: str, post: Verdict | Turn | None) -> set[PostKey]:
    """The names whose removal may reach a post."""
    if post is None:
        return set()
    return {(source, name) for name in (post.id, post.author and author_name(post.author)) if name}


def _ties(references: References | None) -> set[PostKey]:
    """Its other ids, and the post that it repeats."""
    if references is None:
        return set()
    author = references.repost_author and author_name(references.repost_author)
    names = (*references.aliases, references.repost_of, author)
    return {(references.source, name) for name in names if name}
