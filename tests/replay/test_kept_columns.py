import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import deadpan
from deadpan.cli import cli
from deadpan.settings.reading import Reading
from deadpan.streams.formats import decode_message
from deadpan.streams.formats.kept import column_titles, having_columns
from deadpan.streams.kafka import wire
from tests.formats.samples import (
    comment,
    lines,
    listing,
    plain,
    posts_in,
    submission,
    thing,
    toot,
    tweet,
    tweet2,
)
from tests.pipeline.interfaces import on_disk, stored


def kept(path, *names):
    return [post.columns for post in posts_in(path, reading=Reading(keep_column=names))]


@pytest.mark.parametrize(
    ("content", "name", "value"),
    [
        (comment("a", score=-3), "score", -3),
        (listing(thing("t1", comment("a", ups=4))), "ups", 4),
        (tweet("1", favorite_count=9), "Favorite Count", 9),
        ({"data": [tweet2("1", public_metrics={"likes": 2})]}, "public_metrics.likes", 2),
        (toot(tags=[{"name": "snow"}]), "tags[0].name", "snow"),
        (toot(tags=[{"name": "snow"}]), "tags.0.name", "snow"),
        (toot(tags=[{"name": "snow"}]), "tags", '[{"name":"snow"}]'),
        (plain("1", place=None), "place.name", None),
        (plain("1", list_id=1700000000000000013), "list_id", "1700000000000000013"),
        (b'{"id":"1","text":"Hello","ratio":NaN}\n', "ratio", None),
        (b'{"id":"1","text":"Hello","flair":"a\\u0000\\ud800"}\n', "flair", "a \ufffd"),
        (b"id;text;Up Votes\r\n1;Hello;007\r\n", "up_votes", "007"),
        (b"id,text,stats.likes\n1,Hello,5\n", "stats.likes", "5"),
        (b"id,text,stats\n1,Hello,\"{'likes': 5, 'x': None}\"\n", "stats.likes", 5),
        (b"id,text,likes\n1,Hello\n", "likes", None),
    ],
)
def test_a_value_is_found_in_any_format(save, content, name, value):
    assert kept(save(content), name) == [{name: value}]


def test_parquet(tmp_path):
    rows = [{"id": "1", "text": "Hello", "stats": {"likes": 5}}]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "posts.parquet")
    assert kept(tmp_path / "posts.parquet", "stats.likes") == [{"stats.likes": 5}]


def test_they_travel_through_kafka(save):
    (post,) = posts_in(save(comment("a", score=3)), reading=Reading(keep_column="score"))
    assert decode_message(wire.published(post).value, "topic") == [post]


def test_a_mistyped_name_stops_everything_before_it_starts(replay, save, tmp_path):
    path = save(tweet2("1", public_metrics={"like_count": 2}))
    result = replay(path, "--keep-column", "like_count", "-o", tmp_path / "out.csv", status=1)
    assert "Did you mean public_metrics.like_count?" in result.stderr
    assert not (tmp_path / "out.csv").exists()
    command = ["run", str(path), "--keep-column", "liks", "--data-dir", str(tmp_path / "data")]
    assert "no column liks" in CliRunner().invoke(cli, command).stderr
    assert replay(path, "--keep-column", "geo?").verdicts["1"]["columns"] == {}


def test_a_pipe_is_checked_by_its_first_posts():
    endless = (decode_message(lines(plain(str(n))), "") for n in range(10**9))
    with pytest.raises(deadpan.DeadpanError, match="no column score"):
        list(having_columns(endless, ["score"], "standard input"))


def test_a_column_that_one_file_has_is_enough(replay, save):
    files = save(comment("a")), save(submission(num_comments=1))
    verdicts = replay(*files, "--keep-column", "num_comments").verdicts
    assert [each["columns"] for each in verdicts.values()] == [{"num_comments": 1}, {}]


def test_csv_output_has_them_under_titles_of_their_own(replay, save, tmp_path):
    path, out = save(b"id,text,score,note\n1,Hello,-3,=A1\n"), tmp_path / "out.csv"
    flags = ("--keep-column", "score", "--keep-column", "note", "-o", out)
    replay(path, *flags)
    assert replay(path, *flags, "--resume").account["resumed"] == 1
    (row,) = csv.DictReader(io.StringIO(out.read_text(encoding="utf-8-sig")))
    assert (row["input_score"], row["note"]) == ("-3", "'=A1")


def test_titles_are_distinct_and_need_no_quotes():
    titles = column_titles(["a.b", "a b", "ID", "_x", "2", "?"], ["id"])
    assert list(titles.values()) == ["a_b", "input_a_b", "input_ID", "x", "input_2", "input_"]


@pytest.mark.parametrize("again", [(), ("--resume",)])
def test_a_later_replay_fills_them_in_and_erasure_reaches_them(replay, save, tmp_path, again):
    db = tmp_path / "kept" / "v.db"
    posts = [comment(f"c{n}", f"Words {n:03} here", flair=f"flair {n:03} " * 9) for n in range(200)]
    path = save(*posts)
    replay(path, "--db", db, "--keep-column", "subreddit")
    replay(path, "--db", db, "--keep-column", "flair", *again)
    assert stored(db)[0]["columns"] == {"subreddit": "trains", "flair": posts[0]["flair"]}

    replay(save({"author": "ana", "source": "reddit", "deleted": True}), "--db", db)
    replay(path, "--db", db, "--keep-column", "body")
    assert [each["columns"] for each in stored(db)] == [{}] * 200
    assert b"flair " not in on_disk(db.parent)
    assert b"Words " not in on_disk(db.parent)
