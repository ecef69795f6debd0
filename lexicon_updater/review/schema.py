"""The lexicon database's tables, as the migrations that build them."""

from sqlite_utils import Database, Migrations

from deadpan.identity import post_name
from deadpan.store.connection import Layout, create_format_1

migrations = Migrations("lexicon")
LEXICON = Layout("lexicon", int.from_bytes(b"DPlx"), migrations)

# `phrase` is always normalised as in `Entry.key`, and times are seconds since the epoch.
_TABLES = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value)",
    # `undo` is the revision that a plain rollback returns to.
    """CREATE TABLE revisions (
        revision INTEGER PRIMARY KEY, at REAL NOT NULL, description TEXT NOT NULL, undo INTEGER)""",
    # An edit holds from revision `since` up to, but not in, `until`. It is a mute if `entry` is
    # null. `shadowed` is what the user's files said of the phrase when the edit was made.
    """CREATE TABLE edits (
        phrase TEXT NOT NULL, topic TEXT NOT NULL, entry BLOB, shadowed BLOB,
        since INTEGER NOT NULL, until INTEGER)""",
    # The empty topic stands for every topic.
    """CREATE TABLE rejections (
        phrase TEXT, topic TEXT, PRIMARY KEY (phrase, topic)) WITHOUT ROWID""",
    """CREATE TABLE queue (
        phrase TEXT, topic TEXT, score REAL NOT NULL, proposed REAL NOT NULL,
        candidate BLOB NOT NULL, PRIMARY KEY (phrase, topic))""",
    # `stored` is null where the post came from an archive and not from the daemon's stream.
    """CREATE TABLE examples (
        phrase TEXT, topic TEXT, post_id TEXT NOT NULL, example BLOB NOT NULL, stored REAL,
        FOREIGN KEY (phrase, topic) REFERENCES queue ON DELETE CASCADE)""",
    "CREATE INDEX examples_by_candidate ON examples (phrase, topic)",
    "CREATE INDEX examples_by_post ON examples (post_id)",
    """CREATE TABLE corpus (
        id TEXT NOT NULL UNIQUE, text TEXT NOT NULL, author TEXT, thread TEXT,
        stored REAL NOT NULL)""",
    """CREATE TABLE parses (
        post_id TEXT REFERENCES corpus (id) ON DELETE CASCADE, start INTEGER, parse BLOB NOT NULL,
        PRIMARY KEY (post_id, start))""",
    # `day` counts from the epoch. `polarity` sums that of the posts that used the phrase.
    """CREATE TABLE uses (
        day INTEGER, topic TEXT, phrase TEXT, uses INTEGER NOT NULL, polarity REAL NOT NULL,
        PRIMARY KEY (day, topic, phrase)) WITHOUT ROWID""",
)


@migrations()
def create_tables(db: Database) -> None:
    create_format_1(db, _TABLES)


@migrations()
def name_posts(db: Database) -> None:
    """Removals give a post's name, which for some ids is a digest."""
    db.conn.create_function("post_name", 1, lambda post_id: post_id and post_name(post_id))
    for table, post_id in (("corpus", "id"), ("examples", "post_id")):
        db.table(table).add_column("name", str)
        db.execute(f"UPDATE {table} SET name = post_name({post_id})")
        db.table(table).create_index(["name"])
    db.execute("UPDATE corpus SET thread = post_name(thread)")
