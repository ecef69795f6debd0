"""A running daemon: its process, its roles and their threads."""
