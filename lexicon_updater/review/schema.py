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
_FORMAT_2 = (
    "ALTER TABLE rejections RENAME TO old_rejections",
    # `since` and `until` are as in `edits`. Format 1 gave a rejection no revision, so it has 0.
    """CREATE TABLE rejections (
        phrase TEXT NOT NULL, topic TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER)""",
    "INSERT INTO rejections SELECT *, 0, NULL FROM old_rejections",
    "DROP TABLE old_rejections",
    "CREATE INDEX edits_by_phrase ON edits (phrase, topic)",
    "CREATE INDEX rejections_by_phrase ON rejections (phrase, topic)",
    "ALTER TABLE queue ADD COLUMN decided INTEGER NOT NULL DEFAULT FALSE",
    # A use of a phrase, once a day for each author. `author`, `thread` and `post` are digests.
    """CREATE TABLE sightings (
        topic TEXT, phrase TEXT, day INTEGER, author INTEGER, thread INTEGER NOT NULL,
        post INTEGER NOT NULL, polarity REAL NOT NULL,
        PRIMARY KEY (topic, phrase, day, author)) WITHOUT ROWID""",
    "CREATE INDEX sightings_by_post ON sightings (post)",
    """CREATE TRIGGER count_uses AFTER INSERT ON sightings BEGIN
        INSERT INTO uses VALUES (new.day, new.topic, new.phrase, 1, new.polarity)
        ON CONFLICT DO UPDATE SET uses = uses + 1, polarity = polarity + new.polarity;
    END""",
    # Each day's posts, by community or else by source.
    """CREATE TABLE traffic (
        day INTEGER, name TEXT, posts INTEGER NOT NULL, PRIMARY KEY (day, name)) WITHOUT ROWID""",
    # A digest of each entry at the last cycle, and the day from which `uses` follows it.
    """CREATE TABLE watched (
        phrase TEXT, topic TEXT, rules INTEGER NOT NULL, since INTEGER,
        PRIMARY KEY (phrase, topic)) WITHOUT ROWID""",
)


@migrations()
def create_tables(db: Database) -> None:
    create_format_1(db, _TABLES)


@migrations()
def follow_removals_and_decisions(db: Database) -> None:
    for statement in _FORMAT_2:
        db.execute(statement)
    # Removals give a post's name, which for some ids is a digest.
    db.conn.create_function("post_name", 1, lambda post_id: post_id and post_name(post_id))
    for table, post_id in (("corpus", "id"), ("examples", "post_id")):
        db.table(table).add_column("name", str)
        db.execute(f"UPDATE {table} SET name = post_name({post_id})")
        db.table(table).create_index(["name"])
    db.execute("UPDATE corpus SET thread = post_name(thread)")
