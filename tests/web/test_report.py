import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.models.rates import Calibration
from tests.store.samples import NOON, tag, verdict


def report(*arguments):
    return CliRunner().invoke(cli, ["report", *map(str, arguments)])


@pytest.fixture
def filled(store):
    text = "Grandad passed away."
    store.add(
        verdict(str(n), at=NOON + n * 3600, score=0.9 * (n % 10 == 0), community=f"c{n % 2}")
        for n in range(100)
    )
    store.add([verdict("t", text, tags=[tag(text, "passed away", "death")], context=["1"])])
    return store


def test_a_report_needs_only_the_database(filled):
    filled.note_calibration("m1", Calibration(0.8, 0.5, 0.0, 400, 400))
    assert report(filled.path).exit_code == 0
    page = filled.path.with_suffix(".html").read_text(encoding="utf-8")
    assert '<b id="rate">19.8%</b>' in page
    assert "passed away</mark>" in page
    assert "<script" not in page
    assert report("--db", filled.path, "-o", "-").stdout == page


def test_without_error_rates_it_claims_no_estimate(filled):
    page = report(filled.path, "-o", "-").stdout
    assert '<b id="rate">9.9%</b>' in page
    assert "Estimated sarcasm" not in page


def test_filters(filled):
    page = report(filled.path, "-o", "-", "--community", "c0", "--until", "2023-11-14").stdout
    assert '<b id="scored">6</b>' in page
    page = report(filled.path, "-o", "-", "--since", "2023-11-18T12:00:05", "--until", "2030-01-01")
    assert '<b id="scored">3</b>' in page.stdout
    assert (
        '<b id="scored">101</b>' in report(filled.path, "-o", "-", "--until", "9999-12-31").stdout
    )
    assert "Loosen the filters" in report(filled.path, "--community", "absent").stderr


def test_a_repeated_filter_takes_each_of_its_values(filled):
    text = "Ten were let go."
    filled.add(verdict(f"x{n}", community="third") for n in range(7))
    filled.add([verdict("u", text, tags=[tag(text, "let go", "firing")])])

    page = report(filled.path, "-o", "-", "--community", "C0", "--community", "third").stdout
    assert '<b id="scored">57</b>' in page
    assert "<bdi>c0</bdi></b> or <b><bdi>third</bdi>" in page
    page = report(filled.path, "-o", "-", "--topic", "death", "--topic", "firing").stdout
    assert "passed away</mark>" in page
    assert "let go</mark>" in page


def test_posts_that_are_left_out_are_counted(store):
    store.add([*(verdict(str(n)) for n in range(300)), verdict("odd", at=0)])
    for period in ([], ["--until", "2024"]):
        assert "Left out: 1 post dated far" in report(store.path, "-o", "-", *period).stdout
    for period, scored in ((["--until", "2000"], 1), (["--since", "2000"], 300)):
        page = report(store.path, "-o", "-", *period).stdout
        assert (f'<b id="scored">{scored}</b>' in page, "Left out: 1" in page) == (True, False)


def test_a_database_with_nothing_scored_still_has_a_report(store):
    assert "holds no verdicts" in report(store.path).stderr
    store.add([verdict("1", status="bot", at=None)])
    assert "had no date" in report(store.path, "-o", "-").stdout


def test_only_a_web_page_is_overwritten(filled):
    assert report(filled.path).exit_code == report(filled.path).exit_code == 0
    assert "not a web page" in report(filled.path, "-o", filled.path).stderr
    assert len(filled) == 101


def test_mistakes_are_named(tmp_path):
    verdicts = tmp_path / "verdicts.jsonl"
    verdicts.write_text('{"id": "1"}\n' * 20)
    assert "not a SQLite database" in report(verdicts).stderr
    assert "There is no database" in report(tmp_path / "typo.db").stderr
    assert "Cannot read the date" in report(verdicts, "--since", "1/2/2024").stderr
    assert "Name the database" in report().stderr


def test_a_file_in_the_way_of_the_output_is_named(filled, tmp_path):
    (blocker := tmp_path / "notes").write_text("Not a folder.")
    for output in (blocker / "page.html", blocker / "deeper" / "page.html"):
        assert f"{blocker} is a file, where a folder" in report(filled.path, "-o", output).stderr


def test_names_are_found_as_the_other_commands_find_them(filled):
    filled.add([verdict("at", community="Österreich")])
    page = report(filled.path, "-o", "-", "--community", "österreich").stdout
    assert '<b id="scored">1</b>' in page
    mistyped = report(filled.path, "--community", "c0", "--community", "ofice")
    assert "Did you mean one of these: office" in mistyped.stderr
