import random
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.context import link
from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.pipeline import limits
from deadpan.streams.pipeline.linking import eviction
from deadpan.streams.replay import state, survey
from deadpan.streams.replay.filters import Filters
from deadpan.streams.replay.ordering import Timeline, read_ordered
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.scratch import scratch_database
from tests.formats.samples import conversations_in, deletion, lines, plain, posts_in, tweet

DAY = 86400


@st.composite
def forests(draw):
    """Posts whose times may be missing, equal, weeks apart, or earlier than their parents'."""
    times = st.none() | st.integers(0, 3) | st.integers(0, 30).map(lambda days: days * DAY)
    names = [str(name) for name in draw(st.permutations(range(draw(st.integers(1, 25)))))]
    return [
        plain(name, name, draw(st.sampled_from([None, "absent", *names[:number]])), draw(times))
        for number, name in enumerate(names)
    ]


@given(forests(), st.randoms(use_true_random=False), st.sampled_from([1, 3, 1000]), st.booleans())
def test_any_order_and_split_gives_the_true_context(records, rng, head, nearly_sorted):
    posts = [
        Post(r["id"], r["text"], parent_id=r["parent_id"], created=r["created_utc"])
        for r in records
    ]
    truth = {each.post.id: each for each in link(posts, lambda _: None)[0]}
    mixed = records + rng.choices(records, k=3)
    rng.shuffle(mixed)
    if nearly_sorted:
        mixed.sort(key=lambda record: record["created_utc"] or 0)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(survey, "SPOOLED_HEAD", head),
        patch.object(survey, "_CACHED_ENTRIES", 2),
        patch.object(limits, "BATCH_RECORDS", 2),
        patch.object(eviction, "SAMPLE", 1),
    ):
        for number in range(2):
            Path(folder, f"{number}.jsonl").write_bytes(lines(*mixed[number::2]))
        assert conversations_in(folder) == truth
        account = Account()
        assert len(posts_in(folder, account=account)) == len(records)
        assert account.repeats == 3


def test_the_order_of_files_and_lines_changes_nothing(save):
    records = [plain(f"p{number}", at=number // 3) for number in range(30)]
    shuffled = random.Random(0).sample(records, 30)
    posts = posts_in(save(*shuffled[:15]), save(*shuffled[15:]))
    assert posts == posts_in(save(*records))
    assert [post.id for post in posts] == [record["id"] for record in records]


def test_undated_posts_keep_their_order(save):
    assert [post.id for post in posts_in(save(*map(plain, "zam")))] == list("zam")


def test_posts_that_are_each_others_parents(save):
    path = save(plain("a", parent="b", at=1), plain("b", parent="a", at=2), plain("c", parent="a"))
    assert sorted(post.id for post in posts_in(path)) == list("abc")


def test_a_long_chain_in_reverse(save):
    chain = [plain(number, parent=number - 1) for number in range(3000)]
    assert [post.id for post in posts_in(save(*reversed(chain)))] == [str(n) for n in range(3000)]


def test_a_sorted_file_is_not_copied(save, monkeypatch):
    monkeypatch.setattr(survey, "SPOOLED_HEAD", 5)
    path = save(*(plain(number, at=0 if number == 50 else number) for number in range(100)))
    with scratch_database() as database:
        timeline = Timeline(database, {path: True}, Reading(), Account(), Filters())
        assert database.execute("SELECT count(*) FROM spool").fetchone() == (6,)
        assert len(list(timeline)) == 100


@pytest.mark.parametrize("stagger", [0, 7, -7, 100, -100])
def test_few_files_are_open_at_once(save, monkeypatch, stagger):
    monkeypatch.setattr(survey, "SPOOLED_HEAD", 2)
    files = [
        [plain(f"{file}-{n}", at=10_000 + file * stagger + n) for n in range(60)]
        for file in range(10)
    ]
    paths = dict.fromkeys((save(*records) for records in files), True)
    with scratch_database() as database:
        timeline = Timeline(database, paths, Reading(), Account(), Filters())
        idle = len(list(Path("/dev/fd").iterdir()))
        seen = [(post.created, len(list(Path("/dev/fd").iterdir()))) for post in timeline]
        (copied,) = database.execute("SELECT count(*) FROM spool").fetchone()
    assert [at for at, _ in seen] == sorted(each["created_utc"] for one in files for each in one)
    assert max(held for _, held in seen) - idle <= 4
    assert (copied == 20) == (abs(stagger) > 60)


def test_a_file_that_changes_between_passes_is_noticed(save, monkeypatch):
    monkeypatch.setattr(survey, "SPOOLED_HEAD", 5)
    path = save(*(plain(number, at=number) for number in range(20)))
    posts = read_ordered([path])
    next(posts)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(DeadpanError, match="changed while"):
        list(posts)


def test_a_deletion_hides_a_parent_only_from_later_replies(save):
    path = save(tweet(1), tweet(2, parent=1, second=21), deletion(1), tweet(3, parent=1, second=22))
    found = conversations_in(path)
    assert (found["2"].complete, found["3"].complete) == (True, False)


def test_data_sets_that_share_row_numbers_lose_nothing(save):
    account = Account()
    posts = posts_in(save(plain("0", "One")), save(plain("0", "Two")), account=account)
    assert [post.text for post in posts] == ["One", "Two"]
    assert posts[0].id == "0" != posts[1].id
    assert "suffix" in account.summary()


def test_scratch_state_is_the_same_whether_or_not_it_has_reached_its_table(monkeypatch):
    monkeypatch.setattr(state, "_HELD_BYTES", 2000)
    chance, expected = random.Random(0), {}
    with scratch_database() as database:
        scratch = state.ScratchState(database, "posts")
        for _ in range(500):
            key, asked = (b"k%d" % chance.randrange(40) for _ in range(2))
            expected[key] = chance.choice([None, chance.randbytes(8)])
            scratch.write({key: expected[key]})
            assert scratch.get(asked) == expected.get(asked)
        assert sorted(scratch.scan(b"k")) == sorted(filter(None, expected.values()))


@pytest.mark.parametrize("typed", ["r/college", "College"])
@pytest.mark.parametrize("stored", ["r/College", "college"])
def test_a_community_is_chosen_with_or_without_its_prefix(typed, stored):
    filters = Filters.of([typed], None, None, keep_deleted=False)
    assert filters.includes(Post("1", "Hi", community=stored))
    assert not filters.includes(Post("2", "Hi", community="r/nyc"))
