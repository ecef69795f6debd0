"""The default ranking: context, word meaning, novelty and Basilisk's patterns together."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Uses, repeats_before
from deadpan.lexicon_updater.discovery.measures import Measurer
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.proposals import Proposal, Refusals
from deadpan.lexicon_updater.discovery.ranker import load_ranker
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.shortlist import shortlist
from deadpan.lexicon_updater.discovery.syntax import Syntax
from deadpan.lexicon_updater.records import Evidence
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.entry import SLOTS
from deadpan.models.xphemisms.weights import Floats

_SHOWN_USES = 20
_NEAREST = 3
#: A word keeps its inflection when this share of its uses have it, as "canned" does.
_SET_FORM = 0.9
#: The measures that a reviewer is shown.
_SHOWN = ("topic_overall", "wording_centre", "sense_any")


def rank_combined(
    corpus: Corpus,
    seeds: Seeds,
    parser: Parser,
    refusals: Refusals,
    earlier: Sequence[Baseline],
    most: int,
    least: int,
) -> list[Proposal]:
    """Up to `most` phrases a topic, best first, each with `least` authors and threads."""
    phrases = find_phrases(corpus, seeds, earlier, least)
    if not phrases.sample.size:
        return []
    ranker, measurer = load_ranker(), Measurer(corpus, seeds)
    table = np.concatenate(
        [
            np.stack([ranker.logits(measures), *(measures[name] for name in _SHOWN)], axis=-1)
            for measures in measurer.measure_all(phrases)
        ]
    )
    numbers, topics = shortlist(corpus, seeds, phrases, table[..., 0], refusals, most + most // 4)
    if not len(numbers):
        return []
    pool, rows = np.unique(numbers, return_inverse=True)
    sample, every = phrases.sample.of(pool), phrases.every.of(pool)
    syntax = Syntax(corpus, seeds, sample, parser)
    scores = ranker.scores(table[numbers, topics, 0], syntax.measures(rows, topics))
    order = np.lexsort((-scores, topics))

    uses = every.counts()
    authors, threads = (every.distinct(corpus, each) for each in (corpus.authors, corpus.threads))
    resemblance = measurer.resemblance(sample)
    shown = sample.where(repeats_before(sample.phrase) < _SHOWN_USES)
    places, fits = corpus.places(shown), measurer.fit_of_each(shown)
    proposals = []
    for pick in order[repeats_before(topics[order]) < most].tolist():
        row, topic = rows.item(pick), topics.item(pick)
        context, meaning, thesaurus = table[numbers[pick], topic, 1:].clip(0, 1).tolist()
        nearest = _nearest(seeds, topic, resemblance[row])
        evidence = Evidence(
            uses=uses.item(row),
            authors=authors.item(row),
            threads=threads.item(row),
            context=round(context, 3),
            meaning=round(meaning, 3),
            thesaurus=round(thesaurus, 3),
            basilisk=round(syntax.scores.item(row, topic), 3),
            novelty=round(max(0.0, 1 - np.exp(-phrases.novelty[pool[row]]).item()), 3),
            patterns=syntax.shared(row, topic),
            nearest=[seeds.entries[entry].phrase for entry in nearest],
        )
        own = np.flatnonzero(shown.phrase == row)
        phrase, *forms = _spellings(corpus, sample.where(sample.phrase == row))
        proposals.append(
            Proposal(
                phrase,
                seeds.topics[topic],
                scores.item(pick),
                [places[use] for use in own[np.argsort(-fits[own, topic], kind="stable")]],
                evidence,
                seeds.entries[nearest[0]].meaning if nearest else None,
                tuple(forms),
            )
        )
    return proposals


def _nearest(seeds: Seeds, topic: int, resemblance: Floats) -> list[int]:
    entries = np.flatnonzero((seeds.topic_of == topic) & (resemblance > 0))
    nearest: list[int] = entries[np.argsort(-resemblance[entries])][:_NEAREST].tolist()
    return nearest


def _spellings(corpus: Corpus, uses: Uses) -> list[str]:
    """The phrase for the lexicon, then its base form if that is only a guess at a new word's."""
    written, bases = [], []
    length = int(uses.last[0] - uses.first[0])
    for offset in range(length):
        base = corpus.words[corpus.base[uses.first[0] + offset]]
        [(word, count)] = Counter(corpus.word[uses.first + offset].tolist()).most_common(1)
        varies = count < _SET_FORM * len(uses.first)
        inflects = offset in (0, length - 1)
        word = base if base in SLOTS or (varies and inflects) else corpus.words[word]
        written.append(word)
        is_new = base not in load_vectors().index
        bases.append(base if inflects and (is_new or (length > 1 and not offset)) else word)
    return list(dict.fromkeys([" ".join(written), " ".join(bases)]))
