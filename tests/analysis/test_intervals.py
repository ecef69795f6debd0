import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from deadpan.analysis import design
from deadpan.analysis.intervals import Share, clustered_share, difference, score_interval


@given(st.integers(1, 5000), st.floats(0, 1))
def test_one_share_has_wilsons_interval(size, share):
    hits = round(share * size)
    found = score_interval(np.ones(1), np.array([hits / size]), np.array([size]))
    assert found[1:] == pytest.approx(
        stats.binomtest(hits, size).proportion_ci(method="wilson"), abs=1e-6
    )


def test_a_difference_has_mees_interval():
    # Newcombe (1998), "Interval estimation for the difference between independent proportions".
    found = score_interval(np.array([1.0, -1.0]), np.array([56 / 70, 48 / 80]), np.array([70, 80]))
    assert found == pytest.approx((0.2, 0.0533, 0.3377), abs=1e-4)


@given(st.floats(0, 1), st.floats(0, 1), st.integers(10, 900), st.integers(10, 900))
def test_a_difference_is_significant_just_when_its_interval_leaves_out_zero(a, b, m, n):
    (_, low, high), p = difference(Share(round(a, 2), m, 20), Share(round(b, 2), n, 9), 0.01)
    assert (p < 0.01) == (low > 0 or high < 0)


def test_threads_of_identical_posts_count_as_one_post_each():
    threads = np.repeat(np.arange(200), 10)
    assert clustered_share(threads % 4 == 0, threads).effective == pytest.approx(200, rel=0.02)
    assert clustered_share(np.arange(2000) % 2 == 0, threads).effective == pytest.approx(2000)


@given(st.integers(10, 3000), st.lists(st.integers(0, 800), min_size=5, max_size=5))
def test_an_allocation_fills_the_sample_and_fits_its_strata(size, room):
    room = np.array(room)
    given = design.allocate(size, room * design.DENSITIES, room, 2)
    assert given.sum() == min(size, room.sum())
    assert (np.minimum(room, 2) <= given).all()
    assert (given <= room).all()


@pytest.mark.parametrize("skill", [2, 0, -2])
def test_the_interval_holds_however_wrong_the_scores_are(skill):
    chance = np.random.default_rng(0)
    truth = chance.random(8000) < 0.06
    scores = chance.normal(size=len(truth)) + skill * truth
    group = chance.random(len(truth)) < 0.2 + 0.3 * truth
    wholes, parts = [], []
    for _ in range(300):
        members, chosen = zip(*design.draw(scores, 400, chance), strict=True)
        strata = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
        sizes, drawn = np.array(list(map(len, members))), np.concatenate(chosen)
        wholes.append(design.rate(sizes, strata, truth[drawn]))
        parts.append(design.rate(sizes, strata, truth[drawn], group[drawn]))
    for found, rate in ((wholes, truth.mean()), (parts, truth[group].mean())):
        assert np.mean([low <= rate <= high for _, low, high in found]) > 0.92
        assert np.mean([each.value for each in found]) == pytest.approx(rate, rel=0.06)


def test_a_census_leaves_no_doubt():
    labels = np.array([1, 0, 0, 0, 1, 1])
    assert design.rate(np.array([4, 2]), np.array([0, 0, 0, 0, 1, 1]), labels) == (0.5, 0.5, 0.5)
