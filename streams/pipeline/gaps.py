"""The one way in which an input says that it has lost posts."""

import logging

from deadpan.metrics import Metrics
from deadpan.records import Gap
from deadpan.store import Store

logger = logging.getLogger(__name__)


def report_gap(gap: Gap, metrics: Metrics, store: Store | None) -> None:
    """Store a gap for the charts, then log and count it. Raises `StoreUnavailable` before either.

    A process with no database passes None, and sends the gap on to one that has: `Store.add_gap`.
    """
    if store is not None:
        store.add_gap(gap)
    details = {"kind": gap.kind, "input": gap.input, "reason": gap.reason, "lost": gap.lost}
    logger.error("Input was lost", extra=details)
    metrics.gaps.labels(gap.kind).inc()
