"""One cycle of the periodic worker: read what is new, search, and commit everything at once."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
from msgspec.structs import replace

from deadpan.identity import post_name
from deadpan.lexicon_updater import removals
from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.opinions import (
    Opinions,
    opinions_of,
    with_opinions,
    worth_review,
)
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.records import Candidate, Document
from deadpan.lexicon_updater.review.database import LexiconDatabase, get_state, set_state
from deadpan.lexicon_updater.review.queueing import enqueue
from deadpan.lexicon_updater.review.usage import DAY, Usage
from deadpan.lexicon_updater.review.waiting import rejections
from deadpan.reader.calls import Caller
from deadpan.records import Verdict
from deadpan.settings.discovery import Discovery
from deadpan.store import Store

#: Long posts fill the corpus sooner: it holds this many characters for each of `corpus_posts`.
CHARACTERS_PER_POST = 300
_PAGE = 2000


def run_cycle(
    store: Store,
    database: LexiconDatabase,
    discovery: Discovery,
    now: float,
    reader: Caller | None = None,
) -> int:
    """Return the number of new posts. Nothing is written until the end, in one transaction."""
    started = time.monotonic()
    oldest = now - discovery.corpus_days * DAY
    lexicon = database.lexicon()
    with database.reading() as db:
        position, searched = get_state(db, "position", 0), get_state(db, "searched", None)
        counts, rejected = get_state(db, "earlier", None), rejections(db)
        followed, heard = removals.positions(db), get_state(db, "opinions", b"{}")
        rows = db.execute("SELECT * FROM corpus ORDER BY rowid").fetchall()
        parses = {(post, start): parse for post, start, parse in db.execute("SELECT * FROM parses")}
        quoted = db.execute("SELECT post_id FROM examples WHERE stored NOT NULL").fetchall()
    held = {row[0] for row in rows}

    usage, end = Usage(now, lexicon.version), removals.last_numbers(store)["verdicts"]
    arrivals, arrived = _Newest(discovery), 0
    # A position past the end means that the verdict database was replaced.
    for verdict in _stored(store, position if position <= end else 0, end):
        post_id = removals.document_id(verdict.source, verdict.id)
        if post_id not in held and post_id not in arrivals:
            arrived += 1
            usage.count(verdict, post_id, _seconds(verdict.created_at))
            thread = post_name(removals.document_id(verdict.source, verdict.thread_id))
            arrivals.add(Document(post_id, verdict.text, verdict.author, thread))

    # Text never outlives the verdict that it came from.
    ids = held.union(post for (post,) in quoted)
    gone = ids - removals.still_stored(store, ids)
    old = [Document(*row[:4]) for row in rows if row[0] not in gone and row[4] >= oldest]
    documents = list(_Newest(discovery, [*old, *arrivals.documents]).documents)
    kept = {document.id for document in documents}
    leaving = [Document(*row[:4]) for row in rows if row[0] not in kept]
    earlier = Baseline.from_bytes(counts) if counts else Baseline()
    if leaving:
        earlier += Baseline.count(Corpus(leaving))

    parser = Parser(discovery.spacy_model, parses)
    basis = f"{lexicon.version} {len(rejected)} {discovery} {parser.is_ready} {bool(reader)}"
    candidates = []
    if arrived or basis != searched:
        found = discover(
            documents, lexicon, discovery, earlier=earlier, rejected=rejected, parser=parser
        )
        if reader:
            known = msgspec.json.decode(heard, type=Opinions)
            found = _still_quotable(store, found)
            found = with_opinions(found, lexicon, discovery.queue_above, reader, known)
        candidates = worth_review(found, discovery.queue_above)
        heard = msgspec.json.encode(opinions_of(found))

    with database.writing() as db:
        if get_state(db, "position", 0) != position:
            return 0  # Another updater has taken these posts.
        db.executemany("DELETE FROM corpus WHERE id = ?", [(each.id,) for each in leaving])
        db.executemany("DELETE FROM examples WHERE post_id = ?", [(post,) for post in gone])
        db.execute("DELETE FROM examples WHERE stored < ?", (oldest,))
        db.execute("DELETE FROM queue WHERE proposed < ?", (oldest,))
        db.executemany(
            "INSERT INTO corpus VALUES (?, ?, ?, ?, ?, ?)",
            [(*document, now, post_name(document.id)) for document in arrivals.documents],
        )
        db.executemany(
            # A removal may have taken the post while the search ran.
            "INSERT INTO parses SELECT id, ?2, ?3 FROM corpus WHERE id = ?1",
            [(*key, parse) for key, parse in parser.fresh.items()],
        )
        usage.save(db, database.entries(db), discovery.trend_days)
        enqueue(database, db, candidates, now, discovery.candidates, discovery.accept_above)
        if leaving:
            set_state(db, earlier=earlier.to_bytes(), untidy=True)
        seconds = time.monotonic() - started
        set_state(
            db,
            **followed,
            position=end,
            searched=basis,
            opinions=heard,
            cycles=get_state(db, "cycles", 0) + 1,
            last_success=now + seconds,
            last_seconds=seconds,
        )
    removals.follow(store, database)
    database.tidy()
    return arrived


def _still_quotable(store: Store, found: list[Candidate]) -> list[Candidate]:
    """A post that was removed while the search ran must not be sent to the reader."""
    kept = removals.still_stored(store, {use.post_id for each in found for use in each.examples})
    return [
        replace(each, examples=[use for use in each.examples if use.post_id in kept])
        for each in found
    ]


class _Newest:
    """The newest posts that fit the corpus, however many have come."""

    def __init__(self, discovery: Discovery, documents: Iterable[Document] = ()) -> None:
        self.documents: deque[Document] = deque()
        self._ids: set[str] = set()
        self._most = discovery.corpus_posts
        self._room = discovery.corpus_posts * CHARACTERS_PER_POST
        for document in documents:
            self.add(document)

    def __contains__(self, post_id: str) -> bool:
        return post_id in self._ids

    def add(self, document: Document) -> None:
        self._ids.add(document.id)
        self.documents.append(document)
        self._room -= len(document.text)
        while self._room < 0 or len(self.documents) > self._most:
            oldest = self.documents.popleft()
            self._ids.discard(oldest.id)
            self._room += len(oldest.text)


def _stored(store: Store, position: int, end: int) -> Iterator[Verdict]:
    """Up to `end` only, or a fast stream would never let the cycle finish."""
    while position < end and (page := store.since(position, _PAGE)):
        yield from (verdict for place, verdict in page if place <= end)
        position = page[-1][0]


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None
