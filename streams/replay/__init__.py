"""Sorts archives, feeds them through the pipeline, and writes the verdicts."""
