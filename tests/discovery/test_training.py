import numpy as np
import pytest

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
    taught = unit_rows(np.random.default_rng(0).normal(size=(len(texts), 24)).astype(np.float32))
    table = Distilled(distil(texts, taught, width=24))
    ours = table.embed(texts)
    assert np.corrcoef((ours @ ours.T).ravel(), (taught @ taught.T).ravel())[0, 1] > 0.85
    written, unheld = table.embed(["Night-Owl", "zorp \ud83d"])
    assert written == pytest.approx(ours[-1], abs=1e-5)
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


def test_the_judge_is_calibrated_on_real_candidates_alone():
    from deadpan.lexicon_updater.training.judging import Graded, fit_judge

    chance, pairs = np.random.default_rng(0), []
    for number, merit in enumerate(chance.normal(size=900)):
        staged = number % 3 == 0
        right = staged or chance.random() < 1 / (1 + np.exp(1 - 2 * merit))
        grade = "made up" if staged else chance.choice(["plain", "x-phemism"]) if right else "wrong"
        wording = unit_rows(chance.normal(size=(1, 4)).astype(np.float32))[0]
        names = f"corpus {number % 2}", f"topic {number % 7}", f"phrase {number}"
        measures = {"ranker": merit, "length": 0, "unknown": 0}
        pairs.append(Graded(*names, str(grade), staged, measures, wording))
    real = [pair for pair in pairs if not pair.staged]
    merits = np.array([pair.measures["ranker"] for pair in real], np.float32)
    zeros = np.zeros_like(merits)
    measures = {"ranker": merits, "length": zeros, "unknown": zeros}
    logits = Judge(fit_judge(pairs)).logits(measures, zeros)
    share = np.mean([pair.grade != "wrong" for pair in real])
    assert np.mean(1 / (1 + np.exp(-logits))) == pytest.approx(share, abs=0.04)
    assert np.corrcoef(merits, logits)[0, 1] > 0.9
