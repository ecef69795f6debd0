"""Derives the polarity lexicons."""
