"""Keeps a reply's wait from running out while its parent may be in a backlog, on any worker."""

from deadpan.streams.kafka.layout import Offsets, View

#: A wait spans at least this many rounds. Of those, one began after the reply came.
_ROUNDS = 4


class WaitClock:
    """Time passes for waiting replies in rounds, each of which allows a part of the wait.

    A round notes where the inputs end. It is over when the workers have taken in all of that, and
    this one has linked what came of it. Without a backlog a round takes a few seconds, and so the
    clock keeps time. With one, a parent that reached Kafka before its reply is always in time.
    """

    def __init__(self, patience: float) -> None:
        self._allowance = patience / _ROUNDS
        self._left = 0.0
        self._inputs: Offsets | None = None
        self._posts: Offsets | None = None
        self._seen: View | None = None

    def advance(self, seconds: float, view: View, linked: Offsets) -> float:
        """How much of this time counts. `linked` is the next offset in this worker's posts."""
        if self._inputs is None and view is not self._seen:
            inputs = view.layout.partitions(view.layout.names.inputs)
            self._inputs = {partition: view.ends[partition] for partition in inputs}
        self._seen = view
        taken_in = self._inputs and all(view.resume(p) >= end for p, end in self._inputs.items())
        if taken_in and self._posts is None:
            self._posts = {partition: view.ends[partition] for partition in linked}
        if self._posts is not None and all(linked[p] >= end for p, end in self._posts.items()):
            self._inputs, self._posts, self._left = None, None, self._allowance
        counted = min(seconds, self._left)
        self._left -= counted
        return counted
