import gzip
import io
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deadpan.errors import DeadpanError
from deadpan.streams.sources.arrivals import read_arrivals
from tests.formats.samples import T0, comment, followed, posts_in, tweet


def saved(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


MANY = saved({"id": list(range(700)), "text": ["Hello"] * 700}, row_group_size=300)


@pytest.mark.parametrize(
    "records", [[comment("c1"), comment("c2", parent="t1_c1")], [tweet(1), tweet(2, parent=1)]]
)
def test_rows_equal_their_json(save, records):
    assert posts_in(save(saved(pa.Table.from_pylist(records)))) == posts_in(save(*records))


@pytest.mark.parametrize(
    "time",
    [
        pa.array([T0 * 10**9 + 7], pa.timestamp("ns")),
        pa.array([T0 * 1000], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([T0]),
    ],
)
def test_the_types_that_tools_write(save, time):
    columns = {
        "id": [Decimal(1724551110000000002)],
        "parent_id": [7.0],
        "text": ["Café".encode()],
        "community": pa.array(["boats"]).dictionary_encode(),
        "created_at": time,
        "picture": [{"bytes": b"\x89PNG\0"}],
        "embedding": [[0.5, 0.25]],
        "extra": pa.StructArray.from_arrays([time], ["seen"]),
    }
    [post] = posts_in(save(saved(columns)))
    assert (post.id, post.parent_id, post.text) == ("1724551110000000002", "7", "Café")
    assert (post.community, post.created) == ("boats", T0)


def test_a_bad_row_costs_no_other(replay, save, tmp_path):
    path = save(saved({"id": ["a", "b"], "text": ["One", "Two"], "date": ["2023-11-14", "soon"]}))
    result = replay(path, "--rejects", tmp_path / "rejects.jsonl")
    assert (list(result.verdicts), f"{path}:2: the time" in result.stderr) == (["a"], True)
    assert "soon" in (tmp_path / "rejects.jsonl").read_text()


@pytest.mark.parametrize("raw", [MANY, gzip.compress(MANY)], ids=["plain", "compressed"])
def test_reading_resumes_within_and_between_row_groups(save, raw):
    path = save(raw)
    items = list(read_arrivals(path))
    assert len(items) == 700
    for done in (1, 256, 300, 699, 700):
        assert list(read_arrivals(path, start=items[done - 1][1])) == items[done:]


def test_a_file_that_is_cut_off_is_waited_for_or_reported(save):
    path = save(MANY[:-50])
    assert list(followed(path)) == []
    with pytest.raises(DeadpanError, match="Parquet file that is damaged or incomplete"):
        posts_in(path)


def test_a_file_with_no_text_names_its_columns(save):
    with pytest.raises(DeadpanError, match=r"its keys: when, words.*--text-column"):
        posts_in(save(saved({"when": [1], "words": ["Hi"]})))


def test_its_library_is_not_loaded_for_other_files():
    check = "import sys, deadpan.streams.sources.arrivals; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
