"""Builds a model folder from a recipe. Needs the `train` extra; serving imports none of it."""
