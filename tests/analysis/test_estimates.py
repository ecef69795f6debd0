import json
import shutil
from contextlib import closing

import pytest
from sklearn.metrics import cohen_kappa_score

import deadpan
from deadpan.analysis import questions, samples
from deadpan.analysis.calibrating import weighted_examples
from deadpan.models.rates import Calibration
from deadpan.records import Notice
from deadpan.store import Store
from tests.analysis.streams import post, rows_of, run, saved, stored, stream, truthfully
from tests.reader.server import Server, graded

TRUTH = sum("Lovely" in each.text for each in stream()) / 3000


@pytest.fixture(scope="module")
def unsampled(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("stream") / "v.db", stream())


@pytest.fixture
def db(unsampled, tmp_path):
    return shutil.copy(unsampled, tmp_path / "v.db")


@pytest.fixture
def sheet(db, tmp_path):
    run("sample", db, "--seed", 1, "--output", tmp_path / "sample.csv")
    return tmp_path / "sample.csv"


def test_a_sheet_is_blind_safe_and_repeatable(db, sheet, tmp_path):
    rows = rows_of(sheet)
    assert list(rows[0]) == ["item", "id", "context", "text", "label"]
    assert len({row["id"] for row in rows}) == 400
    assert all(row["text"].startswith("'=") and not row["label"] for row in rows)
    again = deadpan.sample(db, seed=1, output=tmp_path / "again.csv")
    assert (again.number, (tmp_path / "again.csv").read_bytes()) == (1, sheet.read_bytes())
    strata = [item.stratum for item in again.items]
    assert abs(sum(strata[:200]) - sum(strata[200:])) < 80


def test_labels_give_the_true_rate_though_the_sample_is_tilted(db, sheet, tmp_path):
    saved(sheet, truthfully(sheet))
    found = json.loads(run("estimate", db, "--labels", sheet, "--by", "community", "--json").stdout)
    assert found["low"] < TRUTH < found["high"] < found["sarcastic"] / 400
    trains, buses = found["groups"]
    assert buses["low"] < 0.05 < buses["high"] < trains["rate"]
    assert "400 from 3,000 posts" in found["method"]
    assert deadpan.estimate(db).rate == found["rate"]
    assert "All posts" in run("estimate", db, "--plot", tmp_path / "rate.pdf").stdout
    assert (tmp_path / "rate.pdf").read_bytes().startswith(b"%PDF")
    assert "may hold labels" in run("sample", db, "-o", sheet, status=1).stderr


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_a_sheet_survives_excel(db, sheet, encoding, delimiter):
    rows = truthfully(sheet)
    clean = deadpan.estimate(db, saved(sheet, rows))
    mangled = [row | {"id": "5.2495E+17", "label": str(bool(row["label"])).upper()} for row in rows]
    mangled.sort(key=lambda row: row["text"])
    assert deadpan.estimate(db, saved(sheet, mangled, encoding, delimiter=delimiter)) == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [rows[0] | {"label": "maybe"}], r"csv:2: 'maybe' is not a label"),
        (lambda rows: [row | {"label": ""} for row in rows], "no labels yet"),
        (lambda rows: rows[:12], "at least 30 labels, and there are 12"),
        (lambda rows: [row for row in rows if row["label"]], "write 0 for each|band of scores"),
        (lambda rows: [{"id": "5.2495E+17", "label": 1}], "rounded by a spreadsheet"),
        (lambda rows: [{"id": "77", "label": 1}], "names no one post of sample 1"),
        (lambda rows: [rows[0] | {"label": 0}, rows[0] | {"label": 1}], "another label"),
        (lambda rows: [{"id": row["id"]} for row in rows], "no header"),
    ],
)
def test_bad_labels_are_explained_and_displace_nothing(db, sheet, change, message):
    rows = truthfully(sheet)
    good = deadpan.estimate(db, saved(sheet, [{"id": r["id"], "label": r["label"]} for r in rows]))
    with pytest.raises(deadpan.DeadpanError, match=message):
        deadpan.estimate(db, saved(sheet, change(rows)))
    assert deadpan.estimate(db) == good


def test_stopping_early_is_fair_but_skipping_is_bounded(db, sheet):
    rows = truthfully(sheet)
    early = deadpan.estimate(db, saved(sheet, rows[:200]))
    assert (early.skipped, early.bounds) == (0, (early.low, early.high))
    gaps = [row | {"label": "?"} if n % 10 == 0 else row for n, row in enumerate(rows)]
    found = deadpan.estimate(db, saved(sheet, gaps))
    assert found.skipped == 40
    assert found.bounds[1] > found.high + 0.05
    assert "missing at random" in found.method


def test_agreement_between_labellers(db, sheet, tmp_path):
    ana = truthfully(sheet)
    ben = [row | {"label": row["label"] ^ (n % 10 == 0)} for n, row in enumerate(ana)]
    found = deadpan.estimate(
        db, [saved(tmp_path / "ana.csv", ana), saved(tmp_path / "ben.csv", ben)]
    )
    (agreed,) = found.agreement
    kappa = cohen_kappa_score(*([row["label"] for row in rows] for rows in (ana, ben)))
    assert (agreed.agreed, agreed.kappa) == pytest.approx((0.9, kappa))
    assert agreed.low < kappa < agreed.high
    assert found.rate == pytest.approx(sum(each.rate for each in found.labellers) / 2)


def test_groups_that_are_sampled_apart_share_the_labels(db, tmp_path):
    deadpan.sample(db, 200, by="community", output=(sheet := tmp_path / "s.csv"))
    found = deadpan.estimate(db, saved(sheet, truthfully(sheet)))
    rates = {group.name: group.rate for group in found.groups if group.labelled == 100}
    assert found.rate == pytest.approx((2 * rates["trains"] + rates["buses"]) / 3)


def test_a_reader_labels_within_its_budget_and_people_outrank_it(db, sheet):
    with closing(Server()) as server:
        server.answer = lambda data: graded(3 * ("Lovely" in data["post"]))
        command = "sample", db, "--seed", 1, "--reader", server.url, "--reader-model", "m"
        assert "250 of 400" in run(*command, "--reader-budget", 250).stderr
        assert deadpan.estimate(db).skipped == 0
        assert "400 of 400 posts, with 150 calls" in run(*command).stderr
    by_reader = deadpan.estimate(db)
    by_people = deadpan.estimate(db, saved(sheet, truthfully(sheet)))
    assert (by_reader.by_reader, by_people.by_reader) == (True, False)
    assert (by_people.rate, by_people.agreement[0].kappa) == (by_reader.rate, 1)


def test_calibration_weights_the_sample(db, sheet):
    saved(sheet, truthfully(sheet))
    scores = {each.text: each.sarcasm.score for each in stream()}
    with questions.labelled(db, sheet, None) as found:
        exchanges, truth, weights = weighted_examples(*found)
    fitted = Calibration.fit([scores[each.response] for each in exchanges], truth, 0.1, weights)
    ordinary = [score >= fitted.threshold for text, score in scores.items() if "Plain" in text]
    assert sum(ordinary) / len(ordinary) == pytest.approx(0.1, abs=0.03)
    assert "stratified sample" in run("calibrate", sheet, "--model", "fast", status=1).stderr
    # No model knows this stream's secret, so the command is checked for what it passes on.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Calibration, "fit", lambda *given: seen.extend(given) or fitted)
        seen = []
        run("calibrate", db, "--labels", sheet, "--model", "fast")
    assert (seen[1], seen[3]) == (truth, weights)


def test_erasure_leaves_nothing_in_a_sample_and_keeps_its_rate(tmp_path):
    ids = [f"at://did:plc:secret{n}/app.bsky.feed.post/{n}" for n in range(40)]
    posts = [
        post(each, n, f"Lovely {n}" if n < 9 else "Hi", source="bluesky")
        for n, each in enumerate(ids)
    ]
    db, sheet = stored(tmp_path / "v.db", posts), tmp_path / "s.csv"
    drawn = deadpan.sample(db, output=sheet)
    assert deadpan.estimate(db, saved(sheet, truthfully(sheet))).rate == pytest.approx(9 / 40)
    with Store.open(db) as store:
        store.erase([Notice("delete", "bluesky", erases=ids[7])])
        assert len(samples.passages(store, drawn.items)) == 39
    assert b"secret7" not in db.read_bytes()
    assert deadpan.estimate(db).rate == pytest.approx(9 / 40)


def test_what_is_missing_is_named(db, tmp_path):
    assert "No sample has been drawn" in run("estimate", db, status=1).stderr
    assert "trains" in run("sample", db, "--community", "train", status=1).stderr
    assert "no scored posts from 2030" in run("sample", db, "--since", "2030", status=1).stderr
    assert "There is no database" in run("sample", tmp_path / "none.db", status=1).stderr


def test_no_sample_is_shared_between_groups_that_do_not_exist(tmp_path):
    db = stored(tmp_path / "v.db", [post(n, n, community=None) for n in range(40)])
    assert "none has one" in run("sample", db, "--by", "community", status=1).stderr


def test_unclear_posts_in_small_strata_do_not_block_a_finished_sample(tmp_path):
    posts = [
        post(
            n, n, "Plain" if n % 5 else "Lovely", community="big" if n < 200 else "tiny", score=0.1
        )
        for n in range(205)
    ]
    db, sheet = stored(tmp_path / "v.db", posts), tmp_path / "s.csv"
    items = deadpan.sample(db, 40, by="community", output=sheet).items
    rows = truthfully(sheet)

    def without(unclear):
        marked = [row | {"label": "?"} if row["item"] in unclear else row for row in rows]
        return deadpan.estimate(db, saved(sheet, marked))

    top = [item.item for item in items if item.stratum == 4]
    tiny = [item.item for item in items if item.community == "tiny"]
    found = without([*top[1:], *tiny[:2]])
    assert found.skipped == len(top) + 1
    assert found.bounds[0] <= found.low < 0.2 < found.high <= found.bounds[1]
    with pytest.raises(deadpan.DeadpanError, match=f"Decide one of {top[0]}"):
        without(top)
