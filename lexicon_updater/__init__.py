"""Finds new x-phemisms, and keeps the lexicon's reviewed changes.

`discovery` ranks a corpus's phrases, and stores nothing. `worker` runs it in a `cycle` over the
stored posts. `review` reads and changes the lexicon database. Only a search loads spaCy.
"""
