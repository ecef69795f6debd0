import pytest
from hypothesis import given
from hypothesis import strategies as st

from deadpan.models.text.language import is_english, is_wordless


@pytest.mark.parametrize(
    "text",
    ["ya ok lol", "Blitz!", "oh jeez, big oof", "ಠ_ಠ", "¯\\_(ツ)_/¯", "🙃🙃", "𝐠𝐫𝐞𝐚𝐭 𝐣𝐨𝐛 𝐭𝐞𝐚𝐦"],
)
@pytest.mark.parametrize("hint", [None, "und", "tl"])
def test_short_english_and_faces_are_english(text, hint):
    assert is_english(text, hint)


@pytest.mark.parametrize(
    "text",
    [
        "Der Zug hat schon wieder Verspätung.",
        "@ana Qué bonito día para ir a trabajar https://example.org/the/and",
        "Поезд опять опаздывает",
        "電車がまた遅れています",
    ],
)
@pytest.mark.parametrize("hint", [None, "en"])
def test_whole_foreign_sentences_are_not(text, hint):
    assert not is_english(text, hint)


def test_small_capitals_are_not_another_script():
    assert is_english("ʜᴇ ᴘᴀssᴇᴅ ᴀᴡᴀʏ ʟᴀsᴛ ɴɪɢʜᴛ")


def test_a_short_post_is_foreign_when_platform_and_detector_agree():
    assert not is_english("muchas gracias amigo", "es-MX")


def test_links_and_handles_alone_are_wordless():
    assert is_wordless(" @ana @bo https://example.org/x\n")
    assert not is_wordless("@ana 🙃")


@pytest.mark.parametrize(
    "text",
    [
        *("example.org/2024/01/a...", "www.example.com", "@ana.bsky.social @bo-b.example.dev"),
        *("@ana@example.social", "![gif](giphy|abc123)", "u/savevideo", "/u/Big-Tree-12"),
        *("[https://example.org/a](https://example.org/a)", "<https://example.org/a_(b)?c[]=1>"),
        "\u200b\n\nhttps://example.org/a.png",
    ],
)
def test_links_with_no_scheme_and_handles_with_a_domain_are_wordless(text):
    assert is_wordless(text)
    assert not is_wordless(f"Lovely {text}")


@pytest.mark.parametrize(
    "text", ["yeah.right", "and/or", "wow...ok", "3.5/10", "you/me", "r/whoosh"]
)
def test_a_missing_space_makes_no_link(text):
    assert not is_wordless(text)


@given(st.text(max_size=10))
def test_no_stray_characters_make_a_long_german_post_english(text):
    german = "Der Zug ist heute schon wieder nicht gekommen und niemand sagt uns warum. "
    assert not is_english(german * 4 + text)
