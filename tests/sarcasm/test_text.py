import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.text.preparation import (
    HEAD_TOKENS,
    TAIL_TOKENS,
    clip,
    has_marker,
    prepare,
    quoted_spans,
    spell_out,
)

PLAIN = 'I can\'t believe the "express" costs $5, really!'


@pytest.mark.parametrize(
    "variant",
    [
        f"  {PLAIN} \n",
        PLAIN.replace(" ", " \t\xa0"),
        "I can’t believe the “express” costs $5, really!",
        "I can ’ t believe the “ express ” costs $ 5 , really !",
        'I ca n\'t believe the " express " costs $ 5 , really !',
        f"@USER @rail_help {PLAIN} <URL>",
        f"RT @rail: {PLAIN} https://example.com/a/s?b=1",
        f"/u/someone @ann@example.social {PLAIN} www.example.com",
        PLAIN.replace("believe", "[believe](https://example.com/x)"),
        f"![img](emote|t5_2abcd|4271){PLAIN}\n\n![gif](giphy|a1B2|downsized)",
        f"{PLAIN} /s",
        f"{PLAIN} (/S)",
        f"{PLAIN} #Sarcasm",
        f"&gt; the fare is fair\n\n{PLAIN}",
        f"> the fare is fair\r\n{PLAIN}",
        f"\ufeff{PLAIN}\u200b\x00\ud83d",
    ],
)
def test_what_says_nothing_of_tone_is_prepared_away(variant):
    assert (
        prepare(variant)
        == prepare(PLAIN)
        == 'I can\'t believe the " express " costs $ 5 , really !'
    )


@pytest.mark.parametrize(
    "text",
    [
        "great /s",
        "great./s",
        "/s great",
        "great ^/s",
        "great </s>",
        "great /sarcasm.",
        "a #SARCASM b",
        "That deserves an A /s",
        "Lovely.\n\nEdit: forgot the /s",
        "Who needs a /s anyway /s",
    ],
)
def test_markers_are_found_and_hidden(text):
    assert has_marker(text)
    assert not {"s", "sarcasm", "/", "#"} & set(prepare(text).lower().split())


@pytest.mark.parametrize(
    "text",
    [
        "see r/science",
        "9 km/s",
        "https://example.com/?next=/s",
        "in /s/b or /sbin",
        "sarcasm is hard",
        "#sarcasmfree",
        "I think you forgot the /s",
        "What does '/s' mean?",
        'In the last one [spoiler](/s "the dog lives")',
        "I get 100 MB /s here",
        "> lovely /s\n\nI mean it though",
    ],
)
def test_look_alikes_are_not_markers(text):
    assert not has_marker(text)


def test_a_long_post_keeps_both_ends_and_its_marker():
    text = "first " + "word " * 3000 + "last /s"
    tokens = prepare(text).split()
    assert has_marker(text)
    assert (tokens[0], tokens[-1], len(tokens)) == ("first", "last", HEAD_TOKENS + TAIL_TOKENS)


def test_floods_are_cut_short():
    assert prepare("🙃" * 10000) == "🙃 🙃 🙃"


def test_hashtags_are_read_as_words():
    assert prepare("Wonderful. #BestAirlineEver") == "Wonderful . # Best Airline Ever"


def test_emoji_and_capitals_are_spelt_out_for_the_encoder():
    assert spell_out(prepare("I am SO glad 🙃")) == "I am ^ SO glad ~ upside-down face"


def test_quoted_lines_are_located():
    text = "no\n> he passed away\nyes > no\n>!spoiler!<\n>_< ouch\n&gt;again"
    assert [text[start:end] for start, end in quoted_spans(text)] == [
        "> he passed away",
        "&gt;again",
    ]


def test_a_post_that_is_all_quotation_is_still_read():
    assert prepare("> so they say") == "> so they say"


@given(st.text())
def test_any_text_becomes_encodable_tokens_between_single_spaces(text):
    prepared = prepare(text)
    assert prepared == " ".join(prepared.encode().decode().split())


@given(st.lists(st.integers()), st.integers(3, 20))
def test_clipping_keeps_the_ends(tokens, limit):
    kept = clip(tokens, limit)
    assert len(kept) == min(limit, len(tokens))
    assert (kept[:1], kept[-1:]) == (tokens[:1], tokens[-1:])
