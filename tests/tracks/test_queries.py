import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.links import url_of
from deadpan.records import Post
from deadpan.tracks.matching import MOST_TRACKS, Tracks
from deadpan.tracks.parsing import parse
from deadpan.tracks.query import Subject
from deadpan.tracks.words import fold


def matches(query, text, **fields):
    return Tracks({"t": query}).wants(Post("1", text, **fields))


@pytest.mark.parametrize(
    ("query", "matching", "others"),
    [
        (
            "acme",
            ["ACME!", "@acme", "#Acme", "acme's", "acme’s", "www.acme.com/a", "Acme™", "我爱acme"],
            ["acmes", "macme", "acme2", "a cme", ""],
        ),
        ("nestlé", ["NESTLE", "Nestle\u0301", "𝐍𝐞𝐬𝐭𝐥𝐞", "nes\u00adtle"], ["nestled"]),
        ('"road runner"', ["Road\n runner", "road-runner's"], ["runner road", "a road, a runner"]),
        ("“road runner”", ["road runner"], ["runner road"]),
        ("road runner", ["runner on the road"], ["road"]),
        ("a b OR c", ["a b", "c"], ["a", "b"]),
        ("a AND (b OR c)", ["a b", "c a"], ["a", "b c"]),
        ('a -b -"c d" NOT e', ["a", "a d c"], ["a b", "a c d", "a e"]),
        ("a -(b c)", ["a b", "a c"], ["a b c"]),
        ("@acme OR #beep OR $ACM", ["hi @Acme.bsky.social", "#beep", "$acm"], ["acme beep acm"]),
        ("c++ OR at&t OR acme.com", ["C++20", "AT&T", "acme.com/x"], ["c", "at t", "acme com"]),
        ("coca-cola", ["Coca Cola", "coca-cola"], ["cola"]),
        ("🙃 OR 东京", ["fine🙃", "在东京了"], ["🙂", "京东"]),
        ("カート OR カス OR パン", ["カートに", "パンを"], ["カード", "ガス", "ハン", "バン"]),
        ("मत OR भारत OR पानी", ["मत करो", "भारत।", "पानी है"], ["कीमत", "भारतीय", "पानीपत"]),
        ("มา OR น้ำ", ["เขามาแล้ว", "น้ำท่วม"], ["ม้า"]),
        ('"or" "from:me"', ["or from:me"], ["or"]),
    ],
)
def test_what_matches(query, matching, others):
    assert [text for text in matching + others if matches(query, text)] == matching


def test_fields():
    assert matches("community:r/Pets", "", community="pets")
    assert matches('fur -community:"big cats" source:X', "fur", source="twitter")
    assert not matches('fur -community:"big cats"', "fur", community="Big Cats")


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("acme", "NAME=QUERY"),
        ("=acme", "cannot name a track"),
        ("<b>=acme", "cannot name a track"),
        ("a=", "empty"),
        ('a=""', "empty"),
        ('a="road runner', "never closed"),
        ("a=(b OR c", "never closed"),
        ("a=b)", "never opened"),
        ("a=b OR", "missing at the end"),
        ("a=OR b", "missing before OR"),
        ("a=b ()", "missing before \\)"),
        ("a=b - c", "directly before"),
        ("a=-b", "only leaves posts out"),
        ("a=b OR -c", "only leaves posts out"),
        ("a=b or c", "in capitals"),
        ("a=b, c", "not a comma"),
        ("a=b,c", "not a comma"),
        ("a=苹果，华为", "not a comma"),
        ("a=b + c", "leave out the sign"),
        ("a=b | c", "not a comma"),
        ("a=acm*", "no wildcards"),
        ("a='road runner'", "double quotes"),
        ("a=b –jobs", "plain -"),
        ("a=from:acme", "no from: filter"),
        ("a=community: pets", "directly after"),
        ("a=" + "(" * 500, "deep"),
        ("a=" + "b " * 2000, "2,000 characters"),
        ("a=b\udcff", "cannot be printed"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_mistake_is_explained(flag, advice):
    with pytest.raises(DeadpanError, match=advice):
        Tracks.from_flags([flag])


def test_names_are_distinct_and_bounded():
    with pytest.raises(DeadpanError, match="Two tracks"):
        Tracks.from_flags(["a=b", "a=c"])
    with pytest.raises(DeadpanError, match="at most"):
        Tracks({f"t{n}": "a" for n in range(MOST_TRACKS + 1)})


PIECES = st.sampled_from([*'ab c-()"#é🙃:東', " OR ", " ", "community:", "NOT "])


@given(st.lists(st.lists(PIECES, max_size=8).map("".join), min_size=30, max_size=30))
def test_the_index_of_words_misses_no_match(strings):
    for typed in strings:
        try:
            query = parse(typed)
        except DeadpanError:
            continue
        for text in strings:
            assert matches(typed, text) == query.matches(Subject(fold(text), None, "unknown"))


def test_tracks_become_rules_for_x():
    queries = {
        "plain": 'acme OR "road runner"',
        "negated": "acme -(jobs OR #ad) at&t",
        "partly": "acme -community:pets OR community:cars",
        "elsewhere": "acme source:bluesky",
    }
    assert Tracks(queries).x_rules == {
        "plain": '(acme OR "road runner")',
        "negated": '(acme (-jobs -#ad) "at&t")',
        "partly": "acme",
    }


@pytest.mark.parametrize(
    ("post", "url"),
    [
        (("twitter", "1724500000000000001", ""), "https://x.com/i/status/1724500000000000001"),
        (("reddit", "t3_abcd1", "t3_abcd1"), "https://www.reddit.com/comments/abcd1/"),
        (("reddit", "t1_k3x9", "t3_abcd1"), "https://www.reddit.com/comments/abcd1/_/k3x9/"),
        (
            ("bluesky", "at://did:plc:abc/app.bsky.feed.post/3k", ""),
            "https://bsky.app/profile/did:plc:abc/post/3k",
        ),
        (
            ("mastodon", "7", "7", ["https://toot.example/users/ana/statuses/11"]),
            "https://toot.example/web/statuses/11",
        ),
        (("mastodon", "7", "7", ["http://toot.example/users/ana/statuses/11"]), None),
        (("mastodon", "7", "7", ["https://toot.example/@ana/11"]), None),
        (("mastodon", "javascript:alert(1)//https://a.example/notes/1", ""), None),
        (("bluesky", "at://did:plc:abc/app.bsky.feed.post/../../x", ""), None),
        (("reddit", "t1_k3x9", "t1_k3x9"), None),
        (("twitter", "0", "0"), None),
        (("forum", "1724500000000000001", ""), None),
    ],
)
def test_links_name_no_author(post, url):
    assert url_of(*post) == url
