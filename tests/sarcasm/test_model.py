import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.sarcasm import load_model
from deadpan.records import SOURCES, Exchange

SARCASTIC = [
    "Oh great, another Monday stuck in traffic. Just what I needed!",
    "Yeah, because cutting their pay will totally make them work harder.",
    "Wow, who could possibly have seen that coming?",
    "Clearly the solution is more paperwork.",
]
SINCERE = [
    "I think the second train is usually quieter, but I haven't taken it in a while.",
    "You can export it as a CSV from the settings page.",
    "My sister had the same problem and replacing the battery fixed it.",
    "Does anyone know when the library opens?",
]
EXCHANGES = [
    Exchange(text, *context, source=source)
    for text in [*SARCASTIC, *SINCERE, "", "🙃", "word " * 500]
    for context, source in [((), "unknown"), (("The fares go up again", "News"), "twitter")]
]


@pytest.fixture(scope="module", params=["default", "fast"])
def model(request):
    return load_model(request.param)


@pytest.fixture
def copied(tmp_path):
    return shutil.copytree(load_model("fast").folder, tmp_path / "model")


def scores(model, texts):
    return [sarcasm.score for sarcasm, _ in model.judge([Exchange(text) for text in texts])]


def test_plain_cases_fall_on_the_right_side(model):
    assert max(scores(model, SINCERE)) < 0.5 < min(scores(model, SARCASTIC))


@settings(max_examples=10)
@given(st.lists(st.sampled_from(EXCHANGES), max_size=12))
def test_a_score_does_not_depend_on_its_batch(model, exchanges):
    together = [sarcasm.score for sarcasm, _ in model.judge(exchanges)]
    alone = [model.judge([exchange])[0][0].score for exchange in exchanges]
    assert together == pytest.approx(alone, abs=0.00011)


def test_a_marker_flags_without_moving_the_score(model):
    (plain, _), (marked, _) = model.judge([Exchange(SINCERE[1]), Exchange(f"{SINCERE[1]} /s")])
    assert (plain.flagged, plain.marker, marked.flagged, marked.marker) == (
        False,
        False,
        True,
        True,
    )
    assert marked.score == plain.score


def test_handles_links_and_spacing_do_not_move_the_score(model):
    dressed = [f"@someone  {text} https://example.com/a " for text in SARCASTIC + SINCERE]
    assert scores(model, dressed) == scores(model, SARCASTIC + SINCERE)


def test_only_sarcastic_praise_is_reversed(model):
    sincere = "I had the same homework last year, and the second chapter was a good place to start."
    texts = ["Oh great, I just love doing homework all weekend!", sincere, f"{sincere} /s"]
    polarities = [polarity for _, polarity in model.judge([Exchange(text) for text in texts])]
    assert all(polarity.dimorphism and polarity.literal > 0 for polarity in polarities)
    assert [polarity.intended > 0 for polarity in polarities] == [False, True, False]


def test_intended_sees_through_sarcasm_and_leaves_facts_neutral(model):
    texts = [SARCASTIC[0], "The staff were so kind, thank you!", SINCERE[1], "This is awful."]
    signs = [np.sign(each.intended) for _, each in model.judge(list(map(Exchange, texts)))]
    assert signs == [-1, 1, 0, -1]


def test_the_source_does_not_move_a_score(model):
    judged = model.judge([Exchange(SARCASTIC[1], source=name) for name in SOURCES])
    assert len({sarcasm.score for sarcasm, _ in judged}) == 1


def test_the_first_stage_settles_clear_cases_alone():
    model = load_model("default")
    usual = [sarcasm for sarcasm, _ in model.judge(EXCHANGES)]
    every = [sarcasm for sarcasm, _ in model.judge(EXCHANGES, every_member=True)]
    assert [each.score for each in usual] == [each.score for each in every]
    assert min(len(each.members) for each in usual) == 1
    assert max(len(each.members) for each in usual) == len(every[0].members)
    assert all(
        each.members.keys() >= {"ngrams", "lstm", "cnn_lstm", "svm", "mlp", "encoder"}
        for each in every
    )


def test_every_member_but_the_svm_reads_the_context():
    exchanges = [
        Exchange(SARCASTIC[2], *turns, source="twitter") for turns in [("a", "b"), SINCERE[:2]]
    ]
    one, other = (each.members for each, _ in load_model().judge(exchanges, every_member=True))
    assert [name for name in one if one[name] == other[name]] == ["svm"]


def test_serving_imports_nothing_heavy():
    script = (
        "import sys; from deadpan.models.sarcasm import load_model;"
        "from deadpan.records import SOURCES, Exchange;"
        "load_model().judge([Exchange('Lovely.')], every_member=True);"
        "sys.exit(' '.join({'torch', 'spacy', 'sklearn', 'scipy'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_version_follows_the_content(copied):
    assert load_model(str(copied)).version == load_model("fast").version
    path = copied / "calibration.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.99}))
    assert load_model(str(copied)).version != load_model("fast").version


def test_an_unknown_model_is_refused():
    with pytest.raises(DeadpanError, match="no model named quick"):
        load_model("quick")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", '{"format": 3}', "Upgrade"),
        ("model.json", "{", "damaged"),
        ("ngrams.safetensors", "cut off", "damaged"),
    ],
)
def test_a_bad_folder_is_refused(copied, name, content, message):
    (copied / name).write_text(content)
    with pytest.raises(DeadpanError, match=message):
        load_model(str(copied))
