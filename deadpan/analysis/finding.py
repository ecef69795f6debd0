"""Finds the subjects that draw more than their share of an outcome, and explains spikes."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse, special, stats

from deadpan.analysis import mix
from deadpan.analysis.intervals import ALPHA, upper_tail
from deadpan.analysis.posts import CELLS, Column, Posts
from deadpan.analysis.scope import DAY, Scope, period_name
from deadpan.analysis.subjects import OUTCOMES, Cause, Example, Spike, Subject, Subjects
from deadpan.analysis.tables import counted
from deadpan.analysis.terms import Vocabulary
from deadpan.errors import DeadpanError
from deadpan.records import format_time
from deadpan.store import Store
from deadpan.store.rows import AMONG, as_json

FEWEST_HITS = 10
_FEWEST_POSTS, _FEWEST_THREADS, _FEWEST_IN_A_THREAD = 20, 5, 10
#: Characters that are read of a post, and of an opening post for its replies' sake.
_READ, _OPENING = 2000, 300
_POSTS_TO_LEARN_FROM = 30_000
_MENTIONS_AT_ONCE, _POSTS_AT_ONCE = 1_000_000, 50_000
#: A subject is passed over if one above it has this share of its hits, and the same words or size.
_OVERLAP = 0.8
_EXAMPLES, _EXCERPT = 2, 160
_SPIKES, _CAUSES, _SPIKE_RATIO = 3, 4, 1.3


class _Tested(NamedTuple):
    """A column for each figure, with an entry for each term or thread."""

    posts: Column
    threads: Column
    hits: Column
    expected: Column
    #: NaN for one that is too small to test.
    p: Column

    def q(self) -> Column:
        """Benjamini and Hochberg's adjusted p-values."""
        q, tested = self.p.copy(), ~np.isnan(self.p)
        q[tested] = stats.false_discovery_control(self.p[tested])
        return q


class Finder:
    """A post is about what it mentions, and about the names and hashtags that open its thread."""

    def __init__(self, store: Store, posts: Posts, of: str) -> None:
        if of not in OUTCOMES:
            raise DeadpanError(f"Subjects are found for {', '.join(OUTCOMES)}, but not for {of!r}.")
        self._store, self._posts, self._of = store, posts, of
        self._hit = posts.flagged if of == "sarcasm" else posts.tagged(posts.tags(store), of)
        if (hits := int(self._hit.sum())) < FEWEST_HITS:
            raise DeadpanError(
                f"Subjects need at least {FEWEST_HITS} posts with {of}, and there "
                f"{'is' if hits == 1 else 'are'} {hits} among {counted(len(posts), 'scored post')}."
            )
        sizes = np.maximum(np.bincount(posts.cell, minlength=CELLS), 1)
        self._expected = (np.bincount(posts.cell, self._hit, CELLS) / sizes)[posts.cell]
        learned = np.sort(np.random.default_rng(0).permutation(len(posts))[:_POSTS_TO_LEARN_FROM])
        vocabulary = Vocabulary(posts.texts(store, learned, _READ), self._tagged_words())
        self._terms = vocabulary.terms
        #: The position of each thread's opening post, or failing that of its earliest.
        order = np.lexsort((posts.at, posts.kind > 0, posts.thread))
        self._first = order[np.unique(posts.thread[order], return_index=True)[1]]
        self._about = self._subjects_of_posts(vocabulary)

    def find(self, limit: int, spikes: Sequence[str] = ()) -> Subjects:
        """Up to `limit` of each section. Without `spikes` to explain, it looks for some."""
        posts = self._posts
        periods = {text: posts.during(Scope.period(text)) for text in spikes}
        for text, members in periods.items():
            if not 0 < len(members) < len(posts):
                raise DeadpanError(f"The period {text} must hold some of the posts, but not all.")
        by_term = self._test_terms()
        named = np.array([term.kind != "term" for term in self._terms], bool)
        names, terms = (by_term._replace(p=np.where(s, by_term.p, np.nan)) for s in (named, ~named))
        subjects = [*self._best(names, limit), *self._best(terms, limit)]
        subjects += self._best(self._test_threads(), limit, threads=True)
        most = [int(n) for n in np.argsort(-names.hits * named, kind="stable")[: 5 * limit]]
        most = [n for n in most if named[n] and names.hits[n] >= _FEWEST_THREADS]
        return Subjects(
            of=self._of,
            posts=len(posts),
            hits=int(self._hit.sum()),
            commonest=[
                self._subject(names, n) for n in islice(self._distinct(most, self._hit), limit)
            ],
            subjects=subjects,
            spikes=[self._explain(*each) for each in (periods or self._spikes()).items()],
            notes=[
                "These rest on the model's flags and tags. A term may be part of how a thing is "
                "said, not what is spoken of, so read the examples."
            ],
            method=_method(posts, self._of),
        )

    def _tagged_words(self) -> set[str]:
        """The words of the x-phemisms that are sought, which would be their own subjects."""
        found = self._store.query(
            f"""SELECT DISTINCT json_extract(value, '$.text') FROM verdicts, json_each(xphemisms)
            WHERE seq {AMONG} AND json_extract(value, '$.kind') = ?""",
            (as_json(self._posts.seq[self._hit].tolist()), self._of),
        )
        return {word for (text,) in found for word in re.findall(r"\w+", text.lower())}

    def _subjects_of_posts(self, vocabulary: Vocabulary) -> sparse.csc_array:
        posts, store = self._posts, self._store
        opened = (posts.kind[self._first] == 0) & (np.bincount(posts.thread) > 1)
        openings = vocabulary.mentions(posts.texts(store, self._first[opened], _OPENING))
        openings.data = np.array([t.kind != "term" for t in self._terms], bool)[openings.indices]
        openings.eliminate_zeros()
        # A last, empty row stands for the threads that have no opening post.
        openings.resize((openings.shape[0] + 1, openings.shape[1]))
        row = np.where(opened, np.cumsum(opened) - 1, opened.sum())[posts.thread]
        parts = np.array_split(np.arange(len(posts)), len(posts) // _POSTS_AT_ONCE + 1)
        return sparse.vstack(
            [
                vocabulary.mentions(posts.texts(store, part, _READ)) + openings[row[part]]
                for part in parts
            ],
            format="csr",
        ).tocsc()

    def _test_terms(self) -> _Tested:
        # In blocks of so many mentions, since the commonest terms have most of them.
        starts = np.unique(self._about.indptr[:-1] // _MENTIONS_AT_ONCE, return_index=True)[1]
        blocks = pairwise([*starts, len(self._terms)])
        sums = [self._sums(self._about[:, start:end]) for start, end in blocks]
        size, threads, hits, expected, spread, squares = np.hstack([np.empty((6, 0)), *sums])
        # The overdispersion is itself estimated from the threads, so the tail is Student's. Where
        # one thread has most of a subject's posts, they count as little more than one.
        freedom = np.maximum(expected**2 / np.maximum(squares, 1e-12) - 1, 0.5)
        effect = np.maximum(spread * (1 + 1 / freedom) / np.maximum(hits, 1), 1)
        deviate = special.ndtri(self._chance(hits, expected, effect).clip(1e-300, 1))
        p = special.stdtr(freedom, deviate)
        testable = (size >= _FEWEST_POSTS) & (threads >= _FEWEST_THREADS)
        return _Tested(size, threads, hits, expected, np.where(testable, p, np.nan))

    def _sums(self, about: sparse.csc_array) -> Column:
        """Each term's posts, threads, hits and expected hits, and two sums of squares over threads.

        The first is of residuals, and the second of expected hits.
        """
        width, sizes = about.shape[1], np.diff(about.indptr)
        term, post = np.repeat(np.arange(width, dtype=np.int32), sizes), about.indices
        places = term, self._posts.thread[post].astype(np.int32)
        seen, due = (
            sparse.csr_array((each[post], places), (width, len(self._first)), dtype=float)
            for each in (self._hit.astype(float), self._expected)
        )
        hits, expected, squares = seen.sum(axis=1), due.sum(axis=1), due.power(2).sum(axis=1)
        ratio = hits / np.maximum(expected, 1e-12)
        spread = (
            seen.power(2).sum(axis=1) - 2 * ratio * (seen * due).sum(axis=1) + ratio**2 * squares
        )
        return np.array([sizes, np.diff(due.indptr), hits, expected, spread, squares])

    def _test_threads(self) -> _Tested:
        size, hits, expected = (
            np.bincount(self._posts.thread, each) for each in (None, self._hit, self._expected)
        )
        p = np.where(size >= _FEWEST_IN_A_THREAD, self._chance(hits, expected, 1.0), np.nan)
        return _Tested(size, np.ones(len(size)), hits, expected, p)

    def _chance(self, hits: Column, expected: Column, effect: Column | float) -> Column:
        """Of so large a share of all the hits."""
        total = self._hit.sum()
        return upper_tail(hits / effect, (total - hits) / effect, expected / total)

    def _best(self, tested: _Tested, limit: int, *, threads: bool = False) -> list[Subject]:
        """The clear ones by their excess, and then a few leads by their evidence."""
        q = tested.q()
        order = np.lexsort(
            (np.where(q < ALPHA, tested.expected - tested.hits, tested.p), ~(q < ALPHA))
        )
        ranked = [int(n) for n in order[: 20 * limit] if tested.p[n] < ALPHA]
        found: list[Subject] = []
        for n in iter(ranked) if threads else self._distinct(ranked, self._hit):
            if len(found) >= (limit if q[n] < ALPHA else (limit + 1) // 2):
                break
            found.append(self._subject(tested, n, threads=threads))
        return found

    def _subject(self, tested: _Tested, n: int, *, threads: bool = False) -> Subject:
        members = np.flatnonzero(self._posts.thread == n) if threads else self._members(n)
        name, kind = (self._thread_name(n), "thread") if threads else self._terms[n]
        size, spread, hits = (int(column[n]) for column in tested[:3])
        expected, q = float(tested.expected[n]), float(np.nan_to_num(tested.q()[n], nan=1))
        examples = self._examples(members, "" if threads else name)
        return Subject(
            name, kind, size, spread, hits, expected, hits / expected, q, q < ALPHA, examples
        )

    def _members(self, term: int) -> Column:
        return np.asarray(self._about.indices[slice(*self._about.indptr[term : term + 2])])

    def _distinct(self, ranked: Sequence[int], hit: Column) -> Iterator[int]:
        """Leave out a term that only repeats one above it. A full name stands for its parts."""
        hits = {n: set((members := self._members(n))[hit[members]].tolist()) for n in ranked}
        words = {n: set(self._terms[n].text.lower().split()) for n in ranked}

        def repeats(one: int, other: int) -> bool:
            sizes = (
                [len(hits[one])]
                if words[one] & words[other]
                else map(len, (hits[one], hits[other]))
            )
            return len(hits[one] & hits[other]) >= _OVERLAP * max(sizes)

        kept: list[int] = []
        for n in ranked:
            part = any(words[n] < words[other] and repeats(n, other) for other in ranked)
            if not part and not any(repeats(n, other) for other in kept):
                kept.append(n)
                yield n

    def _thread_name(self, thread: int) -> str:
        """The start of its opening post, or else its id."""
        first = self._first[thread]
        verdict = next(iter(self._store.at([int(self._posts.seq[first])]).values()), None)
        if verdict is None:
            return "a thread that has gone"
        opens = self._posts.kind[first] == 0 and verdict.text
        return _excerpt(verdict.text, "", _EXCERPT // 2) if opens else verdict.thread_id

    def _examples(self, members: Column, word: str) -> list[Example]:
        """The surest hits from different threads, those that have the word itself first."""
        hits = members[self._hit[members]]
        if self._of == "sarcasm":
            hits = hits[np.argsort(-self._posts.score[hits], kind="stable")]
        seqs = self._posts.seq[hits[:40]].tolist()
        stored, word = self._store.at(seqs), word.lower()
        verdicts = [stored[seq] for seq in seqs if seq in stored and stored[seq].text]
        verdicts.sort(key=lambda verdict: word not in verdict.text.lower())
        threads = [verdict.thread_id for verdict in verdicts]
        places = sorted(range(len(verdicts)), key=lambda n: threads[n] in threads[:n])
        examples = []
        for v in (verdicts[n] for n in places[:_EXAMPLES]):
            focus = next((tag.text.lower() for tag in v.xphemisms if tag.kind == self._of), word)
            examples.append(Example(v.source, v.id, _excerpt(v.text, focus, _EXCERPT)))
        return examples

    def _spikes(self) -> dict[str, Column]:
        """The hours, days or weeks whose share is well above the others', and beyond chance."""
        dated = np.flatnonzero(~self._posts.undated)
        if not len(dated):
            return {}
        at, hit = self._posts.at[dated], self._hit[dated]
        span = np.ptp(np.quantile(at, [0.01, 0.99]))
        step = next((s for s in (300, 3600, DAY) if span <= 150 * s), 7 * DAY)
        # The epoch was a Thursday, and weeks start on Mondays.
        starts, period = np.unique(at - (at - 4 * DAY) % step, return_inverse=True)
        size, hits = np.bincount(period), np.bincount(period, hit)
        usual = (hit.sum() - hits) / np.maximum(len(hit) - size, 1)
        p = upper_tail(hits, hit.sum() - hits, size / len(hit))
        high = np.flatnonzero((p < ALPHA / len(starts)) & (hits >= _SPIKE_RATIO * usual * size))
        largest = high[np.argsort((usual * size - hits)[high])][:_SPIKES]
        return {_period(int(starts[n]), step): dated[period == n] for n in sorted(largest)}

    def _explain(self, period: str, members: Column) -> Spike:
        posts = self._posts
        inside = np.zeros(len(posts), bool)
        inside[members] = True
        usual = float(self._hit[~inside].mean())
        excess = inside * (self._hit - usual)

        def cause(name: str, kind: str, among: Column) -> Cause:
            among = among[inside[among]]
            hits = int(self._hit[among].sum())
            return Cause(name, kind, len(among), hits, hits - usual * len(among))

        def largest(excesses: Column, most: int) -> list[int]:
            least = max(0.1 * excess.sum(), 2)
            return [int(n) for n in np.argsort(-excesses)[:most] if excesses[n] >= least]

        # A word that is common at all times would otherwise explain every spike.
        by_term = np.zeros(len(self._terms))
        for n in range(len(self._terms)):
            among = self._members(n)
            if inside[among].sum() >= 1.5 * len(among) * len(members) / len(posts):
                by_term[n] = excess[among].sum()
        terms = list(self._distinct(largest(by_term, 10 * _CAUSES), self._hit & inside))[:_CAUSES]
        causes = [cause(*self._terms[n], self._members(n)) for n in terms]
        for n in largest(np.bincount(posts.thread, excess), 2):
            causes.append(cause(self._thread_name(n), "thread", np.flatnonzero(posts.thread == n)))
        codes, names = posts.community
        for n in largest(np.bincount(codes, excess), 1) if len(names) > 1 else ():
            causes += [cause(names[n], "community", np.flatnonzero(codes == n))] * bool(names[n])
        changes = mix.contrasts(
            mix.traits_of(posts, origins=True), members, np.flatnonzero(~inside)
        )
        figures = len(members), int(self._hit[members].sum()), usual, float(excess.sum())
        return Spike(period, *figures, causes, changes, self._examples(members, ""))


def _period(start: int, step: int) -> str:
    """As `Scope.period` reads it."""
    if step < DAY:
        return f"{format_time(start)}..{format_time(start + step)}"
    return "..".join(dict.fromkeys(period_name("day", at) for at in (start, start + step - 1)))


def _excerpt(text: str, word: str, most: int) -> str:
    text = " ".join(re.sub(r"^(?:@\w+\s+)+", "… ", text).split())
    start = min(max(text.lower().find(word) - most // 2, 0), max(len(text) - most, 0))
    end = start + most
    # Whole words, unless one is very long.
    start = text.find(" ", start, start + 20) + 1 or start if start else 0
    end = max(text.rfind(" ", start, end), end - 20) if end < len(text) else end
    return "… " * (start > 0) + text[start:end] + " …" * (end < len(text))


def _method(posts: Posts, of: str) -> str:
    return (
        f"We searched {counted(len(posts), 'post')}{posts.scope.described()}, scored by Deadpan "
        f"(model {', '.join(posts.model.names)}), for the subjects of {of}. A post counted as "
        "about each name, hashtag and term in it, and about the names and hashtags in its thread's "
        f"opening post. Each subject of at least {_FEWEST_POSTS} posts in {_FEWEST_THREADS} "
        f"threads, and each thread of at least {_FEWEST_IN_A_THREAD} posts, was compared with the "
        "count expected of posts of the same lengths and kinds, by a one-sided binomial test; a "
        "subject's counts were first divided by its overdispersion between threads. Findings are "
        "clear at a false discovery rate of 5% (Benjamini-Hochberg), taken apart for names and "
        f"hashtags, for terms, and for threads. A spike is a period with {_SPIKE_RATIO} times the "
        "share of the others, and beyond chance at 5% over all periods; one thread can make one."
    )
