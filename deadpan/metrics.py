"""The catalogue of Deadpan's metrics.

Counts are exported, and Prometheus derives the rates. Labels are bounded: sources and statuses
are fixed, topics are the lexicon's, communities come from a watch list, and tracks are limited.
"""

from collections import Counter as Tally
from collections.abc import Iterable
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from deadpan.models.rates import Calibration
from deadpan.records import PRIVATE, SENTIMENTS, SOURCES, Kind, Status, Verdict, sentiment_of
from deadpan.tracks.matching import MOST_TRACKS
from deadpan.tracks.query import community_key

#: The label of a source that no decoder names, and of a community that is not watched.
OTHER = "other"

#: Every `Gap.kind`.
GAP_KINDS = (
    "rotated",
    "truncated",
    "unreadable",
    "stopped",
    "spool",
    "expired",
    "disconnected",
    "recreated",
    "oversized",
)

_GROUP = ("source", "community")
_SCORES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)

disable_created_metrics()  # type: ignore[no-untyped-call]


class VerdictMetrics:
    """What people are saying: everything that follows from verdicts alone."""

    def __init__(self, watch: Iterable[str] = ()) -> None:
        self.registry = CollectorRegistry()
        self._watched = {community_key(name) for name in watch}
        self._groups: set[tuple[str, str]] = set()
        self._topics: set[tuple[str, str, str]] = set()
        self._tracks: dict[str, set[str]] = {}

        self.posts = self._counter("posts", "Posts given a verdict.", *_GROUP, "status")
        self.flagged = self._counter(
            "sarcasm_flagged", "Scored posts flagged, by their score or a marker.", *_GROUP
        )
        self.above_threshold = self._counter(
            "sarcasm_above_threshold",
            "Scored posts whose score reached the threshold. The error rates apply to these.",
            *_GROUP,
        )
        self.marked = self._counter("sarcasm_marked", "Scored posts with a marker.", *_GROUP)
        self.dimorphic = self._counter(
            "dimorphic_posts", "Scored posts with a polarity dimorphism above zero.", *_GROUP
        )
        self.incomplete = self._counter(
            "context_incomplete", "Scored posts that lacked a prior turn.", *_GROUP
        )
        self.xphemisms = self._counter("xphemisms", "Tagged phrases.", *_GROUP, "topic", "kind")
        self.scores = self._histogram("sarcasm_score", "Sarcasm scores.", _SCORES, "source")
        # Apart from those above, in whose sums a post that is in two tracks would count twice.
        self.track_posts = self._counter(
            "track_posts", "A track's scored posts.", "track", "source", "sentiment"
        )
        self.track_flagged = self._counter(
            "track_flagged", "A track's posts flagged as sarcastic.", "track", "source"
        )
        self.track_xphemisms = self._counter(
            "track_xphemisms", "Tagged phrases in a track's posts.", "track", "source", "kind"
        )

        self._threshold = self._gauge("sarcasm_threshold", "The flagging threshold.", "model")
        self._hit_rate = self._gauge(
            "sarcasm_true_positive_rate", "Share of sarcastic posts that reach it.", "model"
        )
        self._false_alarm_rate = self._gauge(
            "sarcasm_false_positive_rate", "Share of other posts that reach it.", "model"
        )
        self._line = [
            self._gauge(f"sarcasm_estimate_{name}", help, "model", "source")
            for name, help in (
                ("slope", "What multiplies the share that reaches it, to estimate the true share."),
                ("intercept", "What is then added."),
            )
        ]
        self._cut = float("inf")
        self._model: tuple[str, Calibration] | None = None

    def set_model(self, version: str, calibration: Calibration) -> None:
        """Name the model whose verdicts are counted. Call it before `count`."""
        self._cut = calibration.threshold
        self._threshold.labels(version).set(calibration.threshold)
        self._hit_rate.labels(version).set(calibration.true_positive_rate)
        self._false_alarm_rate.labels(version).set(calibration.false_positive_rate)
        self._model = version, calibration

    def count(self, verdicts: Iterable[Verdict]) -> None:
        """Count a batch. A verdict that is passed twice is counted twice."""
        tally: Tally[tuple[Counter, tuple[str, ...]]] = Tally()
        scores: dict[str, list[float]] = {}
        for verdict in verdicts:
            group = self._group(verdict)
            tally[self.posts, (*group, verdict.status)] += 1
            if (sarcasm := verdict.sarcasm) is None:
                continue
            scores.setdefault(group[0], []).append(sarcasm.score)
            for counter, holds in (
                (self.flagged, sarcasm.flagged),
                (self.above_threshold, sarcasm.score >= self._cut),
                (self.marked, sarcasm.marker),
                (self.dimorphic, verdict.polarity and verdict.polarity.dimorphism > 0),
                (self.incomplete, not verdict.context.complete),
            ):
                if holds:
                    tally[counter, group] += 1
            for tag in verdict.xphemisms:
                self._open_topic(*group, tag.topic)
                tally[self.xphemisms, (*group, tag.topic, tag.kind)] += 1
            for name in verdict.tracks:
                track = self._track(name, group[0])
                sentiment = sentiment_of(verdict.polarity.intended if verdict.polarity else 0)
                tally[self.track_posts, (*track, sentiment)] += 1
                tally[self.track_flagged, track] += sarcasm.flagged
                tally.update((self.track_xphemisms, (*track, t.kind)) for t in verdict.xphemisms)
        for (counter, labels), amount in tally.items():
            counter.labels(*labels).inc(amount)
        for source, values in scores.items():
            if self._model:
                version, calibration = self._model
                for gauge, value in zip(self._line, calibration.line(source), strict=True):
                    gauge.labels(version, source).set(value)
            observe = self.scores.labels(source).observe
            for value in values:
                observe(value)

    def _group(self, verdict: Verdict) -> tuple[str, str]:
        source = verdict.source if verdict.source in SOURCES else OTHER
        community = community_key(verdict.community or "")
        group = (source, community if community in self._watched else OTHER)
        if group not in self._groups:
            # A series that is absent has no rate; one that stands at zero has a rate of zero.
            self._groups.add(group)
            for status in get_args(Status):
                self.posts.labels(*group, status)
            for counter in (
                self.flagged,
                self.above_threshold,
                self.marked,
                self.dimorphic,
                self.incomplete,
            ):
                counter.labels(*group)
        return group

    def _track(self, name: str, source: str) -> tuple[str, str]:
        # Tracks may come and go for months, and a series stays until the process ends.
        if name not in self._tracks and len(self._tracks) >= 2 * MOST_TRACKS:
            name = OTHER
        if source not in (sources := self._tracks.setdefault(name, set())):
            sources.add(source)
            for sentiment in SENTIMENTS:
                self.track_posts.labels(name, source, sentiment)
            for kind in get_args(Kind):
                self.track_xphemisms.labels(name, source, kind)
        return name, source

    def _open_topic(self, source: str, community: str, topic: str) -> None:
        if (source, community, topic) not in self._topics:
            self._topics.add((source, community, topic))
            for kind in get_args(Kind):
                self.xphemisms.labels(source, community, topic, kind)

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(name, help, labels, namespace="deadpan", registry=self.registry)

    def _gauge(self, name: str, help: str, *labels: str) -> Gauge:
        return Gauge(name, help, labels, namespace="deadpan", registry=self.registry)

    def _histogram(self, name: str, help: str, edges: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(
            name, help, labels, namespace="deadpan", registry=self.registry, buckets=edges
        )


class Metrics(VerdictMetrics):
    """Those, and how the service is doing. A process reports only on the roles that it has."""

    def __init__(self, watch: Iterable[str] = ()) -> None:
        super().__init__(watch)
        ProcessCollector(registry=self.registry)

        self.rejects = self._counter("rejects", "Records that could not be decoded.")
        self.notices = self._counter(
            "notices", "Records that are no post: delete, private, other.", "kind"
        )
        for kind in ("delete", PRIVATE, OTHER):
            self.notices.labels(kind)
        self.gaps = self._counter("gaps", "Stretches of input that were lost, or may be.", "kind")
        # A first gap shows as an increase only if its series stood at zero before.
        for kind in GAP_KINDS:
            self.gaps.labels(kind)
        self.repeats = self._counter("repeats", "Posts dropped because they had been seen.")
        self.untracked = self._counter("untracked_posts", "Posts that matched no track.")
        self.edits = self._counter("edits", "Posts replaced by a later version.")
        self.waiting = self._gauge("waiting_posts", "Replies that are waiting for a parent.")
        self.waits_expired = self._counter("waits_expired", "Replies that stopped waiting.")
        self.evicted = self._counter("state_evicted", "Turns evicted from thread state.")
        self.stored = self._counter("stored_verdicts", "Verdicts new to the database.")
        self.pruned = self._counter("pruned_verdicts", "Verdicts pruned from the database.")
        self.store_errors = self._counter("store_errors", "Writes put off: locked or disk full.")

        self._latency = self._histogram(
            "verdict_latency_seconds", "From arrival, or the end of a wait, to verdict.", _SECONDS
        )
        self.lag = self._gauge("lag_messages", "Kafka messages still to be handled.", "stage")
        self.lag_bytes = self._gauge("lag_bytes", "Bytes of followed files still to read.", "stage")
        self.lag_seconds = self._gauge(
            "lag_seconds", "How long the input in hand has been queued; 0 if caught up.", "stage"
        )
        self.progress = self._gauge(
            "last_progress_timestamp_seconds",
            "When a role last finished work, or found that there was none.",
            "role",
        )
        self.source_up = self._gauge("source_up", "1 while a live source is connected.", "input")
        self.disconnections = self._counter(
            "source_disconnections", "Connections to a live source that ended.", "input"
        )
        self.lookups = self._counter(
            "source_lookups", "Ancestors asked for: found, absent, failed.", "input", "outcome"
        )
        self.healthy = self._gauge("healthy", "1 while /healthz answers 200.")

        self._lexicon = self._gauge("lexicon_info", "The lexicon that tags posts.", "version")
        self.lexicon_revision = self._gauge(
            "lexicon_revision", "Changes made to the lexicon by review.", "role"
        )
        self.cycles = self._counter("discovery_cycles", "Discovery cycles: ok, failed.", "outcome")
        self.last_cycle = self._gauge(
            "discovery_last_success_timestamp_seconds",
            "When a cycle last succeeded; before the first, when the process started.",
            "role",
        )
        self.cycle_seconds = self._gauge(
            "discovery_duration_seconds", "How long the last cycle took.", "role"
        )
        self.cycle_interval = self._gauge(
            "discovery_interval_seconds", "The time between cycles.", "role"
        )
        self.candidates = self._gauge(
            "discovery_waiting_candidates", "Phrases in the review queue.", "role"
        )

        self.reader_calls = self._counter(
            "reader_calls", "Calls to the second reader: graded, or how they failed.", "outcome"
        )
        self.reader_flags = self._counter(
            "reader_flags", "What its grades did to flags: raised, cleared, kept.", "change"
        )
        self.reader_tokens = self._counter("reader_tokens", "Tokens, as its server counts them.")
        self.reader_waiting = self._gauge("reader_waiting_posts", "Posts that wait for a grade.")
        self.reader_budget = self._gauge("reader_budget_calls", "Calls left of the day's budget.")
        self.reader_failing = self._gauge("reader_failing", "1 while its latest call has failed.")

        self.notifications = self._counter("notifications", "Events that were told.", "topic")
        self.deliveries = self._counter(
            "notification_deliveries", "Attempts to deliver: sent, failed.", "address", "outcome"
        )
        self.notifications_waiting = self._gauge(
            "notifications_waiting", "Messages that an address has yet to take.", "address"
        )
        self.notifications_dropped = self._counter(
            "notifications_dropped", "Messages given up after a day of failures."
        )
        self.notifier_errors = self._counter(
            "notifier_errors", "Checks and deliveries put off by a fault, such as a full disk."
        )

    def observe_latency(self, seconds: float, posts: int) -> None:
        """Note that each of several posts took this long."""
        for _ in range(posts):
            self._latency.observe(max(0.0, seconds))

    def set_lexicon(self, version: str) -> None:
        """Name the lexicon in use, in place of the one before."""
        self._lexicon.clear()
        self._lexicon.labels(version).set(1)
