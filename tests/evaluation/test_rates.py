import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.rates import Calibration
from deadpan.models.stream_rates import Graded, StreamRates

KNOWN = Calibration(0.8, 0.55, 0.05, 2000, 2000)


def made_up_stream(random, source, posts=3000):
    """False alarms come with sarcasm, more so in some streams, and tweets are flagged oftener."""
    sarcastic = random.binomial(posts, random.uniform(0.01, 0.1))
    right = random.binomial(sarcastic, 0.6 if source == "twitter" else 0.3)
    wrong = random.poisson(right * random.uniform(0.4, 1.2))
    return Graded(source, posts, sarcastic, right + wrong, right)


def made_up_rates(random):
    return StreamRates.fit([made_up_stream(random, name) for name in ["reddit", "twitter"] * 6])


SHIPPED = Calibration(0.8, 0.4, 0.01, 700, 16000, streams=made_up_rates(np.random.default_rng(0)))


def test_threshold_keeps_to_the_false_alarm_rate_even_with_ties():
    ordinary = [0.2] * 90 + [0.7] * 7 + [0.9] * 3
    fitted = Calibration.fit(ordinary + [0.8] * 60 + [0.3] * 40, [0] * 100 + [1] * 100)
    assert 0.7 < fitted.threshold < 0.8
    assert (fitted.true_positive_rate, fitted.false_positive_rate) == (0.6, 0.03)


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([0.9] * 5 + [0.1] * 50, [1] * 5 + [0] * 50, "at least 20"),
        ([0.1] * 30 + [0.9] * 30, [1] * 30 + [0] * 30, "random sample"),
    ],
)
def test_useless_labels_are_refused(scores, labels, cause):
    with pytest.raises(DeadpanError, match=cause):
        Calibration.fit(scores, labels)


def test_estimate_undoes_the_errors():
    assert KNOWN.estimate({"": 0.1 * 550 + 0.9 * 50}, 1000).rate == pytest.approx(0.1)


@pytest.mark.parametrize("calibration", [KNOWN, SHIPPED])
@given(st.integers(0, 10**6), st.floats(0, 1))
def test_interval_always_holds_the_rate_and_has_width(calibration, total, share):
    rate, low, high = calibration.estimate({"twitter": int(total * share)}, total)
    assert 0 <= low <= rate <= high <= 1
    assert low < high


@pytest.mark.parametrize("true_rate", [0.02, 0.2, 0.5])
def test_interval_covers_the_truth_95_times_in_100(true_rate):
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(1000):
        hits, alarms = random.binomial(500, [0.55, 0.05]) / 500
        seen = random.binomial(2000, true_rate * 0.55 + (1 - true_rate) * 0.05)
        _, low, high = Calibration(0.8, hits, alarms, 500, 500).estimate({"": seen}, 2000)
        covered += low <= true_rate <= high
    assert 930 <= covered <= 990


def test_the_interval_covers_streams_that_differ():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(60):
        rates = made_up_rates(random)
        for source in ["reddit", "twitter"] * 4:
            stream = made_up_stream(random, source, 50_000)
            _, low, high = rates.estimate({source: stream.flags}, stream.posts)
            covered.append(low <= stream.sarcastic / stream.posts <= high and high - low < 0.1)
    assert np.mean(covered) >= 0.93


def test_a_source_that_is_flagged_oftener_counts_less_a_flag():
    rates = [SHIPPED.estimate({name: 30}, 1000).rate for name in ("twitter", "forum", "reddit")]
    assert rates[0] < rates[1] < rates[2]


@given(st.integers(1, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_a_streams_estimate_rises_with_its_flags_and_is_never_certain(total, one, other):
    low, high = (
        SHIPPED.estimate({"": int(total * share)}, total) for share in sorted([one, other])
    )
    assert 0 < low.rate <= high.rate < 1


@pytest.mark.parametrize("calibration", [KNOWN, SHIPPED])
def test_the_line_for_prometheus_is_the_estimate(calibration):
    slope, intercept = calibration.line("reddit")
    found = calibration.estimate({"reddit": 10**6}, 10**7).rate
    assert found == pytest.approx(0.1 * slope + intercept, rel=1e-4)


def test_file_round_trip_and_newer_format(tmp_path):
    SHIPPED.save(tmp_path)
    assert Calibration.load(tmp_path) == SHIPPED
    (tmp_path / "calibration.json").write_text('{"format": 3}')
    with pytest.raises(DeadpanError, match="newer"):
        Calibration.load(tmp_path)
