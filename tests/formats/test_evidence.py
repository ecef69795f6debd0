"""Columns that may hold dates or parents: used if plain, named if unclear, and else left alone."""

import random

import pytest

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.sources.arrivals import read_arrivals
from tests.formats.samples import T0, followed, posts_in

UNCLEAR = {
    "two dates": (
        "id,text,first,second\n1,Hi,2023-11-14,2021-01-05\n",
        "first or second may hold the time",
        "time",
    ),
    "a number like a time": (f"id,text,zeit\n1,Hi,{T0}\n", "zeit may hold the time", "time"),
    "long ids": (
        "id,text,bezug\n7000001,Hi,\n7000002,Yes,7000001\n",
        "bezug may hold the id of the post replied to",
        "parent",
    ),
    "short ids": ("id,text,bezug\n1,Hi,\n2,Yes,1\n3,No,2\n", "bezug may hold the id", "parent"),
    "shared ids": (
        "id,author,text\np1,ana,Hi\np1,ben,Yes\np1,cy,No\n",
        "different authors have the same id",
        "id",
    ),
}


@pytest.mark.parametrize("name", UNCLEAR)
def test_an_unclear_column_is_named_before_anything_is_scored(replay, save, name):
    table, message, role = UNCLEAR[name]
    path = save(table.encode())
    result = replay(path, status=1)
    assert message in result.stderr
    assert f'--{role}-column ""' in result.stderr
    assert not result.verdicts
    assert len(replay(path, f"--{role}-column", "").verdicts) == table.count("\n") - 1


def test_the_advice_can_be_followed(save):
    path = save(b"nr,text,bezug\n7000001,Hi,\n7000002,Yes,7000001\n")
    with pytest.raises(DeadpanError, match=r'--id-column "nr".*--parent-column "bezug"'):
        posts_in(path)
    posts = posts_in(path, reading=Reading(id_column="nr", parent_column="bezug"))
    assert [post.parent_id for post in posts] == [None, "7000001"]


@pytest.mark.parametrize("seed", range(20))
def test_amounts_grades_and_other_times_are_left_alone(save, seed):
    rng = random.Random(seed)
    columns = {
        "likes": lambda: rng.choice(["", 1, 2, 3]),
        "replies": lambda: rng.choice(["", 1, 2]),
        "grade": lambda: rng.randint(1, 3),
        "response_category": lambda: rng.randint(1, 2),
        "followers": lambda: T0 + rng.randrange(999),
        "owner_id": lambda: T0 + rng.randrange(999),
        "user_created": lambda: "2011-03-04",
        "scraped_at": lambda: "2024-01-02 10:00",
        "conversation_key": lambda: T0 * 10**9 + rng.randrange(999),
        "version": lambda: "1.2.3",
        "parent_whitelist_status": lambda: "all_ads",
        "note": lambda: rng.choice(["", "May 5", "2023"]),
    }
    rows = [
        ",".join(map(str, (number, "Hi", *(cell() for cell in columns.values()))))
        for number in range(1, rng.randint(3, 40))
    ]
    posts = posts_in(save("\n".join([",".join(("id", "text", *columns)), *rows]).encode()))
    assert {(post.created, post.parent_id, post.thread_id) for post in posts} == {(None,) * 3}


@pytest.mark.parametrize(
    "table",
    [
        ",id,text\n0,1,Hi\n1,2,Yes\n2,3,No\n",
        "id,text,gilded\n1,Hi,0\n2,Yes,1\n3,No,2\n",
        ",text,mood\n1,Hi,\n2,Yes,1\n3,No,2\n",
        "word,text,opposite\nyes,Hi,no\nno,Yes,yes\n",
    ],
)
def test_row_numbers_and_words_that_coincide_are_no_parents(save, table):
    assert {post.parent_id for post in posts_in(save(table.encode()))} == {None}


def test_parents_outside_the_file_are_known_by_their_columns_name(save):
    [post] = posts_in(save(b"id,text,answer_to\n7000002,Yes,7000001\n"))
    assert post.parent_id == "7000001"


def test_a_replys_own_id_is_not_its_parent(save):
    [post] = posts_in(save(b"id,text,reply_id\n7000002,Yes,7000003\n"))
    assert post.parent_id is None


def test_a_parent_is_kept_though_an_author_has_the_same_number(save):
    [post] = posts_in(save(b"id,text,parent,author\n8,Yes,7,7\n"))
    assert post.parent_id == "7"


def test_a_parent_that_is_given_by_its_text_or_its_author(save):
    [post] = posts_in(save(b"id,text,in_response_to\n1,Yes,Is the ferry off again\n"))
    assert post.embedded[0].text == "Is the ferry off again"
    posts = posts_in(save(b"id,text,parent_user_name\n1,Hi,\n2,Yes,ana\n"))
    assert [post.reply for post in posts] == [False, True]


def test_ids_that_start_again_in_each_thread(save):
    rows = [
        f"{thread},{n},{n - 1 or ''},u{thread}{n},Post {thread}{n}"
        for thread in "ab"
        for n in (1, 2)
    ]
    posts = posts_in(save("\n".join(["thread_id,id,parent_id,author,text", *rows]).encode()))
    assert {post.id: post.parent_id for post in posts} == {
        "a/1": None,
        "a/2": "a/1",
        "b/1": None,
        "b/2": "b/1",
    }


def test_a_flag_must_name_a_key_that_json_has(save):
    with pytest.raises(DeadpanError, match="no column when, which --time-column names"):
        posts_in(save({"id": "1", "text": "Hi"}), reading=Reading(time_column="when"))


def test_a_resumed_file_keeps_what_its_first_rows_showed(save):
    path = save(
        b"id,text,answer_to,sent\n1,Hi,,2023-11-14\n2,Yes,1,2023-11-15\n3,No,2,2023-11-16\n"
    )
    items = list(read_arrivals(path))
    assert items[2][0][0].parent_id == "2"
    assert list(followed(path, start=items[1][1])) == items[2:]


@pytest.mark.parametrize(
    ("cell", "zone"),
    [
        ("2023-11-15 06:13:20 CST", "Asia/Shanghai"),
        ("Tue Nov 14 16:13:20 CST 2023", "America/Chicago"),
        ("2023-11-15 03:43:20 IST", "+0530"),
    ],
)
def test_a_zone_with_several_meanings_is_asked_for(save, cell, zone):
    path = save(f"id,text,date\n1,Hi,{cell}\n".encode())
    with pytest.raises(DeadpanError, match="--time-zone"):
        posts_in(path)
    assert posts_in(path, reading=Reading(time_zone=zone))[0].created == T0


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("date", "2023-11-14 23:13:20"),
        ("date", "45244.9675926"),
        ("date", "2023-11-14T22:13:20Z"),
        ("date", "Nov 14 2023 · 10:13:20 PM UTC"),
        ("date", "Wed Nov 15 2023 00:13:20 GMT+0200 (Eastern European Standard Time)"),
        ("created_utc", "2023-11-14 22:13:20"),
    ],
)
def test_the_given_zone_is_only_for_times_that_state_none(save, name, cell):
    path = save(f"id,text,{name}\n1,Hi,{cell}\n".encode())
    assert posts_in(path, reading=Reading(time_zone="Europe/Paris"))[0].created == T0


def test_an_unknown_zone(save):
    with pytest.raises(DeadpanError, match="no time zone named Mars/Base"):
        posts_in(save(b"id,text\n1,Hi\n"), reading=Reading(time_zone="Mars/Base"))
