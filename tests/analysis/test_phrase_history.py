import csv
import io
import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

import deadpan
from deadpan.cli import cli
from deadpan.settings.web import Web
from deadpan.store import Store
from deadpan.web.report import report
from deadpan.web.selection import Selection
from deadpan.web.server import serve
from tests.store.samples import NOON, tag, verdict
from tests.web.client import ask


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Fifty posts a day, from 14 November 2023. On 24 November one phrase replaces another."""

    def post(n):
        words = ["let go"] * (n % 10 == 0) + ["sunset" if n >= 500 else "<i>sack"] * (n % 10 == 1)
        made = verdict(str(n), at=NOON + n // 50 * 86_400, tags=[tag(w, w) for w in words])
        return replace(made, author=str(n))

    path = tmp_path_factory.mktemp("history") / "verdicts.db"
    with Store.open(path, keep_forever=True) as store:
        store.add([*map(post, range(1000)), verdict("undated", at=None)])
    return path


def test_phrases_rise_and_fade_between_the_halves_or_any_two_periods(database):
    found = deadpan.phrases(database)
    assert (found.earlier_posts, found.later_posts) == (500, 500)
    assert {(p.phrase, p.movement, p.first_seen[:10], p.later_rate) for p in found.phrases} == {
        ("sunset", "rising", "2023-11-24", 100),
        ("<i>sack", "fading", "2023-11-14", 0),
        ("let go", None, "2023-11-14", 100),
    }
    within = deadpan.phrases(database, earlier="2023-11-24..2023-11-30", later="2023-12")
    assert (within.earlier_posts, within.later_posts) == (350, 150)
    assert not any(each.movement for each in within.phrases)


def test_the_command_gives_a_series_a_table_and_a_figure(database, tmp_path):
    def run(*flags):
        return CliRunner().invoke(cli, ["phrases", str(database), *flags]).stdout

    rows = csv.DictReader(io.StringIO(run("--phrase", "Sunset", "--every", "month", "--csv")))
    assert [(r["period"], r["posts"], r["uses"]) for r in rows] == [
        ("2023-11", "850", "35"),
        ("2023-12", "150", "15"),
    ]
    assert json.loads(run("--json")) == deadpan.phrases(database).as_dict()
    assert "0 → 50" in run("--plot", str(tmp_path / "series.svg"))
    assert "sunset" in (tmp_path / "series.svg").read_text()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"phrase": "sunsets"}, "Did you mean 'sunset'"),
        ({"topic": "fire"}, "firing"),
        ({"earlier": "2023", "later": "2023-12"}, "must end before"),
        ({"later": "2030"}, "no posts from 2030"),
        ({"since": "2030"}, "no scored posts"),
        ({"every": "eon"}, "not by 'eon'"),
    ],
)
def test_a_question_with_no_answer_says_what_is_needed(database, asked, message):
    with pytest.raises(deadpan.DeadpanError, match=message):
        deadpan.phrases(database, **asked)


def test_the_page_and_the_report_give_the_same_answer(database):
    with serve(Web(port=0), registry=CollectorRegistry(), health=list, database=database) as url:
        page = ask(f"{url}/phrases").text
        assert json.loads(ask(f"{url}/phrases.json").text) == deadpan.phrases(database).as_dict()
    for html in (page, report(database, Selection())):
        assert "0 → 50" in html
        assert 'class="series"' in html
        assert "<i>sack" not in html
