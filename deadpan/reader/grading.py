"""Has the posts that score highest graded, and lets their grades decide."""

import threading
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from deadpan.reader.calls import Allowance, Caller
from deadpan.reader.journal import Journal
from deadpan.reader.questions import Question
from deadpan.reader.rubric import HIGHEST_GRADE, SARCASTIC, sarcasm_question
from deadpan.records import READER, Exchange, Polarity, Verdict
from deadpan.settings.reader import SecondReader

#: What sarcasm is taken to mean where none of its words has a polarity: a mild complaint.
_MILD = 0.25


class Candidate(NamedTuple):
    """A post that may be sent, with the model's score for it."""

    score: float
    text: str
    parent: str | None = None


def prior_text(exchange: Exchange) -> str | None:
    """The background that the reader is given: the nearest turn above that has a text."""
    return exchange.parent or exchange.grandparent


def may_send(verdict: Verdict) -> bool:
    """Not if it is unscored, erased or graded, nor if its author's marker has settled it."""
    sarcasm = verdict.sarcasm
    return bool(sarcasm and verdict.text and not sarcasm.marker and READER not in sarcasm.members)


def grade_of(verdict: Verdict) -> int | None:
    """The reader's grade, from 0 to 3, if it gave one."""
    return grade_in(verdict.sarcasm.members) if verdict.sarcasm else None


def grade_in(members: Mapping[str, float]) -> int | None:
    """The same, from a verdict's members."""
    member = members.get(READER)
    return None if member is None else round(member * HIGHEST_GRADE)


def with_grade(verdict: Verdict, grade: int) -> Verdict:
    """The flag and `intended` follow the grade. The score stays the model's own."""
    sarcasm, polarity = verdict.sarcasm, verdict.polarity
    if sarcasm is None:
        return verdict
    flagged = sarcasm.marker or grade >= SARCASTIC
    members = {**sarcasm.members, READER: round(grade / HIGHEST_GRADE, 4)}
    return replace(
        verdict,
        sarcasm=replace(sarcasm, flagged=flagged, members=members),
        polarity=polarity
        and replace(polarity, intended=_intended(polarity, sarcasm.flagged, flagged)),
    )


def _intended(polarity: Polarity, was_flagged: bool, sarcastic: bool) -> float:
    """Sarcasm mocks or complains, so it is negative. Sincere praise is not reversed."""
    literal, intended = polarity.literal, polarity.intended
    if sarcastic:
        return intended if intended < 0 else -max(abs(literal), intended, _MILD)
    return literal if was_flagged and intended < 0 < literal else intended


class Grader:
    """The reader for a job that ends, with one budget for all that it grades. Threads take turns.

    With a `journal`, the budget and the grades outlast the process.
    """

    def __init__(self, settings: SecondReader, journal: Journal | None = None) -> None:
        self.above = settings.reader_above
        self.budget: Allowance = journal or Allowance(settings.reader_budget)
        self.caller = Caller(settings, self.budget)
        #: Posts that scored high enough; and of those chosen, the ones with and without a grade.
        self.eligible = self.graded = self.missed = 0
        self._journal = journal
        self._lock = threading.Lock()

    def wants(self, verdict: Verdict) -> bool:
        """Whether the post would be sent, were the budget without limit."""
        return bool(verdict.sarcasm and verdict.sarcasm.score >= self.above and may_send(verdict))

    def grade(self, posts: Sequence[Candidate], calls: int | None = None) -> dict[int, int]:
        """Grades by position, for as many of the highest scores as the budget and `calls` allow.

        Posts that read the same share a call.
        """
        with self._lock:
            high = [n for n, post in enumerate(posts) if post.score >= self.above]
            high.sort(key=lambda n: -posts[n].score)
            room = self.budget.left if calls is None else min(calls, self.budget.left)
            known = dict(self._journal.grades) if self._journal else {}
            asked: dict[str, Question[int]] = {}
            names: dict[int, str] = {}
            for number in high:
                question = sarcasm_question(posts[number].text, posts[number].parent)
                name = question.digest()
                if name not in known and len(asked) < room:
                    asked[name] = question
                if name in known or name in asked:
                    names[number] = name
            order = list(asked)

            def note(number: int, grade: int) -> None:
                known[order[number]] = grade
                if self._journal:
                    self._journal.note(order[number], grade)

            self.caller.ask_all(list(asked.values()), note)
            grades = {number: known[name] for number, name in names.items() if name in known}
            self.eligible += len(high)
            self.missed += len(names) - len(grades)
            self.graded += len(grades)
            return grades

    def regrade(
        self, verdicts: Sequence[Verdict], parents: Sequence[str | None], calls: int | None = None
    ) -> list[Verdict]:
        """The same verdicts, with the grades of those that score highest."""
        posts = {
            place: Candidate(verdict.sarcasm.score, verdict.text, parent)
            for place, (verdict, parent) in enumerate(zip(verdicts, parents, strict=True))
            if verdict.sarcasm and may_send(verdict)
        }
        places, graded = list(posts), list(verdicts)
        for number, grade in self.grade(list(posts.values()), calls).items():
            graded[places[number]] = with_grade(graded[places[number]], grade)
        return graded

    def finish(self) -> None:
        """Every grade is safely written elsewhere."""
        if self._journal:
            self._journal.finish()

    def summary(self) -> str:
        """What was graded and what it cost, for people."""
        return (
            f"The reader graded {self.graded} of the {self.eligible} posts that scored "
            f"{self.above:g} or more. "
            f"Calls: {self.caller.calls} made, {max(0, self.budget.left)} left in the budget."
        )

    def problem(self) -> str | None:
        """Why some of the chosen posts have no grade, if any has none."""
        failure = self.caller.last_failure
        if not self.missed or failure is None:
            return None
        return (
            f"The reader at {self.caller.client.origin} left {self.missed} of "
            f"{self.missed + self.graded} posts ungraded, and the model's own flags stand. "
            f"{failure.reason}"
        )
