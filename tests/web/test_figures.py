import random
from collections import Counter
from datetime import datetime
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from deadpan.analysis.scope import EARLIEST, LATEST
from deadpan.models.rates import Calibration
from deadpan.models.stream_rates import Errors, Estimate, StreamRates
from deadpan.records import SENTIMENTS, Polarity, Xphemism, sentiment_of
from deadpan.store import Store
from deadpan.store.schema import WIDTHS
from deadpan.web import extent, listing
from deadpan.web.charts import Scale, Series, TimeAxis
from deadpan.web.overview import overview
from deadpan.web.periods import DAY, Window, pieces
from deadpan.web.posts import highlight, shown
from deadpan.web.queries import Queries
from deadpan.web.render import _environment
from deadpan.web.selection import SHOWS, Selection
from tests.store.samples import NOON, tag, verdict

CALIBRATION = Calibration(0.8, 0.5, 0.05, 400, 400)
TEXT = "let go canned fired passed away"
TAGS = [
    tag(TEXT, "let go"),
    tag(TEXT, "canned", kind="dysphemism"),
    tag(TEXT, "fired", kind="neutral"),
    tag(TEXT, "passed away", "death"),
]
TIMES = st.integers(EARLIEST, LATEST)


def figures(store, selection=None):
    selection, window = extent.resolve(store, selection or Selection(), now=2e9)
    if store.calibration("m1") is None:
        store.note_calibration("m1", CALIBRATION)
    queries = Queries(store, selection, window)
    return overview(queries, selection, window, 8), queries


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    chance = random.Random(0)
    verdicts = []
    for n in range(1200):
        scored = chance.random() < 0.9
        verdicts.append(
            verdict(
                str(n),
                TEXT,
                at=NOON + int(chance.random() ** 4 * 9 * DAY),
                score=chance.random(),
                marker=chance.random() < 0.1,
                source=chance.choice(["reddit", "twitter"]),
                community=chance.choice(["Office", "pets", None]),
                tags=[t for t in TAGS if scored and chance.random() < 0.15],
                status="scored" if scored else "bot",
            )
        )
        verdicts[-1] = replace(
            verdicts[-1],
            text=f"{TEXT} {chance.choice(['Acme', 'road runner', 'runner road', ''])}",
            tracks=[name for name in ("a", "b") if chance.random() < 0.6],
            polarity=Polarity(0, 0, 0, chance.choice([-0.4, 0, 0.7])) if scored else None,
        )
    with Store.open(tmp_path_factory.mktemp("mixed") / "v.db") as store:
        store.add(verdicts)
        yield store, verdicts


def sometimes(*values):
    return st.none() | st.sampled_from(values)


@given(
    track=sometimes("a"),
    sentiment=sometimes(*SENTIMENTS),
    q=sometimes('acme OR "road runner"'),
    few=st.sampled_from([1, 10_000]),
    source=sometimes("reddit"),
    community=sometimes("Office", "absent"),
    topic=sometimes("firing"),
    kind=sometimes("euphemism", "neutral"),
    phrase=sometimes("let go"),
    offset=st.integers(-1000, 2 * DAY),
    length=st.sampled_from([7, 500, 20_000, 300_000, 10**7]),
    show=st.sampled_from(list(SHOWS)),
)
def test_every_filter_agrees_with_counting_by_hand(mixed, offset, length, show, few, **facets):
    store, verdicts = mixed
    selection = Selection(start=NOON + offset, end=NOON + offset + length, show=show, **facets)
    found, queries = figures(store, selection)

    def matches(record, *names):
        return all(facets[name] in (None, getattr(record, name)) for name in names)

    def at(v):
        return datetime.fromisoformat(v.created_at).timestamp()

    def tags(v):
        return [t for t in v.xphemisms if matches(t, "topic", "kind", "phrase")]

    posts = [
        v
        for v in verdicts
        if v.sarcasm
        and found.window.start <= at(v) < found.window.end
        and matches(v, "source", "community")
        and facets["track"] in (None, *v.tracks)
        and (tags(v) or not selection.by_tag)
    ]

    def estimate(posts):
        positives = sum(v.sarcasm.score >= CALIBRATION.threshold for v in posts)
        return pytest.approx(CALIBRATION.estimate({"": positives}, len(posts))) if posts else None

    assert found.total.scored == sum(point.scored for point in found.points) == len(posts)
    assert found.total.flagged == sum(v.sarcasm.flagged for v in posts)
    assert found.sarcasm == estimate(posts)
    assert found.total.negative == sum(v.polarity.intended < 0 for v in posts)
    assert found.total.positive == sum(v.polarity.intended > 0 for v in posts)
    for track in found.tracks:
        assert track.sarcasm == estimate([v for v in posts if track.name in v.tracks])
    for point in found.points:
        assert point.sarcasm == estimate([v for v in posts if point.start <= at(v) < point.end])
    for community in found.communities:
        assert community.sarcasm == estimate([v for v in posts if v.community == community.name])
    assert found.kinds == Counter(t.kind for v in posts for t in tags(v))

    def listed(v):
        flagged, tagged = v.sarcasm.flagged, any(t.kind != "neutral" for t in tags(v))
        notable = selection.by_tag or flagged or tagged
        if facets["q"] and not v.text.endswith(("Acme", "road runner")):
            return False
        if facets["sentiment"] not in (None, sentiment_of(v.polarity.intended)):
            return False
        return {"all": True, "sarcasm": flagged, "xphemisms": tagged, "notable": notable}[show]

    newest = sorted(filter(listed, posts), key=lambda v: (at(v), int(v.id)), reverse=True)
    with patch.object(listing, "_FEW", few):
        places = listing.Listing(store, selection, found.window).newest(10, queries.busy)
    assert [store.at([seq])[seq] for _, seq in places] == newest[:10]


def test_names_are_found_as_people_type_them(mixed):
    typed = Selection(community="r/office", topic="Firing", phrase='"Let  Go"')
    selection, _ = extent.resolve(mixed[0], typed, now=2e9)
    assert (selection.community, selection.topic, selection.phrase) == (
        "Office",
        "firing",
        "let go",
    )


def test_each_model_is_corrected_by_its_own_error_rates(store):
    store.note_calibration("m1", Calibration(0.8, 0.5, 0.0, 400, 400))
    store.note_calibration("m2", Calibration(0.8, 1.0, 0.0, 400, 400))
    for model in ("m1", "m2"):
        store.add(verdict(f"{model}-{n}", score=0.9 * (n < 10), model=model) for n in range(100))
    assert figures(store)[0].sarcasm.rate == pytest.approx((0.2 + 0.1) / 2)


def test_a_flag_counts_as_its_source_has_it(store):
    streams = StreamRates(Errors(0.5, 0.5), {"reddit": Errors(0.6, 0.3)}, 0.05, 0.03, 12)
    store.note_calibration("m1", Calibration(0.8, 0.4, 0.2, 400, 400, streams=streams))
    store.add(
        verdict(f"{source}{n}", score=0.9 * (n < 100), source=source)
        for source in ("reddit", "twitter")
        for n in range(2000)
    )
    assert figures(store)[0].sarcasm.rate == pytest.approx((0.1 + 0.05) / 2, abs=0.001)


def test_a_correction_out_of_range_is_shown_as_a_bound():
    shown = _environment().filters["estimated"]
    estimates = Estimate(0, 0, 0.021), Estimate(1, 0.7, 1), Estimate(0.05, 0, 0.1)
    assert list(map(shown, estimates)) == ["under 2.1%", "over 70.0%", "5.0%"]


def test_error_rates_that_the_posts_contradict_are_not_applied(store):
    store.add(verdict(str(n), score=0.9 * (n < 10), marker=n > 995) for n in range(1000))
    found, _ = figures(store)
    assert (found.unfit, found.corrected) == (True, False)
    assert found.sarcasm.low < found.sarcasm.rate == pytest.approx(0.014)


def test_an_oddly_dated_post_does_not_flatten_the_charts(store):
    store.add(verdict(str(n), at=NOON + n * 60) for n in range(600))
    store.add([verdict("epoch", at=0), verdict("future", at=LATEST)])
    found, _ = figures(store)
    assert found.total.scored == 600
    assert found.window.end - found.window.start < DAY


@pytest.mark.parametrize(("one_author", "expected"), [(False, ["canned"]), (True, [])])
def test_a_phrase_rises_unless_it_is_one_voice(store, one_author, expected):
    def post(n):
        tags = TAGS[:1] * (n % 10 == 0) + TAGS[1:2] * (n > 450 and n % 5 == 0)
        made = verdict(str(n), TEXT, at=NOON + n * 60, tags=tags)
        return made if one_author else replace(made, author=str(n))

    store.add(map(post, range(600)))
    assert [riser.phrase.phrase for riser in figures(store)[0].risers] == expected


@given(TIMES, st.integers(1, 10**6) | st.integers(1, 10**11))
def test_a_window_is_tiled_by_stored_totals(start, length):
    window = Window.covering(start, start + length)
    assert start - 5 < window.start <= start < start + length <= window.end < start + length + 5
    assert len(window.periods) <= 74
    tiles = list(pieces(window.start, window.end))
    assert (tiles[0][1], tiles[-1][2]) == (window.start, window.end)
    assert all(a[2] == b[1] for a, b in pairwise(tiles))
    assert all(width in WIDTHS and a % width == b % width == 0 for width, a, b in tiles)
    assert len(TimeAxis(window, [], Scale.reaching([], 1)).ticks()) <= 7


@given(st.floats(0, 1e6))
def test_a_scale_reaches_its_values(value):
    scale = Scale.reaching([value, None], 0.04)
    assert scale.at(value) <= 100
    assert 3 <= len(scale.ticks) <= 5


@given(st.text(), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_highlighting_never_loses_or_repeats_text(text, spans):
    tags = [Xphemism(a, b, "", "", "", "neutral", "", 1) for a, b in spans]
    assert "".join(piece.text for piece in highlight(text, tags)) == text


def test_a_long_post_is_cut_to_the_tag_that_was_asked_for(store):
    text = "let go " + "filler " * 300 + "passed away " + "filler " * 300
    store.add([verdict("1", text, tags=[tag(text, "let go"), tag(text, "passed away", "death")])])
    (post,) = shown(store, [1], Selection(topic="death"))
    assert [piece.text for piece in post.excerpt if piece.tag] == ["passed away"]
    assert sum(len(piece.text) for piece in post.excerpt) < 500


def test_a_phrase_is_found_in_any_inflection_and_a_source_in_any_case(store):
    store.add([verdict("a", TEXT, tags=[tag(TEXT, "passed away", "death", phrase="pass away")])])
    typed = Selection.parse({"phrase": "Passed away", "source": "Reddit", "topic": "Death"})
    assert figures(store, typed)[0].total.scored == 1


def test_recent_posts_are_no_strays_beside_an_archive(store):
    archive = [verdict(str(n), at=NOON + n) for n in range(2000)]
    store.add([*archive, verdict("undated", at=None), verdict("epoch", at=0)])
    assert figures(store)[0].total.posts == 2000
    store.add([verdict(f"new{n}", at=2e9 - 60) for n in range(5)])
    assert figures(store)[0].total.posts == 5
    for selection in (Selection("all"), Selection("all", source="reddit", community="office")):
        found, _ = figures(store, selection)
        assert found.total.posts == 2006
        assert extent.outside(store, selection, found.window)[0] == 1


def test_a_community_that_causes_a_spike_is_in_that_hours_panel(store):
    steady = [verdict(str(n), community=f"c{n % 40}", at=NOON - 7200) for n in range(1600)]
    store.add([*steady, *(verdict(f"s{n}", community="spike") for n in range(25))])
    found, _ = figures(store, Selection(start=NOON, end=NOON + 3600))
    assert [community.name for community in found.communities] == ["spike"]


def test_a_period_with_few_posts_is_drawn_apart_and_sets_no_scale():
    series = Series.of([0.03, 0.67, None, 0.04], [400, 3, 0, 300])
    assert series == ([0.03, None, None, 0.04], [None, 0.67, None, None])
    assert Scale.reaching(series.scaling, 0.04).top == 0.04
    assert Series.of([0.5], [2]).scaling == [0.5]
