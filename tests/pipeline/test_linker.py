import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from deadpan.context import link
from deadpan.errors import DeadpanError
from deadpan.identity import references_of
from deadpan.records import Notice, Post, Turn
from deadpan.settings.daemon import Daemon
from deadpan.streams.pipeline.linking import sweep
from deadpan.streams.pipeline.linking.eviction import DAY, SAMPLE
from deadpan.streams.pipeline.linking.linker import BACKLOG_PATIENCE, Linker
from deadpan.streams.pipeline.linking.state import ENTRY, FORMAT, SWEEP, VERSION

NOW = 1_800_000_000
START = 1_600_000_000
HOUR = 3600


class Memory(dict):
    def scan(self, prefix):
        return [value for key, value in sorted(self.items()) if key.startswith(prefix)]


class Stream:
    """Drives a linker as the daemons do."""

    def __init__(self, **settings):
        self.state, self.settings = Memory(), Daemon(**settings)
        self.out, self.erased, self.repeats = [], [], 0
        self.restart()

    def restart(self):
        self.linker = Linker(self.state, self.settings)

    def commit(self, step, changes_kept=None):
        self.out += step.conversations
        self.erased += [notice.erases for notice in step.notices]
        self.repeats += len(step.repeats)
        for key, value in list(step.changes.items())[:changes_kept]:
            self.state.pop(key, None) if value is None else self.state.update({key: value})

    def send(self, *records):
        self.commit(self.linker.link(records, NOW))
        while self.linker.has_more:
            self.commit(self.linker.link((), NOW))

    def wait(self, seconds, behind=False):
        self.commit(
            self.linker.tick(seconds, waited=seconds / BACKLOG_PATIENCE if behind else seconds)
        )
        self.send()

    def contexts(self):
        return {
            each.post.id: ([t.id for t in (each.grandparent, each.parent) if t], each.complete)
            for each in self.out
        }

    def keeps(self, post_id):
        return any(key.endswith(b"\0" + post_id.encode()) for key in self.state if key[:1] == ENTRY)

    def pass_days(self, first, last, source="reddit"):
        for day in range(first, last + 1):
            self.send(*(post(f"{source}{day}.{n}", None, day, source) for n in range(SAMPLE)))
            self.wait(2 * HOUR)


def post(post_id, parent=None, day=0, source="reddit", **fields):
    created = None if day is None else START + day * DAY
    return Post(post_id, f"text of {post_id}", source, parent, created=created, **fields)


@st.composite
def forests(draw):
    """Posts in an order that has parents first, and the same again in disorder."""
    posts = []
    for number in range(draw(st.integers(1, 25))):
        parent = draw(st.sampled_from([None, "absent", *(each.id for each in posts)]))
        posts.append(post(str(number), parent, day=number * draw(st.sampled_from([0, 1]))))
    repeats = draw(st.lists(st.sampled_from(posts), max_size=10))
    return posts, draw(st.permutations(posts + repeats))


@given(forests(), st.integers(1, 10))
def test_any_order_and_any_repeats_give_the_conversations_of_a_replay(forest, size):
    posts, arrivals = forest
    stream = Stream()
    for start in range(0, len(arrivals), size):
        stream.send(*arrivals[start : start + size])
    stream.wait(31)
    stream.wait(31)

    assert sorted(stream.out, key=lambda each: int(each.post.id)) == link(posts, {}.get)[0]
    assert stream.repeats == len(arrivals) - len(posts)
    assert stream.linker.waiting == 0


@given(forests(), st.data())
def test_a_crash_anywhere_in_a_write_loses_nothing(forest, data):
    posts, arrivals = forest
    stream = Stream()
    for start in range(0, len(arrivals), 4):
        batch = arrivals[start : start + 4]
        step = stream.linker.link(batch, NOW)
        stream.commit(step, data.draw(st.integers(0, len(step.changes))))
        stream.restart()
        stream.send(*batch)
    stream.linker.flush()
    stream.send()

    expected = {each.post.id: each for each in link(posts, {}.get)[0]}
    assert {each.post.id for each in stream.out} == expected.keys()
    assert all(each == expected[each.post.id] for each in stream.out)


def test_a_wait_is_bounded():
    stream = Stream()
    stream.send(post("b", "a"))
    stream.wait(29)
    assert stream.out == []
    stream.wait(2)
    assert stream.contexts() == {"b": ([], False)}


def test_a_wait_is_longer_behind_a_backlog_but_still_bounded():
    stream = Stream()
    stream.send(post("b", "a"))
    stream.wait(290, behind=True)
    assert stream.out == []
    stream.wait(20, behind=True)
    assert len(stream.out) == 1


def test_a_reply_whose_parent_came_in_time_waits_with_it():
    stream = Stream()
    stream.send(post("c", "b"))
    stream.wait(25)
    stream.send(post("b", "a"))
    stream.wait(25)
    stream.send(post("a"))
    assert stream.contexts()["c"] == (["a", "b"], True)


def test_posts_that_are_their_own_ancestors_are_scored():
    stream = Stream()
    stream.send(post("self", "self"), post("a", "b"), post("b", "a"))
    assert stream.contexts() == {"self": ([], True)}
    stream.wait(31)
    stream.wait(31)
    assert stream.contexts().keys() == {"self", "a", "b"}


def test_the_oldest_give_up_when_too_many_wait():
    stream = Stream(max_waiting=2)
    stream.send(*(post(name, f"absent {name}") for name in "abc"))
    assert list(stream.contexts()) == ["a"]


def test_a_long_chain_in_reverse_is_released_in_batches():
    stream = Stream()
    stream.send(*(post(str(number), str(number - 1)) for number in range(5000, 0, -1)))
    step = stream.linker.link([post("0")], NOW)
    assert len(step.conversations) < 1000
    stream.commit(step)
    stream.send()
    assert stream.contexts()["5000"] == (["4998", "4999"], True)


def test_a_parent_in_the_payload_is_not_waited_for_but_its_own_parent_is():
    stream = Stream()
    stream.send(post("b", "a", embedded=(Turn("a", "a root"),)))
    stream.send(post("z", "y", embedded=(Turn("y", "a reply", "x"),)))
    assert list(stream.contexts()) == ["b"]
    stream.send(post("x"))
    assert stream.contexts()["z"] == (["x", "y"], True)
    assert [turn.id for turn in references_of(stream.out[-1]).turns] == ["y"]


@pytest.mark.parametrize("order", ["abX", "Xab", "aXb", "bXa", "baX", "Xba"])
def test_a_delete_notice_erases_text_whenever_it_comes(order):
    records = {"a": post("a"), "b": post("b", "a"), "X": Notice("delete", "reddit", "b")}
    stream = Stream()
    for name in order:
        stream.send(records[name])
    stream.send(records["b"], post("c", "b", embedded=(Turn("b", "text of b", "a"),)))

    assert stream.erased == ["b"]
    assert not any(b"text of b" in value for value in stream.state.values())
    assert len(stream.out) == 3
    assert stream.contexts()["c"] == (["a"], False)


def test_a_turn_is_kept_while_the_rule_needs_it_and_then_evicted():
    stream = Stream()
    stream.pass_days(0, 0)
    stream.send(post("a"))
    stream.pass_days(1, 7)
    stream.send(post("b", "a", day=7))
    assert stream.contexts()["b"] == (["a"], True)
    stream.restart()
    stream.pass_days(8, 9)
    assert not stream.keeps("a")
    assert stream.keeps("b")


def test_state_levels_off():
    stream = Stream()
    stream.pass_days(0, 19)
    size = len(stream.state)
    stream.pass_days(20, 59)
    assert len(stream.state) == size < 11 * SAMPLE


@pytest.mark.parametrize("day", [400, 29_000])
def test_an_odd_date_expires_nothing_and_holds_nothing_up(day):
    stream = Stream()
    stream.send(post("first and odd", day=day))
    stream.pass_days(0, 0)
    stream.send(post("odd", day=day), post("a"))
    stream.pass_days(1, 2)
    assert stream.keeps("a")
    stream.pass_days(3, 10)
    assert not stream.keeps("a")
    assert stream.keeps("odd")


def test_a_flood_from_the_future_expires_nothing():
    stream = Stream()
    stream.pass_days(0, 0)
    stream.pass_days(29_000, 29_002)
    assert stream.keeps("reddit0.0")


def test_each_source_has_its_own_clock():
    stream = Stream()
    stream.pass_days(0, 0)
    stream.pass_days(1000, 1012, "twitter")
    assert stream.keeps("reddit0.0")
    assert not stream.keeps("twitter1000.0")


def test_an_archive_is_not_evicted_as_it_joins_a_live_stream():
    stream = Stream()
    stream.pass_days(1000, 1001)
    stream.send(post("old"))
    stream.pass_days(1002, 1005)
    assert stream.keeps("old")


def test_a_backlog_read_at_speed_evicts_nothing_yet():
    stream = Stream()
    for day in range(30):
        stream.send(*(post(f"{day}.{n}", day=day) for n in range(SAMPLE)))
        stream.wait(1)
    assert stream.keeps("0.0")


def test_undated_posts_go_after_a_month_of_running():
    stream = Stream()
    stream.send(post("a", day=None), Notice("delete", "reddit", "never seen"))
    stream.wait(29 * DAY)
    assert stream.keeps("a")
    stream.wait(2 * DAY)
    assert not any(key.startswith(ENTRY) for key in stream.state)


def test_state_from_a_newer_release_is_refused():
    with pytest.raises(DeadpanError, match="newer Deadpan"):
        Linker(Memory({VERSION: b"%d" % (FORMAT + 1)}), Daemon())


def test_a_removed_authors_text_is_unusable_at_once_and_overwritten_across_a_restart(monkeypatch):
    monkeypatch.setattr(sweep, "_WORK_AT_ONCE", 1)
    stream = Stream()
    for number in range(10):
        stream.send(post(f"ana{number}", author="ana"), post(f"ben{number}", author="ben"))
    stream.send(Notice("account", "reddit", erases_author="ana"), post("reply", "ana9"))
    assert stream.contexts()["reply"] == ([], False)
    stream.wait(1)
    stream.restart()
    for _ in range(13):
        stream.wait(1)
    kept = b"".join(stream.state.values())
    assert (kept.count(b"text of ana"), kept.count(b"text of ben")) == (0, 10)
    assert not stream.state.scan(SWEEP)


@given(st.permutations(range(5)), st.data())
def test_a_crash_in_any_write_still_ends_with_the_latest_version(order, data):
    versions = [replace(post("b", "a"), text=f"v{n}", edited=n or None) for n in range(4)]
    stream = Stream()
    for record in (([*versions, post("a")])[place] for place in order):
        step = stream.linker.link([record], NOW)
        stream.commit(step, data.draw(st.integers(0, len(step.changes))))
        stream.restart()
        stream.send(record)
    stream.send(post("c", "b"))
    assert [each.post.text for each in stream.out if each.post.id == "b"][-1] == "v3"
    assert stream.out[-1].parent.text == "v3"
