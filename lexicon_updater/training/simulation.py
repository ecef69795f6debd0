"""Makes labelled discovery problems out of unlabelled text and the lexicon.

Some of the lexicon is hidden, and should be found again. Some uses of known phrases are replaced
by made-up ones, which should be found too.
"""

import random
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Ints, Uses
from deadpan.lexicon_updater.discovery.measures import Measurer, Measures
from deadpan.lexicon_updater.discovery.ngrams import key_of
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.seeds import Seeds, find_seeds
from deadpan.lexicon_updater.records import Document
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.models.xphemisms.weights import Floats
from deadpan.records import Xphemism

Tags = Sequence[Sequence[Xphemism]]

_VERBS = ("take", "cross", "join", "catch", "ride", "visit", "hit", "get", "meet", "board", "go to")
#: Quality is reported on these, so training is told nothing of their real phrases.
REPORTED_TOPICS = ("firing", "lying", "stealing", "death")
_COINED = "made up"


@dataclass(frozen=True)
class Problem:
    """`labels` is phrases by topics: 1, 0, or NaN where the lexicon leaves it unclear."""

    measures: Measures
    labels: Floats
    #: For each phrase, the known one that it was put in place of, if any.
    replaces: dict[int, str]


def coin_word(chance: random.Random) -> str:
    """A pronounceable word that English lacks."""
    onsets = ("bl", "fl", "gl", "gr", "sn", "sk", "thr", "v", "z", "qu", "dr", "pl")
    rimes = ("orp", "amp", "isk", "ent", "unk", "olt", "arn", "esk")
    first = chance.choice(onsets) + chance.choice("aeiou") + chance.choice("lmnrb")
    return first + chance.choice(rimes)


def coin_phrase(chance: random.Random) -> str:
    """A new word, alone or with others, a new combination of old ones, or just an old one."""
    common = [word for word in list(load_vectors().index)[1000:12_000] if word.isalpha()]
    first, second = chance.sample(common, 2)
    word = coin_word(chance)
    return chance.choice(
        [
            word,
            word,
            word,
            f"{word} {chance.choice(['off', 'out', 'away', 'up'])}",
            f"{first} {word}",
            f"{first} {second}",
            first,
            second,
            f"{chance.choice(_VERBS)} the {first} {second}",
            f"{chance.choice(_VERBS)} the {word}",
        ]
    )


def disguise(
    documents: Sequence[Document], tags: Tags, *, few: bool, seed: int
) -> tuple[Corpus, Seeds, Seeds]:
    """A corpus with made-up phrases in it, the seeds that are given, and the answers.

    `tags` are the built-in lexicon's. With `few`, some topics get ten seeds and others none.
    """
    chance = random.Random(seed)
    whole = Lexicon.builtin()
    counts = Counter((tag.phrase, tag.topic) for found in tags for tag in found)
    if few:
        given = []
        for topic in chance.sample(whole.topics, chance.choice([6, 10, 16])):
            entries = [entry for entry in whole.entries if entry.topic == topic]
            entries.sort(
                key=lambda e: -((counts[e.phrase, topic] + 1) ** 0.5) * chance.random() ** 2
            )
            given += entries[:10]
    else:
        given = [entry for entry in whole.entries if chance.random() < 0.8]
    lexicon = Lexicon(given)

    documents, tags, coined = _plant(documents, tags, lexicon, chance)
    corpus = Corpus(documents)
    hidden = {*whole.entries, *coined} - set(given)
    answers = find_seeds(corpus, Lexicon(e for e in hidden if e.topic in lexicon.topics), tags)
    return corpus, find_seeds(corpus, lexicon, tags), answers


def simulate(
    documents: Sequence[Document], tags: Tags, earlier: Baseline, *, few: bool, seed: int
) -> Problem:
    """Every phrase of a disguised corpus, measured and labelled."""
    corpus, seeds, answers = disguise(documents, tags, few=few, seed=seed)
    phrases = find_phrases(corpus, seeds, [earlier], 4)
    chunks = list(Measurer(corpus, seeds).measure_all(phrases))
    measures = {name: np.vstack([chunk[name] for chunk in chunks]) for name in chunks[0]}
    labels, replaces = label(corpus, seeds, phrases.sample, answers)
    for column, name in enumerate(seeds.topics):
        synonyms = [key_of(each, corpus) for each in _synonyms().get(name, "").split(", ") if each]
        labels[np.isin(phrases.keys, synonyms), column] = 1
    coined_labels = labels[list(replaces)]
    labels[:, np.isin(seeds.topics, REPORTED_TOPICS)] = np.nan
    labels[list(replaces)] = coined_labels
    return Problem(measures, labels, replaces)


@cache
def _synonyms() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("synonyms.toml").read_text("utf-8"))


def _plant(
    documents: Sequence[Document], tags: Tags, lexicon: Lexicon, chance: random.Random
) -> tuple[list[Document], Tags, list[Entry]]:
    places: dict[tuple[str, str], list[tuple[int, Xphemism]]] = defaultdict(list)
    for post, found in enumerate(tags):
        for tag in found:
            places[tag.phrase, tag.topic].append((post, tag))
    planted, coined, changed = list(documents), [], set()
    for topic in lexicon.topics:
        common = [key for key, uses in places.items() if key[1] == topic and len(uses) >= 15]
        for key in chance.sample(common, min(2, len(common))):
            phrase = coin_phrase(chance)
            coined.append(Entry(phrase, topic, key[0], 3.0, _COINED, prior=1.0))
            free = [place for place in places[key] if place[0] not in changed]
            for post, tag in chance.sample(free, min(len(free), chance.choice([15, 25, 40, 40]))):
                text = documents[post].text
                planted[post] = planted[post]._replace(
                    text=text[: tag.start] + phrase + text[tag.end :]
                )
                changed.add(post)
    tagger = Tagger(Lexicon([*Lexicon.builtin().entries, *coined]), contextual=False)
    retagged = [
        tagger.tag([planted[post].text])[0] if post in changed else found
        for post, found in enumerate(tags)
    ]
    return planted, retagged, coined


def label(
    corpus: Corpus, seeds: Seeds, uses: Uses, answers: Seeds
) -> tuple[Floats, dict[int, str]]:
    """Right where a good part of a phrase's uses are exactly the tags of a hidden entry."""
    entry_at, reach = np.full(len(corpus), -1), np.zeros(len(corpus), dtype=np.int32)
    for entry, first, last in zip(
        answers.uses.phrase, answers.uses.first, answers.uses.last, strict=True
    ):
        entry_at[first:last], reach[first] = entry, last
    topic_of = np.array([seeds.topics.index(entry.topic) for entry in answers.entries])

    def share(chosen: Ints) -> Floats:
        hits = np.zeros((uses.size, len(seeds.topics)), dtype=np.float32)
        np.add.at(hits, (uses.phrase[chosen], topic_of[entry_at[uses.first[chosen]]]), 1)
        return (hits / uses.counts()[:, None]).astype(np.float32)

    exact = np.flatnonzero(reach[uses.first] == uses.last)
    within = np.flatnonzero((entry_at[uses.first] >= 0) & (entry_at[uses.last - 1] >= 0))
    labels = np.where(share(exact) >= 0.35, 1, np.where(share(within) > 0.05, np.nan, 0))
    replaces = {
        int(phrase): answers.entries[entry].meaning
        for phrase, entry in zip(uses.phrase[exact], entry_at[uses.first[exact]], strict=True)
        if answers.entries[entry].origin == _COINED
    }
    return labels.astype(np.float32), replaces
