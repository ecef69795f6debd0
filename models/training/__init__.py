"""Builds every model that ships. Serving imports none of it."""
