"""What either daemon takes on at once, and how much bad input it puts up with."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from deadpan.errors import DeadpanError
from deadpan.records import Conversation, Notice, Post, Reject

BATCH_RECORDS = 1000
#: Scoring takes time and memory in proportion to text. A character counts as one byte.
BATCH_BYTES = 2**19

T = TypeVar("T")


def record_bytes(record: Post | Notice | Reject) -> int:
    """How much text a record holds."""
    if isinstance(record, Post):
        size = len(record.text) + (len(str(record.columns)) if record.columns else 0)
        if not record.embedded:
            return size
        return size + sum(len(turn.text or "") for turn in record.embedded)
    return len(record.raw) if isinstance(record, Reject) else 0


def conversation_bytes(conversation: Conversation) -> int:
    """How much text is read to score a post. Short replies may share one huge parent."""
    size = len(conversation.post.text)
    for turn in (conversation.parent, conversation.grandparent):
        if turn and turn.text:
            size += len(turn.text)
    return size


def batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Split items, in order, into batches that each end with the item that reaches a limit."""
    batch: list[T] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= BATCH_BYTES or len(batch) >= BATCH_RECORDS:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


class RejectRun:
    """Stops a worker that rejects everything, since that points to a wrong input or setting."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._length = 0

    def check(self, records: Iterable[Post | Notice | Reject]) -> None:
        """Raise `DeadpanError` if the records end in too long a run.

        Call it once they are safe, so that the next start goes on after them.
        """
        last = None
        for record in records:
            if isinstance(record, Reject):
                self._length += 1
                last = record
            elif isinstance(record, Post) or record.has_effect:
                self._length = 0
        if last and 0 < self._most <= self._length:
            raise DeadpanError(
                f"Stopped after {self._length:,} rejects in a row, the last at {last.origin}: "
                f"{last.reason}. They are kept as rejects. Mend the input or the settings that "
                "describe it, or pass --max-rejects 0 to go on regardless."
            )
