"""Kinds of input that break tools like this one, each through `deadpan replay`."""

import bz2
import gzip
import itertools
import lzma
import random

import pytest

from deadpan.store import Store
from deadpan.streams.pipeline import limits
from deadpan.streams.pipeline.linking import eviction
from deadpan.streams.sources.opening import zstd
from tests.formats.samples import (
    T0,
    comment,
    deletion,
    lines,
    listing,
    plain,
    sky_event,
    submission,
    thing,
    tweet,
    tweet2,
)


@pytest.fixture
def verdicts(replay, save):
    return lambda *records: replay(save(*records)).verdicts


@pytest.fixture
def verdict(verdicts):
    return lambda text: verdicts(comment("c1", text))["t1_c1"]


def tags(verdict):
    return [verdict["text"][tag["start"] : tag["end"]] for tag in verdict["xphemisms"]]


def test_large_zstd_window(replay, save):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    raw = compressor.compress(lines(comment("c1"))) + compressor.flush()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(raw)
    assert list(replay(save(raw)).verdicts) == ["t1_c1"]


@pytest.mark.parametrize(
    "compress", [zstd.compress, gzip.compress, lzma.compress, lambda raw: bz2.compress(raw, 1)]
)
def test_cut_off_download(replay, save, compress):
    rng = random.Random(0)
    raw = compress(lines(*(comment(f"c{n}", pad=rng.randbytes(4000).hex()) for n in range(80))))
    result = replay(save(raw[: len(raw) // 2]), status=1)
    assert 10 < len(result.verdicts) < 80
    assert "is incomplete" in result.stderr


def test_timestamp_types(verdicts):
    times = [T0, float(T0), str(T0), f"{T0}.0", T0 * 1000, "2023-11-14T22:13:20Z"]
    found = verdicts(*(comment(f"c{number}", at=at) for number, at in enumerate(times)))
    assert [each["created_at"] for each in found.values()] == ["2023-11-14T22:13:20Z"] * 6


def test_files_in_any_order(replay, save):
    reply = {"id": "c1", "parent_id": "t3_p1", "link_id": "t3_p1", "created_utc": 20, "body": "Yay"}
    post = {"id": "p1", "created_utc": 10, "title": "No ferry today", "selftext": ""}
    files = [save(comment("c2", parent="t1_c1", at=30)), save(reply), save(post)]
    for order in itertools.permutations(files):
        assert [each["context"]["ids"] for each in replay(*order).verdicts.values()] == [
            [],
            ["t3_p1"],
            ["t3_p1", "t1_c1"],
        ]


@pytest.mark.parametrize("replied_at", [11, 10, 9], ids=["later", "same second", "skewed clock"])
def test_ids_out_of_order(verdicts, replied_at):
    found = verdicts(plain("a01", parent="zz9", at=replied_at), plain("zz9", at=10))
    assert list(found) == ["zz9", "a01"]
    assert found["a01"]["context"] == {"ids": ["zz9"], "complete": True}


@pytest.mark.parametrize("body", ["[removed]", "[deleted]", "[ Removed by Reddit ]"])
def test_removed_text(verdicts, body):
    found = verdicts(submission(), comment("c1", body), comment("c2", parent="t1_c1"))
    assert (found["t1_c1"]["status"], found["t1_c1"]["sarcasm"]) == ("deleted", None)
    assert found["t1_c2"]["status"] == "scored"
    assert found["t1_c2"]["context"] == {"ids": ["t3_p1"], "complete": False}


def test_quoting_and_entities(verdict):
    escaped = verdict("&gt; my aunt passed away\n\nR&amp;D says so")
    assert escaped == verdict("> my aunt passed away\n\nR&D says so")
    assert tags(escaped) == []
    assert tags(verdict("R&amp;D says my aunt passed away")) == ["passed away"]
    assert verdict("See x.org/?a=1&copy=2&lt=3")["text"] == "See x.org/?a=1&copy=2&lt=3"


def test_clipped_tweets(verdicts):
    whole = "The whole of it is here"
    found = verdicts(
        tweet(1, "The whole…", extended_tweet={"full_text": whole}),
        tweet(2, "The whole…", full_text=whole),
        {"data": tweet2(3, "The whole…", note_tweet={"text": whole})},
        {"id": "4", "text": "The whole…", "full_text": whole},
    )
    assert [each["text"] for each in found.values()] == [whole] * 4


def test_retweets(verdicts):
    found = verdicts(
        tweet(1, retweeted_status=tweet(9)),
        tweet2(2, referenced_tweets=[{"type": "retweeted", "id": "9"}]),
        {"tweet": tweet(3, "RT @b: The bus came early")},
        tweet(4, "So true RT @b: The bus came early"),
        tweet2(5, referenced_tweets=[{"type": "quoted", "id": "9"}]),
    )
    assert [each["status"] for each in found.values()] == ["repost"] * 3 + ["scored"] * 2


def test_notices(replay, save):
    result = replay(
        save(
            deletion(1),
            {"limit": {"track": 5}},
            {"scrub_geo": {"user_id": 7}},
            {"id": "2", "action": "delete", "reason": "protected"},
            {"data": {"delete": {"tweet": {"id": "3"}, "event_at": "2023-11-14T22:13:20Z"}}},
            {"errors": [{"title": "operational-disconnect"}]},
            {"meta": {"result_count": 0}},
            listing(thing("more", {"count": 2, "children": ["x", "y"]})),
            sky_event(collection="app.bsky.feed.like"),
            {"did": "did:plc:ana", "kind": "identity", "identity": {}},
        )
    )
    assert (result.verdicts, result.account["notices"], result.account["rejected"]) == ({}, 10, 0)


@pytest.mark.parametrize("order", ["post first", "notice first", "notice in a later run"])
def test_a_delete_notice_erases_the_stored_text(replay, save, tmp_path, order):
    records = [tweet(1, "My secret is marmalade"), deletion(1)]
    db, output = tmp_path / "out.db", tmp_path / "out.jsonl"
    if order == "notice in a later run":
        replay(save(records.pop(0)), "--db", db)
    replay(save(*records[:: -1 if order == "notice first" else 1]), "--db", db, "-o", output)
    with Store.open(db) as store:
        assert store.query("SELECT id, text FROM verdicts") == [("1", "")]
    assert not any(b"marmalade" in path.read_bytes() for path in tmp_path.glob("out.*"))


@pytest.mark.parametrize("text", ["what a day \ud83d", "x\0y is fine", "\udc00\0\ud800 okay then"])
def test_lone_surrogates_and_nul(replay, save, tmp_path, text):
    path = save(comment("c1", text, author=text, subreddit=text), comment("c2", parent="t1_c1"))
    found = replay(path, "--db", tmp_path / "out.db", "-o", "-").verdicts
    assert [each["status"] for each in found.values()] == ["scored", "scored"]
    assert found["t1_c2"]["context"]["ids"] == ["t1_c1"]
    with Store.open(tmp_path / "out.db") as store:
        assert store.texts([("reddit", "t1_c1")])["reddit", "t1_c1"] == found["t1_c1"]["text"]


@pytest.mark.parametrize(
    "raw",
    [
        b'id,text\n1,"good\nmorning"\n',
        b'id,text\r\n1,"good\r\nmorning"\r\n',
        b"id,referenced_tweets.replied_to.id,text\n1,,good\\nmorning\n",
    ],
)
def test_line_breaks_in_csv(verdicts, raw):
    assert [each["text"] for each in verdicts(raw).values()] == ["good\nmorning"]


def test_long_ids_in_a_sparse_column_link(verdicts):
    found = verdicts(b"id,parent_id,text\n1500000000000000001,,Rain\n2,1500000000000000001,Joy\n")
    assert found["2"]["context"]["ids"] == ["1500000000000000001"]


@pytest.mark.parametrize("rounded", ["1.5E+18", "1,5E+18", "1.5e+18", "1500000000000000000.0"])
def test_rounded_ids(replay, save, rounded):
    raw = "id;parent_id;text\n@;;It rains\n@;;It pours\n@;@;What joy\n7;@;Such fun\n"
    result = replay(save(raw.replace("@", rounded).encode()))
    found = list(result.verdicts.values())
    assert [(each["status"], each["context"]["ids"]) for each in found] == [("scored", [])] * 4
    assert [each["context"]["complete"] for each in found] == [True, True, False, False]
    assert len({each["thread_id"] for each in found}) == 4
    assert "rounded" in result.stderr


def test_missing_or_own_parent(verdicts):
    found = verdicts(plain("a", parent="absent"), plain("b", parent="b"))
    assert [(each["status"], each["context"]["ids"]) for each in found.values()] == [
        ("scored", [])
    ] * 2
    assert not found["a"]["context"]["complete"]


def test_time_from_the_future(verdicts, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_RECORDS", 1)
    monkeypatch.setattr(eviction, "SAMPLE", 1)
    found = verdicts(
        plain("a", at=T0),
        plain("far", parent="a", at="2099-01-01"),
        plain("farther", at="2099-06-01"),
        plain("b", parent="a", at=T0 + 1),
        plain("c", parent="far", at=T0 + 2),
    )
    assert found["b"]["context"]["ids"] == ["a"]
    assert found["c"]["context"]["ids"] == ["a", "far"]


def test_repeats(replay, save):
    things = [thing("t1", comment(f"c{number}", at=T0 - number)) for number in range(10)]
    result = replay(save(*(listing(*things[start : start + 6]) for start in (4, 2, 0))))
    assert (len(result.verdicts), result.account["repeats"]) == (10, 8)


def test_long_post(verdicts):
    filler = "word " * 3000
    found = verdicts(plain("a", filler), plain("b", filler + "she passed away /s", "a"))["b"]
    assert found["sarcasm"]["marker"]
    assert tags(found) == ["passed away"]


def test_marker_inside_words(verdicts):
    texts = ["Ask on r/space", "It does 3 m/s now", "See https://x.org/s", "Bring your friend/s"]
    found = verdicts(*(plain(n, text) for n, text in enumerate([*texts, "Great plan /s"])))
    assert [each["sarcasm"]["marker"] for each in found.values()] == [False] * 4 + [True]


@pytest.mark.parametrize("unit", ["🙃", "😍 ", "!", "#a", ":)", "&amp;", "> ", "/s "])
def test_floods(verdicts, unit):
    found = verdicts(plain("a", "so good " + unit * 10_000), plain("b", parent="a"))
    assert [each["status"] for each in found.values()] == ["scored", "scored"]


def test_hashtag_words(verdict):
    assert verdict("The flight. #BestDayEver")["polarity"]["literal"] > 0
    assert verdict("The flight. #WorstDayEver")["polarity"]["literal"] < 0


def test_short_english(verdicts):
    short = ["ya ok lol", "nah bro", "lmao", "omg same"]
    german = "Der Zug ist heute schon wieder nicht gekommen und niemand sagt uns warum."
    found = verdicts(*(tweet(n, text, lang="tl") for n, text in enumerate(short, 1)))
    assert {each["status"] for each in found.values()} == {"scored"}
    assert verdicts(plain("a", german))["a"]["status"] == "unsupported_language"


def test_word_without_the_meaning(verdict):
    assert tags(verdict("Let go of the handle")) == []
    assert tags(verdict("Twenty workers were let go")) == ["let go"]


def test_a_warning_of_conflicting_texts_names_the_first_id(replay, save):
    posts = [comment(name, text) for name in ("c1", "c2") for text in ("One thing.", "Another.")]
    assert "id t1_c1 and 1 more: a repeated id has a different text" in replay(save(*posts)).stderr
