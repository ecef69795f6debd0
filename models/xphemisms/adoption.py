"""Fits an entry that a reviewer accepts to the examples that it was accepted for."""

from collections.abc import Sequence

import msgspec

from deadpan.models.text.tokens import Tokens, words_of
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.evidence import WINDOW, content_words, estimate_prior
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.tagger import Tagger

_PRIORS = (0.3, 0.5, 0.7, 0.85, 0.94)
_CUES_PER_EXAMPLE = 2
#: A word less like the meaning than this is in the example by chance.
_LEAST_LIKENESS = 0.25


def fit_to_examples(entry: Entry, texts: Sequence[str], lexicon: Lexicon) -> Entry:
    """The entry, changed as little as it takes to be tagged in the texts, with either model.

    It gains cues first, then a higher prior. Cues are common words, so it keeps no post's text.
    A text in which no prior gets it tagged, as in a quoted line, is left out of account.
    """
    # Only its topic's entries, and those that compete for its words, bear on an entry's tags.
    matcher = Matcher(lexicon.entries)
    rivals = {match.entry for text in texts for match in matcher.find(Tokens(text))}
    others = [one for one in lexicon.entries if one.topic == entry.topic or one in rivals]

    def tagged(candidate: Entry) -> set[tuple[bool, int]]:
        extended = Lexicon([*others, candidate])
        return {
            (contextual, row)
            for contextual in (False, True)
            for row, tags in enumerate(Tagger(extended, contextual=contextual).tag(texts))
            if any((tag.phrase, tag.topic) == (entry.phrase, entry.topic) for tag in tags)
        }

    certain = msgspec.structs.replace(entry, prior=1.0)
    if entry.prior == 0 or (wanted := tagged(certain)) <= tagged(entry):
        return entry
    ruled = next(one for one in Lexicon([*others, entry]).entries if one.key == entry.key)
    least = estimate_prior(ruled, load_vectors()) if ruled.prior is None else ruled.prior
    cues = tuple(dict.fromkeys([*ruled.cues, *(c for text in texts for c in _cues(entry, text))]))
    for prior in (round(least, 2), *(one for one in _PRIORS if one > least)):
        if wanted <= tagged(fitted := msgspec.structs.replace(ruled, prior=prior, cues=cues)):
            return fitted
    return certain


def _cues(entry: Entry, text: str) -> list[str]:
    """The words near the phrase that are most like its topic and meaning."""
    vectors, tokens = load_vectors(), Tokens(text)
    near: set[str] = set()
    for first, last, _ in Matcher([entry]).find(tokens)[:1]:
        around = tokens.words[max(first - WINDOW, 0) : last + WINDOW]
        near = set(filter(str.isalpha, around)) - set(tokens.words[first:last])
    words = content_words(sorted(near), vectors)
    meaning = vectors.embed_words(words_of(f"{entry.topic} {entry.meaning}"))
    ranked = sorted(zip((vectors.rows(words) @ meaning).tolist(), words, strict=True), reverse=True)
    return [word for likeness, word in ranked[:_CUES_PER_EXAMPLE] if likeness > _LEAST_LIKENESS]
