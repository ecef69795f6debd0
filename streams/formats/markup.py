"""The text of a post that its platform gives as HTML.

Servers sanitise a post down to a few well-formed tags, so patterns are enough.
"""

import re

_NAMES = "a|b|blockquote|br|code|del|div|em|h[1-6]|i|img|li|ol|p|pre|r[pt]|ruby|s|span|strike"
#: Only these are taken for markup, so that `<sarcasm>` survives where an export left it bare.
_TAG = re.compile(rf"<(/?(?:{_NAMES}|strong|su[bp]|u|ul|wbr))(?![\w-])[^<>]*+>", re.IGNORECASE)
_QUOTE = re.compile(r"<blockquote[^<>]*>((?:(?!<blockquote).)*?)</blockquote>", re.DOTALL)
#: The `RE: link` that stands in for a quoted post in clients that cannot show one.
_QUOTE_LINK = re.compile(
    r'<p class="quote-inline">(?:(?!<p[ >]).)*?</p>'
    r'|<span class="quote-inline">(?:(?!<span class="quote-inline">).)*?</a>\s*</span>',
    re.DOTALL,
)
_BREAKS = {"br": "\n", "/li": "\n", "/p": "\n\n", "/pre": "\n\n", "/ul": "\n", "/ol": "\n"}


def without_markup(html: str) -> str:
    """Tags become line breaks or nothing. Entities are left for `fields.text_of`."""
    if "<" not in html:
        return html.strip()
    return _without_tags(_QUOTE.sub(_quoted, _QUOTE_LINK.sub("", html)))


def _without_tags(html: str) -> str:
    return _TAG.sub(lambda tag: _BREAKS.get(tag[1].lower(), ""), html).strip()


def _quoted(quote: re.Match[str]) -> str:
    """Mark a quotation as Markdown does, so that its words are not taken for the author's."""
    lines = _without_tags(quote[1]).split("\n")
    return "".join(f"&gt; {line}\n" for line in lines if line) + "\n"
