"""An example small enough to work on paper.

    pattern   extracts                            N   F(lying)   F(stealing)
    tell      lie untruth falsehood fib story     5   3          0
    spread    lie untruth fib story               4   2          0
    commit    theft robbery fraud heist           4   0          2
    accuse    lie theft fraud                     3   1          1
    read      story                               1   0          0

RlogF(tell) = 3/5 × log2 3 = 0.951, and RlogF(spread) = RlogF(commit) = 2/4 × log2 2 = 0.5.

    phrase   AvgLog(lying)                      AvgLog(stealing)
    fib      (log2 4 + log2 3) / 2 = 1.792      0
    story    (log2 4 + log2 3 + 0) / 3 = 1.195  0
    fraud    (0 + log2 2) / 2 = 0.5             (log2 3 + log2 2) / 2 = 1.292
    heist    0                                  log2 3 = 1.585
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.lexicon_updater.discovery.basilisk import Basilisk

TELL, SPREAD, COMMIT, ACCUSE, READ = range(5)
LYING, STEALING = range(2)
PATTERNS = {
    "lie": {TELL, SPREAD, ACCUSE},
    "untruth": {TELL, SPREAD},
    "falsehood": {TELL},
    "theft": {COMMIT, ACCUSE},
    "robbery": {COMMIT},
    "fib": {TELL, SPREAD},
    "story": {TELL, SPREAD, READ},
    "fraud": {COMMIT, ACCUSE},
    "heist": {COMMIT},
}


@pytest.fixture
def basilisk():
    return Basilisk(list(PATTERNS.values()), [[0, 1, 2], [3, 4]])


def close(rows):
    return pytest.approx(np.array(rows), abs=0.001)


def test_patterns_score_rlogf(basilisk):
    assert basilisk.rlogf() == close([[0.951, 0], [0.5, 0], [0, 0.5], [0, 0], [0, 0]])


def test_phrases_score_avglog_over_all_their_patterns(basilisk):
    assert basilisk.avglog()[5:] == close([[1.792, 0], [1.195, 0], [0.5, 1.292], [0, 1.585]])


def test_topics_compete_and_the_higher_score_has_the_phrase(basilisk):
    assert basilisk.scores()[7] == close([-0.792, 0.792])
    [learned] = basilisk.bootstrap(np.ones(9, dtype=bool))
    assert [(list(PATTERNS)[each.phrase], each.topic) for each in learned] == [
        ("fib", LYING),
        ("heist", STEALING),
        ("story", LYING),
        ("fraud", STEALING),
    ]


def test_a_learned_phrase_leads_to_others():
    rounds = Basilisk([{0}, {0, 1}, {1}, {2}], [[0]]).bootstrap(np.ones(4, dtype=bool))
    assert [[each.phrase for each in learned] for learned in rounds] == [[1], [2]]


def test_only_the_best_twenty_patterns_offer_phrases_at_first():
    # Phrase 22 would score best, but its pattern also extracts a crowd, and so ranks 21st.
    patterns = [set(range(21))] * 2 + [{n, 100 + n} for n in range(20)] + [{20}] * 5
    first, second, *_ = Basilisk(patterns, [[0, 1]]).bootstrap(np.ones(27, dtype=bool))
    assert [each.phrase for each in first] == [2, 3, 4, 5, 6]
    assert [each.phrase for each in second] == [22, 23, 24, 25, 26]


@given(st.lists(st.sets(st.integers(0, 12), max_size=5), min_size=4, max_size=40))
def test_an_assignment_stands_and_a_topic_learns_five_at_most(patterns):
    eligible = np.arange(len(patterns)) != 3
    rounds = list(Basilisk(patterns, [[0], [1, 2]]).bootstrap(eligible))
    phrases = [each.phrase for learned in rounds for each in learned]
    assert len(phrases) == len(set(phrases) - {0, 1, 2, 3})
    for learned in rounds:
        assert np.bincount([each.topic for each in learned]).max() <= 5
