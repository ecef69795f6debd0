from collections import Counter

import numpy as np
import pytest

from deadpan.models.sarcasm.batch import log_odds
from deadpan.models.training.sarcasm.examples import split
from deadpan.models.training.sarcasm.reading import Row
from deadpan.models.training.sarcasm.recipe import DataSet, Encoder, Judge, Recipe, Teacher
from deadpan.models.training.sarcasm.stages import Stages
from deadpan.records import Exchange

pytestmark = pytest.mark.train


def test_the_teacher_reads_likely_sarcasm_first_and_some_of_the_rest(tmp_path):
    from deadpan.models.training.sarcasm import teaching

    def rows(start, count, *label):
        return [Row(Exchange(f"{start} {number}"), *label) for number in range(count)]

    graded, stream = DataSet("graded"), DataSet("stream")
    sets = [
        (graded, rows("oh great, yet again", 100, True) + rows("the bus leaves at", 900, False)),
        (stream, rows("oh great, again", 200) + rows("the bus leaves", 200)),
    ]
    examples = split(sets, [], {})
    teaching.write_order(Recipe((graded, stream), Encoder("any")), examples, tmp_path)
    order = teaching.read_order(tmp_path)
    assert sorted(order) == list(range(len(examples)))
    read = [examples[row].response[:2] for row in order[:400] if not examples[row].labelled]
    assert read.count("oh") > 3 * read.count("th") > 0


def test_an_unread_post_keeps_its_label_and_a_skewed_teacher_is_corrected():
    from deadpan.models.training.sarcasm import teaching

    labels = np.full((3, 5), np.nan)
    labels[0, 0] = 0.75
    teacher = Teacher("any", prevalence=0.5, sincere_passes=0.25)
    targets = teaching.blended(teacher, labels, np.array([2]), np.zeros((1, 5)))
    assert targets[:, 0] == pytest.approx([0.75, np.nan, 0.2], nan_ok=True)


def test_each_encoder_scores_what_the_larger_ones_left_for_the_smaller_ones(tmp_path, monkeypatch):
    from deadpan.models.training.sarcasm import encoders

    said = {"teacher": 0.2, "judge": 0.3, "encoder": 0.4}

    def scores(self, name, settings, rows):
        (tmp_path / name).mkdir(exist_ok=True)
        np.save(tmp_path / name / "0.npy", log_odds(np.full((len(rows), 5), said[name])))
        return tmp_path / name

    monkeypatch.setattr(encoders.Encoders, "_scores", scores)
    data = DataSet("stream")
    examples = split([(data, [Row(Exchange(f"Post {n}"), n % 2 == 0) for n in range(10)])], [], {})
    teacher, judge = Teacher("any", prevalence=0.2, reads=2), Judge("any", reads=3)
    recipe = Recipe((data,), Encoder("any"), teacher, judge)
    school = encoders.Encoders(recipe, examples, Stages(tmp_path))

    def scored(targets):
        return Counter(round(float(each), 2) for each in targets if 0.01 < each < 0.99)

    # The teacher's .2 is its prevalence, and so even odds. Its students are at even odds already.
    assert scored(school.lessons("judge", judge).targets[:, 0]) == {0.5: 2}
    assert scored(school.lessons("encoder", recipe.encoder).targets[:, 0]) == {0.5: 2, 0.3: 3}
    assert scored(each.targets[0] for each in school.taught) == {0.5: 2, 0.3: 3, 0.4: 5}
