"""The spool, and what `publish` makes of it."""

import os
import time
from pathlib import Path
from threading import Event, Thread

import pytest

from deadpan.errors import DeadpanError
from deadpan.records import Gap, Notice, Post, Reject
from deadpan.settings.reading import Reading
from deadpan.streams.forwarding import Forwarder
from deadpan.streams.pipeline.limits import RejectRun
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.outbox import own_outbox
from deadpan.streams.sources.pipes import Pipe
from deadpan.streams.sources.spool import Spool
from tests.daemon.harness import as_bytes
from tests.sources.follower import plain

RECORDS = [Post("1", "Fine."), Reject("broken", "x:2", b"{\xff"), Notice("delete", erases="1")]


def reopened(folder, bookmarks=None):
    spool = Spool(folder / "spool")
    return spool, spool.resume(bookmarks or {})


def test_a_batch_comes_again_until_its_bookmark_is_stored(tmp_path):
    gap = Gap("expired", "feed", "Gone.", 5.0)
    reopened(tmp_path)[0].put([*RECORDS, gap], {"cursor": b"7"})
    for _ in range(2):
        spool, bookmarks = reopened(tmp_path)
        arrivals = spool.take(0)
        assert (arrivals.records, arrivals.gaps, bookmarks) == (RECORDS, [gap], {"cursor": b"7"})

    spool, _ = reopened(tmp_path, arrivals.bookmarks)
    assert not list(tmp_path.iterdir())
    spool.put(RECORDS[:1])
    assert reopened(tmp_path, arrivals.bookmarks)[0].take(0).records == RECORDS[:1]


def test_a_damaged_spool_is_a_gap(tmp_path):
    spool, _ = reopened(tmp_path)
    spool.put(RECORDS[:1])
    spool.put(RECORDS[1:])
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    arrivals = reopened(tmp_path)[0].take(0)
    assert (arrivals.records, [gap.kind for gap in arrivals.gaps]) == (RECORDS[:1], ["spool"])


def test_batches_are_bounded_by_bytes(tmp_path):
    spool, _ = reopened(tmp_path)
    spool.put([Post(str(n), "a" * 199_000) for n in range(7)])
    assert [len(spool.take(0).records) for _ in range(4)] == [3, 3, 1, 0]


class Broker:
    def __init__(self, on_flush=lambda: None):
        self.queued, self.safe, self._on_flush = [], [], on_flush

    def send(self, record):
        self.queued.append(record)

    def flush(self):
        if self.queued:
            self._on_flush()
        self.safe += self.queued
        self.queued = []


def forward(broker, feeders, folder, stop=None):
    account = Account(on_reject=broker.send)
    Forwarder(broker, account, broker.send, None, stop or Event()).run(feeders, folder)
    return [int(each.id) if isinstance(each, Post) else type(each) for each in broker.safe]


@pytest.fixture
def fifo(tmp_path):
    """A named pipe whose writer stays open, with 3,000 posts and half of another on their way."""
    path, done = tmp_path / "fifo", Event()
    os.mkfifo(path)

    def write():
        with path.open("wb") as pipe:
            pipe.write(b"\n".join(map(as_bytes, plain(*range(3001))))[:-20])
            pipe.flush()
            done.wait()

    Thread(target=write, daemon=True).start()
    yield Pipe(path, Reading())
    done.set()


def test_a_publisher_that_is_stopped_sends_all_that_was_written(fifo, tmp_path):
    stop = Event()
    assert forward(Broker(stop.set), [fifo], tmp_path / "out", stop) == [*range(3000), Reject]
    assert not list(tmp_path.glob("out/*/spool.0*"))


def test_what_a_broker_did_not_take_is_sent_by_the_next_publisher(fifo, tmp_path):
    def fail():
        raise DeadpanError("The broker is away.")

    # Another publisher has the first outbox for now.
    with own_outbox(tmp_path / "out"), pytest.raises(DeadpanError, match="away"):
        forward(Broker(fail), [fifo], tmp_path / "out")
    assert forward(Broker(), [], tmp_path / "out") == [*range(3000), Reject]


def test_only_an_unbroken_run_of_rejects_stops_a_worker():
    post, reject, _ = RECORDS
    run = RejectRun(3)
    run.check([reject, reject, reject, post, reject])
    run.check([reject, Notice("limit")])
    with pytest.raises(DeadpanError, match="3 rejects in a row, the last at x:2: broken"):
        run.check([reject])
    RejectRun(0).check([reject] * 5000)


def test_a_table_in_a_pipe_is_passed_on_row_by_row(tmp_path):
    reading, writing = os.pipe()
    stop = Event()
    os.write(writing, b"id,text,date\n1,One thing,2024-03-15\n2,Another,2024-03-16\n3,Half a ro")
    pipe = Pipe(Path(f"/dev/fd/{reading}"), Reading())
    assert forward(Broker(stop.set), [pipe], tmp_path, stop) == [1, 2, Reject]
    os.close(reading)
    os.close(writing)


def test_a_batch_is_as_old_as_its_wait_or_as_that_of_a_writer_who_is_held_up(tmp_path, monkeypatch):
    monkeypatch.setattr("deadpan.streams.sources.spool.SPOOL_BYTES", 50_000)
    spool, _ = reopened(tmp_path)
    batch = RECORDS[:1] * 1000
    while not spool.full:
        spool.put(batch)
    writer = Thread(target=spool.wait_for_room)
    writer.start()
    writer.join(0.2)
    later = time.time()
    for _ in range(5):
        spool.put(batch)
        assert spool.take(0).at < later
        spool.acknowledge()
    while spool:
        spool.take(0)
        spool.acknowledge()
    writer.join()
    spool.put(batch)
    assert spool.take(0).at > later
