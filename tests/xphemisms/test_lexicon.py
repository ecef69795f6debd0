import csv
import io
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.errors import DeadpanError
from deadpan.models.text.tokens import Tokens
from deadpan.models.xphemisms.entry import SLOTS
from deadpan.models.xphemisms.lexicon import Entry, Lexicon, kind_of
from deadpan.models.xphemisms.lexicon_file import read_entries, write_entries
from deadpan.models.xphemisms.matcher import Matcher

HEADER = "phrase,topic,meaning,tone\n"
SUNSET = Entry("sunset", "firing", "dismiss", 4.5)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "mine.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def exported(entries):
    file = io.StringIO(newline="")
    write_entries(entries, file)
    return file.getvalue()


def test_the_builtin_lexicon_is_broad_and_says_who_labelled_it():
    lexicon = Lexicon.builtin()
    assert len(lexicon) >= 1500
    assert len(lexicon.topics) >= 15
    assert {"firing", "lying", "stealing", "death"} <= set(lexicon.topics)
    assert all("model-labelled" in entry.origin for entry in lexicon.entries)


def test_every_builtin_wording_matches_itself():
    matcher = Matcher(Lexicon.builtin().entries)
    fillers = dict(zip(sorted(SLOTS), ["his", "himself", "him", "his", "it"], strict=True))
    for entry in Lexicon.builtin().entries:
        for wording in (entry.phrase, *entry.forms):
            text = " ".join(fillers.get(word, word) for word in wording.split())
            assert entry in [match.entry for match in matcher.find(Tokens(text))], wording


def test_kinds_follow_the_papers_cuts():
    kinds = [kind_of(tone) for tone in (2.49, 2.5, 3.5, 3.51)]
    assert kinds == ["dysphemism", "neutral", "neutral", "euphemism"]


def test_the_version_follows_the_content_alone():
    other = Entry("glorp", "gambling", "lose a bet", 2)
    version = Lexicon([SUNSET, other]).version
    assert version == Lexicon([Entry("glorp", "gambling", "lose a bet", 2.0), SUNSET]).version
    assert version != Lexicon([SUNSET, Entry("glorp", "gambling", "lose a bet", 2.1)]).version


def test_the_builtin_lexicon_survives_a_message_and_a_file(saved):
    lexicon = Lexicon.builtin()
    assert len(lexicon.to_bytes()) < 200_000
    assert Lexicon.from_bytes(lexicon.to_bytes()).version == lexicon.version
    assert Lexicon.load([saved(exported(lexicon.entries))]).version == lexicon.version


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (zlib.compress(b'{"format": 2, "entries": "new"}'), "Upgrade"),
        (Lexicon([SUNSET]).to_bytes()[:20], "not a whole"),
        (b"words", "not a whole"),
    ],
)
def test_refuses_newer_or_damaged_bytes(data, message):
    with pytest.raises(DeadpanError, match=message):
        Lexicon.from_bytes(data)


def test_a_users_file_extends_and_overrides(saved):
    lexicon = Lexicon.load([saved(HEADER + "glorp,gambling,lose,2\nPass-Away,death,die,3\n")])
    assert len(lexicon) == len(Lexicon.builtin()) + 1
    assert "gambling" in lexicon.topics
    assert [e.tone for e in lexicon.entries if e.key == ("pass away", "death")] == [3]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffphrase,topic,meaning,tone\r\nsunset,firing,dismiss,4.5\r\n",
        "phrase,topic,meaning,tone\rsunset,firing,dismiss,4.5",
        "sep=;\nphrase;topic;meaning;tone\nsunset;firing;dismiss;4,5\n;;;\n",
        "Tone\tPhrase\tTopic\tMeaning\tNotes\n4.50\tsunset\tFiring\tdismiss\tfrom May\n",
        'Mine,,,\n\nphrase, topic, meaning, tone\n# new\n sunset , "firing", dismiss, 4.5,\n',
        HEADER + "sunset,firing,dismiss,4.5\n" + HEADER + "sunset,firing,dismiss,4.5\n",
    ],
)
def test_reads_files_as_people_save_them(saved, content):
    assert read_entries(saved(content)) == [SUNSET]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no header"),
        ("phrase,topic,meaning\n", "mine.csv:1: add the column tone"),
        (HEADER + "a b,firing,x,7\n", "mine.csv:2: The tone of 'a b' is 7"),
        (HEADER + "\na b,firing,x,soft\n", "mine.csv:3: The tone is 'soft'"),
        (HEADER + "a b,firing,x,nan\n", "not a number"),
        (HEADER + "a b,firing,,4\n", "no meaning"),
        (HEADER + "a b,firing,x,4,5\n", "double quotes"),
        (HEADER + 'a b,firing,"x,4\nc d,firing,y,4\n', "mine.csv:2: the row has a quot"),
        (HEADER + "a b,firing,x,4\nA-B,firing,x,2\n", "mine.csv:3: 'A-B' is already listed"),
        (HEADER + "someone,firing,x,4\n", "no word to look for"),
        (HEADER + "word " * 13 + ",firing,x,4\n", "too long"),
        ("phrase,topic,meaning,tone,cues\na b,firing,x,4,boss job\n", "commas between cues"),
        ((HEADER + "café,firing,x,4\n").encode("cp1252"), "not UTF-8"),
    ],
)
def test_names_the_line_and_the_cause(saved, content, message):
    with pytest.raises(DeadpanError, match=re.escape(message)):
        read_entries(saved(content))


def test_semicolons_also_part_the_items_of_a_cell(saved):
    [entry] = read_entries(saved("phrase,topic,meaning,tone,forms,cues\nx,y,z,4,a b; c,BE _;job"))
    assert (entry.forms, entry.cues) == (("a b", "c"), ("BE _", "job"))


def test_a_missing_file_is_the_users_to_fix(tmp_path):
    with pytest.raises(DeadpanError, match="Cannot read"):
        Lexicon.load([tmp_path / "absent.csv"])


@given(st.text("=+-@'\",;a #", max_size=6).map(lambda start: " ".join(f"{start} x".split())))
def test_an_export_holds_no_formula_and_reads_back(tmp_path_factory, text):
    entry = Entry(text, "firing", text, 4)
    content = exported([entry])
    assert not any(
        cell[:1] in tuple("=+-@") for row in csv.reader([content.split("\n")[1]]) for cell in row
    )
    path = tmp_path_factory.getbasetemp() / "export.csv"
    path.write_text(content, encoding="utf-8")
    assert read_entries(path) == [entry]


def test_a_default_spelt_out_gives_the_same_version(saved):
    path = saved("phrase,topic,meaning,tone,origin\nsunset,firing,dismiss,4.5,user\n")
    assert Lexicon(read_entries(path)).version == Lexicon([SUNSET]).version
