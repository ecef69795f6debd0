import gzip
import json
import subprocess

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


@pytest.mark.parametrize("sign", [{"stratified_sample": True}, {"item": "p0123456789ab"}])
@pytest.mark.parametrize("way", ["folder", "compressed", "pipe", "piped labels"])
def test_a_samples_labels_are_known_however_they_come(tmp_path, sign, way):
    rows = [
        {"id": f"c{number}", "text": text, "label": label, **sign}
        for number, (text, label) in enumerate(POSTS)
    ]
    (folder := tmp_path / "folder").mkdir()
    marks = write(folder / "marks.jsonl", rows)
    (tmp_path / "marks.gz").write_bytes(gzip.compress(marks.read_bytes()))
    with subprocess.Popen(["cat", marks], stdout=subprocess.PIPE) as cat:
        pipe = f"/dev/fd/{cat.stdout.fileno()}"
        given = {
            "folder": [folder],
            "compressed": [tmp_path / "marks.gz"],
            "pipe": [pipe],
            "piped labels": [dump(tmp_path), "--labels", pipe],
        }
        result = run("calibrate", *given[way], "--model=fast")
    assert result.exit_code == 1
    assert "labels of a stratified sample" in result.stderr


def test_evaluate_says_that_a_samples_labels_bias_it(tmp_path):
    sheet = tmp_path / "sheet.csv"
    rows = [f"p{n:012x},c{n},{int(label)}" for n, (_, label) in enumerate(POSTS)]
    command = "evaluate", dump(tmp_path), "--labels", sheet, "--model=fast", "--no-members"
    sheet.write_text("\n".join(["item,id,label", *rows]))
    assert "50 of these 50 posts are from a stratified sample" in run(*command).stderr
    sheet.write_text("\n".join(["note,id,label", *rows]))
    assert run(*command).stderr == ""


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
    assert read_label_file(tmp_path / "labels", "utf-8").labels == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("saved_in", "of_posts"),
    [("cp1252", "utf-8"), ("utf-16", "utf-8"), ("utf-8", "utf-16"), ("utf-16-le", "utf-16-le")],
)
def test_labels_need_not_be_in_the_encoding_of_the_posts(tmp_path, saved_in, of_posts):
    (tmp_path / "labels").write_text("id,text,label\na,It’s lovely,1\nb,Café,0\n", saved_in)
    assert read_label_file(tmp_path / "labels", of_posts).labels == {"a": True, "b": False}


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
