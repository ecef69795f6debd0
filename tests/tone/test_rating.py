import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.tone import METHODS, paper
from deadpan.models.tone.learned import load_contexts
from deadpan.models.tone.lexicons import load_lexicons
from deadpan.models.tone.nrc_file import read_scores
from deadpan.models.tone.rating import rate_tone
from deadpan.models.tone.sentiment import SentimentModel, describe, load_sentiment_model
from deadpan.models.training.tone import average_contexts, fit_sentiment, gather_uses
from deadpan.models.xphemisms.lexicon import Lexicon, kind_of

KIND = ["What a lovely, peaceful goodbye", "I love her and am so grateful"]
CRUEL = ["What a horrible, disgusting idiot", "I hate him, he is awful"]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "nrc.txt"
        path.write_text(content, encoding="utf-8", newline="")
        return path

    return save


@pytest.mark.parametrize(
    ("phrase", "topic", "kind"),
    [
        ("workforce transition", "firing", "euphemism"),
        ("go to one's heavenly home", "death", "euphemism"),
        ("thieving shitbag", "stealing", "dysphemism"),
        ("fucking moron", "a new topic", "dysphemism"),
    ],
)
def test_rates_phrases_that_the_lexicon_lacks(phrase, topic, kind):
    assert phrase not in {entry.phrase for entry in Lexicon.builtin().entries}
    assert kind_of(rate_tone(phrase, topic)) == kind


def test_a_coinage_takes_its_tone_from_its_company():
    soft = ["Our beloved mother zorped peacefully, surrounded by family"] * 5
    harsh = ["That fucking asshole zorped like the dumb shit he is"] * 5
    assert rate_tone("zorp", "death", soft) > rate_tone("zorp", "death", harsh)


# Those two need the user's own lexicon.
@pytest.mark.parametrize("method", [m for m in METHODS if m not in ("arousal", "dominance")])
@settings(max_examples=10)
@given(phrase=st.text(max_size=20))
def test_any_phrase_gets_a_tone_in_range(phrase, method):
    assert 1 <= rate_tone(phrase, "death", [phrase], method=method, background=KIND) <= 5


def test_lexicon_scores_are_averaged_and_cut_into_quadrants():
    scores = {"a": 0.0, "b": 0.5, "c": 1.0}
    kinds = [paper.kind_by_lexicon(phrase, scores) for phrase in ("a b", "a c", "b c x", "x")]
    assert kinds == ["dysphemism", "neutral", "euphemism", None]


def test_the_majority_wins_a_vote_and_connotation_a_tie():
    soft, harsh, silent = {"a": 1.0}, {"a": 0.0}, {}
    assert paper.kind_by_vote("a", [soft, harsh, harsh]) == "dysphemism"
    assert paper.kind_by_vote("a", [soft, harsh, silent]) == "euphemism"


def test_contexts_must_lean_by_more_than_gamma():
    topic = (0.7, 0.0, 0.3)
    kinds = [paper.kind_by_margin((1 - p, 0.0, p), topic) for p in (0.19, 0.2, 0.4, 0.41)]
    assert kinds == ["dysphemism", "neutral", "neutral", "euphemism"]


def test_the_classifier_variant_takes_the_largest_rise():
    assert paper.kind_by_largest_difference((0.6, 0.1, 0.3), (0.6, 0.3, 0.1)) == "euphemism"
    assert paper.kind_by_largest_difference((0.6, 0.3, 0.1), (0.6, 0.3, 0.1)) == "neutral"


@pytest.mark.parametrize("method", [method for method in METHODS if method.startswith("context")])
def test_context_methods_compare_a_phrase_with_its_topic(method):
    tones = [
        rate_tone("zorp", "death", examples, method=method, background=KIND + CRUEL)
        for examples in (CRUEL, [], KIND)
    ]
    assert tones == [2, 3, 4]


def test_sentiment_follows_negation():
    shares = load_sentiment_model().probabilities(["This is good", "This is not good", CRUEL[0]])
    good, negated, bad = shares[:, 2] - shares[:, 0]
    assert good > 0 > negated > bad
    assert "good_" in describe("not good, fine")[0]
    assert "fine" in describe("not good, fine")[0]


def test_training_gives_usable_arrays():
    plain = ["The bus leaves at six", "It is on the table"]
    labels = ["negative"] * 2 + ["neutral"] * 2 + ["positive"] * 2
    model = SentimentModel(fit_sentiment((CRUEL + plain + KIND) * 5, labels * 5))
    assert model.probabilities([CRUEL[0], plain[0], KIND[0]]).argmax(axis=1).tolist() == [0, 1, 2]
    uses = gather_uses(["My gran passed away at home"], Lexicon.builtin())
    assert uses == {("pass away", "death"): ["My gran passed away at home"]}
    contexts = average_contexts(uses, Lexicon.builtin())["contexts"]
    assert contexts.shape == (1, len(load_contexts()["pass away|death"]))


VAD = {"valence": {"glorp": 0.0}, "arousal": {"glorp": 0.25}, "dominance": {"glorp": 0.5}}


@pytest.mark.parametrize(
    ("content", "scores"),
    [
        ("glorp\t0.000\t0.750\t0.500\n", VAD),
        ("\ufeffWord,Valence,Arousal,Dominance\r\nGlorp,0,0.75,0.5\r\n\r\n", VAD),
        ("word;valence;arousal;dominance\nglorp;0;0,75;0,5\n", VAD),
        ("term\tvalence\tarousal\tdominance\nglorp\t-1.000\t0.500\t0.000\n", VAD),
        ("glorp\tanger\t1\nglorp\tjoy\t0\nzorp\tjoy\t0\n", {"emotion": {"glorp": 0.0}}),
        ("note,arousal,word,valence,dominance\nnew,0.75,glorp,0,0.5\n", VAD),
        ("glorp\tjoy\t0.5\n", {"intensity": {"glorp": 0.75}}),
        (
            "Terms of use\nterm\tscore\tAffectDimension\nglorp\t0.5\tfear\n",
            {"intensity": {"glorp": 0.25}},
        ),
        ("glorp_noun,positive\nglorp_verb,neutral\n", {"connotation": {"glorp": 0.75}}),
    ],
)
def test_reads_each_published_layout(saved, content, scores):
    assert read_scores(saved(content)) == scores


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Dear diary\n", "is no sentiment lexicon"),
        ("glorp\t0.1\t0.2\t0.3\nzorp\t0.1\n", "nrc.txt:2: cannot read this row"),
        ("glorp\tn/a\t0.2\t0.3\nzorp\t0.1\t0.2\t0.3\n", "nrc.txt:1: cannot read this row"),
        ("glorp\t7.1\t5.2\t3.3\n", "out of range"),
    ],
)
def test_refuses_a_file_that_it_would_misread(saved, content, message):
    with pytest.raises(DeadpanError, match=re.escape(message)):
        read_scores(saved(content))


def test_arousal_counts_only_with_the_users_own_file(saved):
    with pytest.raises(DeadpanError, match="NRC VAD"):
        rate_tone("glorp", "death", method="arousal")
    lexicons = load_lexicons([saved("glorp\t0.9\t0.9\t0.5\n")])
    tones = [
        rate_tone("glorp", "death", method=m, lexicons=lexicons) for m in ("arousal", "valence")
    ]
    assert tones == [2, 4]


def test_an_unknown_method_lists_the_known():
    with pytest.raises(DeadpanError, match="Choose from learned"):
        rate_tone("glorp", "death", method="guess")
