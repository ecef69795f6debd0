"""The first thing that either daemon does with what it has decoded."""

import logging
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from deadpan.authors import pseudonymise, pseudonymise_notice, pseudonymise_reject
from deadpan.identity import in_every_likely_source
from deadpan.metrics import OTHER, Metrics
from deadpan.records import PRIVATE, Notice, Post, Reject
from deadpan.streams.pipeline.tracking import is_worth_linking
from deadpan.tracks.tracking import Tracking

_SECONDS_BETWEEN_WARNINGS = 10

logger = logging.getLogger(__name__)


@dataclass
class Sorted:
    """Decoded records, by where they go next."""

    #: Posts and the notices that have an effect, with their authors hidden.
    accepted: list[Post | Notice] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    #: By the label that they are counted under.
    notices: Counter[str] = field(default_factory=Counter)
    #: Live posts that match no track.
    untracked: int = 0


class Intake:
    """Hides authors, and accounts for whatever is no post, or is of no use to any track."""

    def __init__(
        self, author_key: bytes, metrics: Metrics, tracking: Tracking | None = None
    ) -> None:
        self.tracking = tracking or Tracking()
        self._author_key = author_key
        self._metrics = metrics
        self._unreported = 0
        self._quiet_until = 0.0

    def sort(self, records: Iterable[Post | Notice | Reject]) -> Sorted:
        """Sort a batch, keeping its order."""
        batch, tracks = Sorted(), self.tracking.tracks
        for record in records:
            if isinstance(record, Post):
                if is_worth_linking(record, tracks):
                    batch.accepted.append(pseudonymise(record, self._author_key))
                else:
                    batch.untracked += 1
            elif isinstance(record, Reject):
                batch.rejects.append(pseudonymise_reject(record, self._author_key))
            else:
                kind = PRIVATE if record.kind == PRIVATE else OTHER
                batch.notices["delete" if record.removes else kind] += 1
                if record.has_effect:
                    hidden = pseudonymise_notice(record, self._author_key)
                    batch.accepted += in_every_likely_source(hidden)
        return batch

    def count(self, batch: Sorted) -> None:
        """Count a batch once it is safe. A flood of rejects does not flood the log."""
        for kind, count in batch.notices.items():
            self._metrics.notices.labels(kind).inc(count)
        self._metrics.untracked.inc(batch.untracked)
        self._metrics.rejects.inc(len(batch.rejects))
        self._unreported += len(batch.rejects)
        if batch.rejects and time.monotonic() >= self._quiet_until:
            first = batch.rejects[0]
            details = {"count": self._unreported, "origin": first.origin, "reason": first.reason}
            logger.warning("Rejected records", extra=details)
            self._unreported = 0
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
