"""Every way of rotating a followed file delivers each post, or reports a gap."""

import bz2
import gzip
import lzma
import os
import random
import time
from hashlib import sha256
from itertools import count, islice

import msgspec
import pytest

from deadpan.streams.sources import places
from tests.daemon.harness import append, as_bytes
from tests.sources.follower import Follower, plain

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture(autouse=True)
def quick_rotations(monkeypatch):
    monkeypatch.setattr(places, "_ROTATION_SECONDS", 0.05)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.touch()
    return path


def rotate(path, copy=False, pack=None):
    """As logrotate does."""
    older = [(int(p.name.split(".")[2]), p) for p in path.parent.glob(f"{path.name}.*")]
    for number, each in sorted(older, reverse=True):
        each.rename(each.with_name(each.name.replace(f".{number}", f".{number + 1}")))
    rotated = path.with_name(f"{path.name}.1")
    if copy:
        rotated.write_bytes(path.read_bytes())
    else:
        path.rename(rotated)
    path.write_bytes(b"")
    if pack:
        rotated.with_name(rotated.name + pack).write_bytes(PACKERS[pack](rotated.read_bytes()))
        rotated.unlink()


def expect(follower, *numbers):
    assert sorted(follower.take(len(numbers)) + follower.settle()) == sorted(numbers)
    assert follower.gaps == []


@pytest.mark.parametrize("fate", ["stays", "is compressed", "is moved away", "is deleted"])
def test_a_writer_may_keep_its_old_handle(path, fate):
    follower = Follower(path)
    with path.open("ab", buffering=0) as writer:
        writer.write(as_bytes(plain(1)[0]) + b"\n")
        expect(follower, 1)
        rotate(path, pack=".gz" if fate == "is compressed" else None)
        if fate == "is moved away":
            (path.parent / "old").mkdir()
            path.with_name("feed.jsonl.1").rename(path.parent / "old" / "gone")
        elif fate == "is deleted":
            path.with_name("feed.jsonl.1").unlink()
        append(path, plain(2))
        expect(follower, 2)
        writer.write(as_bytes(plain(3)[0]) + b"\n")
        expect(follower, 3)


@pytest.mark.parametrize("pack", [None, *PACKERS])
@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("begun", [False, True])
def test_several_rotations_while_stopped(path, begun, copy, pack):
    append(path, plain(*range(100 * begun)))
    follower = Follower(path)
    expect(follower, *range(100 * begun))
    follower.source.stop()
    for first in (100, 200, 300):
        append(path, plain(*range(first, first + 100)))
        rotate(path, copy, pack)
    append(path, plain(400))
    follower.restart()
    expect(follower, *range(100, 401))


@pytest.mark.parametrize("folder", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_any_run_of_writes_rotations_and_restarts_delivers_all(path, seed, folder):
    rng, numbers, written, found = random.Random(seed), count(), set(), set()
    follower = Follower(path.parent if folder else path)
    follower.glance()
    for _ in range(40):
        match rng.choice(["write", "write", "rotate", "glance", "restart"]):
            case "write":
                more = list(islice(numbers, rng.choice([1, 5, 60])))
                append(path, plain(*more))
                written.update(more)
            case "rotate":
                rotate(path, rng.random() < 0.5, rng.choice([None, None, ".gz"]))
            case "glance":
                found.update(follower.glance(rng.choice([3, 1000])))
            case "restart":
                follower.restart()
    found.update(follower.take(len(written - found)))
    found.update(follower.settle())
    assert found == written
    assert follower.gaps == []


@pytest.mark.parametrize("copy", [False, True])
def test_an_empty_file_is_filled_and_rotated_between_two_polls(path, copy):
    follower = Follower(path)
    assert follower.glance() == []
    append(path, plain(1, 2))
    rotate(path, copy)
    append(path, plain(3))
    expect(follower, 1, 2, 3)


def test_a_file_is_truncated_and_refilled_while_it_is_being_read(path):
    append(path, plain(*range(10_000)))
    follower = Follower(path)
    assert follower.take(10) == list(range(10))
    rotate(path, copy=True)
    append(path, plain(*range(10_000, 21_000)))
    assert set(follower.until(lambda: len(follower.bookmarks) == 2) + follower.settle()) == set(
        range(10, 21_000)
    )
    assert follower.gaps == []


@pytest.mark.parametrize(
    "name", ["feed.jsonl-2024010{}", "feed.{}.jsonl", "feed-2024-01-0{}T10.jsonl", "feed-{}.jsonl"]
)
def test_other_tools_names_for_rotations(path, name):
    append(path, plain(1))
    follower = Follower(path)
    expect(follower, 1)
    follower.source.stop()
    for number in (2, 3):
        append(path, plain(number))
        path.rename(path.with_name(name.format(number)))
    append(path, plain(4))
    follower.restart()
    expect(follower, 2, 3, 4)


def test_earlier_rotations_and_other_feeds_were_not_asked_for(path):
    append(path, plain(1))
    rotate(path)
    append(path, plain(2))
    follower = Follower(path)
    expect(follower, 2)
    follower.source.stop()
    append(path.with_name("feed-2.jsonl"), plain(98))
    append(path.with_name("feedback.jsonl"), plain(99))
    history = path.with_name("feed.jsonl.1")
    path.with_name("feed.jsonl.1.gz").write_bytes(gzip.compress(history.read_bytes()))
    history.unlink()
    append(path, plain(3))
    rotate(path)
    follower.restart()
    expect(follower, 3)


def test_tables_with_one_long_header_are_told_apart(tmp_path):
    path = tmp_path / "feed.csv"
    header = "".join(f"column{n}," for n in range(200)) + "id,text\n"
    path.write_text(header + "," * 200 + "1,One thing\n")
    follower = Follower(path)
    expect(follower, 1)
    rotate(path, copy=True)
    path.write_text(header + "," * 200 + "2,Two thing\n" + "," * 200 + "3,A third\n")
    expect(follower, 2, 3)


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("how", ["truncated", "rotated"])
def test_a_file_that_is_gone_without_a_copy_is_one_gap(path, how, follow):
    append(path, plain(1))
    follower = Follower(path, follow=follow)
    assert follower.take(1) == [1]
    follower.source.stop()
    append(path, plain(2))
    new = path.with_name("new") if how == "rotated" else path
    new.write_bytes(as_bytes(plain(3)[0]) + b"\n")
    new.rename(path)
    follower.restart()
    assert follower.until(lambda: follower.gaps) + follower.settle() == [3]
    follower.restart()
    follower.settle()
    ((kind, name),) = [(gap.kind, gap.input) for gap in follower.gaps]
    assert (kind, name) == (how, str(path))


def test_old_rotations_expire_without_a_gap_or_a_trace(path):
    follower = Follower(path)
    follower.glance()
    for number in range(3):
        append(path, plain(number))
        rotate(path)
        expect(follower, number)
    follower.source.stop()
    for old in path.parent.glob("feed.jsonl.*"):
        old.unlink()
    follower.restart()
    follower.until(lambda: len(follower.bookmarks) == 1)
    assert follower.gaps == []


def test_the_half_line_that_ends_a_rotated_file_becomes_a_reject(path):
    append(path, plain(1))
    follower = Follower(path)
    expect(follower, 1)
    with path.open("ab") as file:
        file.write(b'{"id": "2", "te')
    rotate(path)
    assert follower.settle() == []
    os.utime(path.with_name("feed.jsonl.1"), (0, time.time() - 400))
    assert follower.take(1) == [None]


def test_a_bookmark_of_format_1_is_resumed(path):
    append(path, plain(1))
    rotate(path)
    os.utime(path.with_name("feed.jsonl.1"), (0, 1000))
    append(path, plain(2))
    read = path.read_bytes()
    mark = {"position": {"offset": len(read), "line": 2}, "size": len(read), "finished": True}
    bookmarks = {str(path): msgspec.msgpack.encode(mark | {"head": sha256(read).digest()})}
    append(path, plain(3))
    rotate(path)
    append(path, plain(4))
    expect(Follower(path, bookmarks=bookmarks), 3, 4)


def test_an_empty_file_that_is_filled_and_moved_away_while_stopped_is_a_gap(path):
    follower = Follower(path)
    follower.glance()
    follower.source.stop()
    append(path, plain(1))
    (path.parent / "old").mkdir()
    path.rename(path.parent / "old" / "gone")
    path.touch()
    follower.restart()
    assert follower.until(lambda: follower.gaps) == []
