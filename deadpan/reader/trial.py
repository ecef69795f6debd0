"""Tries the reader on labelled posts, to see whether it helps."""

from collections.abc import Sequence

from deadpan.models.evaluation.report import ReaderReport, Readings, build_reader_report
from deadpan.reader.grading import Candidate, Grader, prior_text
from deadpan.reader.rubric import SARCASTIC
from deadpan.records import Exchange
from deadpan.settings.reader import SecondReader

#: Posts that read the same share a call, so more are held than the budget has calls.
_HELD_FOR_A_CALL = 4


class Trial:
    """Holds only the posts that the budget could reach. Markers play no part, as in `evaluate`."""

    def __init__(self, settings: SecondReader) -> None:
        self.grader = Grader(settings)
        self._room = _HELD_FOR_A_CALL * settings.reader_budget
        self._held: list[tuple[int, Candidate]] = []
        self._offered = self._eligible = 0

    def offer(self, exchanges: Sequence[Exchange | None], scores: Sequence[float]) -> None:
        """Take the next posts, with the model's scores. None is one that may not be sent."""
        for exchange, score in zip(exchanges, scores, strict=True):
            if exchange is not None and score >= self.grader.above:
                post = Candidate(score, exchange.response, prior_text(exchange))
                self._held.append((self._offered, post))
                self._eligible += 1
            self._offered += 1
        if len(self._held) > 2 * self._room:
            self._held = sorted(self._held, key=lambda held: -held[1].score)[: self._room]

    def run(
        self, labels: Sequence[bool], sources: Sequence[str], model: Readings, prevalence: float
    ) -> ReaderReport:
        """Have the highest graded, and measure the flags with and without their grades."""
        grades = self.grader.grade([post for _, post in self._held])
        return build_reader_report(
            labels,
            sources,
            model,
            {self._held[number][0]: grade >= SARCASTIC for number, grade in grades.items()},
            prevalence,
            calls=self.grader.caller.calls,
            tokens=self.grader.caller.client.tokens,
            eligible=self._eligible,
            failed=self.grader.missed,
        )
