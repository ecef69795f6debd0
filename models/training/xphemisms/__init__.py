"""Rebuilds the word vectors and the sense model. Serving imports none of it."""
