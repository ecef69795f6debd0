"""Picks each topic's best phrases, leaving out names and second wordings of the same uses."""

from collections import Counter

import numpy as np

from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.phrases import Phrases
from deadpan.lexicon_updater.discovery.proposals import Refusals
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.models.text.tokens import Tokens
from deadpan.models.xphemisms.weights import Floats

#: A longer phrase is left to the judge unless it is this far behind a part of it.
_BENEFIT = 0.5
_HOPELESS = -11.0
_SEEN_FOR_NAMES = 6


def shortlist(
    corpus: Corpus, seeds: Seeds, phrases: Phrases, logits: Floats, refusals: Refusals, most: int
) -> tuple[Ints, Ints]:
    """Up to `most` phrases for each topic, as matching arrays of phrases and topics."""
    near_top = []
    for topic, name in enumerate(seeds.topics):
        order = np.argsort(-logits[:, topic], kind="stable")
        order = order[logits[order, topic] > _HOPELESS]
        # Refused phrases stay in for now, so that their fragments and extensions go with them.
        refused = refusals.cover(phrases.keys[order], name)
        near = refused | (np.cumsum(~refused) <= 3 * most)
        pool = order[near]
        kept = ~refused[near]
        kept[list(overshadowed(phrases.every.of(pool), logits[pool, topic], _BENEFIT))] = False
        near_top += [(phrase, topic) for phrase in pool[kept].tolist()]
    pairs = np.array(near_top, dtype=np.int64).reshape(-1, 2)
    pool = np.unique(pairs[:, 0])
    pairs = pairs[~np.isin(pairs[:, 0], pool[list(_names(corpus, phrases.sample.of(pool)))])]
    pairs = pairs[repeats_before(pairs[:, 1] << 32 | phrases.keys[pairs[:, 0]]) == 0]
    pairs = pairs[repeats_before(pairs[:, 1]) < most]
    return pairs[:, 0], pairs[:, 1]


def overshadowed(uses: Uses, logits: Floats, benefit: float = 0.0) -> set[int]:
    """Needless phrases, such as "zorp last year" beside "zorp".

    Of two that share most of the uses of one, the rarer stays only if it is the better.
    """
    counts = uses.counts()
    starting: dict[int, list[int]] = {}
    spans = list(zip(uses.phrase.tolist(), uses.first.tolist(), uses.last.tolist(), strict=True))
    for phrase, first, _ in spans:
        starting.setdefault(first, []).append(phrase)
    overlaps = Counter(
        (min(phrase, other), max(phrase, other))
        for phrase, first, last in spans
        for place in range(first, last)
        for other in starting.get(place, ())
        if other != phrase and (place > first or other > phrase)
    )
    dropped = set()
    for pair, shared in overlaps.items():
        rarer, commoner = sorted(pair, key=lambda phrase: (counts[phrase], logits[phrase]))
        if shared * 2 >= counts[rarer]:
            if logits[commoner] >= logits[rarer] + benefit:
                dropped.add(rarer)
            elif shared * 2 >= counts[commoner] and logits[commoner] < logits[rarer] - benefit:
                dropped.add(commoner)
    return dropped


def _names(corpus: Corpus, uses: Uses) -> set[int]:
    """The phrases that are mostly written with a capital in mid-sentence."""
    uses = uses.where(repeats_before(uses.phrase) < _SEEN_FOR_NAMES)
    posts = corpus.post_of(uses.first)
    capitals = np.zeros(uses.size)
    last_post, tokens = -1, Tokens("")
    for use in np.argsort(posts).tolist():
        if posts[use] != last_post:
            last_post, tokens = posts[use], Tokens(corpus.own_text(posts[use]))
        first, last = (
            int(edge[use] - corpus.starts[last_post]) for edge in (uses.first, uses.last)
        )
        capitals[uses.phrase[use]] += any(map(tokens.is_capitalised, range(first, last)))
    return set(np.flatnonzero(capitals * 2 > uses.counts()).tolist())
