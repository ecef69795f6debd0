"""Tracks in the daemon's loop and in a replay, which must agree."""

import csv
from itertools import permutations

import pytest

from deadpan.errors import DeadpanError
from deadpan.store import Store
from deadpan.tracks.matching import Tracks
from deadpan.tracks.tracking import TrackFile, Tracking
from tests.pipeline.interfaces import forget_threads, on_disk, run_daemon, stored

FLAGS = ('acme=acme OR "road runner"', "lifts=lift -jobs")
REMOVAL = {"id": "p", "deleted": True}


def post(id, text, **more):
    return {"id": id, "text": text, "created_at": "2023-11-14T12:00:00Z", **more}


def edit(id, text, minute):
    return post(id, text, edited_at=f"2023-11-14T12:{minute:02}:00Z")


THREAD = [
    post("g", "The parcel is late."),
    post("p", "They blame the marzipan.", parent_id="g", author="bo"),
    post("r", "Oh good, Acme's lift again.", parent_id="p"),
]


@pytest.fixture(params=["daemon", "replay"])
def feed(request, tmp_path, save, replay):
    """Takes in batches, and returns the database."""
    database = tmp_path / "data" / "verdicts.db"

    def feed(*batches):
        if request.param == "daemon":
            database.parent.mkdir(exist_ok=True)
            run_daemon(database, *batches, tracks=Tracks.from_flags(FLAGS))
        else:
            payloads = [each for batch in batches for each in batch]
            replay(save(*payloads), "--db", database, *(f"--track={flag}" for flag in FLAGS))
        return database

    return feed


def test_only_matching_posts_get_verdicts_and_the_rest_are_context(feed):
    database = feed(THREAD[::-1])
    (verdict,) = stored(database)
    assert (verdict["id"], verdict["tracks"]) == ("r", ["acme", "lifts"])
    assert verdict["context"] == {"ids": ["g", "p"], "complete": True}
    with Store.open(database) as store:
        assert store.texts([("unknown", "p")]) == {("unknown", "p"): "They blame the marzipan."}


@pytest.mark.parametrize(
    "change",
    [REMOVAL, {"author": "bo", "deleted": True}, post("p", "[deleted]"), edit("p", "Sorry.", 1)],
)
def test_the_text_of_context_goes_when_it_is_removed_or_edited(feed, change):
    assert b"marzipan" in on_disk(feed(THREAD).parent)
    assert b"marzipan" not in on_disk(feed([change]).parent)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("last", ["No brand at all.", "The lift, I mean."])
def test_the_latest_version_decides_in_any_order(feed, order, last):
    versions = [post("e", "Acme marzipan."), edit("e", "Just marzipan.", 1), edit("e", last, 2)]
    database = feed(*([versions[n]] for n in order))
    expected = [(last, ["lifts"])] if "lift" in last else []
    assert [(each["text"], each["tracks"]) for each in stored(database)] == expected
    with Store.open(database) as store:
        totals = "SELECT track, sum(posts) FROM track_counts WHERE width = 5 GROUP BY track"
        assert store.query(totals) == [("lifts", 1)] * len(expected)
        assert len(store.query("SELECT * FROM tracked")) == len(expected)


def test_an_edit_that_stops_matching_withdraws_a_verdict_of_an_earlier_run(feed):
    database = feed([post("e", "Acme marzipan.")])
    if b"state_turns" in on_disk(database.parent):
        forget_threads(database)
    assert stored(feed([edit("e", "Nothing.", 1)])) == []
    assert b"marzipan" not in on_disk(database.parent)


def test_a_replay_accounts_for_the_rest_and_writes_tracks(save, replay, tmp_path, monkeypatch):
    monkeypatch.setenv("DEADPAN_TRACK", "; ".join(FLAGS))
    result = replay(save(*THREAD), "-o", tmp_path / "out.csv")
    assert result.account["filtered"] == 2
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["tracks"] for row in csv.DictReader(file)] == ["acme; lifts"]


@pytest.mark.parametrize("again", [(), ("--resume",)])
def test_a_second_replay_adds_its_tracks(save, replay, tmp_path, again):
    posts, database = save(*THREAD), tmp_path / "verdicts.db"
    replay(posts, "--db", database, "--track", "lifts=lift")
    replay(posts, "--db", database, "--track", "acme=acme OR parcel", *again)
    found = {each["id"]: each["tracks"] for each in stored(database)}
    assert found == {"g": ["acme"], "r": ["acme", "lifts"]}


def test_flags_and_the_page_share_the_tracks_across_restarts(tmp_path):
    def start(*flags, shared=False):
        tracking = Tracking(Tracks.from_flags(flags))
        tracking.start(TrackFile(tmp_path / "tracks.json"), shared=shared)
        return tracking

    assert start().x_rules() is None
    tracking = start("a=one", "b=two")
    tracking.change("a", "uno", was="one")
    tracking.change("c", "three", was=None)
    for name, query, was in (("a", "eins", "one"), ("c", "drei", None), ("d", "(", None)):
        with pytest.raises(DeadpanError):
            tracking.change(name, query, was)
    assert start("a=one", "b=two").tracks.queries == {"a": "uno", "b": "two", "c": "three"}
    assert start(shared=True).tracks.queries == {"a": "uno", "b": "two", "c": "three"}
    assert start("a=ein").tracks.queries == {"a": "ein", "c": "three"}
    tracking = start()
    tracking.change("c", None, was="three")
    assert (tracking.tracks.queries, tracking.x_rules()) == ({}, {})
