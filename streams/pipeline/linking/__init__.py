"""Thread state for a live stream: repeats, late parents, delete notices and eviction.

Both daemons use it, over RocksDB or SQLite. It does no I/O but to read a `State`, and reads no
clock: it returns the changes to write, and is told how much time has passed.
"""
