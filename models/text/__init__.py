"""Text as every model reads it: preparation, tokens, inflection, word vectors and spaCy."""
