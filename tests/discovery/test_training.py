import numpy as np
import pytest
from scipy.special import expit

from deadpan.lexicon_updater.discovery.contexts import unit_rows
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.distilled import Distilled
from deadpan.lexicon_updater.discovery.judge import Judge
from deadpan.lexicon_updater.discovery.seeds import tag_corpus
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.lexicon import Lexicon
from tests.discovery.stream import ordinary, say

pytestmark = pytest.mark.train


def test_the_table_gives_back_what_the_small_encoder_could_not_predict():
    from deadpan.lexicon_updater.training.distilling import distil

    texts = [*(word for word in list(load_vectors().index)[:700] if word.isalpha()), "night owl"]
    texts += map(" ".join, zip(texts[300:500], texts[400:600], strict=True))
    taught = unit_rows(np.random.default_rng(0).normal(size=(len(texts), 24)).astype(np.float32))
    table = Distilled(distil(texts, taught, width=24))
    ours = table.embed(texts)
    assert np.corrcoef((ours @ ours.T).ravel(), (taught @ taught.T).ravel())[0, 1] > 0.85
    written, unheld = table.embed(["Night-Owl", "zorp \ud83d"])
    assert written == pytest.approx(ours[texts.index("night owl")], abs=1e-5)
    assert np.linalg.norm(unheld) == pytest.approx(1)


def test_rankers_learn_from_coinages_and_from_no_real_phrase_of_a_reported_topic():
    from deadpan.lexicon_updater.training import grades, judging, ranking, simulation

    posts = [*ordinary(), *say("death", ["died", "passed away", "perished"], 150)]
    posts += say("firing", ["fired", "laid off", "sacked"], 150)
    tags = list(tag_corpus(Corpus(posts), Lexicon.builtin()))
    problem = simulation.simulate("made up", posts, tags, None, seed=1)
    topics = problem.measurer.seeds.topics
    reported = {
        grade
        for (_, topic), grade in grades.grade_pairs(problem).items()
        if topics[topic] in simulation.REPORTED_TOPICS
    }
    assert any(entry.origin != simulation.COINED for entry in problem.answers.values())
    assert reported == {simulation.COINED, grades.MISPLACED}

    rankers = ranking.fit_rankers([problem] * 8)
    shortlisted = {pair.phrase for pair in judging.graded(problem, rankers)}
    assert shortlisted & {entry.phrase for entry in problem.answers.values()}


@pytest.fixture(scope="module")
def judged():
    """Pairs, each in two corpora, whose chance follows their merit, and a judge of them."""
    from deadpan.lexicon_updater.training.judging import Graded, fit_judge

    chance, pairs = np.random.default_rng(0), []
    for number, merit in enumerate(chance.normal(size=900)):
        staged = number % 3 == 0
        slang = chance.normal() + 2 * staged
        right = staged or chance.random() < 1 / (1 + np.exp(1 - 2 * merit))
        real = "wrong" if not right else "x-phemism" if slang > 0.5 else "plain"
        wording = unit_rows(chance.normal(size=(1, 4)).astype(np.float32))[0]
        measures = {"ranker": merit, "slang": slang, "length": 0, "unknown": staged}
        measures |= {"uses": 2, "topic_uses": 5}
        grade, names = "made up" if staged else real, (f"topic {number % 7}", f"phrase {number}")
        pairs += [Graded(corpus, *names, grade, staged, measures, wording) for corpus in "ab"]
    real = [pair for pair in pairs if not pair.staged]
    return real, Judge(fit_judge(pairs, {pair[:3]: pair.grade for pair in real}))


def assess(judge, pairs, topic=None, **changes):
    rows = [pair.measures | changes for pair in pairs]
    measures = {name: np.array([row[name] for row in rows], np.float32) for name in rows[0]}
    phrases, topics = [pair.phrase for pair in pairs], [topic or pair.topic for pair in pairs]
    return judge.assess(phrases, topics, measures, np.zeros(len(pairs), np.float32))


def test_the_judge_is_calibrated_on_real_candidates_alone(judged):
    real, judge = judged
    found = assess(judge, real, topic="a new topic")
    grades = np.array([pair.grade for pair in real])
    assert expit(found.logits).mean() == pytest.approx(np.mean(grades != "wrong"), abs=0.04)
    assert np.corrcoef([pair.measures["ranker"] for pair in real], found.logits)[0, 1] > 0.9
    told = grades != "wrong"
    assert np.mean((found.indirect[told] >= 0.5) == (grades[told] == "x-phemism")) > 0.8


def test_a_known_mistake_counts_against_a_phrase_in_its_own_topic_alone(judged):
    real, judge = judged
    wrong = [pair for pair in real if pair.grade == "wrong" and pair.topic == "topic 1"]
    own, other = (assess(judge, wrong, topic).logits for topic in ("topic 1", "topic 2"))
    assert (own < other - 2).all()


def test_a_topic_that_is_hardly_spoken_of_vouches_less_for_a_coinage(judged):
    real, judge = judged
    seldom, often = (assess(judge, real, unknown=1, topic_uses=n).logits for n in (1, 5))
    assert (seldom < often).all()


def test_a_commoner_or_less_direct_phrase_is_worth_more_than_its_score_says(judged):
    real, judge = judged

    def gain(**changes):
        found = assess(judge, real, **changes)
        return found.worth / expit(found.logits)

    assert (gain(uses=4) > gain(uses=2)).all()
    assert (gain(slang=2) > gain(slang=-2)).all()
