"""Measures every recurring phrase against every topic."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from deadpan.lexicon_updater.discovery.basilisk import lead
from deadpan.lexicon_updater.discovery.contexts import Contexts, Profiles, Sparse, unit_rows
from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses, repeats_before
from deadpan.lexicon_updater.discovery.distilled import load_distilled
from deadpan.lexicon_updater.discovery.phrases import Phrases
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.thesaurus import Thesaurus
from deadpan.lexicon_updater.discovery.wordings import Wordings
from deadpan.models.text.vectors import embed, load_vectors
from deadpan.models.xphemisms.weights import Floats

#: More uses than this tell no more of a known phrase.
_MOST_SEED_USES = 400
_CHUNK = 4000
#: The measures whose lead over other topics is a measure too.
_CONTESTED = (
    "topic_overall",
    "seed_overall",
    "topic_company",
    "topic_wide",
    "sense_any",
    "definition_meant",
)


#: A phrase's measures for one topic. Each arrives as an array of phrases by topics.
Measures = dict[str, Floats]


class Measurer:
    """Holds what is known of the topics in one corpus, to measure its `phrases` by."""

    def __init__(self, corpus: Corpus, seeds: Seeds, phrases: Phrases) -> None:
        self.corpus, self.seeds, self.phrases = corpus, seeds, phrases
        self._contexts = Contexts(corpus)
        self._word_counts = np.bincount(corpus.base, minlength=len(corpus.words))
        self._is_known = np.array([word in load_vectors().index for word in corpus.words])
        topics = len(seeds.topics)

        uses = seeds.uses.independent(corpus, _MOST_SEED_USES)
        #: The entries that have a profile.
        self._attested: Ints = np.flatnonzero(uses.counts())
        pooled = Uses(topics, seeds.topic_of[uses.phrase], uses.first, uses.last)
        self._each = _Models(self._contexts, uses.of(self._attested))
        self._pooled = _Models(self._contexts, pooled)
        self._topic_uses = pooled.counts()

        spelt, meant = ([getattr(e, part) for e in seeds.entries] for part in ("phrase", "meaning"))
        spellings = [each[0] for each in phrases.spellings]
        #: For each space of vectors, the lexicon's and the phrases'.
        self._spaces: dict[str, tuple[Wordings, Floats]] = {}
        for name, embedding in (("wording", embed), ("distilled", load_distilled().embed)):
            vectors = embedding(spellings)
            wordings = Wordings(seeds, embedding(spelt), embedding(meant), vectors)
            self._spaces[name] = wordings, vectors
        worded, _ = self._spaces["wording"]
        weights = np.eye(topics, dtype=np.float32)[seeds.topic_of].T * np.sqrt(uses.counts() + 0.2)
        self._centres = unit_rows((weights * seeds.purity @ worded.phrases).astype(np.float32))
        meanings = unit_rows((weights @ worded.meanings).astype(np.float32))
        self._thesaurus = Thesaurus(seeds, unit_rows(self._centres + meanings))

        self._topic_places = [
            np.sort(seeds.uses.first[seeds.topic_of[seeds.uses.phrase] == topic])
            for topic in range(topics)
        ]

    def measure_all(self) -> Iterator[Measures]:
        """The phrases in order, a bounded number at a time."""
        size = self.phrases.sample.size
        for start in range(0, size, _CHUNK):
            yield self.measure(np.arange(start, min(start + _CHUNK, size)))

    def measure(self, numbers: Ints) -> Measures:
        """Some of the phrases, whose `numbers` must be in order."""
        phrases = self.phrases.of(numbers)
        uses = phrases.sample
        profiles = self._contexts.profiles(uses)
        each, pooled = self._each.compare(profiles), self._pooled.compare(profiles)
        best = partial(self.seeds.best, among=self._attested)
        one = uses.where(np.searchsorted(uses.phrase, np.arange(uses.size)))
        spans = list(zip(one.first.tolist(), one.last.tolist(), strict=True))
        wordings = [self.corpus.base[first:last] for first, last in spans]
        bases = [self.corpus.spell(wording) for wording in wordings]
        written = [self.corpus.spell(self.corpus.word[first:last]) for first, last in spans]

        fits = {f"topic_{name}": values for name, values in pooled.items()}
        fits |= {f"seed_{name}": best(values) for name, values in each.items()}
        for space, (lexicon, vectors) in self._spaces.items():
            fits |= {f"{space}_{name}": v for name, v in lexicon.measure(vectors[numbers]).items()}
            alike = lexicon.alike(vectors[numbers])[:, self._attested].clip(0)
            alike *= each["overall"].clip(0)
            fits[f"{space}_in_use"] = np.sqrt(best(alike))
        fits["holds_own_seed"] = self.seeds.share_holding(uses)
        fits["company_meaning"] = unit_rows(profiles.company) @ self._centres.T
        fits |= self._nearness(uses) | self._thesaurus.measure(bases, written)
        leads = {f"{name}_lead": lead(fits[name]) for name in _CONTESTED}

        corpus = self.corpus
        content = [wording[corpus.is_content[wording]] for wording in wordings]
        rarest = np.array([self._word_counts[words].min() for words in content])
        own = {
            "uses": np.log(profiles.uses),
            "novelty": phrases.novelty.clip(-2, 4),
            "length": np.log(one.last - one.first),
            "content_words": np.log([len(words) for words in content]),
            "unknown": np.array([1 - self._is_known[words].mean() for words in content]),
            "cohesion": np.log(phrases.every.counts() / rarest),
            "rarest": np.log(rarest / len(corpus)),
            "holds_seed": fits["holds_own_seed"].max(axis=1),
            "listed": phrases.listed.any(axis=1),
            "bound_left": _commonest_share(uses, corpus.base[uses.first - 1], corpus),
            "bound_right": _commonest_share(uses, corpus.base[uses.last], corpus),
        }
        shape = (uses.size, len(self.seeds.topics))
        measures = fits | leads | {name: values[:, None] for name, values in own.items()}
        measures["topic_uses"] = np.log1p(self._topic_uses)
        measures["topic_entries"] = np.log(np.bincount(self.seeds.topic_of))
        measures["topics"] = np.log([len(self.seeds.topics)])
        return {
            name: np.broadcast_to(values, shape).astype(np.float32)
            for name, values in measures.items()
        }

    def _nearness(self, uses: Uses) -> Measures:
        """How often a known phrase of the topic stands in the same post, and right beside."""
        corpus = self.corpus
        posts = corpus.post_of(uses.first)
        starts, ends = corpus.starts[posts], np.append(corpus.starts, len(corpus))[posts + 1]
        order = np.argsort(uses.first)
        counts = uses.counts()
        columns: dict[str, list[Floats]] = {"with_seed": [], "beside_seed": []}
        for name, reach in (("with_seed", 60), ("beside_seed", 5)):
            edges = np.stack(
                [
                    np.maximum(uses.first - reach, starts),
                    uses.first,
                    uses.last,
                    np.minimum(uses.last + reach, ends),
                ]
            )[:, order]
            for places in self._topic_places:
                before = np.searchsorted(places, edges)
                near = (before[1] > before[0]) | (before[3] > before[2])
                hits = np.bincount(uses.phrase[order][near], minlength=uses.size)
                columns[name].append(np.sqrt(hits / counts))
        return {name: np.stack(values, axis=1) for name, values in columns.items()}


class _Models:
    """The profiles of known phrases, or of whole topics, ready to be compared with."""

    def __init__(self, contexts: Contexts, uses: Uses) -> None:
        known = contexts.profiles(uses)
        self._counted: list[tuple[Sparse, Floats]] = contexts.likelihoods(known)
        self._embedded = [unit_rows(view).T for view in known.embedded]

    def compare(self, profiles: Profiles) -> Measures:
        left, right, company = (
            np.arcsinh((view @ weights).toarray() + bias)
            for view, (weights, bias) in zip(profiles.counted, self._counted, strict=True)
        )
        before, after, wide = (
            unit_rows(view) @ known
            for view, known in zip(profiles.embedded, self._embedded, strict=True)
        )
        overall = (before + after + 2 * wide) / 4 + (left + right + company) / 16
        return {
            "left": left,
            "right": right,
            "company": company,
            "before": before,
            "after": after,
            "wide": wide,
            "overall": overall,
        }


def _commonest_share(uses: Uses, neighbours: Ints, corpus: Corpus) -> Floats:
    """How often one and the same word stands there, which marks a fragment of a phrase."""
    repeats = repeats_before(uses.phrase.astype(np.int64) << 32 | neighbours)
    most = np.zeros(uses.size)
    np.maximum.at(most, uses.phrase, repeats * corpus.is_word[neighbours])
    return (most / uses.counts()).astype(np.float32)
