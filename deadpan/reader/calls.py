"""Many calls to the reader: within a budget, a few at a time, and fewer while it fails."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol, TypeVar

from deadpan.reader.failures import BLAMELESS, Failure
from deadpan.reader.questions import Question
from deadpan.settings.reader import SecondReader

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 300.0
#: So many failures in a row are an outage: fewer if the reader has never been heard from.
_OUTAGE, _OUTAGE_AT_FIRST = 8, 5
_TRIES = 3
#: Longer than the minute by which services count their rate limits.
_LEAST_PATIENCE = 120.0
#: A reader that was overloaded gets one more call at a time after so many answers.
_ANSWERS_TO_WIDEN = 20


class Budget(Protocol):
    """Calls are paid for before they are made, so that no crash lets one go uncounted."""

    def take(self) -> bool:
        """Pay for a call, if one is left."""

    def give_back(self) -> None:
        """The call never reached the server."""


class Allowance:
    """A budget of so many calls in all."""

    def __init__(self, calls: int) -> None:
        self.left = calls

    def take(self) -> bool:
        if self.left <= 0:
            return False
        self.left -= 1
        return True

    def give_back(self) -> None:
        self.left += 1


class Caller:
    """Keeps the calls in hand, each under a number of its user's choosing. For one thread."""

    def __init__(self, settings: SecondReader, budget: Budget) -> None:
        from deadpan.reader.client import Client  # aiohttp is slow to import, and few need it.

        self.client = Client(settings)
        #: The requests that may have reached the server.
        self.calls = 0
        self.last_failure: Failure | None = None
        self._budget = budget
        self._parallel = settings.reader_parallel
        self._room = float(self._parallel)
        self._patience = max(2 * settings.reader_timeout_seconds, _LEAST_PATIENCE)
        self._in_hand: dict[Future[Any], tuple[int, float]] = {}
        self._heard = False
        self._failures = 0
        self._failing_since = self._failed_at = 0.0
        self._resume_at = 0.0

    @property
    def in_hand(self) -> int:
        return len(self._in_hand)

    @property
    def failing(self) -> bool:
        """Whether the latest call failed."""
        return self._failures > 0

    @property
    def pause(self) -> float:
        """The seconds until the next call may be made."""
        return max(0.0, self._resume_at - time.monotonic())

    @property
    def ready(self) -> bool:
        """Whether to send now. A reader that is untried or failing gets one call at a time."""
        room = int(self._room) if self._heard and not self.failing else 1
        return self.in_hand < room and not self.pause

    @property
    def is_out(self) -> bool:
        """Whether the reader is past waiting for."""
        if not self._failures or self.last_failure is None:
            return False
        kind = self.last_failure.kind
        if kind == "refused" or self._resume_at - self._failing_since > self._patience:
            return True
        limit = _OUTAGE if self._heard or kind == "unusable" else _OUTAGE_AT_FIRST
        return kind != "rate_limited" and self._failures >= limit

    def send(self, number: int, question: Question[Any]) -> bool:
        """Begin a call, unless the budget is spent."""
        if not self._budget.take():
            return False
        self.calls += 1
        self._in_hand[self.client.ask(question)] = number, time.monotonic()
        return True

    def collect(self, seconds: float | None) -> list[tuple[int, Any]]:
        """The answer or `Failure` of each call that has ended. Waits a while for the first."""
        ended, _ = wait(self._in_hand, seconds, FIRST_COMPLETED)
        results = []
        for call in [call for call in self._in_hand if call in ended]:
            (number, sent), result = self._in_hand.pop(call), call.result()
            results.append((number, result))
            if isinstance(result, Failure):
                self._note(result, sent)
            else:
                self._heard, self._failures = True, 0
                self._room = min(self._room + 1 / _ANSWERS_TO_WIDEN, self._parallel)
        return results

    def close(self) -> None:
        """Abandon the calls in hand. It can be used again."""
        self._in_hand.clear()
        self.client.close()

    def ask_all(
        self,
        questions: Sequence[Question[T]],
        on_answer: Callable[[int, T], object] = lambda _number, _answer: None,
    ) -> list[T | None]:
        """Each question's answer, earlier ones first. None where the reader or budget gave out.

        It outwaits a passing fault, but not an outage. `on_answer` hears of each as it comes.
        """
        answers: list[T | None] = [None] * len(questions)
        waiting = deque(range(len(questions)))
        # These wait for another's success, lest one bad question pass for an outage.
        set_aside: list[int] = []
        tries: Counter[int] = Counter()
        given_up = self.is_out and self.pause > 0
        try:
            while True:
                if not waiting:
                    waiting, set_aside = deque(set_aside), []
                spent = False
                while waiting and self.ready and not (given_up or spent):
                    spent = not self.send(waiting[0], questions[waiting[0]])
                    if not spent:
                        waiting.popleft()
                if not self._in_hand:
                    if given_up or spent or not waiting:
                        return answers
                    time.sleep(self.pause)
                for number, result in self.collect(None):
                    if not isinstance(result, Failure):
                        answers[number] = result
                        on_answer(number, result)
                        waiting.extendleft(reversed(set_aside))
                        set_aside.clear()
                    elif result.kind in BLAMELESS:
                        waiting.appendleft(number)
                    else:
                        tries[number] += 1
                        if tries[number] < _TRIES:
                            set_aside.append(number)
                    given_up = self.is_out
        finally:
            self.close()

    def _note(self, failure: Failure, sent: float) -> None:
        self.last_failure = failure
        if failure.kind == "unreachable":
            self.calls -= 1
            self._budget.give_back()
        if failure.kind == "adapted":
            return
        now = time.monotonic()
        self._resume_at = max(self._resume_at, now + failure.retry_after)
        if self._failures and sent < self._failed_at:
            return  # Calls that were out together met the same fault.
        if not self._failures:
            self._failing_since = sent
        self._failures, self._failed_at = self._failures + 1, now
        if failure.kind in ("rate_limited", "timeout"):
            self._room = max(1, self._room / 2)
        # A model may decline a few posts in a row and still be well.
        if failure.kind != "unusable" or self._failures >= _OUTAGE:
            pause = min(_FIRST_PAUSE * 2 ** min(self._failures - 1, 20), _LONGEST_PAUSE)
            self._resume_at = max(self._resume_at, now + pause)
