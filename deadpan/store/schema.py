"""The verdict database's tables, as the migrations that build them.

To change the schema, append a migration: older files go through it when they are next opened.
"""

import re

import msgspec
from sqlite_utils import Database, Migrations

from deadpan.identity import names_in, post_name, reveals_author
from deadpan.links import url_of
from deadpan.records import ANY_SOURCE
from deadpan.store import format_1, mentions, revisions, samples, search
from deadpan.store.connection import Layout, create_format_1
from deadpan.store.rows import ERASED, GRADED, as_json, first_column

#: The lengths, in seconds, of the periods that `counts` totals. Each divides the next.
WIDTHS = (5, 300, 86_400)

migrations = Migrations("verdicts")
VERDICTS = Layout("verdict database", int.from_bytes(b"DPAN"), migrations)

_REBUILT = ("verdicts", "turns", "erasures", "feedback", "rejects")
#: What a second reader's grade can add to a row: see `grades.write`.
_SPARE = f"'{' ' * 26}'"
_FORMAT_2 = (
    f"""CREATE TABLE verdicts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, -- order of storing, never reused; an edit gets a new one
    id TEXT NOT NULL,                  -- once erased, a digest if it revealed the author
    source TEXT NOT NULL,
    thread_id TEXT NOT NULL,
    community TEXT,
    author TEXT,                       -- a keyed hash
    created_at TEXT,                   -- 2023-11-14T22:13:20Z
    status TEXT NOT NULL,
    context_ids TEXT NOT NULL,         -- JSON, oldest first
    context_complete INTEGER NOT NULL,
    score REAL,                        -- NULL, to `intended`, unless status is 'scored'
    flagged INTEGER,
    marker INTEGER,
    members TEXT,                      -- JSON
    literal REAL,
    divergence REAL,
    dimorphism REAL,
    intended REAL,
    model_version TEXT NOT NULL,
    lexicon_version TEXT NOT NULL,
    at INTEGER NOT NULL,               -- created_at in epoch seconds; stored_at if undated
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,             -- stored by a replay, so never pruned
    erased INTEGER NOT NULL,           -- a removal took its text, tags and author
    xphemisms TEXT NOT NULL,           -- JSON, with spans
    text TEXT NOT NULL,
    edited_at TEXT,                    -- when this version was made, if it is an edit
    tracks TEXT NOT NULL DEFAULT '[]', -- JSON, the names of those that it matched
    url TEXT,                          -- the original; NULL if unknown or erased
    columns TEXT NOT NULL DEFAULT '{{}}', -- JSON, what --keep-column kept of the input
    skips_parent INTEGER,              -- 1 if the one context id is a grandparent; NULL if unknown
    spare TEXT DEFAULT {_SPARE}, -- room for a grade, so that the row need not move
    UNIQUE (id, source)
)""",
    """CREATE TABLE turns (
    -- Context that came inside a reply's payload and is no post of its own.
    id TEXT NOT NULL,                  -- a digest, if the id would reveal the author
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,
    text TEXT,                         -- NULL once erased or edited
    source TEXT NOT NULL,              -- '' if it was stored without one
    PRIMARY KEY (id, source)
)""",
    """CREATE TABLE erasures (
    -- Removals, remembered so that a late copy is stored without its text.
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,                  -- as in `turns`; or 'author:' and a keyed hash
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,
    source TEXT NOT NULL,              -- '' stands for every source
    until REAL,                        -- an author's posts after this time are spared
    UNIQUE (id, source)
)""",
    """CREATE TABLE feedback (
    -- Labels given on the page. They hold their own texts, so they outlive pruning.
    id TEXT NOT NULL,
    sarcastic INTEGER NOT NULL,
    marked_at REAL NOT NULL,
    source TEXT NOT NULL,
    context_ids TEXT NOT NULL,         -- JSON, oldest first
    context TEXT NOT NULL,             -- JSON, the texts of context_ids
    text TEXT NOT NULL,
    names TEXT NOT NULL,               -- JSON: for each of those texts, what removals erase it
    edited_at TEXT,                    -- of the version that was labelled
    PRIMARY KEY (id, source)
)""",
    """CREATE TABLE rejects (
    -- What a daemon without a broker could not decode.
    stored_at REAL,
    origin TEXT,
    reason TEXT,
    raw BLOB,                          -- empty once erased
    seq INTEGER PRIMARY KEY AUTOINCREMENT
)""",
    """CREATE TABLE copies (
    -- A removal of `name` also erases `holder`: another id of the post, a repost, a turn, a reject.
    name TEXT NOT NULL,                -- both as `erasures.id`
    source TEXT NOT NULL,
    holder TEXT NOT NULL,
    same_post INTEGER NOT NULL,
    created REAL,                      -- to compare with `erasures.until`
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,
    PRIMARY KEY (name, source, holder)
)""",
    "CREATE INDEX copies_by_holder ON copies (holder)",
    "CREATE INDEX copies_by_age ON copies (stored_at) WHERE kept = 0",
    """CREATE TABLE mentions (
    -- Finds the verdicts that hold an id which reveals its author, by a digest of it.
    digest INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (digest, seq)
) WITHOUT ROWID""",
    """CREATE TABLE untidy (
    -- A row says that verdicts were rewritten, and that the file has yet to be rebuilt.
    seq INTEGER PRIMARY KEY AUTOINCREMENT
)""",
    """CREATE TABLE gaps (
    -- Input that was lost, or may have been. Times are in epoch seconds.
    kind TEXT NOT NULL,
    input TEXT NOT NULL,               -- the file, topic or service
    reason TEXT NOT NULL,
    ended REAL NOT NULL,
    began REAL,                        -- NULL if unknown
    lost INTEGER,                      -- how many records; NULL if unknown
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,
    UNIQUE (ended, input, kind)
)""",
)
_FROM_FORMAT_1 = (
    f"""INSERT INTO verdicts SELECT seq, hidden(id), source, hidden(thread_id), community, author,
        created_at, status, all_hidden(context_ids), context_complete, score, flagged, marker,
        members, literal, divergence, dimorphism, intended, model_version, lexicon_version, at,
        stored_at, kept, erased, xphemisms, text, NULL, '[]',
        iif(erased, NULL, url_of(source, id, thread_id)), '{{}}', NULL, {_SPARE}
        FROM old_verdicts""",
    "INSERT INTO turns SELECT post_name(id), stored_at, kept, text, '' FROM old_turns",
    """INSERT INTO erasures SELECT seq, post_name(id), stored_at, kept,
        coalesce((SELECT source FROM old_verdicts WHERE id = e.id), ''), NULL
        FROM old_erasures AS e""",
    """INSERT INTO feedback SELECT id, sarcastic, marked_at, source, all_hidden(context_ids),
        context, text, label_names(json_insert(context_ids, '$[#]', id)), NULL FROM old_feedback""",
    "INSERT INTO rejects SELECT *, NULL FROM old_rejects",
    # Positions are never reused, even those of rows that have been pruned.
    "DELETE FROM sqlite_sequence WHERE name IN ('verdicts', 'erasures')",
    """INSERT INTO sqlite_sequence SELECT substr(name, 5), seq FROM sqlite_sequence
        WHERE name IN ('old_verdicts', 'old_erasures')""",
)
_FOR_TRACKS = (
    """CREATE TABLE tracked (
    -- One row for each track that a post matched; `seq` joins it to `verdicts` and `tags`.
    track TEXT NOT NULL,
    at INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (track, at, seq)
) WITHOUT ROWID""",
    """CREATE TABLE track_counts (
    -- As `counts`, for each track.
    track TEXT NOT NULL,
    width INTEGER NOT NULL,
    community TEXT NOT NULL,
    at INTEGER NOT NULL,
    source TEXT NOT NULL,
    model_version TEXT NOT NULL,
    posts INTEGER NOT NULL,
    scored INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    incomplete INTEGER NOT NULL,
    dimorphism REAL NOT NULL,
    negative INTEGER NOT NULL,         -- posts whose `intended` is below zero
    positive INTEGER NOT NULL,
    PRIMARY KEY (track, width, community, at, source, model_version)
) WITHOUT ROWID""",
    "ALTER TABLE counts ADD COLUMN negative INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE counts ADD COLUMN positive INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE tags ADD COLUMN intended REAL",
    "UPDATE tags SET intended = (SELECT intended FROM verdicts WHERE seq = tags.seq)",
    *(
        f"""UPDATE counts SET negative = found.negative, positive = found.positive
        FROM (SELECT {scope} AS name, at - (at % {width} + {width}) % {width} AS start, source,
                model_version, total(intended < 0) AS negative, total(intended > 0) AS positive
            FROM verdicts WHERE {among} GROUP BY 1, 2, 3, 4) AS found
        WHERE width = {width} AND community = name AND at = start AND counts.source = found.source
            AND counts.model_version = found.model_version"""
        for width in WIDTHS
        for scope, among in (("''", "true"), ("community", "community != ''"))
    ),
)
_FOR_NOTIFICATIONS = (
    """CREATE TABLE notified (
    -- One row: the events that have been told, so that none is told again after a restart.
    id INTEGER PRIMARY KEY,
    memory TEXT NOT NULL               -- JSON
)""",
    """CREATE TABLE outbox (
    -- Notifications that an address has yet to take. They name posts by `seq`, and hold no text.
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    address TEXT NOT NULL,             -- a digest
    message TEXT NOT NULL,             -- JSON
    made REAL NOT NULL,
    due REAL NOT NULL,
    failures INTEGER NOT NULL
)""",
)
#: Format 1 did not note whose text a reject holds. Tweets' and statuses' ids are plain to see.
_LONG_NUMBER = re.compile(rb"(?<![0-9])[0-9]{11,20}(?![0-9])")


@migrations()
def create_tables(db: Database) -> None:
    create_format_1(db, format_1.TABLES)


@migrations()
def key_posts_by_source(db: Database) -> None:
    """SQLite cannot change a table's key, so the tables are copied."""
    db.execute("CREATE TABLE IF NOT EXISTS rejects (stored_at, origin, reason, raw)")
    # Users' own views, indexes and triggers must come through.
    attached = db.execute(
        "SELECT sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL"
        f" AND tbl_name IN {_REBUILT}"
    ).fetchall()
    db.execute("PRAGMA legacy_alter_table = ON")
    for table in _REBUILT:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.execute("PRAGMA legacy_alter_table = OFF")
    _define_functions(db)
    for statement in (*_FORMAT_2, *_FROM_FORMAT_1, *(f"DROP TABLE old_{t}" for t in _REBUILT)):
        db.execute(statement)
    for (statement,) in attached:
        db.execute(statement)
    db.execute("CREATE INDEX IF NOT EXISTS rejects_by_age ON rejects (stored_at)")
    db.execute("CREATE INDEX verdicts_by_author ON verdicts (author) WHERE author IS NOT NULL")
    db.execute("CREATE INDEX verdicts_edited ON verdicts (seq) WHERE edited_at IS NOT NULL")
    for statement in (
        *_FOR_TRACKS,
        *_FOR_NOTIFICATIONS,
        *search.TABLES,
        *revisions.TABLES,
        *samples.TABLES,
    ):
        db.execute(statement)
    search.add_after(db.conn, 0)
    mentions.add_after(db.conn, 0)
    for seq, stored_at, raw in db.execute("SELECT seq, stored_at, raw FROM rejects"):
        db.conn.executemany(
            "INSERT OR IGNORE INTO copies VALUES (?, ?, ?, 0, NULL, ?, 0)",
            [
                (number.decode(), ANY_SOURCE, f"reject:{seq}", stored_at)
                for number in _LONG_NUMBER.findall(raw)[:1000]
            ],
        )


@migrations()
def allow_for_a_reader(db: Database) -> None:
    db.execute(
        "CREATE INDEX verdicts_graded ON verdicts"
        f" (at, source, community, model_version, score, flagged) WHERE {GRADED}"
    )
    db.execute(
        """CREATE TABLE reader_calls (
    -- A daemon's calls to its second reader in the last day, which count against its budget.
    minute INTEGER PRIMARY KEY,        -- since the epoch
    calls INTEGER NOT NULL
)"""
    )


@migrations()
def index_tracks_and_threads(db: Database) -> None:
    """The page reads these for every tag and every flagged post, so no row should be sought."""
    for statement in (
        "ALTER TABLE tags ADD COLUMN tracks TEXT NOT NULL DEFAULT '[]'",
        """UPDATE tags SET tracks = (SELECT tracks FROM verdicts WHERE seq = tags.seq)
        WHERE seq IN (SELECT seq FROM tracked)""",
        "DROP INDEX IF EXISTS tags_by_phrase",
        "CREATE INDEX tags_by_phrase ON tags (topic, phrase, kind, at, source, community, tracks)",
        "DROP INDEX IF EXISTS verdicts_flagged",
        """CREATE INDEX verdicts_flagged ON verdicts (at, source, community, tracks, thread_id)
        WHERE flagged = 1""",
    ):
        db.execute(statement)


@migrations()
def index_erased_posts(db: Database) -> None:
    """They stay in `counts`, but the page takes them out of its rates of phrases."""
    db.execute(
        f"CREATE INDEX verdicts_erased ON verdicts (at, source, community, tracks) WHERE {ERASED}"
    )


@migrations()
def note_sampled_labels(db: Database) -> None:
    db.execute(
        """ALTER TABLE feedback ADD COLUMN
    sampled /* given to a post of a stratified sample */ INTEGER NOT NULL DEFAULT 0"""
    )


def _define_functions(db: Database) -> None:
    ids = db.execute("SELECT id FROM old_erasures UNION SELECT id FROM old_verdicts WHERE erased")
    erased = set(filter(reveals_author, first_column(ids)))

    def hidden(post_id: str) -> str:
        return post_name(post_id) if post_id in erased else post_id

    def all_hidden(ids: str) -> str:
        return as_json(list(map(hidden, msgspec.json.decode(ids)))) if erased else ids

    def label_names(ids: str) -> str:
        return as_json(list(map(names_in, msgspec.json.decode(ids))))

    for function in (post_name, hidden, all_hidden, label_names):
        db.conn.create_function(function.__name__, 1, function)
    db.conn.create_function("url_of", 3, url_of)
