import json

import msgspec
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm import load_model
from deadpan.models.training.sarcasm import stacking
from deadpan.models.training.sarcasm.examples import split
from deadpan.models.training.sarcasm.grades import Grade, key_of, shipped_grades
from deadpan.models.training.sarcasm.reading import Row, read_set
from deadpan.models.training.sarcasm.recipe import SHIPPED_RECIPES, DataSet, Recipe, load_recipe
from deadpan.records import Exchange

LONG = "This one is long enough to be nobody else's"


def test_a_mistyped_recipe_is_refused(tmp_path):
    (tmp_path / "recipe.toml").write_text('extends = "fast"\n[svm]\ncots = 1')
    with pytest.raises(DeadpanError, match="cots"):
        load_recipe(str(tmp_path / "recipe.toml"))


@pytest.mark.parametrize("name", SHIPPED_RECIPES)
def test_shipped_recipes_learn_from_no_test_file(name):
    recipe = load_recipe(name)
    learned = {file for data_set in recipe.data for file in data_set.files}
    assert learned.isdisjoint([*recipe.exclude, *[test.file for test in recipe.tests]])
    assert not [file for file in learned if "test" in file]


@pytest.mark.parametrize("name", ["default", "fast"])
def test_shipped_weights_record_the_shipped_recipe(name):
    recorded = (load_model(name).folder / "recipe.json").read_bytes()
    assert msgspec.json.decode(recorded, type=Recipe) == load_recipe(name)


def responses(examples):
    return [example.response for example in examples]


def test_repeats_and_excluded_posts_are_dropped():
    texts = ["So fun!", "so  FUN /s", f"{LONG}.", "[deleted]", "New"]
    rows = [Row(Exchange(text), True) for text in texts] + [Row(Exchange("So fun!", "Rain"), True)]
    examples = split([(DataSet("one"), rows)], [Row(Exchange(LONG.upper(), "Any parent"))], {})
    assert responses(examples) == ["So fun !", "New", "So fun !"]


def test_a_thread_that_is_held_out_or_barred_is_learned_from_no_set():
    def row(text, thread, community=None):
        return Row(Exchange(text), True, thread=thread, community=community)

    sets = [
        (
            DataSet("learned"),
            [row("a", "held"), row("b", "barred"), row("c", "free"), row("e", "x")],
        ),
        (DataSet("held", hold_out=1, without="far"), [row("d", "held"), row("e", "barred", "far")]),
    ]
    assert [(each.response, each.held_out) for each in split(sets, [], {})] == [
        ("d", True),
        ("c", False),
    ]


@pytest.mark.parametrize(("hold_out", "kept"), [(0, ["chosen", "ungraded"]), (1, ["random"])])
def test_a_grade_serves_only_what_it_was_drawn_for(hold_out, kept):
    draws = ["test", "random", "chosen"]
    grades = {key_of(Exchange(draw)): Grade(3, "negative", draw) for draw in draws}
    rows = [Row(Exchange(text)) for text in [*draws, "ungraded"]]
    examples = split([(DataSet("stream", hold_out=hold_out), rows)], [], grades)
    assert responses(examples) == kept
    assert examples[0].targets[0] > 0.9
    assert examples[0].targets[2:] == (1, 0, 0)


def test_an_authors_marker_teaches_its_own_output():
    [example] = split([(DataSet("marked", labels="marker"), [Row(Exchange("Sure"), True)])], [], {})
    assert (example.labelled, example.targets[1]) == (False, 1)


def test_the_grades_hold_a_test_set_and_no_text():
    grades = shipped_grades()
    assert sum(grade.draw == "test" for grade in grades.values()) >= 6000
    assert all(len(key) == 12 and int(key, 16) >= 0 for key in grades)


def test_the_written_posts_come_with_deadpan(tmp_path):
    [written] = [each for each in load_recipe("default").data if each.kind == "written"]
    rows = read_set(written, tmp_path, read_archive=None)
    assert {(row.grade >= 2, row.sentiment) for row in rows} >= {
        (True, "negative"),
        (False, "positive"),
    }


def test_prior_turns_become_unlabelled_posts_of_the_same_thread(tmp_path):
    line = {"response": "C", "context": ["A", "B"], "label": "SARCASM", "thread_id": "t"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(line))
    rows = read_set(DataSet("turns", ("rows.jsonl",), "contexts"), tmp_path, read_archive=None)
    assert set(rows) == {Row(Exchange("A"), thread="t"), Row(Exchange("B", "A"), thread="t")}


@pytest.mark.parametrize("kind", stacking.FITTERS)
def test_stackers_learn_which_member_to_trust_in_which_setting(kind):
    chance = np.random.default_rng(0)
    inputs, settings = chance.normal(size=(600, 3)), np.eye(3)[chance.integers(2, size=600)]
    labels = (np.where(settings[:, 0], inputs[:, 0], inputs[:, 1]) > 0).astype(float)
    stacker = stacking.FITTERS[kind](inputs[:400], 2, settings[:400], labels[:400], np.ones(400))
    assert roc_auc_score(labels[400:], stacker.probabilities(inputs[400:], settings[400:])) > 0.95


@pytest.mark.parametrize("kind", stacking.FITTERS)
def test_a_stacker_fitted_on_rare_sarcasm_scores_at_even_odds(kind):
    chance = np.random.default_rng(0)
    labels = (chance.random(4000) < 0.05).astype(float)
    inputs, settings = (chance.normal(size=4000) + 2 * labels)[:, None], np.eye(3)[[0] * 4000]
    stacker = stacking.FITTERS[kind](inputs, 1, settings, labels, np.ones(4000))
    low, high = stacker.probabilities(np.array([[0.4], [1.6]]), settings[:2])
    assert low < 0.5 < high
