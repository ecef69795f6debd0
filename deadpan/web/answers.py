"""The pages of a researcher's questions, and the report's sections. All of it blocks."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from deadpan.analysis import comparing, estimates, questions, samples, sheets
from deadpan.analysis.finding import Finder
from deadpan.analysis.phrase_tracing import trace
from deadpan.analysis.posts import Posts
from deadpan.analysis.samples import Labeller, Sample
from deadpan.analysis.scope import FACETS, GROUPINGS, Scope
from deadpan.analysis.tables import Answer
from deadpan.errors import DeadpanError
from deadpan.store import Store, feedback
from deadpan.web.pages import Pages

Query = Mapping[str, str]
#: A larger report leaves comparisons and subjects to their commands, so as to stay quick.
MOST_REPORTED = 200_000
_LONGEST_NAME = 40
_OF_PHRASES = ("earlier", "later", "every")


class Answers:
    """`query` holds the form's fields, which are named as the commands' flags are."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages

    def answer(self, question: str, query: Query) -> Answer:
        database, by = self._pages.path(), query.get("by") or None
        if question == "estimate":
            return questions.estimate(database, by=by, sample=_number(query))
        if question == "compare":
            groups = query.get("groups", "").split(",")
            periods, groups = (groups, []) if by == "period" else ([], groups)
            if by == "period" and not any(map(str.strip, periods)):
                raise DeadpanError("Name the periods, such as 2021-01..2021-06, 2021-07..")
            by = None if by == "period" else by
            return questions.compare(database, by, groups, periods=periods, **_scope(query))
        if question == "phrases":
            asked: dict[str, Any] = {k: query.get(k, "").strip() or None for k in _OF_PHRASES}
            phrases, topics = (query.get(name, "").split(",") for name in ("phrase", "topic"))
            return questions.phrases(database, phrases, topic=topics, **asked | _scope(query))
        of, spikes = query.get("of") or "sarcasm", query.get("spike", "").split(",")
        return questions.subjects(database, of, spikes=spikes, **_scope(query))

    def page(self, question: str, query: Query) -> str:
        """A question that has no answer keeps its form, and says what is needed."""
        with self._pages.reading() as store:
            drawn = [samples.load(store, n) for n in samples.numbers(store)[:20]]
        answer, problem = None, None
        if drawn or question != "estimate":
            try:
                answer = self.answer(question, query)
            except DeadpanError as error:
                problem = str(error)
        values = {"answer": answer, "problem": problem, "samples": drawn, "groupings": GROUPINGS}
        return self._pages.page("question.html", question=question, query=query, **values)

    def draw(self, form: Query) -> None:
        size, seed = (_number(form, name) for name in ("size", "seed"))
        if size is None or seed is None:
            raise DeadpanError("A sample needs a size and a seed.")
        by = form.get("by") or None
        questions.sample(self._pages.path(), size, seed=seed, by=by, **_scope(form))

    def sheet(self, query: Query) -> bytes:
        with self._pages.reading() as store:
            sample = samples.load(store, _number(query))
            return sheets.as_sheet(sample, samples.passages(store, sample.items))

    def labelling(self, query: Query) -> str:
        """The post at `place`, or else the first that this labeller has not seen. It is blind."""
        name, place = query.get("name", "").strip(), _number(query, "place")
        with self._pages.reading() as store:
            sample = samples.load(store, _number(query))
            given = samples.labels_of(store, sample.number).get(Labeller(name, "page"), {})
            ahead = list(enumerate(sample.items, 1))
            if place is None:
                ahead = [(n, item) for n, item in ahead if item.item not in given]
            else:
                ahead = ahead[:place][::-1] if "back" in query else ahead[max(place, 1) - 1 :]
            readable = (
                {"place": n, "item": item.item, "passage": passage}
                for n, item in (ahead if name else ())
                for passage in samples.passages(store, [item]).values()
            )
            post = next(readable, None)
        return self._pages.page("label.html", sample=sample, name=name, given=given, post=post)

    def label(self, number: int, item: str, name: str, sarcastic: bool | None) -> None:
        if not 0 < len(name.strip()) <= _LONGEST_NAME:
            raise DeadpanError(f"A labeller needs a name, of up to {_LONGEST_NAME} characters.")
        with questions.for_writing(self._pages.path()) as store:
            sample = samples.load(store, number)
            post = sample._replace(items=[each for each in sample.items if each.item == item])
            if not post.items:
                raise DeadpanError(f"That post is not in sample {number}.")
            with store.transaction():
                before = _majority(store, post)
                given = {Labeller(name.strip(), "page"): {item: sarcastic}}
                samples.add_labels(store, number, given)
                # A sample describes one database and goes with it. A mark outlives both.
                passage = samples.passages(store, post.items).get(item)
                if passage and (after := _majority(store, post)) != before:
                    key = passage.verdict.source, passage.verdict.id
                    feedback.mark(store, key, after, sampled=True)


def for_report(store: Store, scope: Scope, scored: int, sample: int | None) -> dict[str, Answer]:
    """The answers that these posts allow, by their sections' titles."""
    found: dict[str, Answer] = {}
    asked: dict[str, Callable[[], Answer]] = {}
    if sample is not None:
        drawn = samples.load(store, sample)
        found["Labelled sample"] = estimates.estimate(drawn, samples.labels_of(store, sample))
    if scored <= MOST_REPORTED:
        with suppress(DeadpanError):
            posts = Posts.read(store, scope)
            asked["Subjects"] = lambda: Finder(store, posts, "sarcasm").find(6)
            asked["Phrases"] = lambda: trace(store, scope, limit=8)
            asked["Comparison"] = lambda: comparing.compare(
                posts, posts.tags(store), *comparing.choose_groups(posts, None)
            )
    for title, question in asked.items():
        with suppress(DeadpanError):  # Too few posts, or only one group.
            found[title] = question()
    return found


def _majority(store: Store, post: Sample) -> bool | None:
    """What those who labelled a sample's one post on the page make of it, unless they are split."""
    labels = samples.labels_of(store, post.number)
    on_page = {who: given for who, given in labels.items() if who.via == "page"}
    return {0: False, 1: True}.get(estimates.Labelled.by(post, on_page).labels[0])


def _scope(query: Query) -> dict[str, Any]:
    dates = {name: query.get(name, "").strip() or None for name in ("since", "until")}
    return {**dates, **{name: query.get(name, "").split(",") for name in FACETS}}


def _number(query: Query, name: str = "sample") -> int | None:
    if not (text := query.get(name, "").strip()):
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise DeadpanError(f"The {name} must be a whole number.")
    return int(text)
