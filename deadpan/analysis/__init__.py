"""Answers about stored posts, which the commands, the page and the report share."""
