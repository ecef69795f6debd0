"""Samples that were drawn for labelling, and their labels.

No text, author or revealing id is kept here, so a removal has nothing to reach. All that an
estimate needs is copied at the draw, and so outlasts pruning and rescoring.
"""

import hashlib

from deadpan.identity import post_name

TABLES = (
    """CREATE TABLE samples (
    -- Each draw of `deadpan sample`.
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    design TEXT NOT NULL               -- JSON: the population, the seed, and each stratum's size
)""",
    """CREATE TABLE sampled (
    -- The posts of each sample.
    sample INTEGER NOT NULL,
    place INTEGER NOT NULL,            -- the order of labelling, which is random
    item TEXT NOT NULL,                -- names the post in a spreadsheet
    stratum INTEGER NOT NULL,
    id TEXT NOT NULL,                  -- a digest, if the id would reveal the author
    source TEXT NOT NULL,
    community TEXT,
    at INTEGER NOT NULL,
    tracks TEXT NOT NULL,              -- JSON
    PRIMARY KEY (sample, place)
) WITHOUT ROWID""",
    """CREATE TABLE sample_labels (
    item TEXT NOT NULL,
    sample INTEGER NOT NULL,
    labeller TEXT NOT NULL,
    via TEXT NOT NULL,                 -- 'file', 'page' or 'reader'
    sarcastic INTEGER,                 -- NULL if the labeller could not tell
    labelled_at REAL NOT NULL,
    PRIMARY KEY (item, sample, labeller, via)
) WITHOUT ROWID""",
)


def item_of(source: str, post_id: str) -> str:
    """A short name for a post, which no spreadsheet takes for a number or a date."""
    key = f"{source}\0{post_name(post_id)}".encode()
    return f"p{hashlib.blake2b(key, digest_size=6).hexdigest()}"
