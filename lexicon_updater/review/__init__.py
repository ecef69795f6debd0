"""The lexicon database: the queue of candidates, decisions on them, and trends."""
