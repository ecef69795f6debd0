"""What the daemon without a broker says of its lag, while it has a batch in hand."""

import time
from contextlib import closing
from threading import Event

import pytest

from deadpan.engine import Engine
from deadpan.metrics import Metrics
from deadpan.records import Post
from deadpan.settings.daemon import Daemon
from deadpan.settings.reading import Reading
from deadpan.settings.scoring import Scoring
from deadpan.streams.embedded import Embedded
from deadpan.streams.pipeline.health import RoleHealth
from deadpan.streams.pipeline.intake import Intake
from deadpan.streams.pipeline.limits import BATCH_BYTES
from deadpan.streams.pipeline.scoring import Judge
from deadpan.streams.pipeline.storing import Storage
from deadpan.streams.sources.inputs import open_source
from deadpan.streams.sources.spool import Spool
from tests.daemon.harness import append


def readings(folder, metric, files=()):
    """A metric's value at each batch, as the spool and these files are worked off."""
    metrics, stop, values = Metrics(), Event(), []

    def note(verdicts):
        if verdicts:
            values.append(metrics.registry.get_sample_value(metric, {"stage": "intake"}))

    folder.mkdir(exist_ok=True)
    health = RoleHealth("worker", metrics, 60)
    storage = Storage(folder / "verdicts.db", 0, metrics, health, stop)
    with storage.store, closing(Judge(Engine.load(Scoring(model="fast")), folder)) as judge:
        daemon = Embedded(Daemon(), storage, Intake(b"key", metrics), judge, metrics, health, note)
        daemon.run(open_source(files, Reading(), Spool(folder / "spool"), follow=False), stop)
    return values


def test_the_lag_falls_as_a_spool_is_worked_off(tmp_path, monkeypatch):
    spool, now = Spool(tmp_path / "spool"), time.time()
    for age in (3000, 2000, 1000):
        with monkeypatch.context() as earlier:
            earlier.setattr(time, "time", lambda age=age: now - age)
            spool.put([Post(str(age), "x" * BATCH_BYTES, status="bot")])
    assert readings(tmp_path, "deadpan_lag_seconds") == pytest.approx([3000, 2000, 1000], abs=100)


def test_a_file_that_came_all_at_once_ages_while_its_unread_bytes_fall(tmp_path, monkeypatch):
    monkeypatch.setattr("deadpan.streams.embedded.BATCH_RECORDS", 10)
    feed = tmp_path / "feed.jsonl"
    append(feed, [{"id": str(n), "text": "Fine.", "padding": "x" * 150_000} for n in range(30)])
    first, second, last = readings(tmp_path / "a", "deadpan_lag_bytes", [feed])
    assert feed.stat().st_size > first > second > last == 0
    ages = readings(tmp_path / "b", "deadpan_lag_seconds", [feed])
    assert ages == sorted(ages)
