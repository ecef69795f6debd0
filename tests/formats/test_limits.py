"""A record far past a limit is one reject, held in bounded memory, and costs no other post."""

import itertools
import tracemalloc

import pytest

from deadpan.records import Post, Reject
from deadpan.streams.formats import decode_message, framing, parsing
from deadpan.streams.formats.limits import KEPT_BYTES
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.opening import zstd

MIB = 2**20
POST = b'{"id": "a", "text": "Hello"}\n'


def peak_and_result(work):
    tracemalloc.start()
    try:
        result = work()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def records_in(path):
    return [record for records, _ in read_arrivals(path) for record in records]


@pytest.mark.parametrize("unit", [b"[],", b"{},", b"[[0]],", b"1.5,", b'",",'])
def test_a_message_of_countless_values_is_never_built(unit):
    raw = b'{"id": "a", "text": "b", "x": [' + unit * 4_100_000 + b"0]}"
    peak, [reject] = peak_and_result(lambda: decode_message(raw, ""))
    assert "1,000,000 arrays and objects" in reject.reason
    assert peak < 4 * len(raw)


def test_punctuation_in_text_is_not_counted(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_CONTAINERS", 10)
    monkeypatch.setattr(parsing, "MAX_VALUES", 10)
    [post] = decode_message(b'{"id": "a", "text": "%s"}' % (b'[],\\"\\\\' * 30_000), "")
    assert post.text == '[],"\\' * 30_000


@pytest.mark.parametrize(
    ("start", "unit", "end"),
    [(b'{"x": [', b"[],", b"[]]}"), (b"[", b"[],", b"[]]"), (b"[", b"{},", b"{}]")],
)
def test_a_line_of_countless_empty_values(save, monkeypatch, start, unit, end):
    monkeypatch.setattr(framing, "MAX_CONTAINERS", 1000)  # The scan up to it is slow to trace.
    path = save(POST + start + unit * 3_000_000 + end + b"\n" + POST)
    assert [type(each) for each in records_in(path)] == [Post, Reject, Post]


@pytest.mark.parametrize(
    ("start", "after"),
    [(b"", POST), (b'{"text": "', POST), (b"data: ", POST), (b'id,text\n1,"', b"2,Hello\n")],
)
def test_an_endless_line_in_a_small_compressed_file(save, monkeypatch, start, after):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 4 * MIB)
    compressor = zstd.ZstdCompressor()
    pieces = itertools.chain([start], itertools.repeat(b"a" * MIB, 100), [b"\n", after])
    path = save(b"".join(map(compressor.compress, pieces)) + compressor.flush())
    peak, [reject, post] = peak_and_result(lambda: records_in(path))
    assert (len(reject.raw), post.text) == (KEPT_BYTES, "Hello")
    assert peak < 70 * MIB
