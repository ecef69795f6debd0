"""Builds the live pages. All of it blocks, so the server calls it from threads."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from deadpan.errors import DeadpanError
from deadpan.store import Store, StoreUnavailable, feedback
from deadpan.tracks.tracking import Tracking
from deadpan.web import extent
from deadpan.web.listing import Listing
from deadpan.web.names import as_stored, names
from deadpan.web.overview import overview
from deadpan.web.posts import shown
from deadpan.web.queries import Queries
from deadpan.web.render import render
from deadpan.web.review import Review, review_page, standing_cards
from deadpan.web.selection import Selection

POSTS_A_PAGE = 20
_ROWS = 8
#: A reader keeps the WAL from being emptied, so none may go on for long.
QUERY_SECONDS = 20.0


class Pages:
    """A process that only scores has neither a database nor a review queue."""

    def __init__(
        self,
        database: Path | None,
        review: Review | None,
        tracking: Tracking | None = None,
        *,
        signed_in: bool = False,
    ) -> None:
        self.database = database
        self.review = review
        self.tracking = tracking
        self._signed_in = signed_in

    def message(self, title: str, text: str, *, retry: bool = False) -> str:
        """A page that only has something to say. With `retry` it is replaced when it can be."""
        return render("message.html", title=title, text=text, retry=retry)

    def home(self, asked: Selection, problems: Sequence[str] = ()) -> str:
        """Rates, posts and phrases. `problems` are the daemon's, as `/healthz` has them."""
        if self.database is None:
            return self.message(
                "No posts are kept here",
                "This process serves /metrics and /healthz. The page is on the recorder's port.",
            )
        with self.reading() as store:
            selection, window = extent.resolve(store, asked, time.time())
            queries = Queries(store, selection, window)
            figures = overview(queries, selection, window, _ROWS)
            found = Listing(store, selection, window).newest(POSTS_A_PAGE + 1, queries.busy)
            page = found[:POSTS_A_PAGE]
            strays, with_strays = extent.outside(store, selection, window)
            values: dict[str, Any] = {
                "posts": shown(store, [seq for _, seq in page], selection),
                "older": page[-1] if len(found) > len(page) else None,
                "names": names(store),
                "labels": _count_labels(store),
                "strays": strays,
                "with_strays": with_strays,
                "problems": [problem for problem in problems if problem != "starting"],
            }
        if self.tracking is not None:
            values["names"]["track"] = sorted(
                {*values["names"]["track"], *self.tracking.tracks.queries}
            )
        live = selection.end is None or selection.end > time.time()
        return self.page("home.html", s=selection, o=figures, live=live, **values)

    def standing(self, asked: Selection, positions: Sequence[int]) -> str:
        """Those of an open page's posts that still have their text, and the count of labels."""
        with self.reading() as store:
            selection = as_stored(store, asked) if asked.by_tag else asked
            posts = shown(store, positions[:POSTS_A_PAGE], selection)
            return self.page("standing.html", s=selection, posts=posts, labels=_count_labels(store))

    def tracks(self) -> str:
        """The tracks, to be changed."""
        if self.tracking is None:
            return self.message("No tracks are kept here", "They are on a running daemon's page.")
        return self.page("tracks.html", queries=self.tracking.tracks.queries)

    def change_track(self, name: str, query: str | None, was: str | None) -> None:
        """See `Tracking.change`."""
        if self.tracking is None:
            raise DeadpanError("This process keeps no tracks. Use the recorder's page.")
        self.tracking.change(name.strip(), query, was)

    def queue(self, query: Mapping[str, str]) -> str:
        """Proposed phrases, and how the accepted ones are moving."""
        if self.review is None:
            return self.message("No lexicon is kept here", "The queue is on the recorder's port.")
        return self.page("review.html", **review_page(self.review, query))

    def examples(self, cards: Sequence[str]) -> str:
        """The examples that these review cards still have."""
        return render("examples.html", cards=standing_cards(self.review, cards))

    def as_dated(self, selection: Selection) -> Selection:
        """See `extent.as_dated`."""
        with self.reading() as store:
            return extent.as_dated(store, selection)

    def mark(self, post_id: str, source: str | None, sarcastic: bool | None) -> None:
        """Record whether a post is sarcastic. The source may be left out if the id settles it."""
        with Store.open(self.path()) as store:
            sources = [source] if source else feedback.sources_of(store, post_id)
            if len(sources) > 1:
                raise DeadpanError("Several sources have a post with that id. Name the source.")
            if not feedback.mark(store, (next(iter(sources), ""), post_id), sarcastic):
                raise DeadpanError("That post's text is no longer stored.")

    def labels(self) -> bytes:
        """The labels, as JSON Lines."""
        with self.reading() as store:
            return msgspec.json.Encoder().encode_lines(feedback.export(store))

    def page(self, template: str, **values: Any) -> str:
        return render(
            template,
            reviewing=self.review is not None,
            tracking=self.tracking is not None,
            signed_in=self._signed_in,
            **values,
        )

    def path(self) -> Path:
        if self.database is None:
            raise DeadpanError("This process keeps no posts. Use the recorder's page.")
        if not self.database.exists():
            raise StoreUnavailable("Nothing has been stored yet.")
        return self.database

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """One snapshot, so that a page's figures agree with each other."""
        with Store.open(self.path(), read_only=True) as store:
            store.query("BEGIN")
            done = threading.Event()
            watchdog = threading.Thread(target=_interrupt_if_late, args=[store, done], daemon=True)
            watchdog.start()
            try:
                yield store
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                    raise
                raise DeadpanError("That took too long. Choose a shorter period.") from error
            finally:
                done.set()
                watchdog.join()


def _count_labels(store: Store) -> int:
    return int(store.query("SELECT count(*) FROM feedback")[0][0])


def _interrupt_if_late(store: Store, done: threading.Event) -> None:
    done.wait(QUERY_SECONDS)
    # Again and again, since an interruption between two queries is lost.
    while not done.wait(0.01):
        store.db.conn.interrupt()
