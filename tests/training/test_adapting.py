import json
import random
import string
import subprocess
import sys
from statistics import mean

import pytest

from deadpan.models.sarcasm import load_model
from deadpan.records import Exchange
from tests.training.samples import OPENINGS, ROWS, THINGS, TIMES, train

#: In this made-up community "per the plan" is said only in scorn, which no shipped model knows.
IN_JOKE = [
    (f"the {thing} comes {time} {ending}", ending == "per the plan")
    for thing in THINGS
    for time in TIMES
    for ending in ("per the plan", "by the plan")
]


def saved(path, pairs):
    path.write_text("".join(json.dumps({"text": t, "label": label}) + "\n" for t, label in pairs))
    return path


def scores(model, *texts):
    return [each.score for each, _ in load_model(str(model)).judge(list(map(Exchange, texts)))]


def test_a_communitys_in_joke_is_learned_without_torch(tmp_path):
    script = (
        "import atexit, os, sys; atexit.register(lambda: 'torch' in sys.modules and os._exit(1));"
        "from deadpan.cli import main; main()"
    )
    arguments = "train", saved(tmp_path / "labels.jsonl", IN_JOKE), "-o", tmp_path / "model"
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    assert "The adapted model is better" in output
    texts = "the tram comes at dawn per the plan", "the tram comes at dawn by the plan"
    (joke, plain), (before, _) = scores(tmp_path / "model", *texts), scores("default", *texts)
    assert joke > 0.99
    assert max(plain, before) < 0.6


def test_adapting_raises_no_more_false_alarms_on_new_posts(tmp_path):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(2000)]

    def post(sarcastic):
        """The in-joke is only a hint, so a fit learns the rest of each labelled post by heart."""
        joke = chance.random() < (0.7 if sarcastic else 0.1)
        opening, ending = chance.choice(list(OPENINGS)), "per the plan" if joke else "today"
        return " ".join([opening, *chance.sample(words, 6), ending])

    pairs = [(post(label), label) for label in (True, False) * 150]
    result = train(saved(tmp_path / "l.jsonl", pairs), "--recipe", "fast", "-o", tmp_path / "model")
    assert "The adapted model is better" in result.output
    threshold = load_model("fast").calibration.threshold

    def flagged(sarcastic):
        texts = [post(sarcastic) for _ in range(1000)]
        return [
            mean(score >= threshold for score in scores(model, *texts))
            for model in ("fast", tmp_path / "model")
        ]

    (alarms, new_alarms), (found, new_found) = flagged(False), flagged(True)
    assert new_alarms < alarms + 0.03
    assert new_found > 1.5 * found


def test_labels_that_teach_nothing_leave_the_model_as_it_was(tmp_path):
    chance = random.Random(0)
    path = saved(tmp_path / "labels.jsonl", [(text, chance.random() < 0.5) for text, _ in IN_JOKE])
    result = train(path, "--recipe", "fast", "-o", tmp_path / "model")
    assert "keep using fast" in result.output
    assert load_model(str(tmp_path / "model")).version == load_model("fast").version


def test_adapting_again_keeps_what_was_learned(tmp_path):
    train(saved(tmp_path / "a.jsonl", IN_JOKE), "--recipe", "fast", "-o", tmp_path / "one")
    other = [(f"{text[:-13]} on {'track' if label else 'rails'}", label) for text, label in IN_JOKE]
    train(saved(tmp_path / "b.jsonl", other), "--base", tmp_path / "one", "-o", tmp_path / "two")
    texts = [
        f"the tram comes {end}" for end in ("per the plan", "on track", "by the plan", "on rails")
    ]
    found = scores(tmp_path / "two", *texts)
    assert min(found[:2]) > max(found[2:])


def test_labels_that_are_all_mistakes_draw_a_warning(tmp_path):
    backwards = [(row["response"], row["label"] != "SARCASM") for row in ROWS]
    result = train(saved(tmp_path / "l.jsonl", backwards), "--recipe", "fast", "-o", tmp_path / "m")
    assert "add posts chosen at random" in result.output


@pytest.mark.parametrize("pairs", [IN_JOKE[:30], IN_JOKE[:2] * 50])
def test_too_few_distinct_labels_are_refused(pairs, tmp_path):
    result = train(saved(tmp_path / "l.jsonl", pairs), "--recipe", "fast", "-o", tmp_path / "model")
    assert (result.exit_code, "Label more" in result.output) == (1, True)
    assert not (tmp_path / "model").exists()


def test_an_existing_folder_is_not_overwritten(labels, tmp_path):
    result = train(labels, "--recipe", "fast", "-o", tmp_path)
    assert (result.exit_code, "not empty" in result.output) == (1, True)
