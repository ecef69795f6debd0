"""Makes other people's text safe to put in any chat, mail or webhook.

Escaping is not enough. Each service escapes differently, a webhook's reader may render what it is
given, and most turn a bare host name into a link. So whatever has a meaning anywhere is replaced by
a character that looks like it and has none.
"""

import re

from deadpan.terminal import printable

_FULL_WIDTH = 0xFEE0
_ACTIVE = re.compile(
    r"""[@#*_~`|\\<>\[\]{}]         # mentions, markup and templates
    | &(?=\S) | \$(?=[^\s\d])       # entities; cashtags and mathematics
    | (?<!\d):(?=\S) | :(?=[^\s\d]) # schemes and emoji, but not 12:30
    | (?<!\w)/(?=\S)                # a bot's commands
    """,
    re.VERBOSE,
)
#: The dots of a host's name or number, but not those of 3.5 or an ellipsis.
_DOT = re.compile(r"(?<=[^\s.])\.(?=[^\W\d]|\d+[^\W\d]|\d+[.-]\w)|(?<=[!-~])[。．｡](?=[A-Za-z])")


def inert(text: str, limit: int = 200) -> str:
    """One line, of about `limit` characters at most, that pings, formats and links nothing."""
    line = " ".join(text.split())
    if len(line) > limit:
        line = line[: limit - 1].rstrip() + "…"
    line = _DOT.sub("(.)", printable(line))
    return _ACTIVE.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), line)
