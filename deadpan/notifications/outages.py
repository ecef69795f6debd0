"""Finds each outage of a source once."""

from collections.abc import Mapping

from deadpan.notifications.inert import inert
from deadpan.notifications.messages import Message, spell_moment
from deadpan.notifications.outbox import Memory


class OutageWatch:
    """An outage is told after `patience` seconds, and is over once the source is up as long."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        #: For each source, whether it is up, and since when.
        self._states: dict[str, tuple[bool, float]] = {}

    def up_since(self, name: str) -> float | None:
        up, since = self._states.get(name, (False, 0.0))
        return since if up else None

    def check(self, faults: Mapping[str, str | None], memory: Memory, now: float) -> list[Message]:
        """`faults` gives, for every source, why it is down, or None."""
        messages = []
        memory.down = [name for name in memory.down if name in faults]
        for name, fault in faults.items():
            up, since = self._states.setdefault(name, (fault is None, now))
            if up != (fault is None):
                self._states[name] = fault is None, now
            elif now - since < self._patience:
                continue
            elif fault is None and name in memory.down:
                memory.down.remove(name)
            elif fault is not None and name not in memory.down:
                memory.down.append(name)
                line = f"It has been failing since {spell_moment(since)}: {inert(fault, 400)}"
                lines = [line.removesuffix(".") + ".", "Deadpan keeps trying."]
                messages.append(Message("down", f"{inert(name)} is down", lines))
        return messages
