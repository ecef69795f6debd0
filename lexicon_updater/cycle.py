"""One cycle of the periodic worker: read what is new, search, and commit everything at once."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.review.database import LexiconDatabase, get_state, set_state
from deadpan.lexicon_updater.review.decisions import rejections
from deadpan.lexicon_updater.review.queueing import enqueue
from deadpan.lexicon_updater.review.trends import Usage
from deadpan.records import Verdict
from deadpan.settings.discovery import Discovery
from deadpan.store import Store

#: Long posts fill the corpus sooner: it holds this many characters for each of `corpus_posts`.
CHARACTERS_PER_POST = 300
_PAGE = 2000
_DAY = 86_400


def run_cycle(store: Store, database: LexiconDatabase, discovery: Discovery, now: float) -> int:
    """Return the number of new posts. Nothing is written until the end, in one transaction."""
    started = time.monotonic()
    oldest = now - discovery.corpus_days * _DAY
    lexicon = database.lexicon()
    with database.reading() as db:
        position, searched = get_state(db, "position", 0), get_state(db, "searched", None)
        counts, rejected = get_state(db, "earlier", None), rejections(db)
        rows = db.execute("SELECT * FROM corpus ORDER BY rowid").fetchall()
        parses = {(post, start): parse for post, start, parse in db.execute("SELECT * FROM parses")}
        quoted = db.execute("SELECT post_id FROM examples WHERE stored NOT NULL").fetchall()
    held = {row[0] for row in rows}

    usage, end = Usage(now), store.last_position()
    arrivals, arrived = _Newest(discovery), 0
    # A position past the end means that the verdict database was replaced.
    for verdict in _stored(store, position if position <= end else 0, end):
        if verdict.id not in held:
            arrived += 1
            usage.count(verdict, _seconds(verdict.created_at))
            arrivals.add(Document(verdict.id, verdict.text, verdict.author, verdict.thread_id))

    # Text never outlives the verdict that it came from.
    ids = held.union(post for (post,) in quoted)
    gone = (ids - store.known(ids)) | store.erased(ids)
    old = [Document(*row[:4]) for row in rows if row[0] not in gone and row[4] >= oldest]
    documents = list(_Newest(discovery, [*old, *arrivals.documents]).documents)
    kept = {document.id for document in documents}
    leaving = [Document(*row[:4]) for row in rows if row[0] not in kept]
    earlier = Baseline.from_bytes(counts) if counts else Baseline()
    if leaving:
        earlier += Baseline.count(Corpus(leaving))

    parser = Parser(discovery.spacy_model, parses)
    basis = f"{lexicon.version} {len(rejected)} {discovery}"
    candidates = []
    if arrived or basis != searched:
        found = discover(
            documents, lexicon, discovery, earlier=earlier, rejected=rejected, parser=parser
        )
        candidates = [each for each in found if each.score >= discovery.queue_above]

    with database.writing() as db:
        if get_state(db, "position", 0) != position:
            return 0  # Another updater has taken these posts.
        db.executemany("DELETE FROM corpus WHERE id = ?", [(each.id,) for each in leaving])
        db.executemany("DELETE FROM examples WHERE post_id = ?", [(post,) for post in gone])
        db.execute("DELETE FROM examples WHERE stored < ?", (oldest,))
        db.execute("DELETE FROM queue WHERE proposed < ?", (oldest,))
        db.executemany(
            "INSERT INTO corpus VALUES (?, ?, ?, ?, ?)",
            [(*document, now) for document in arrivals.documents],
        )
        db.executemany(
            "INSERT INTO parses VALUES (?, ?, ?)",
            [(*key, parse) for key, parse in parser.fresh.items()],
        )
        usage.save(db, discovery.trend_days)
        enqueue(database, db, candidates, now, discovery.candidates, discovery.accept_above)
        if leaving:
            set_state(db, earlier=earlier.to_bytes(), untidy=True)
        seconds = time.monotonic() - started
        set_state(
            db,
            position=end,
            searched=basis,
            cycles=get_state(db, "cycles", 0) + 1,
            last_success=now + seconds,
            last_seconds=seconds,
        )
    database.tidy()
    return arrived


class _Newest:
    """The newest posts that fit the corpus, however many have come."""

    def __init__(self, discovery: Discovery, documents: Iterable[Document] = ()) -> None:
        self.documents: deque[Document] = deque()
        self._most = discovery.corpus_posts
        self._room = discovery.corpus_posts * CHARACTERS_PER_POST
        for document in documents:
            self.add(document)

    def add(self, document: Document) -> None:
        self.documents.append(document)
        self._room -= len(document.text)
        while self._room < 0 or len(self.documents) > self._most:
            self._room += len(self.documents.popleft().text)


def _stored(store: Store, position: int, end: int) -> Iterator[Verdict]:
    """Up to `end` only, or a fast stream would never let the cycle finish."""
    while position < end and (page := store.since(position, _PAGE)):
        yield from (verdict for place, verdict in page if place <= end)
        position = page[-1][0]


def _seconds(moment: str | None) -> float | None:
    return datetime.fromisoformat(moment).timestamp() if moment else None
