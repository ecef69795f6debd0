"""The one preparation of text that training and serving share.

It removes what says nothing of the author's tone yet betrays where a text was collected: spacing,
curly quotes, pre-tokenising, handles and links. Markers such as `/s` are the labels of most
training sets, so they are reported by `has_marker` and never shown to a model.
"""

import re
import unicodedata
from functools import lru_cache
from typing import TypeVar

from deadpan.models.text.tokens import PICTURE

_Token = TypeVar("_Token")

#: Models read this many tokens from the start and the end of a long post.
HEAD_TOKENS, TAIL_TOKENS = 56, 24
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 700, 300

_QUOTED_LINE = re.compile(r"^[ \t]{0,3}(?:>|&gt;)(?![!_.]\S|[:=]-?[()\[\]]).*", re.MULTILINE)
_LINK = re.compile(
    r"\]\((?:https?://|www\.|/|<URL>)[^\s)]{0,2000}\)|https?://\S*|<URL>"
    r"|\b(?:www\.\w|pic\.twitter\.com/|t\.co/)\S*",
    re.IGNORECASE,
)
_MAYBE_LINK = re.compile(r"[:(.<](?:(?<=:)//|(?<=\]\()|(?<=<)URL>|(?<=www\.)|com?/)", re.IGNORECASE)
_PICTURE = re.compile(PICTURE)
_ANCHOR = re.compile(r"\[([^\[\]]{0,300})(?=\]\()")
_HANDLE = re.compile(
    r"(?=[R.@/u])(?:\bRT\s{1,3}|^\.)?(?<!\w)(?:@\w+(?:[@.][\w-]+)*|/?u/[\w-]+)(?::(?=\s))?"
)
_MARKER = re.compile(
    r"[(\[<*^]{0,4}"
    r"(?:(?<![\w/])[/\\]s(?:arc(?:asm)?)?(?![\w/-]|[.'’]\w)|#sarcas(?:m|tic|tictweet)\b)"
    r"[)\]>*]{0,4}",
    re.IGNORECASE,
)
#: A marker that is only spoken of, Reddit's old spoiler link, and a unit of speed.
_NO_MARKER = re.compile(
    r"\b(?:(?-i:an?)|the|your|[kmg]b) [\"'“‘]?/s(?:arcasm)?\b|[\"'“‘]/s[\"'”’]|\] ?\(/s \"",
    re.IGNORECASE,
)
#: After this, authors speak of their own post: "Edit: forgot the /s".
_EDIT = re.compile(r"\bedit\b", re.IGNORECASE)
_MAYBE_MARKER = re.compile(r"[/\\#][sS]")
_HASHTAG = re.compile(r"#\w+")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z])|_")
_REPEAT = re.compile(r"(\S)\1\1\1+")
# The leading space and the first branch change no result. They spare most words the slower tests.
_TOKEN = re.compile(r" ?([A-Za-z]{1,30}+(?= )|[^\W_]{1,30}|\S)")
# These two open with plain characters, which the engine finds fast, and only then look behind.
_CONTRACTION = re.compile(r" ' (?<=\w ' )(?=(?:s|t|re|ve|ll|d|m)\b)", re.IGNORECASE)
_SPLIT_NOT = re.compile(r" (?<=\w )(?=[nN]')")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")
_INVISIBLE = re.compile(
    "[\x80-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufe00-\ufe0f\ufeff\ufffd"
    "\U0001f3fb-\U0001f3ff]"
)
_PLAIN_PUNCTUATION = (
    dict.fromkeys("\u2018\u2019\u201a\u02bc\xb4", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011\u2013\u2014", "-")
)
_TYPOGRAPHY = re.compile(f"[{''.join(_PLAIN_PUNCTUATION)}]")
_SPELT_OUT = re.compile(r"\b[A-Z]{2,}\b|[^\x00-\u2000]")
_ENCLOSED = re.compile(r'(["*]) (.*?) \1')
_LOOSE_SPACE = re.compile(r" (?=[,.!?;:)%])|(?<=[(#$]) ")


def quoted_spans(text: str) -> list[tuple[int, int]]:
    """The Markdown `>` lines, which are somebody else's words, as code-point offsets."""
    if ">" not in text and "&gt;" not in text:
        return []
    return [line.span() for line in _QUOTED_LINE.finditer(text)]


def has_marker(text: str) -> bool:
    """Whether the author marked the post with `/s` or `#sarcasm`, outside links and quotations."""
    if not _MAYBE_MARKER.search(text):
        return False
    post, *edit = _EDIT.split(_without_links(_own_words(_unescape(text))), maxsplit=1)
    return any(map(_MARKER.search, [_NO_MARKER.sub(" ", post), *edit]))


def prepare(text: str) -> str:
    """The author's own words as tokens between single spaces, with case kept.

    Each punctuation mark and emoji is a token, a hashtag becomes `#` and its words, and the middle
    of a long post is left out.
    """
    text = _without_links(_own_words(_unescape(text)))
    if _MAYBE_MARKER.search(text):
        text = _MARKER.sub(" ", text)
    if "@" in text or "u/" in text:
        text = _HANDLE.sub(" ", text)
    if len(text) > _HEAD_CHARACTERS + _TAIL_CHARACTERS:
        text = " ".join(text.split())
        text = text[:_HEAD_CHARACTERS] + text[_HEAD_CHARACTERS:][-_TAIL_CHARACTERS:]
    if not text.isascii():
        text = _TYPOGRAPHY.sub(lambda mark: _PLAIN_PUNCTUATION[mark[0]], text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    if not text.isprintable():
        text = _CONTROLS.sub(" ", text)
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _WORD_BOUNDARY.sub(" ", tag[0]), text)
    text = " ".join(_TOKEN.findall(_REPEAT.sub(lambda run: run[0][:3], text)))
    if "'" in text:
        text = _CONTRACTION.sub("'", text)
        if " n'" in text or " N'" in text:
            text = _SPLIT_NOT.sub("", text)
    if text.count(" ") >= HEAD_TOKENS + TAIL_TOKENS:
        tokens = text.split(" ")
        text = " ".join(tokens[:HEAD_TOKENS] + tokens[-TAIL_TOKENS:])
    return text


def readable(text: str, limit: int) -> str:
    """A post as a grader is shown it: as typed, but with no marker, handle or link.

    The middle of one that is longer than `limit` characters is left out.
    """
    text = _MARKER.sub("", _without_links(_unescape(text)))
    text = _CONTROLS.sub(" ", _HANDLE.sub("@user", text)).strip()
    tail = limit // 3
    return text if len(text) <= limit else f"{text[: limit - tail]} […] {text[-tail:]}"


def spell_out(prepared: str) -> str:
    """Put in words what an uncased encoder cannot see: emoji by name, and `^` before capitals."""
    return _SPELT_OUT.sub(lambda found: _spelling(found[0]), prepared)


def as_typed(prepared: str) -> str:
    """Close up the punctuation again, for an encoder whose tokens include the spaces."""
    return _LOOSE_SPACE.sub("", _ENCLOSED.sub(r"\1\2\1", prepared))


def clip(tokens: list[_Token], limit: int) -> list[_Token]:
    """Keep both ends of a long text: the sting is often in the tail."""
    tail = limit // 3
    return tokens if len(tokens) <= limit else tokens[: limit - tail] + tokens[-tail:]


@lru_cache(maxsize=4096)
def _spelling(token: str) -> str:
    if token.isascii():
        return f"^ {token}"
    if unicodedata.category(token) != "So":
        return token
    words = unicodedata.name(token, "").lower().split()
    return " ".join(["~", *[word for word in words if word not in ("with", "of", "sign")][:3]])


def _unescape(text: str) -> str:
    if "&" not in text:
        return text
    for entity, character in (("&amp;", "&"), ("&gt;", ">"), ("&lt;", "<"), ("&#x200B;", "")):
        text = text.replace(entity, character)
    return text


def _own_words(text: str) -> str:
    """Drop quoted lines, unless that leaves nothing: some exports put a whole post on one line."""
    if ">" not in text:
        return text
    own = _QUOTED_LINE.sub("", text)
    return own if own.strip() else text


def _without_links(text: str) -> str:
    if "](" in text:
        text = _ANCHOR.sub(r"\1", _PICTURE.sub(" ", text))
    if ("/" in text or "<" in text or "www." in text) and _MAYBE_LINK.search(text):
        text = _LINK.sub(" ", text)
    return text
