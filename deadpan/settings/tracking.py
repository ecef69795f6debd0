"""Settings that choose which posts are scored."""

from dataclasses import dataclass

from deadpan.settings.declare import setting


@dataclass(frozen=True)
class Tracked:
    """The tracks that the command line names."""

    track: tuple[str, ...] = setting(
        (),
        'Score only the posts that match this query, or another --track\'s: words, "phrases", '
        "OR, -word, brackets and community:NAME. In the variable, put ; between tracks.",
        metavar="NAME=QUERY",
        separator=";",
    )
