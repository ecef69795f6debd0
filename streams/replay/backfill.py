"""Replayed history as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`.

The daemon's own catalogue does the counting, and is read at regular steps of the posts' own time,
as Prometheus would have scraped it.
"""

import math
import sqlite3
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack
from msgspec.structs import replace
from prometheus_client import Metric
from prometheus_client.openmetrics.exposition import generate_latest

from deadpan.metrics import VerdictMetrics
from deadpan.records import Verdict, format_time

#: The dashboard's windows, each with a step in seconds that puts two samples or more in it.
_STEPS = {60: "5m", 120: "5m", 300: "15m", 1200: "1h", 7200: "6h", 28800: "1d", 86400: "7d"}
#: The finest step is taken that gives a series no more samples than this.
_MOST_SAMPLES = 10_000
#: Flat samples on each side of a busy stretch keep Prometheus from extrapolating its slope.
_MARGIN_STEPS = 30
#: Blocks that overlap the last three hours can cost a running Prometheus its newest samples.
_TOO_RECENT = 3 * 3600

#: A sample's name and its labels.
_Series = tuple[str, tuple[tuple[str, str], ...]]


class History:
    """Keeps verdicts in a scratch database until they can be counted in time order."""

    def __init__(self, scratch: sqlite3.Connection, metrics: VerdictMetrics) -> None:
        self._scratch = scratch
        self._metrics = metrics
        self._latest = int(time.time()) - _TOO_RECENT
        self._added = 0
        scratch.execute("CREATE TABLE history (time INT, verdict BLOB)")
        scratch.execute("CREATE TABLE changes (series, step, value, PRIMARY KEY (series, step))")

    def add(self, verdicts: Iterable[Verdict]) -> None:
        """Take in a batch, in any order."""
        for verdict in verdicts:
            self._added += 1
            if verdict.created_at is not None:
                created = int(datetime.fromisoformat(verdict.created_at).timestamp())
                row = (created, msgpack.encode(replace(verdict, text="")))
                self._scratch.execute("INSERT INTO history VALUES (?, ?)", row)

    def write(self, path: Path, step: int | None = None) -> str:
        """Write the file, and say what is in it."""
        self._scratch.execute("CREATE INDEX history_by_time ON history (time)")
        step = step or next((each for each in _STEPS if self._fits(each)), max(_STEPS))
        steps = list(self._steps(step))
        series, counted = self._count(step)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for family in _flattened(self._metrics.registry.collect() if steps else ()):
                file.writelines(self._lines(family, series, steps, step, path.stem))
            file.write(b"# EOF\n")

        told = f"{path} has the metrics of {counted} posts"
        if steps:
            window = next((name for each, name in _STEPS.items() if each >= step), "7d")
            told += (
                f", from {format_time(steps[0] * step)} to {format_time(steps[-1] * step)}, every "
                f"{step} s. Set the dashboard's window to {window} or more"
            )
            if window != "5m":
                told += "; the recording rules need --step 120"
        if counted < self._added:
            told += f". Left out as undated, before 1970 or too recent: {self._added - counted}"
        return told + "."

    def _fits(self, step: int) -> bool:
        return all(number < _MOST_SAMPLES for number, _ in enumerate(self._steps(step)))

    def _steps(self, step: int) -> Iterator[int]:
        """The steps to sample. A post belongs to the first step after it."""
        query = (
            "SELECT DISTINCT time / ? + 1 FROM history WHERE time >= 0 AND time < ? ORDER BY time"
        )
        last = self._latest // step
        following = 0
        for (busy,) in self._scratch.execute(query, (step, last * step)):
            end = min(busy + _MARGIN_STEPS, last) + 1
            yield from range(max(following, busy - _MARGIN_STEPS), end)
            following = end

    def _count(self, step: int) -> tuple[dict[_Series, int], int]:
        """Note each series' value whenever it changes. Returns their numbers, and the posts'."""
        series: dict[_Series, int] = {}
        values: dict[int, float] = {}
        counted = 0
        decode = msgpack.Decoder(Verdict).decode
        query = (
            "SELECT time / ? + 1, verdict FROM history WHERE time >= 0 AND time < ? ORDER BY time"
        )
        rows = self._scratch.execute(query, (step, self._latest // step * step))
        for at, group in groupby(rows, key=itemgetter(0)):
            while batch := [decode(verdict) for _, verdict in islice(group, 1000)]:
                self._metrics.count(batch)
                counted += len(batch)
            for family in self._metrics.registry.collect():
                for sample in family.samples:
                    key = (sample.name, tuple(sample.labels.items()))
                    number = series.setdefault(key, len(series))
                    if values.get(number, 0) != sample.value:
                        values[number] = sample.value
                        # A gauge holds from the very start.
                        row = (number, -1 if family.type == "gauge" else at, sample.value)
                        self._scratch.execute("INSERT INTO changes VALUES (?, ?, ?)", row)
        return series, counted

    def _lines(
        self, family: Metric, series: dict[_Series, int], steps: list[int], step: int, name: str
    ) -> Iterator[bytes]:
        """A family as OpenMetrics orders it: each series in turn, through all its times."""
        # A name of its own keeps one replay's counters apart from another's and the daemon's.
        target = {"job": "deadpan-replay", "instance": name}
        spelt = Metric(family.name, family.documentation, family.type)
        for sample in family.samples:
            spelt.add_sample(sample.name, {**sample.labels, **target}, 0)
        lines = generate_latest(_Only(spelt)).splitlines()  # type: ignore[no-untyped-call]
        yield from (line + b"\n" for line in lines[:-1] if line.startswith(b"#"))
        names = (line.rpartition(b" ")[0] for line in lines if not line.startswith(b"#"))
        for sample, spelling in zip(family.samples, names, strict=True):
            values = self._values(series[sample.name, tuple(sample.labels.items())], steps)
            for at, value in zip(steps, values, strict=True):
                yield b"%s %s %d\n" % (spelling, value, at * step)

    def _values(self, series: int, steps: list[int]) -> Iterator[bytes]:
        """Every series starts from zero, so that its first posts count as an increase."""
        query = "SELECT step, value FROM changes WHERE series = ? ORDER BY step"
        changes = self._scratch.execute(query, (series,))
        spelt = b"0"
        when, value = changes.fetchone() or (math.inf, 0)
        for at in steps:
            if when <= at:
                spelt = repr(value).removesuffix(".0").encode()
                when, value = changes.fetchone() or (math.inf, 0)
            yield spelt


class _Only(NamedTuple):
    """A collector of one family."""

    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


def _flattened(families: Iterable[Metric]) -> Iterator[Metric]:
    """A histogram goes as its plain series, which is all that Prometheus stores of it.

    prometheus-client's own parser misreads a histogram that has more than one time.
    """
    for family in families:
        if family.type != "histogram":
            yield family
            continue
        for name in dict.fromkeys(sample.name for sample in family.samples):
            plain = Metric(name, family.documentation, "unknown")
            plain.samples = [sample for sample in family.samples if sample.name == name]
            yield plain
