import gzip
import os
import time

import pytest

from deadpan.errors import DeadpanError
from tests.daemon.harness import append, as_bytes
from tests.sources.follower import Follower, plain


def age(path):
    os.utime(path, (0, time.time() - 60))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "feed.jsonl"


def test_a_file_is_followed_from_empty_and_resumed_mid_way(path):
    path.touch()
    follower = Follower(path)
    assert follower.glance() == []
    append(path, [*plain(1, 2), b"{broken", *plain(3, 4)])
    assert follower.take(2) == [1, 2]
    follower.restart()
    assert follower.take(2) == [None, 3]
    follower.restart()
    append(path, plain(5))
    assert follower.take(2) == [4, 5]
    assert follower.glance() == []


@pytest.mark.parametrize("paused", [False, True])
def test_a_half_written_line_is_waited_for(path, paused):
    first, second = map(as_bytes, plain(1, 2))
    path.write_bytes(first + b"\n" + second[:20])
    if paused:
        age(path)
    follower = Follower(path)
    assert follower.take(1) == [1]
    assert follower.glance() == []
    append(path, [second[20:]])
    assert follower.take(1) == [2]


def test_a_last_line_needs_no_line_break(tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text("id,text\n1,One thing\n2,And another")
    age(path)
    assert Follower(path).take(2) == [1, 2]


@pytest.mark.parametrize("files", [2, 5, 100])
def test_files_are_merged_by_date_and_read_once(tmp_path, files):
    for first in range(files):
        lines = map(as_bytes, plain(*range(first, 300, files)))
        (tmp_path / f"{999 - first}.jsonl.gz").write_bytes(gzip.compress(b"\n".join(lines)))
    follower = Follower(tmp_path, follow=False)
    found = follower.take(50)
    follower.restart()
    found += follower.take()
    assert (found if files < 64 else sorted(found)) == list(range(300))
    follower.restart()
    assert follower.take() == []


def test_new_files_in_a_folder_are_taken_up(tmp_path):
    follower = Follower(tmp_path)
    assert follower.glance() == []
    (tmp_path / "notes.txt").write_text("Nothing but a note.\n")
    append(tmp_path / "a.jsonl", plain(1))
    assert follower.take(1) == [1]


def test_a_cut_off_download_is_reported_or_waited_for(tmp_path):
    path = tmp_path / "posts.jsonl.gz"
    whole = gzip.compress(b"".join(as_bytes(each) + b"\n" for each in plain(*range(3000))))
    path.write_bytes(whole[: len(whole) // 2])
    once, follower = Follower(path, follow=False), Follower(path)
    readable = once.take()
    assert len(readable) > 1000
    with pytest.raises(DeadpanError, match="incomplete"):
        once.source.raise_failure()

    found = follower.glance(5000)
    path.write_bytes(whole)
    assert found + follower.take(3000 - len(found)) == list(range(3000))


def test_a_named_file_that_holds_no_posts_is_an_error(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("Nothing but a note.\n")
    age(path)
    with pytest.raises(DeadpanError, match="recognised"):
        Follower(path).glance()
    with pytest.raises(DeadpanError, match="no file or folder"):
        Follower(tmp_path / "absent.jsonl")


def test_a_batch_is_bounded_by_bytes(path):
    append(path, [{"id": str(n), "text": "word " * 39_000} for n in range(12)])
    follower = Follower(path)
    assert follower.glance() == [0, 1, 2]
    assert follower.take(9) == list(range(3, 12))


def test_a_file_that_stays_damaged_is_one_gap(tmp_path):
    path = tmp_path / "posts.jsonl.gz"
    path.write_bytes(gzip.compress(b"\n".join(map(as_bytes, plain(*range(3000)))))[:-3000])
    age(path)
    follower = Follower(tmp_path)
    follower.settle()
    follower.restart()
    follower.settle()
    assert [(gap.kind, gap.input) for gap in follower.gaps] == [("unreadable", str(path))]


def test_a_file_that_cannot_be_reached_is_a_problem_until_it_can(path):
    append(path, plain(1))
    follower = Follower(path)
    assert follower.take(1) == [1]
    path.unlink()
    path.symlink_to(path)  # Unlike a file's mode, a loop stops root too.
    follower.until(follower.source.problems)
    assert str(path) in follower.source.problems()[0]
    path.unlink()
    append(path, plain(2))
    assert follower.take(1) == [2]
    assert follower.source.problems() == []
