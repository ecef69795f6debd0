import csv
import gzip
import io
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import deadpan
from deadpan.cli import cli
from deadpan.delimited import never_a_formula
from deadpan.exports import files, reading
from deadpan.store import Store
from deadpan.streams.sources.files import list_files
from tests.formats.samples import T0, comment, deletion, plain, submission, tweet

DAY = 86_400
LONG = "1700000000000000013"
AWKWARD = '=1+1 "café" 🙂\r\nand then,\x1b he passed away; she passed away /s'


def export(*arguments, status=0):
    result = CliRunner().invoke(cli, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


@pytest.fixture
def db(replay, save, tmp_path):
    posts = [
        submission(score=10, locked=True),
        comment("a", AWKWARD, score=-2, locked=False),
        comment("b", "[deleted]", "t1_a", T0 + 2 * DAY, score=1),
        tweet(LONG),
        tweet("1700000000000000014", "A secret: he passed away", score=99),
        deletion("1700000000000000014"),
        plain("undated"),
    ]
    keep = ("--keep-column", "score", "--keep-column", "locked")
    replay(save(*posts), "--db", tmp_path / "v.db", *keep)
    return tmp_path / "v.db"


def by_key(table):
    return {row["key"]: row for row in table.to_pylist()}


def test_posts(db):
    posts = by_key(deadpan.table(db))
    reply, erased = posts["reddit:t1_a"], posts["twitter:1700000000000000014"]
    assert (reply["text"], reply["prior_key"]) == (AWKWARD, "reddit:t3_p1")
    assert reply["created_at"] == datetime.fromtimestamp(T0 + 10, UTC)
    assert (reply["flagged"], reply["euphemisms"], reply["dysphemisms"]) == (True, 2, 0)
    assert (reply["input_score"], reply["locked"]) == (-2, False)
    assert [erased[name] for name in ("text", "author", "input_score", "euphemisms")] == [None] * 4
    assert erased["erased"]
    assert erased["score"] is not None
    assert [posts["reddit:t1_b"][name] for name in ("flagged", "sentiment")] == [None, None]
    assert posts["unknown:undated"]["created_at"] is None
    assert {"text", "author", "url"}.isdisjoint(deadpan.table(db, text=False).column_names)
    assert list(by_key(deadpan.table(db, community="r/Trains", since=T0 + 5))) == [
        "reddit:t1_a",
        "reddit:t1_b",
    ]


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_pandas_and_duckdb_read_them_as_they_are(db, tmp_path, form):
    assert "is the column input_score" in export(db, "-o", tmp_path, "--format", form).stderr
    posts, tags, series = (tmp_path / f"{name}.{form}" for name in files.TABLES)
    read = getattr(pd, f"read_{form}")
    frame = read(posts).set_index("key")
    assert frame.loc[f"twitter:{LONG}", "id"] == LONG
    assert frame["erased"].dtype == bool
    assert frame["input_score"].sum() == 8
    assert pd.to_datetime(frame["created_at"]).min() == pd.Timestamp(T0, unit="s", tz="UTC")
    found = [frame.loc[tag.key, "text"][tag.start : tag.end] for tag in read(tags).itertuples()]
    assert found == ["passed away"] * 2
    assert read(series)["posts"].sum() == len(frame) == 6

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as sql:
        types = {row[0]: row[1] for row in sql.sql(f"DESCRIBE FROM '{posts}'").fetchall()}
        joined = f"SELECT count(*), sum(input_score) FROM '{posts}' JOIN '{tags}' USING (key)"
        assert sql.sql(joined).fetchall() == [(2, -4)]
    assert [types[name] for name in ("key", "created_at", "flagged", "locked", "score")] == [
        *("VARCHAR", "TIMESTAMP WITH TIME ZONE", "BOOLEAN", "BOOLEAN", "DOUBLE")
    ]


def test_standard_output_is_csv_with_no_formula(db):
    rows = csv.DictReader(io.StringIO(export(db, "-o", "-").stdout.removeprefix("\ufeff")))
    assert {row["id"]: row["text"] for row in rows}["t1_a"].startswith("'=1+1")


@given(st.lists(st.none() | st.text("=+-@＝1a \t\r\n\x0b\x1c\x85\xa0\u2003\u2028", max_size=4)))
def test_every_cell_is_made_safe(cells):
    safe = files._cells(pa.chunked_array([cells], pa.string())).to_pylist()
    assert safe == [cell and never_a_formula(cell) for cell in cells]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("likes", ["5", "NA", "-2.0", ""], [5, None, -2, None]),
        ("ratio", ["1", "0.5", "1e-05"], [1.0, 0.5, 0.00001]),
        ("locked", ["TRUE", "false"], [True, False]),
        ("likes", ["1.200", "12"], ["1.200", "12"]),
        ("north", ["41.881", "9.000"], [41.881, 9.0]),
        ("zip", ["02134", "10001"], ["02134", "10001"]),
        ("country", ["NA", "ZA"], ["NA", "ZA"]),
        ("list_id", ["12"], ["12"]),
        ("list", [LONG, "12"], [LONG, "12"]),
    ],
)
def test_a_tables_cells_get_their_types(replay, save, tmp_path, name, cells, values):
    rows = [f"id,text,{name}", *(f"{n},Hello,{cell}" for n, cell in enumerate(cells))]
    replay(save("\n".join(rows).encode()), "--db", tmp_path / "v.db", "--keep-column", name)
    assert repr(deadpan.table(tmp_path / "v.db")[name].to_pylist()) == repr(values)


def test_series(db):
    days = deadpan.table(db, "series").to_pydict()
    assert days["period"] == [*(date(2023, 11, day) for day in (14, 15, 16)), None]
    assert (days["posts"], days["scored"]) == ([4, 0, 1, 1], [4, 0, 0, 1])
    assert (days["erased"][0], days["with_euphemism"][0]) == (1, 1)
    assert days["flagged_share"][:3] == [days["flagged"][0] / 4, None, None]
    weeks = deadpan.table(db, "series", every="week", by="community").to_pylist()
    assert [(row["period"], row["community"], row["posts"]) for row in weeks] == [
        (date(2023, 11, 13), "trains", 3),
        (date(2023, 11, 13), None, 2),
        (None, None, 1),
    ]
    assert len(deadpan.table(db, "series", every="hour")) == 50


def test_the_series_has_the_models_estimate_and_each_track(replay, save, tmp_path):
    texts = ["Oh great, just what I needed, so wonderful", "The bus came", "The great bus"] * 9
    path = save(*(plain(str(n), text, at=T0) for n, text in enumerate(texts)))
    replay(path, "--db", tmp_path / "v.db", "--track", "bus=bus", "--track", "great=great")
    (whole,) = deadpan.table(tmp_path / "v.db", "series").to_pylist()
    rate = deadpan.Analyzer("fast").sarcasm_rate(deadpan.replay(path, model="fast")).rate
    assert whole["estimated_rate"] == pytest.approx(rate)
    tracks = deadpan.table(tmp_path / "v.db", "series", by="track").to_pydict()
    assert (tracks["track"], tracks["posts"]) == (["bus", "great"], [18, 18])


def test_batches_make_no_difference(db, monkeypatch):
    whole = [deadpan.table(db, name) for name in files.TABLES]
    monkeypatch.setattr(reading, "_POSITIONS_AT_ONCE", 2)
    monkeypatch.setattr(reading, "_BATCH_CHARACTERS", 1)
    assert [deadpan.table(db, name) for name in files.TABLES] == whole


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_an_empty_database_and_one_of_the_first_release(tmp_path, form):
    Store.open(tmp_path / "empty.db").close()
    written = deadpan.export(tmp_path / "empty.db", tmp_path / "none", format=form, by="track")
    assert [len(getattr(pd, f"read_{form}")(path)) for path in written.files.values()] == [0] * 3
    packed = Path(__file__).parents[1] / "store/format_1/verdicts.db.gz"
    (tmp_path / "verdicts.db").write_bytes(gzip.decompress(packed.read_bytes()))
    assert min(deadpan.export(tmp_path, tmp_path / "old", format=form).rows.values()) > 0


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_an_export_is_not_replayed_with_the_folder_that_it_lies_in(db, tmp_path, form):
    before = list_files(tmp_path)
    deadpan.export(db, tmp_path / "tables", format=form, by="source")
    assert list_files(tmp_path) == before


def test_mistakes_cost_no_file(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export(db, "-o", "tags.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert b"phrase" in before[tmp_path / "tags.csv"]
    for arguments, message in {
        ("-o", "tags.csv"): "--overwrite",
        ("-o", db, "--overwrite"): "not .db",
        ("-o", "x.csv", "--table", "tags", "--table", "posts"): "one table",
        ("-o", "x.csv", "--format", "parquet"): "not a name",
        ("-o", "x.csv", "--every", "month"): "--table series",
        ("--community", "trans"): "trains",
        ("--since", "yesterday"): "Cannot read the date",
    }.items():
        assert message in export(db, *arguments, status=1).stderr
    monkeypatch.setattr(reading, "_batch", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        deadpan.export(db, "tags.csv", overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
