"""Which replies are waiting, for what, and until when. Their text stays in the state store."""

from collections import OrderedDict
from typing import NamedTuple


class _Wait(NamedTuple):
    awaited: str
    deadline: float
    extended: bool = False


class WaitingRoom:
    """Holds ids until they are ready. A reply never becomes ready before a parent that is held."""

    def __init__(self, patience: float, capacity: int) -> None:
        self._patience = patience
        self._capacity = capacity
        self._now = 0.0
        self._waits: OrderedDict[str, _Wait] = OrderedDict()
        self._awaiting: dict[str, dict[str, None]] = {}
        self._ready: OrderedDict[str, None] = OrderedDict()

    def __len__(self) -> int:
        return len(self._waits) + len(self._ready)

    def __contains__(self, post_id: str) -> bool:
        return post_id in self._waits or post_id in self._ready

    @property
    def any_ready(self) -> bool:
        """Whether `take` has something to give."""
        return bool(self._ready)

    def hold(self, post_id: str, awaited: str | None) -> None:
        """Hold a post until `awaited` is linked. With None, it is ready at once."""
        if awaited is None:
            self._ready[post_id] = None
            return
        self._waits[post_id] = _Wait(awaited, self._now + self._patience)
        self._awaiting.setdefault(awaited, {})[post_id] = None

    def linked(self, post_id: str) -> None:
        """Whatever waited for this post is now ready."""
        for reply in self._awaiting.pop(post_id, ()):
            del self._waits[reply]
            self._ready[reply] = None

    def take(self) -> str:
        """Remove the post that has been ready longest."""
        return self._ready.popitem(last=False)[0]

    def advance(self, seconds: float) -> int:
        """Let time pass, and return the number of posts that gave up on a missing ancestor."""
        self._now += seconds
        gave_up = 0
        while self._waits:
            post_id, wait = next(iter(self._waits.items()))
            crowded = len(self._waits) > self._capacity
            if wait.deadline > self._now and not crowded:
                break
            if wait.awaited in self._waits and not wait.extended and not crowded:
                # Its parent came in time, and is owed a full wait of its own.
                self._waits[post_id] = _Wait(wait.awaited, self._now + self._patience, True)
                self._waits.move_to_end(post_id)
            else:
                gave_up += self._give_up(post_id)
        return gave_up

    def flush(self) -> int:
        """Stop all waiting, since no more input will come. Returns as `advance` does."""
        gave_up = 0
        while self._waits:
            gave_up += self._give_up(next(iter(self._waits)))
        return gave_up

    def _give_up(self, post_id: str) -> bool:
        """Ready a post, after its waiting ancestors. False if the one they need is ready."""
        chain = []
        while wait := self._waits.pop(post_id, None):
            siblings = self._awaiting[wait.awaited]
            del siblings[post_id]
            if not siblings:
                del self._awaiting[wait.awaited]
            chain.append(post_id)
            post_id = wait.awaited
        missing = post_id not in self._ready
        self._ready.update(dict.fromkeys(reversed(chain)))
        return missing
