"""Ranks a corpus's phrases as candidate x-phemisms. It reads no clock and stores nothing."""
