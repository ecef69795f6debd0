"""The tables as the first release made them. `schema` has what has changed since."""

# The comments are kept by SQLite, so `.schema` shows them to whoever queries the file.
TABLES = (
    """CREATE TABLE verdicts (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, -- order of storing, never reused
    id TEXT NOT NULL UNIQUE,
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
    erased INTEGER NOT NULL,           -- a delete notice took its text, tags and author
    xphemisms TEXT NOT NULL,           -- JSON, with spans
    text TEXT NOT NULL
)""",
    "CREATE INDEX verdicts_by_time ON verdicts (at, source) WHERE status = 'scored'",
    """CREATE INDEX verdicts_by_community ON verdicts (community, at, source)
    WHERE status = 'scored' AND community IS NOT NULL""",
    """CREATE INDEX verdicts_flagged ON verdicts (at, source, community) WHERE flagged = 1""",
    """CREATE INDEX verdicts_marked ON verdicts (at, source, community, model_version, score)
    WHERE flagged = 1 AND marker = 1""",
    "CREATE INDEX verdicts_by_age ON verdicts (stored_at) WHERE kept = 0",
    """CREATE TABLE tags (
    -- One row for each distinct phrase in a post; `seq` joins it to `verdicts`.
    at INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    topic TEXT NOT NULL,
    phrase TEXT NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    community TEXT,
    score REAL,
    flagged INTEGER,
    dimorphism REAL,
    model_version TEXT NOT NULL,
    PRIMARY KEY (at, seq, topic, phrase)
) WITHOUT ROWID""",
    "CREATE INDEX tags_by_phrase ON tags (topic, phrase, kind, at, source, community)",
    """CREATE TABLE phrases (
    -- The phrases in `tags`.
    topic TEXT NOT NULL,
    phrase TEXT NOT NULL,
    kind TEXT NOT NULL,
    meaning TEXT NOT NULL,
    PRIMARY KEY (topic, phrase, kind)
) WITHOUT ROWID""",
    """CREATE TABLE counts (
    -- Totals of `verdicts` for the `width` seconds from `at`.
    width INTEGER NOT NULL,
    community TEXT NOT NULL,           -- '' totals all posts
    at INTEGER NOT NULL,
    source TEXT NOT NULL,
    model_version TEXT NOT NULL,       -- each model has its own error rates
    posts INTEGER NOT NULL,
    scored INTEGER NOT NULL,
    flagged INTEGER NOT NULL,
    incomplete INTEGER NOT NULL,
    dimorphism REAL NOT NULL,          -- the sum
    PRIMARY KEY (width, community, at, source, model_version)
) WITHOUT ROWID""",
    """CREATE TABLE turns (
    -- Context that came inside a reply's payload and is no post of its own.
    id TEXT PRIMARY KEY,
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL,
    text TEXT                          -- NULL once erased
)""",
    "CREATE INDEX turns_by_age ON turns (stored_at) WHERE kept = 0",
    """CREATE TABLE erasures (
    -- Delete notices, remembered so that a late copy of the post is stored without its text.
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    stored_at REAL NOT NULL,
    kept INTEGER NOT NULL
)""",
    "CREATE INDEX erasures_by_age ON erasures (stored_at) WHERE kept = 0",
    """CREATE TABLE feedback (
    -- Labels given on the page. They hold their own texts, so they outlive pruning.
    id TEXT PRIMARY KEY,
    sarcastic INTEGER NOT NULL,
    marked_at REAL NOT NULL,
    source TEXT NOT NULL,
    context_ids TEXT NOT NULL,         -- JSON, oldest first
    context TEXT NOT NULL,             -- JSON, the texts of context_ids
    text TEXT NOT NULL
)""",
    """CREATE TABLE calibrations (
    -- Each model's threshold and error rates, which turn counts into estimated rates.
    model_version TEXT PRIMARY KEY,
    calibration TEXT NOT NULL          -- JSON
)""",
)
