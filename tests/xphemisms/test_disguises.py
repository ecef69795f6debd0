import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.xphemisms.disguises import Unmasker
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.tagger import Tagger

TAGGER = Tagger(Lexicon.builtin(), contextual=False)
UNMASKER = Unmasker(Matcher(Lexicon.builtin().entries).words())


def styled(text, first):
    return "".join(chr(first + ord(one) - ord("a")) if one.isalpha() else one for one in text)


@pytest.mark.parametrize(
    ("spelling", "plain"),
    [
        *((one, "asshole") for one in ("a**hole", "a$$hole", "A55HOLE", "assssshole", "assh0le")),
        *((one, "horseshit") for one in ("horsesh!t", "horsesh*t", "horseshiiiit", "h0rsesh1t")),
        *((one, "suicide") for one in ("su1cide", "s*icide", "$uicide", "sui\u200bcide")),
        ("su\u0456\u0441ide", "suicide"),
        ("su\u00efcide", "suicide"),
        ("f*** buddy", "fuck buddy"),
        ("un@lived", "unalived"),
        ("p4ssed aw4y", "passed away"),
        *((styled("passed away", one), "passed away") for one in (0x1D41A, 0xFF41, 0x24D0)),
        ("\u1d18\u1d00ss\u1d07\u1d05 away", "passed away"),
    ],
)
def test_a_disguise_is_tagged_as_its_plain_form_where_it_stands(spelling, plain):
    frame = "Sooooo, what an 1d10t said was ({}!) and then he croaked"
    [found], [expected] = (TAGGER.tag([frame.format(one)]) for one in (spelling, plain))
    assert [(tag.phrase, tag.confidence) for tag in found] == [
        (tag.phrase, tag.confidence) for tag in expected
    ]
    assert spelling in [tag.text for tag in found]


@pytest.mark.parametrize(
    "text",
    [
        "Set k1ll_switch to true",
        "Run `k1ll` or see https://example.org/su1cide and su1cide.html",
        "Ask @a55hole or a55hole@example.org, in r/su1cide",
        "My A55 does 4x more for $5 at 5am, with 80Mb",
        "**This is a** test of 2*3*4",
        "\u0440\u043e\u0442",
        "Wow!So good!!!",
    ],
)
def test_code_names_and_numbers_are_left_alone(text):
    assert UNMASKER.read(text).text == text


def test_stars_are_not_taken_for_a_slur_where_an_oath_fits():
    assert UNMASKER.read("Oh d***, go to h***").text == "Oh damn, go to hell"


def test_a_stretched_everyday_word_is_not_taken_for_a_rare_listed_one():
    text = "A looooot of weeeeed, buttttt my asssss hurts"
    assert UNMASKER.read(text).text == "A lot of weed, but my ass hurts"


def test_a_listed_spelling_is_no_disguise():
    tagger = Tagger(Lexicon([Entry("d1e", "games", "lose", 4), Entry("die", "death", "die", 3)]))
    assert [tag.topic for tag in tagger.tag(["I will d1e"])[0]] == ["games"]


@given(st.text("ashole1$*!@_ \n\u200b\u0430\U0001d41a\u0301.", max_size=40) | st.text())
def test_what_is_not_respelt_keeps_its_place(text):
    plain = UNMASKER.read(text)
    for at, character in enumerate(plain.text):
        start, end = plain.original(at, at + 1)
        respelt = any(edit.plain_start <= at < edit.plain_end for edit in plain.edits)
        assert 0 <= start < end <= len(text)
        assert respelt or text[start:end] == character


@pytest.mark.parametrize(
    "frame", ["{}😭😭", "💀{}", "❤\ufe0f{}☹\ufe0f", "{}!🤦\u200d♂\ufe0f", "👩\u200d🍳 {}"]
)
@pytest.mark.parametrize("spelling", ["su1cide", "s*icide", "suiciiiide"])
def test_emoji_are_no_part_of_a_disguised_word(frame, spelling):
    assert UNMASKER.read(frame.format(spelling)).text == frame.format("suicide")


def test_a_word_of_many_stretches_is_read_quickly():
    text = f"kill{'iiilll' * 7} " * 200
    started = time.process_time()
    assert UNMASKER.read(text).text == text
    assert time.process_time() - started < 0.5
