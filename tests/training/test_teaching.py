import numpy as np
import pytest

from deadpan.models.training.sarcasm.examples import split
from deadpan.models.training.sarcasm.reading import Row
from deadpan.models.training.sarcasm.recipe import DataSet, Encoder, Recipe, Teacher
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
