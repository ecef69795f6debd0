import json

import pytest
from click.testing import CliRunner

import deadpan
from deadpan.cli import cli
from deadpan.streams.sources.label_file import read_label_file

THINGS = ["queue", "meeting", "update", "delay", "form"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
POSTS = [
    (text.format(thing=thing, day=day), label)
    for thing in THINGS
    for day in DAYS
    for text, label in [
        ("Oh great, because another {thing} on {day} is totally what I needed!", True),
        ("Does anyone know if the {thing} was moved to {day}?", False),
    ]
]


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def labelled(tmp_path):
    records = [
        {"response": text, "context": [], "label": "SARCASM" if label else "NOT_SARCASM"}
        | {"source": "reddit" if number < 26 else "twitter"}
        for number, (text, label) in enumerate(POSTS)
    ]
    return write(tmp_path / "labelled.jsonl", records)


def dump(folder, marker=""):
    records = [
        {"id": f"c{number}", "body": text + marker * label, "link_id": "t3_p", "parent_id": "t3_p"}
        for number, (text, label) in enumerate(POSTS)
    ]
    return write(folder / "dump.jsonl", records)


def test_evaluate_reports_by_source_and_member_with_plots(labelled, tmp_path):
    report = json.loads(run("evaluate", labelled, "--json", "--plots", tmp_path / "plots").stdout)
    whole = {row["source"]: row for row in report["rows"] if row["member"] is None}
    assert {source: row["posts"] for source, row in whole.items()} == {
        "all": 50,
        "reddit": 26,
        "twitter": 24,
    }
    assert whole["all"]["measures"]["auc"]["low"] > 0.9
    assert {row["member"] for row in report["rows"]} >= {"lstm", "cnn_lstm", "svm", "mlp"}
    assert [path.read_bytes()[:4] for path in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 3


def test_two_models_are_compared_in_a_table(labelled):
    assert "fast - default" in run("evaluate", labelled, "--against", "fast").stdout


def test_markers_and_a_label_file_give_the_same_report(tmp_path):
    labels = tmp_path / "labels.csv"
    rows = [f"c{number},{int(label)}" for number, (_, label) in enumerate(POSTS)]
    labels.write_text("\n".join(["id,label", *rows, "gone,1"]))
    by_file = run("evaluate", dump(tmp_path), "--labels", labels, "--json", "--model=fast")
    by_marker = run("evaluate", dump(tmp_path, " /s"), "--marker-labels", "--json", "--model=fast")
    assert json.loads(by_file.stdout)["rows"][0]["sarcastic"] == 25
    assert by_file.stdout == by_marker.stdout
    assert "1 labelled ids that are not in the files, such as gone" in by_file.stderr


def test_unlabelled_files_are_refused_with_the_ways_to_label_them(tmp_path):
    result = run("evaluate", dump(tmp_path))
    assert result.exit_code == 1
    assert "--marker-labels" in result.stderr


def test_calibrate_makes_a_model_that_scores_alike_and_flags_anew(labelled, tmp_path):
    folder = tmp_path / "ours"
    fitted = json.loads(run("calibrate", labelled, "--output", folder, "--json").stdout)
    ours, shipped = deadpan.Analyzer(folder), deadpan.Analyzer()
    texts = [text for text, _ in POSTS]
    new, old = ours.score_many(texts), shipped.score_many(texts)
    assert [each.sarcasm.score for each in new] == [each.sarcasm.score for each in old]
    assert all(each.sarcasm.flagged == (each.sarcasm.score >= fitted["threshold"]) for each in new)
    assert new[0].versions.model != old[0].versions.model
    assert "not empty" in run("calibrate", labelled, "--output", folder).stderr


@pytest.mark.parametrize(
    "content",
    [
        "id,label\na,1\nb,0\n",
        "\ufeffMy labels;;\r\n;;\r\nSarcastic;Note;Tweet ID\r\nTRUE;x;a\r\nFALSE;;b\r\n;;c\r\n",
        "a\tSARCASM\nb\tNOT_SARCASM",
        '{"id": "a", "label": true}\n\n{"id": "b", "label": "not sarcasm"}\n',
    ],
)
def test_label_files_as_people_save_them(tmp_path, content):
    (tmp_path / "labels").write_bytes(content.encode())
    assert read_label_file(tmp_path / "labels", "utf-8") == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("saved_in", "of_posts"),
    [("cp1252", "utf-8"), ("utf-16", "utf-8"), ("utf-8", "utf-16"), ("utf-16-le", "utf-16-le")],
)
def test_labels_need_not_be_in_the_encoding_of_the_posts(tmp_path, saved_in, of_posts):
    (tmp_path / "labels").write_text("id,text,label\na,It’s lovely,1\nb,Café,0\n", saved_in)
    assert read_label_file(tmp_path / "labels", of_posts) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,label\na,1\na,0\n", "labels:3: a already has the opposite"),
        (b"id,label\na,maybe\n", "labels:2: expected an id"),
        (b"one,two,three\n", "holds no labels"),
        (b"PK\3\4\x14\0", "is a workbook"),
    ],
)
def test_bad_label_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(deadpan.DeadpanError, match=cause):
        read_label_file(tmp_path / "labels", "utf-8")
