import pytest
from hypothesis import given
from hypothesis import strategies as st
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from deadpan.models.polarity import Valences, read_contrast, shipped_lexicon
from deadpan.models.text.preparation import prepare
from deadpan.records import Polarity

LEXICON = Valences(["love", "hate", "great"], {"homework": -2.0, "night shift": -1.0})


def contrast(text, lexicon=LEXICON):
    return read_contrast(prepare(text), lexicon)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The train leaves at six", Polarity(0, 0, 0, 0)),
        ("I love it", Polarity(0.8, 0, 0, 0.8)),
        ("I did my homework", Polarity(0, 0, 0, 0)),
        # VADER has love at 3.2, hate at -2.7, delayed at -0.9 and holiday at 1.7.
        ("I love it and hate it", Polarity(0.125, 5.9, 0, 0.125)),
        ("I love being delayed", Polarity(0.575, 4.1, 4.1, -0.575)),
        ("I love homework", Polarity(0.8, 5.2, 5.2, -0.8)),
        ("I love the night shift", Polarity(0.8, 4.2, 4.2, -0.8)),
        ("I hate this holiday", Polarity(-0.25, 4.4, 4.4, -0.25)),
        ("I love it, though it was delayed", Polarity(0.575, 4.1, 0, 0.575)),
    ],
)
def test_the_measures(text, expected):
    assert contrast(text).polarity == expected


def test_both_sides_are_named():
    assert [cue.text for cue in contrast("Great, more homework").sides] == ["great", "homework"]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("not great", -1),
        ("I don’t really love it", -1),
        ("never delayed", 1),
        ("No. Great!", 1),
        ("not only great", 1),
        ("I can't wait", 1),
    ],
)
def test_negation(text, sign):
    assert contrast(text).polarity.literal * sign > 0


def test_a_negated_situation_is_no_contrast():
    assert contrast("I love having no homework").polarity.dimorphism == 0


def test_a_distant_situation_is_no_contrast():
    assert contrast(f"I love it {'and so on ' * 5} homework").polarity.dimorphism == 0


@pytest.mark.parametrize("situation", ["homework", "traffic", "the dentist", "being delayed"])
def test_the_shipped_lexicon_knows_situations(situation):
    polarity = contrast(f"I just love {situation}", shipped_lexicon()).polarity
    assert polarity.intended < 0 < polarity.literal


@pytest.mark.parametrize("group", ["women", "Muslims", "immigrants", "gay people", "Mexicans"])
def test_the_shipped_lexicon_has_no_view_of_people(group):
    assert contrast(f"I love {group}", shipped_lexicon()).polarity.dimorphism == 0


def test_sentiment_follows_vaders_formulas():
    text = "the food was great and the delay awful"
    scores = SentimentIntensityAnalyzer().polarity_scores(text)
    assert contrast(text).sentiment() == pytest.approx(list(scores.values()), abs=0.001)


@given(st.lists(st.sampled_from(["love", "hate", "not", "but", "homework", "delayed", "a", "."])))
def test_dimorphism_is_a_kind_of_divergence(words):
    polarity = contrast(" ".join(words)).polarity
    assert 0 <= polarity.dimorphism <= polarity.divergence <= 8
    assert abs(polarity.literal) <= 1
    assert polarity.dimorphism or polarity.intended == polarity.literal
