import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.xphemisms.cues import Cues, Surroundings
from deadpan.models.xphemisms.lexicon import Entry
from deadpan.models.xphemisms.matcher import Matcher


def found(phrase, text, **fields):
    tokens = Tokens(text)
    matches = Matcher([Entry(phrase, "topic", "meaning", 3, **fields)]).find(tokens)
    return [text[slice(*tokens.span(match.first, match.last))] for match in matches]


@pytest.mark.parametrize(
    ("phrase", "grammar", "wording"),
    [
        ("pass away", "verb", "PASSED Away"),
        ("pass away", "verb", "passing  away"),
        ("pass away", "verb", "passed* *away"),
        ("lay off", "separable", "laid them off"),
        ("lay off", "separable", "laid the whole team off"),
        ("lay off", "separable", "laid 300 workers off"),
        ("lay off", "separable", "laying Maria off"),
        ("lay off", "separable", "laid all of us off"),
        ("lay off", "separable", "laid-off"),
        ("lose one's battle", "verb", "lost her battle"),
        ("lose one's battle", "verb", "lost Sam’s battle"),
        ("off oneself", "verb", "offed himself"),
        ("show someone the door", "verb", "showed my boss the door"),
        ("lady of the night", "noun", "ladies of the night"),
        ("con man", "noun", "con men"),
        ("enhanced interrogation", "fixed", 'enhanced" interrogation'),
        ("zorp", "", "zorped"),
        ("zorp", "", "zorps"),
        ("glim out", "", "glimming them out"),
        ("self-harm", "verb", "self-harming"),
        ("half-ass", "verb", "half assed"),
        ("lay-off", "separable", "laid off"),
        ("die", "verb", "dying"),
        ("bury", "verb", "buried"),
        ("🍃", "", "🍃"),
    ],
)
def test_finds_each_wording(phrase, grammar, wording):
    assert found(phrase, f"so then {wording}, sadly", grammar=grammar) == [wording]


@pytest.mark.parametrize(
    ("phrase", "grammar", "text"),
    [
        ("die", "verb", "a diet for diesel"),
        ("rob", "verb", "robed in silk"),
        ("wasted", "fixed", "what a waste"),
        ("pass away", "verb", "pass the ball away"),
        ("pass away", "verb", "let it pass. Away we go"),
        ("pass away", "verb", "let it pass\naway we go"),
        ("lay off", "separable", "lay in bed and nod off"),
        ("kill oneself", "verb", "kill him"),
        ("bed someone", "verb", "off to bed"),
        ("weed", "fixed", "https://example.org/weed r/weed @weed weed.com"),
        ("weed", "fixed", "u/Big-Weed-12 @my-weed.bsky.social @ana@weed.example weed@example.de"),
        (
            "weed",
            "fixed",
            "weed-shop.com. bbc.co.uk/news/weed-law [a](/r/ask/comments/x1/my_weed/)",
        ),
        ("weed", "fixed", "https://example.org/wiki/Hemp_(plant)#Weed"),
        ("downsize", "verb", "Same here ![gif](giphy|a1B2|downsized)"),
    ],
)
def test_finds_nothing_in_look_alikes(phrase, grammar, text):
    assert found(phrase, text, grammar=grammar) == []


def test_finds_other_forms_and_the_words_of_a_hashtag():
    assert found("axe", "they ax jobs", forms=("ax",)) == ["ax"]
    assert found("lay off", "Rough day #JustLaidOff") == ["LaidOff"]


@pytest.mark.parametrize(
    "text",
    ["[weed](https://example.org/a)", "(example.org/a)weed", "weed...@ana", "weed.So", "weed/pot"],
)
def test_finds_a_word_beside_an_address(text):
    assert found("weed", text) == ["weed"]


def test_offsets_survive_letters_that_grow_in_lower_case():
    assert found("pass away", "İİ 🙃 he passed away") == ["passed away"]


@given(st.text("aBu İß'’#*-_.\n/@🙃\0") | st.text())
def test_tokens_lie_in_order_within_the_text(text):
    tokens = Tokens(text)
    edges = [edge for index in range(len(tokens.words)) for edge in tokens.span(index, index + 1)]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)
    assert "#" in text or tokens.words == words_of(text)


@pytest.mark.parametrize(
    ("frame", "text", "fits"),
    [
        ("BE _", "she was just X", True),
        ("BE _", "she saw X", False),
        ("_ gun/shot", "X a few", False),
        ("_ gun/shot", "X the shots", True),
        ("MY _ END", "grandad's X.", True),
        ("MY _ END", "my X is", False),
        ("the _ NAME", "the X Maria", True),
        ("the _ NAME", "the X train", False),
        ("_ NUMBER PERSON", "X 40 workers", True),
        ("i’m _", "I'm X", True),
        ("_ gun / shot", "X the shots", True),
        ("a lying/two-faced _", "a two faced X", True),
        ("a lying/two-faced _", "a lying X", True),
        ("_ part-time", "X part of it", False),
    ],
)
def test_frames(frame, text, fits):
    tokens = Tokens(text)
    at = tokens.words.index("x")
    assert Cues([frame]).frame_fits(Surroundings(tokens, at, at + 1)) is fits
