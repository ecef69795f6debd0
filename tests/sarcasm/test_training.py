import gzip
import itertools
import json
import logging
import shutil

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from deadpan.cli import cli
from deadpan.errors import DeadpanError
from deadpan.models.sarcasm import load_model
from deadpan.models.sarcasm.manifest import Manifest
from deadpan.models.training.sarcasm import ordinary, stacking
from deadpan.models.training.sarcasm.examples import read_set, split
from deadpan.models.training.sarcasm.recipe import SHIPPED_RECIPES, DataSet, Encoder, load_recipe
from deadpan.records import Exchange

THINGS = ["bus", "printer", "meeting", "lift", "kettle", "website", "ferry", "boiler", "queue"]
TIMES = ["today", "tonight", "again", "on monday", "at noon", "this week", "now", "as usual"]
OPENINGS = {"oh great": True, "just wonderful": True, "i think": False, "it seems": False}
ROWS = [
    {
        "response": f"{opening} the {thing} is late {time}",
        "context": [f"any news of the {thing} {time} {opening[-1]}? #{thing}"],
        "source": "twitter" if thing < "m" else "reddit",
        "label": "SARCASM" if sarcastic else "NOT_SARCASM",
    }
    for (opening, sarcastic), thing, time in itertools.product(OPENINGS.items(), THINGS, TIMES)
]
UNSEEN = [Exchange("oh great the tram is late"), Exchange("i think the tram is late")]


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    (tmp_path / "rows.gz").write_bytes(gzip.compress(path.read_bytes()))
    return path


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A tiny, untrained BERT."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words += sorted({word for row in ROWS for word in row["response"].split()})
    (folder / "vocab.txt").write_text("\n".join(words))
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=1, **sizes)).save_pretrained(
        folder
    )
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    return str(folder)


def train(*arguments):
    return CliRunner().invoke(cli, ["train", *map(str, arguments)], catch_exceptions=False)


def assert_learned(folder):
    (sarcastic, _), (sincere, _) = load_model(str(folder)).judge(UNSEEN, every_member=True)
    assert sincere.score < 0.5 < sarcastic.score
    return {name for name, score in sarcastic.members.items() if score > sincere.members[name]}


def test_a_fast_model_is_trained_on_a_users_file(labels, tmp_path):
    result = train(labels, "--recipe", "fast", "-o", tmp_path / "model")
    assert "AUC on unseen examples" in result.output
    assert_learned(tmp_path / "model")
    assert not (tmp_path / "model.work").exists()


def test_a_second_run_reuses_every_stage(labels, tmp_path, caplog):
    common = labels, "--recipe", "fast", "--work", tmp_path / "work", "-o"
    with caplog.at_level(logging.INFO):
        train(*common, tmp_path / "one")
        assert "Building" in caplog.text
        caplog.clear()
        train(*common, tmp_path / "two")
    assert "Building" not in caplog.text
    assert load_model(str(tmp_path / "one")).version == load_model(str(tmp_path / "two")).version


def test_false_alarms_are_measured_on_the_ordinary_stream(labels, tmp_path):
    texts = [UNSEEN[1].response] * 9 + [ROWS[0]["response"], "oh great /s"]
    lines = "\n".join(json.dumps({"text": text}) for text in texts)
    (tmp_path / "stream.gz").write_bytes(gzip.compress(lines.encode()))
    (tmp_path / "recipe.toml").write_text(
        'extends = "fast"\nexclude = []\nforum_posts = ["stream.gz"]\n'
        'ordinary_replies = "rows.gz"\nordinary_stream = "stream.gz"\n'
        'data = [{name = "made-up", files = ["rows.gz"], hold_out = 0.4}]'
    )
    train("--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "-o", tmp_path / "model")
    calibration = load_model(str(tmp_path / "model")).calibration
    assert (calibration.false_positive_rate, calibration.negatives) == (0.1, 10)


def test_ordinary_tweet_replies_are_damped_to_the_false_alarm_rate(tmp_path):
    folder = shutil.copytree(load_model("fast").folder, tmp_path / "model")
    replace(Manifest.load(folder), reply_damping=0.0).save(folder)
    replies = [Exchange(row["response"], *row["context"], source="twitter") for row in ROWS]
    before = [each for each, _ in load_model(str(folder)).judge([*replies, UNSEEN[0]])]
    ordinary.damp_replies(folder, replies, 0.05)
    after = [each for each, _ in load_model(str(folder)).judge([*replies, UNSEEN[0]])]
    assert np.mean([each.flagged for each in before]) > 0.2
    assert np.mean([each.flagged for each in after[:-1]]) == pytest.approx(0.05, abs=0.01)
    assert [each.score >= 0.5 for each in before] == [each.score >= 0.5 for each in after]
    assert after[-1] == before[-1]


def test_an_existing_folder_is_not_overwritten(labels, tmp_path):
    result = train(labels, "--recipe", "fast", "-o", tmp_path)
    assert (result.exit_code, "not empty" in result.output) == (1, True)


def test_too_few_labels_are_refused_before_training(labels, tmp_path):
    labels.write_text("".join(json.dumps(row) + "\n" for row in ROWS[::20]))
    result = train(labels, "--recipe", "fast", "-o", tmp_path / "model")
    assert (result.exit_code, "Label more" in result.output) == (1, True)


def test_missing_public_data_is_named(tmp_path):
    result = train("--recipe", "fast", "--data", tmp_path, "-o", tmp_path / "model")
    assert (result.exit_code, "reddit.train.jsonl.gz" in result.output) == (1, True)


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
    recorded = json.loads((load_model(name).folder / "recipe.json").read_text())
    assert recorded == json.loads(msgspec.json.encode(load_recipe(name)))


def test_repeats_and_excluded_posts_are_dropped():
    rows = [(Exchange(text), True) for text in ["So fun!", "so  FUN /s", "Tested, this.", "New"]]
    examples = split([(DataSet("one"), rows)], excluded=["tested this"])
    assert [example.response for example in examples] == ["So fun !", "New"]


def test_markers_can_label_a_corpus(tmp_path):
    lines = [json.dumps({"text": text}) for text in ["lovely /s", "a", "b", "c"]]
    (tmp_path / "rows.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    rows = read_set(DataSet("marked", ("rows.gz",), label_by_marker=True), tmp_path)
    assert [(post.response == "lovely /s", label) for post, label in rows] == [
        (True, True),
        (False, False),
    ]


@pytest.mark.parametrize("kind", stacking.FITTERS)
def test_stackers_learn_which_member_to_trust_in_which_setting(kind):
    chance = np.random.default_rng(0)
    inputs, settings = chance.normal(size=(600, 3)), np.eye(3)[chance.integers(2, size=600)]
    labels = (np.where(settings[:, 0], inputs[:, 0], inputs[:, 1]) > 0).astype(float)
    stacker = stacking.FITTERS[kind](inputs[:400], 2, settings[:400], labels[:400], np.ones(400))
    assert roc_auc_score(labels[400:], stacker.probabilities(inputs[400:], settings[400:])) > 0.95


@pytest.mark.train
def test_the_default_recipe_takes_any_encoder_and_lends_it(labels, encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "default"\n[encoder]\nlearning_rate = 0.01\n[first_stage]\nbits = 12'
    )
    common = labels, "--recipe", tmp_path / "recipe.toml", "--encoder", encoder
    result = train(*common, "-o", tmp_path / "one")
    assert "without polarity" in result.output
    assert assert_learned(tmp_path / "one") == {"ngrams", "lstm", "cnn_lstm", "svm", "mlp"}

    train(*common, "--base", tmp_path / "one", "-o", tmp_path / "two")
    assert_learned(tmp_path / "two")
    assert len({(tmp_path / name / "encoder.onnx").read_bytes() for name in ("one", "two")}) == 1


@pytest.mark.train
def test_the_paper_recipe_prints_its_figures_beside_the_papers(labels, encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "paper"\nfolds = 2\ndata = [{name = "made-up", files = ["rows.gz"]}]\n'
        'tests = [{name = "Made-up", file = "rows.gz", published = {svm = 0.123}}]'
    )
    arguments = "--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "--encoder", encoder
    result = train(*arguments, "-o", tmp_path / "model")
    assert ["svm", "1.000", "0.123"] in [line.split() for line in result.output.splitlines()]
    assert_learned(tmp_path / "model")


@pytest.mark.train
def test_interrupted_fine_tuning_ends_as_if_uninterrupted(encoder, tmp_path, monkeypatch):
    from deadpan.models.training.sarcasm import fine_tuning

    sets = [DataSet("one")]
    rows = [(Exchange(row["response"]), row["label"] == "SARCASM") for row in ROWS]
    arguments = Encoder(encoder), sets, split([(sets[0], rows)], [])
    fine_tuning.fine_tune(*arguments, tmp_path / "whole")

    steps, run_step = itertools.count(1), fine_tuning.mean_states

    def interrupt_third_step(*inputs):
        if next(steps) == 3:
            raise KeyboardInterrupt
        return run_step(*inputs)

    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fine_tuning, "mean_states", interrupt_third_step)
    (tmp_path / "resumed").mkdir()
    with pytest.raises(KeyboardInterrupt):
        fine_tuning.fine_tune(*arguments, tmp_path / "resumed")
    fine_tuning.fine_tune(*arguments, tmp_path / "resumed")
    assert next(steps) == 7  # Five batches and the interruption: none was run twice.
    assert len({path.read_bytes() for path in tmp_path.glob("*/model.safetensors")}) == 1


@pytest.mark.train
def test_the_eight_bit_encoder_agrees_with_the_original(encoder, tmp_path):
    import torch

    from deadpan.models.sarcasm.encoder import SentenceEncoder
    from deadpan.models.training.sarcasm.export import export_encoder
    from deadpan.models.training.sarcasm.fine_tuning import load_pretrained

    texts = [row["response"] for row in ROWS[::9]]
    export_encoder(encoder, texts, 64, tmp_path)
    model, tokenizer = load_pretrained(encoder)
    with torch.no_grad():
        exact = [
            model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0).numpy() for text in texts
        ]
    assert SentenceEncoder(tmp_path, 64).vectors(texts) == pytest.approx(np.array(exact), abs=0.03)
