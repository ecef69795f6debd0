"""The default ranking: a shortlist from cheap measures, judged by its uses."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy.special import expit

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, repeats_before
from deadpan.lexicon_updater.discovery.examination import Examination, examine
from deadpan.lexicon_updater.discovery.judge import Assessment, likeness, load_judge, measure_pairs
from deadpan.lexicon_updater.discovery.measures import Measurer
from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.proposals import Proposal, Refusals
from deadpan.lexicon_updater.discovery.ranker import load_ranker
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.senses import fit_of_uses, resemblance
from deadpan.lexicon_updater.discovery.shortlist import overshadowed
from deadpan.lexicon_updater.discovery.syntax import Syntax
from deadpan.lexicon_updater.records import Evidence
from deadpan.models.text.spans import load_span_encoder
from deadpan.models.xphemisms.weights import Floats

_NEAREST = 3
#: The measures that a reviewer is shown.
_SHOWN = ("topic_overall", "wording_centre", "sense_any")


def rank_combined(
    corpus: Corpus,
    seeds: Seeds,
    parser: Parser | None,
    refusals: Refusals,
    earlier: Sequence[Baseline],
    most: int,
    least: int,
) -> list[Proposal]:
    """Up to `most` phrases a topic, best first, each with `least` authors and threads.

    The parser adds Basilisk's evidence, and changes no score.
    """
    recurring = find_phrases(corpus, seeds, earlier, least)
    if not recurring.sample.size:
        return []
    measurer = Measurer(corpus, seeds, recurring)
    ranked = np.hstack([load_ranker().logits(each) for each in measurer.measure_all()])
    found = examine(measurer, ranked, refusals, most)
    if found is None:
        return []
    judge, measures, phrases = load_judge(), measure_pairs(found, seeds), found.phrases
    wordings, names = found.readings.wordings[found.rows], [seeds.topics[t] for t in found.topics]
    rejected = [pair for pair in refusals.rejected if pair[1] in seeds.topics]
    refused = load_span_encoder().embed(phrase for phrase, _ in rejected)
    like_rejected = likeness(wordings, names, refused, [topic for _, topic in rejected])
    spelt = [phrases.spellings[row][0] for row in found.rows]
    judged = judge.assess(spelt, names, measures, like_rejected)
    picks = [pick for t in np.unique(found.topics) for pick in _best(found, judged, t)[:most]]

    pool = np.unique(found.rows[picks])
    syntax = Syntax(corpus, seeds, phrases.sample.of(pool), parser) if parser else None
    every = phrases.every
    uses = every.counts()
    authors, threads = (every.distinct(corpus, each) for each in (corpus.authors, corpus.threads))
    alike, places = resemblance(found.readings, seeds), corpus.places(found.read)
    fits = sum(fit_of_uses(found.readings, seeds, hidden)[0] for hidden in (False, True))
    proposals = []
    for pick in picks:
        row, topic = found.rows.item(pick), found.topics.item(pick)
        context, meaning, thesaurus = (measures[name].clip(0, 1).item(pick) for name in _SHOWN)
        nearest, parsed = _nearest(seeds, topic, alike[row]), int(np.searchsorted(pool, row))
        evidence = Evidence(
            uses=uses.item(row),
            authors=authors.item(row),
            threads=threads.item(row),
            context=round(context, 3),
            meaning=round(meaning, 3),
            thesaurus=round(thesaurus, 3),
            basilisk=round(syntax.scores.item(parsed, topic), 3) if syntax else 0.0,
            novelty=round(max(0.0, 1 - np.exp(-phrases.novelty[row]).item()), 3),
            patterns=syntax.shared(parsed, topic) if syntax else [],
            nearest=[seeds.entries[entry].phrase for entry in nearest],
            listed_as=list(compress(seeds.topics, phrases.listed[row])),
        )
        own = np.flatnonzero(found.read.phrase == row)
        phrase, *forms = phrases.spellings[row]
        proposals.append(
            Proposal(
                phrase,
                names[pick],
                float(expit(judged.logits[pick])),
                [places[use] for use in own[np.argsort(-np.asarray(fits)[own, topic])]],
                evidence,
                seeds.entries[nearest[0]].meaning if nearest else None,
                tuple(forms),
                judged.indirect.item(pick) < 0.5,
            )
        )
    return proposals


def _best(found: Examination, judged: Assessment, topic: int) -> list[int]:
    """A topic's pairs, the most worth reading first, less those that only reword another's uses."""
    picks: Ints = np.flatnonzero(found.topics == topic)
    needless = overshadowed(found.phrases.every.of(found.rows[picks]), judged.logits[picks])
    order = np.argsort(-judged.worth[picks], kind="stable")
    picks = picks[order[~np.isin(order, list(needless))]]
    best: list[int] = picks[repeats_before(found.phrases.keys[found.rows[picks]]) == 0].tolist()
    return best


def _nearest(seeds: Seeds, topic: int, alike: Floats) -> list[int]:
    entries = np.flatnonzero((seeds.topic_of == topic) & (alike > 0))
    nearest: list[int] = entries[np.argsort(-alike[entries])][:_NEAREST].tolist()
    return nearest
