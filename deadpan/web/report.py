"""A database as one HTML file that needs nothing else, and runs no script."""

import time
from dataclasses import replace
from pathlib import Path

from markupsafe import Markup

from deadpan.errors import DeadpanError
from deadpan.store.existing import open_existing
from deadpan.web import extent
from deadpan.web.answers import MOST_REPORTED, for_report
from deadpan.web.labelled import scope_of
from deadpan.web.listing import Listing
from deadpan.web.overview import overview
from deadpan.web.posts import shown
from deadpan.web.queries import Queries
from deadpan.web.render import asset, render
from deadpan.web.selection import Selection

_ROWS = 15
_EXAMPLES = 6
#: As good as random, and the same each time.
_SHUFFLED = "(seq * 2654435761 % 4294967291)"


def report(database: Path, selection: Selection, title: str | None = None) -> str:
    """Raise `DeadpanError` if no post is selected."""
    with open_existing(database, read_only=True) as store:
        store.query("BEGIN")
        whole = selection == Selection()
        selection, window = extent.resolve(store, replace(selection, range="all"), time.time())
        queries = Queries(store, selection, window)
        figures = overview(queries, selection, window, _ROWS)
        if not figures.total.posts:
            raise DeadpanError(
                f"{database} holds no verdicts."
                if whole
                else f"No post in {database} matches. Loosen the filters."
            )
        # This refuses a mistyped name among several.
        scope = scope_of(selection, window).as_stored(store)
        listing = Listing(store, selection, window)
        surest = listing.examples("sarcasm", "score DESC, seq", _EXAMPLES)
        typical = listing.examples("sarcasm", _SHUFFLED, 2 * _EXAMPLES)
        typical = [post_id for post_id in typical if post_id not in surest][:_EXAMPLES]
        by_topic = {
            topic.name: [
                post
                for kind in ("euphemism", "dysphemism")
                if topic.kinds[kind]
                for post in shown(
                    store,
                    listing.examples("xphemisms", _SHUFFLED, 2, topic=topic.name, kind=kind),
                    Selection(topic=topic.name, kind=kind),
                )
            ]
            for topic in figures.topics
        }
        sample = figures.labelled.sample if figures.labelled else None
        return render(
            "report.html",
            title=title or database.name,
            style=Markup(asset("page.css") + asset("answers.css")),
            s=selection,
            o=figures,
            surest=shown(store, surest, selection),
            typical=shown(store, typical, selection),
            by_topic=by_topic,
            answers=for_report(store, scope, figures.total.scored, sample)
            if not selection.by_tag
            else {},
            too_many=figures.total.scored > MOST_REPORTED,
            strays=extent.outside(store, selection, window)[0],
            undated=store.query("SELECT count(*) FROM verdicts WHERE created_at IS NULL")[0][0],
        )
