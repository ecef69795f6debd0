import gzip
import itertools
import json
import logging

import numpy as np
import pytest

from deadpan.models.sarcasm import load_model
from deadpan.models.sarcasm.batch import Batch
from deadpan.models.training.sarcasm.examples import split, targets_of
from deadpan.models.training.sarcasm.reading import Row
from deadpan.models.training.sarcasm.recipe import DataSet, Encoder, Recipe, Teacher
from deadpan.models.training.sarcasm.stages import Stages
from deadpan.records import Exchange
from tests.training.samples import ROWS, UNSEEN, assert_learned, train

pytestmark = pytest.mark.train

EXAMPLES = split(
    [
        (
            DataSet("one"),
            [Row(Exchange(r["response"], *r["context"]), r["label"] == "SARCASM") for r in ROWS],
        )
    ],
    [],
    {},
)


def test_the_full_recipe_distils_a_cascade_and_resumes(labels, encoder, tmp_path, caplog):
    graded = [
        row
        | {"grade": 3 * (row["label"] == "SARCASM"), "thread_id": str(number)}
        | {"sentiment": "negative" if row["label"] == "SARCASM" else "neutral"}
        for number, row in enumerate(ROWS)
    ]
    (tmp_path / "graded.jsonl").write_text("\n".join(map(json.dumps, graded)))
    stream = [{"id": str(n), "text": f"{row['response']} here"} for n, row in enumerate(ROWS)]
    (tmp_path / "stream.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, stream)).encode()))
    tiny = f'name = "{encoder}"\nlearning_rate = 0.005\nbatch_size = 16\n'
    (tmp_path / "recipe.toml").write_text(
        'extends = "full"\nexclude = []\ndata = [\n'
        '{name = "graded", files = ["graded.jsonl"], hold_out = 0.3, labels = "marker"},\n'
        '{name = "stream", files = ["stream.gz"], kind = "archive"}]\n'
        f"[teacher]\n{tiny}prevalence = 0.5\npasses = 10\nfrozen_layers = 1\nreads = 280\n"
        f"[judge]\n{tiny}passes = 8\nother_passes = 8\nfocus = 0\nfrozen_layers = 0\n"
        "reads = 60\n"
        f"[encoder]\n{tiny}passes = 24\nother_passes = 24\nfocus = 0\nlayers = 1\n"
        "[first_stage]\nbits = 12"
    )
    common = "--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "--work", tmp_path / "work"
    with caplog.at_level(logging.INFO):
        result = train(*common, "-o", tmp_path / "one")
        for name in "teacher", "judge", "encoder":
            assert f"Building {name}-scores" in caplog.text
        caplog.clear()
        train(*common, "-o", tmp_path / "two")
    assert "Building" not in caplog.text
    assert "without polarity" in result.output
    members = {"ngrams", "lstm", "cnn_lstm", "svm", "mlp", "encoder", "judge"}
    assert assert_learned(tmp_path / "one") == members
    one, two = (load_model(str(tmp_path / name)) for name in ("one", "two"))
    assert one.version == two.version
    assert [np.sign(polarity.intended) for _, polarity in one.judge(UNSEEN)] == [-1, 0]


def test_a_student_learns_labels_and_scores_and_dwells_on_likely_sarcasm(tmp_path, monkeypatch):
    from deadpan.models.training.sarcasm import encoders

    rows = [Row(Exchange("One"), True), Row(Exchange("Two")), Row(Exchange("Three"))]
    data = DataSet("gathered", enriched=True)
    teacher = Teacher("any", prevalence=0.5, label_share=0.6)
    recipe = Recipe((data,), Encoder("any", passes=2, other_passes=1), teacher)
    np.save(tmp_path / "0.npy", [[0, 0, 0, 0, 0], [0, 0, 0, 0, 0], [-9, 0, 0, 0, 0]])
    monkeypatch.setattr(encoders.Encoders, "_scores", lambda *_: tmp_path)
    school = encoders.Encoders(recipe, split([(data, rows)], [], {}), Stages(tmp_path))

    lessons = school.lessons("encoder", recipe.encoder)
    assert lessons.targets[:, 0] == pytest.approx([0.8, 0.5, 0], abs=0.001)
    assert lessons.passes == pytest.approx([1.6, 0.5, 0.15])
    assert lessons.intercepts.tolist() == [1, 0, 0]
    assert school.lessons("teacher", teacher).passes.tolist() == [1, 0, 0]
    examples = split([(data, rows)], [], {})
    untaught = encoders.Encoders(Recipe((data,), recipe.encoder), examples, Stages(tmp_path))
    assert untaught.lessons("encoder", recipe.encoder).passes.tolist() == [2, 0, 0]


def test_any_encoder_is_trained_on_a_users_labels_and_compared(labels, encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "default"\n[encoder]\nlearning_rate = 0.01\n[first_stage]\nbits = 12'
    )
    result = train(
        labels, "--recipe", tmp_path / "recipe.toml", "--encoder", encoder, "-o", tmp_path / "m"
    )
    assert "held-out labels" in result.output
    assert "encoder" in assert_learned(tmp_path / "m")
    assert not (tmp_path / "m.work").exists()


def test_the_figlang_recipe_has_a_judge_alone(labels, encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "figlang"\nexclude = []\ntests = [{name = "Made-up", file = "rows.gz"}]\n'
        'data = [{name = "made-up", files = ["rows.gz"], hold_out = 0.35, passes = 4}]\n'
        f'[judge]\nname = "{encoder}"\nlearning_rate = 0.005\nbatch_size = 16'
    )
    train("--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "-o", tmp_path / "model")
    assert assert_learned(tmp_path / "model") == {"ngrams", "judge"}


def test_missing_public_data_is_named(tmp_path):
    result = train("--recipe", "paper", "--data", tmp_path, "-o", tmp_path / "model")
    assert (result.exit_code, "reddit.train.jsonl.gz" in result.output) == (1, True)


def test_too_few_labels_are_refused_before_training(labels, tmp_path):
    labels.write_text("".join(json.dumps(row) + "\n" for row in ROWS[::20]))
    result = train(labels, "--recipe", "paper", "-o", tmp_path / "model")
    assert (result.exit_code, "Label more" in result.output) == (1, True)


def test_the_paper_recipe_prints_its_figures_beside_the_papers(labels, encoder, tmp_path):
    (tmp_path / "recipe.toml").write_text(
        'extends = "paper"\nfolds = 2\ndata = [{name = "made-up", files = ["rows.gz"]}]\n'
        'tests = [{name = "Made-up", file = "rows.gz", published = {svm = 0.123}}]'
    )
    arguments = "--recipe", tmp_path / "recipe.toml", "--data", tmp_path, "--encoder", encoder
    result = train(*arguments, "-o", tmp_path / "model")
    assert ["svm", "1.000", "0.123"] in [line.split() for line in result.output.splitlines()]
    assert "encoder" not in assert_learned(tmp_path / "model")  # Frozen, it has no opinion.


@pytest.mark.parametrize("rank", [0, 4])
def test_interrupted_fine_tuning_ends_as_if_uninterrupted(rank, encoder, tmp_path, monkeypatch):
    from deadpan.models.training.sarcasm import fine_tuning
    from deadpan.models.training.sarcasm.transformer import Tokens

    settings, ones = Encoder(encoder, dropout=0.1, rank=rank), np.ones(len(EXAMPLES))
    lessons = fine_tuning.Lessons(targets_of(EXAMPLES), ones, 0 * ones, ones.astype(int))
    arguments = settings, Tokens.of(EXAMPLES, settings), lessons
    fine_tuning.fine_tune(*arguments, tmp_path / "whole")

    steps, run_step = itertools.count(1), fine_tuning.losses

    def interrupt_third_step(*inputs):
        if next(steps) == 3:
            raise KeyboardInterrupt
        return run_step(*inputs)

    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fine_tuning, "losses", interrupt_third_step)
    (tmp_path / "resumed").mkdir()
    with pytest.raises(KeyboardInterrupt):
        fine_tuning.fine_tune(*arguments, tmp_path / "resumed")
    fine_tuning.fine_tune(*arguments, tmp_path / "resumed")
    assert next(steps) == 7  # Five batches and the interruption: none was run twice.
    assert len({path.read_bytes() for path in tmp_path.glob("*/model.safetensors")}) == 1


def test_an_eight_bit_encoder_in_several_files_agrees_with_the_original(
    encoder, tmp_path, monkeypatch
):
    import torch

    from deadpan.models.sarcasm.encoder import Encoder as Served
    from deadpan.models.training.sarcasm import export
    from deadpan.models.training.sarcasm.transformer import Transformer, load_tokenizer, window_of

    monkeypatch.setattr(export, "_FILE_BYTES", 5000)
    monkeypatch.setattr(export, "_OWN_FILE_FROM", 1024)
    texts = [row["response"] for row in ROWS[::9]]
    batch = Batch(texts, texts[::-1], texts, np.zeros(len(texts)))
    tokenizer, window = load_tokenizer(encoder), window_of(Encoder(encoder, parent_tokens=20))
    export.export_encoder(encoder, tokenizer, window, batch, tmp_path / "judge")
    assert len(list(tmp_path.glob("judge.*.bin"))) > 1

    model = Transformer(encoder).model.eval()
    exact = []
    for response, parent in zip(*batch[:2], strict=True):
        own = tokenizer.encode(response).ids
        with torch.no_grad():
            states = model(torch.tensor([own + tokenizer.encode(parent).ids[1:]]))[0][0]
        exact.append(states[: len(own)].mean(0).numpy())
    assert Served(tmp_path, "judge", window).read(batch)[0] == pytest.approx(
        np.array(exact), abs=0.03
    )
