import gzip
import os
import time

import pytest

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.sources.live import open_source
from tests.daemon.harness import PATIENCE, append, as_bytes


def plain(*numbers):
    return [{"id": str(n), "text": f"Post number {n}.", "created_utc": 1000 + n} for n in numbers]


class Follower:
    def __init__(self, *paths, follow=True):
        self.paths, self.follow, self.bookmarks = paths, follow, {}
        self.restart()

    def restart(self):
        self.source = open_source(self.paths, Reading(), follow=self.follow)
        self.source.resume(dict(self.bookmarks))

    def take(self, count=None):
        """The next ids, or all that come before the end. What is no post is None."""
        found, deadline = [], time.monotonic() + PATIENCE
        while not self.source.ended if count is None else len(found) < count:
            assert time.monotonic() < deadline, found
            found += self.glance(1000 if count is None else count - len(found))
        return found

    def glance(self, most=1000):
        arrivals = self.source.take(most, 0.05)
        self.bookmarks |= arrivals.bookmarks
        return [int(each.id) if isinstance(each, Post) else None for each in arrivals.records]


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


@pytest.mark.parametrize("how", ["renamed", "copied and truncated"])
@pytest.mark.parametrize("running", [True, False])
def test_rotation_loses_nothing(path, how, running):
    append(path, plain(1))
    follower = Follower(path)
    assert follower.take(1) == [1]
    append(path, plain(2))
    rotated = path.with_name("feed.jsonl.1")
    if how == "renamed":
        path.rename(rotated)
    else:
        rotated.write_bytes(path.read_bytes())
        path.write_bytes(b"")
    append(path, plain(3, 4, 5))
    if not running:
        follower.restart()
    assert follower.take(4) == [2, 3, 4, 5]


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
