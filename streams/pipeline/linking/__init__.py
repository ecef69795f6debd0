"""Gives each post its identity, its version and its context, whatever the order of arrival.

Both daemons and replays use it, over RocksDB or SQLite. It does no I/O but to read a `State`, and
reads no clock: it returns the changes to write, and is told how much time has passed.
"""
