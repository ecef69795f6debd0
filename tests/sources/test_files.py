"""Layouts, compression, damage, folders, and files that are still being written."""

import bz2
import gzip
import json
import lzma
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.settings.reading import Reading
from deadpan.streams.formats import framing
from deadpan.streams.formats.feed import Feed
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.arrivals import read_arrivals
from deadpan.streams.sources.files import list_files
from deadpan.streams.sources.identical_rows import IdenticalRows
from deadpan.streams.sources.opening import zstd
from tests.formats.samples import T0, followed, lines, plain, posts_in, tweet, utterance

RECORDS = [plain(name, f'Café {{"{name}": [\\', at=T0, tags=[{"x": 1}]) for name in "abc"]
A, B, C = (json.dumps(record).encode() for record in RECORDS)
INDENTED = [json.dumps(record, indent=2).encode() for record in RECORDS]

LAYOUTS = {
    "lines": lines(*RECORDS),
    "windows": b"\xef\xbb\xbf" + b"\r\n\r\n".join((A, B, C)),
    "returns": b"\r".join((A, B, C)),
    "joined": A + B + b"\xef\xbb\xbf" + C,
    "array": json.dumps(RECORDS).encode(),
    "indented array": json.dumps(RECORDS, indent=2).encode(),
    "unindented page": json.dumps({"data": RECORDS}, indent=0).encode(),
    "indented objects": b"\n".join(INDENTED),
    "commas": b",\n".join((A, B, C, b"")),
    "padding": bytes(100) + A + b"\n\0\0\x1e" + B + b"\n" + C + b"\x1a",
    "script": b"window.YTD.tweets.part0 = " + json.dumps(RECORDS, indent=2).encode(),
    "encoded twice": lines(*(each.decode() for each in (A, B, C))),
}


def ids_and_rejects(path):
    rejects = []
    return [post.id for post in posts_in(path, account=Account(rejects.append))], rejects


def trickle(raw, size):
    chunks = (raw[at : at + size] for at in range(0, len(raw), size))
    return framing.JsonFrames(Feed(lambda: next(chunks, b""), live=True))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(save, layout):
    assert ids_and_rejects(save(LAYOUTS[layout])) == (["a", "b", "c"], [])


@given(st.sampled_from(list(LAYOUTS)), st.integers(1, 40))
def test_frames_do_not_depend_on_how_bytes_arrive(layout, size):
    raw = LAYOUTS[layout]
    assert [each.value for each in trickle(raw, size)] == [each.value for each in trickle(raw, 999)]


@pytest.mark.parametrize(
    "stray",
    [b"\xff\xfe\x00junk", b"212\r\n", b"[WARN reconnecting\n", b'"{', b"{\xff}", b"[[1]]\n"],
)
def test_stray_bytes_cost_no_post(save, stray):
    ids, rejects = ids_and_rejects(save(A + b"\n" + stray + B + b"\n" + C + stray))
    assert ids == ["a", "b", "c"]
    assert rejects[0].origin.endswith(":2")


@pytest.mark.parametrize("after", [b"\n", b""], ids=["new line", "same line"])
def test_a_record_cut_anywhere_costs_no_other(save, after):
    whole = json.dumps(tweet(9, entities={"urls": [{"url": "x"}, 1]})).encode()
    for cut in range(1, len(whole)):
        ids, rejects = ids_and_rejects(save(A + b"\n" + whole[:cut] + after + B + b"\n" + C))
        assert ids == ["a", "b", "c"], whole[:cut]
        assert rejects[0].origin.endswith(":2")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_broken_element_of_an_array_costs_no_other(save, indent):
    raw = json.dumps(RECORDS, indent=indent).encode().replace(b'"b",', b'"b,')
    ids, rejects = ids_and_rejects(save(raw))
    assert (ids, len(rejects)) == (["a", "c"], 1)


@pytest.mark.parametrize("closing", [b"", b"]" * 10**5], ids=["open", "closed"])
def test_a_line_of_brackets_is_one_reject(save, closing):
    ids, [reject] = ids_and_rejects(save(b"\n".join((A, b"[" * 10**5 + closing, B))))
    assert (ids, "nested" in reject.reason) == (["a", "b"], True)


def test_an_empty_page_is_no_error(save):
    assert ids_and_rejects(save(b"[ ]\n")) == ([], [])


def test_records_past_the_limits_cost_no_other(save, monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 2**20)
    deep, endless = b'{"a":' * 10**5, b'{"text": "' + b"a" * 10 * 2**20
    ids, rejects = ids_and_rejects(save(b"\n".join((A, deep, B, endless, C))))
    assert ids == ["a", "b", "c"]
    assert ["nested" in rejects[0].reason, "larger" in rejects[1].reason] == [True, True]
    assert len(rejects) == 2


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zstd])
def test_compression_is_told_by_content_and_may_be_joined(save, module):
    raw = module.compress(A + b"\n") + module.compress(B + b"\n" + C)
    assert ids_and_rejects(save(raw, name="misnamed.csv")) == (["a", "b", "c"], [])


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (b"", "it is empty"),
        (b"Dear diary\n", "begins 'Dear diary'.*Expected JSON"),
        (b'{"temperature": 3}\n', "keys: temperature"),
        (b"when,words\n1,hi\n", "--text-column"),
        (b"PK\x03\x04", "Unpack it"),
        (A.decode().encode("utf-16"), "--encoding utf-16"),
        ('{"text": "café"}'.encode("cp1252"), "not UTF-8.*--encoding"),
        (A + b'\n{"text": "caf\xe9"}', ":2: not UTF-8"),
        (b"[" + A + b",", "never closed"),
    ],
)
def test_faulty_files_name_the_cause(save, raw, message):
    with pytest.raises(DeadpanError, match=message):
        posts_in(save(raw))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_named_encoding(save, encoding):
    path = save('{"text": "café"}'.encode(encoding))
    assert posts_in(path, reading=Reading(encoding=encoding))[0].text == "café"


def test_unknown_encoding(save):
    with pytest.raises(DeadpanError, match="no encoding named hex"):
        posts_in(save(A), reading=Reading(encoding="hex"))


def test_folders_leave_out_what_is_no_archive(save, tmp_path):
    wanted = [save(A, name="2023/part-0"), save(B, name="b.jsonl"), save(b"Hi", name="notes.txt")]
    for name in ("_SUCCESS", ".part-0.crc", "README.md", "photo.jpg", "direct-messages.js"):
        save(C, name=name)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list_files([tmp_path]) == wanted
    account = Account()
    assert len(posts_in(tmp_path, account=account)) == 2
    assert "notes.txt: skipped" in account.summary()


@pytest.mark.parametrize("name", ["LicensePlates_comments.jsonl", "_ana.json", "next.js.jsonl"])
def test_an_archive_in_a_folder_is_read_whatever_it_is_named_after(save, tmp_path, name):
    save(A, name=name)
    save({"files": 1}, name="_manifest.json")
    save("[.ShellClassInfo]".encode("utf-16"), name="desktop.ini")
    save(b"PK\x03\x04", name="codebook.docx")
    assert [post.id for post in posts_in(tmp_path)] == ["a"]


def test_convokit_titles_come_from_the_conversations(save, tmp_path):
    path = save(utterance("p1", "[removed]"), utterance("c1", "Hi", "p1"), name="utterances.jsonl")
    save(
        {"p1": {"meta": {"title": "Q&amp;A", "flair": "\ud83d"}}, "p2": {"title": "Old"}},
        name="conversations.json",
    )
    save({"ana": {"meta": {}}}, name="speakers.json")
    for given_path in (path, tmp_path):
        assert [(post.text, post.status) for post in posts_in(given_path)] == [
            ("Q&A", None),
            ("Hi", None),
        ]


def test_long_posts_of_an_x_archive_come_from_their_notes(save):
    def script(name, items):
        return save(f"window.YTD.x.part0 = {json.dumps(items, indent=2)}".encode(), name=name)

    clipped = ["@ben Fish &amp; chips are… https://t.co/x", "Something else…"]
    path = script("tweets.js", [{"tweet": tweet(n, text)} for n, text in enumerate(clipped, 1)])
    note = {"createdAt": "2023-11-14T22:13:20.000Z", "core": {"text": "Fish & chips are dear"}}
    script("note-tweet.js", [{"noteTweet": note}])
    assert [post.text for post in posts_in(path)] == ["@ben Fish & chips are dear", clipped[1]]


@pytest.mark.parametrize(
    "raw",
    [
        LAYOUTS["lines"] + b"junk\n",
        LAYOUTS["indented array"],
        gzip.compress(LAYOUTS["lines"]),
        b'Title\ntext,likes\nlol,1\n"Two\nlines",2\nlol,1\nbad,row,here\nlol,1\n',
        lines(*(plain(n, "a" * 100_000) for n in range(8))),
    ],
    ids=["lines", "array", "gzip", "csv", "long"],
)
def test_reading_resumes_at_every_position(save, raw):
    path = save(raw)
    identical = IdenticalRows()
    items = list(followed(path, identical=identical, wait=None))
    for number, (_, position) in enumerate(items, 1):
        assert list(read_arrivals(path, start=position)) == items[number:]
        assert (
            list(followed(path, start=position, identical=identical, wait=None)) == items[number:]
        )


@pytest.mark.parametrize(
    ("first", "rest"),
    [(A + b"\n" + B[:20], B[20:] + b"\n"), (b'id,text\na,One\nb,"Two\n', b'lines"\n')],
)
def test_a_half_written_record_waits_for_its_end(save, first, rest):
    path = save(first)
    [([post], position)] = followed(path)
    assert post.id == "a"
    pieces = [rest]

    def grow():
        with path.open("ab") as file:
            return bool(pieces) and file.write(pieces.pop()) > 0

    assert [post.id for [post], _ in followed(path, position, grow)] == ["b"]


def test_following_a_finished_table_reads_its_unended_last_row(save):
    path = save(b"id,text\na,One")
    assert list(followed(path)) == []
    os.utime(path, (0, 0))
    assert [post.text for [post], _ in followed(path)] == ["One"]


@pytest.mark.parametrize("pieces", [(A, b"\n" + B), (b"id,text\na,One\n", b"b,Two\n")])
def test_a_pipe_is_not_read_ahead(pieces):
    reader, writer = os.pipe()
    arrivals = read_arrivals(f"/dev/fd/{reader}")
    for piece, post_id in zip(pieces, "ab", strict=True):
        os.write(writer, piece)
        assert next(arrivals)[0][0].id == post_id
    os.close(writer)
    assert list(arrivals) == []
    os.close(reader)
