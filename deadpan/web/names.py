"""The names that there are to filter by, and how the database spells one that was typed."""

from deadpan.analysis.scope import stored_name
from deadpan.store import Store, search
from deadpan.tracks.query import Term
from deadpan.tracks.words import fold
from deadpan.web.asking import fetch
from deadpan.web.periods import DAY
from deadpan.web.queries import track_names
from deadpan.web.selection import Selection

_DAYS = f"FROM counts WHERE width = {DAY}"
_MOST_LISTED = 200


def names(store: Store) -> dict[str, list[str]]:
    """The tracks, sources and topics that there are to choose from."""
    asked = {
        "source": f"SELECT DISTINCT source {_DAYS} AND community = ''",
        "topic": "SELECT DISTINCT topic FROM phrases",
    }
    return {"track": track_names(store)} | {
        facet: [name for (name,) in fetch(store, 1, f"{sql} LIMIT {_MOST_LISTED}", {})]
        for facet, sql in asked.items()
    }


def as_stored(store: Store, selection: Selection) -> Selection:
    """A selection whose names may be in any letter case, and its phrases in any inflection."""
    known = names(store)
    return selection.among(
        community=[_community(store, typed) for typed in selection.values("community")],
        phrase=[_phrase(store, typed) for typed in selection.values("phrase")],
        **{
            facet: [_among(listed, typed) for typed in selection.values(facet)]
            for facet, listed in known.items()
        },
    )


def _among(listed: list[str], typed: str) -> str:
    if typed in listed:
        return typed
    folded = {"x": "twitter"} if "twitter" in listed else {}
    folded |= {name.casefold(): name for name in listed}
    return folded.get(typed.casefold(), typed)


def _community(store: Store, typed: str) -> str:
    """With or without r/."""
    if store.query(f"SELECT 1 {_DAYS} AND community = ? LIMIT 1", (typed,)):
        return typed
    known = [name for (name,) in fetch(store, 1, f"SELECT DISTINCT community {_DAYS}", {})]
    return stored_name(typed, known) or typed


def _phrase(store: Store, typed: str) -> str:
    spelt = " ".join(typed.replace("’", "'").strip('"“”').split())
    found = store.query(
        "SELECT phrase FROM phrases WHERE phrase COLLATE NOCASE IN (?1, ?2)"
        " ORDER BY phrase != ?1 LIMIT 1",
        (typed, spelt),
    )
    return str(found[0][0]) if found else _tagged_as(store, spelt) or typed


def _tagged_as(store: Store, words: str) -> str | None:
    """The phrase with which posts that say these words were tagged: `pass away` for its past."""
    if not (match := search.expression(Term(words))):
        return None
    tags = fetch(
        store,
        2,
        """SELECT DISTINCT json_extract(value, '$.text'), json_extract(value, '$.phrase')
        FROM verdicts, json_each(xphemisms) WHERE seq IN
            (SELECT rowid FROM search WHERE search MATCH :match ORDER BY rowid DESC LIMIT 2000)""",
        {"match": match},
    )
    wanted = fold(words).split()
    return next((str(phrase) for text, phrase in tags if fold(text).split() == wanted), None)
