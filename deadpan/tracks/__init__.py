"""Named queries that choose which posts are scored, and the language that they are in."""
