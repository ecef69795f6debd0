"""Makes labelled discovery problems out of unlabelled text and the lexicon.

Some of the lexicon is hidden, and should be found again. Some uses of known phrases are replaced
by made-up ones, which should be found too.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from deadpan.lexicon_updater.discovery.baseline import builtin_baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus, Flags, Ints, Uses
from deadpan.lexicon_updater.discovery.measures import Measurer, Measures
from deadpan.lexicon_updater.discovery.phrases import find_phrases
from deadpan.lexicon_updater.discovery.seeds import Seeds, find_seeds
from deadpan.lexicon_updater.records import Document
from deadpan.models.text.vectors import load_vectors
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.records import Xphemism

Tags = Sequence[Sequence[Xphemism]]

_VERBS = ("take", "cross", "join", "catch", "ride", "visit", "hit", "get", "meet", "board", "go to")
#: Quality is reported on these, so training is told nothing of their real phrases.
REPORTED_TOPICS = ("firing", "lying", "stealing", "death")
COINED = "made up"
_HIDDEN_SHARE = 1 / 3
#: A phrase is a hidden entry if this share of its uses are, or so many and a smaller share:
#: "pot" is mostly a pan, and the examples that a reviewer sees are the likeliest ones.
_MOSTLY, _ENOUGH, _OFTEN = 0.35, 4, 0.1


@dataclass(frozen=True)
class Problem:
    """A corpus's phrases, measured against the seeds that are given."""

    corpus: str
    measurer: Measurer
    measures: Measures
    #: By phrase and topic, the hidden or made-up entry that it is.
    answers: dict[tuple[int, int], Entry]
    #: Phrases by topics: whether it is only a part of such an entry, or seldom one.
    unclear: Flags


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
    documents: Sequence[Document], tags: Tags, topics: int | None, seed: int
) -> tuple[Corpus, Seeds, Seeds]:
    """A corpus with made-up phrases in it, the seeds that are given, and the answers.

    `tags` are the built-in lexicon's. So many `topics` get ten seeds each and the others none, or
    else every topic keeps most of its entries.
    """
    chance = random.Random(seed)
    whole = Lexicon.builtin()
    counts = Counter((tag.phrase, tag.topic) for found in tags for tag in found)

    def luck(name: str) -> float:
        """Drawn for the name, so that a new entry leaves the others' lots as they were."""
        return random.Random(f"{seed} {name}").random()

    if topics:
        given = []
        for topic in sorted(set(whole.topics) - set(REPORTED_TOPICS), key=luck)[:topics]:
            entries = [entry for entry in whole.entries if entry.topic == topic]
            entries.sort(key=lambda e: -((counts[e.phrase, topic] + 1) ** 0.5) * luck(e.phrase))
            given += entries[:10]
    else:
        given = [entry for entry in whole.entries if luck(entry.phrase) > _HIDDEN_SHARE]
    lexicon = Lexicon(given)

    documents, tags, coined = _plant(documents, tags, lexicon, chance)
    corpus = Corpus(documents)
    hidden = {*whole.entries, *coined} - set(given)
    answers = find_seeds(corpus, Lexicon(e for e in hidden if e.topic in lexicon.topics), tags)
    # Where "kill oneself" is hidden, "kill" is tagged.
    gone = {(entry.phrase, entry.topic) for entry in hidden}
    posts = [at for at, found in enumerate(tags) if any((t.phrase, t.topic) in gone for t in found)]
    return corpus, find_seeds(corpus, lexicon, _retag(documents, tags, posts, lexicon)), answers


def simulate(
    name: str, documents: Sequence[Document], tags: Tags, topics: int | None, seed: int
) -> Problem:
    """Every phrase of a corpus in `disguise`."""
    corpus, seeds, answers = disguise(documents, tags, topics, seed)
    phrases = find_phrases(corpus, seeds, [builtin_baseline()], 4)
    measurer = Measurer(corpus, seeds, phrases)
    chunks = list(measurer.measure_all())
    measures = {name: np.vstack([chunk[name] for chunk in chunks]) for name in chunks[0]}
    return Problem(name, measurer, measures, *_answer(corpus, seeds, phrases.every, answers))


def _retag(
    documents: Sequence[Document], tags: Tags, posts: Collection[int], lexicon: Lexicon
) -> Tags:
    fresh = Tagger(lexicon, contextual=False).tag([documents[post].text for post in posts])
    changed = dict(zip(posts, fresh, strict=True))
    return [changed.get(post, found) for post, found in enumerate(tags)]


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
            coined.append(Entry(phrase, topic, key[0], 3.0, COINED, prior=1.0))
            free = [place for place in places[key] if place[0] not in changed]
            for post, tag in chance.sample(free, min(len(free), chance.choice([15, 25, 40, 40]))):
                text = documents[post].text
                planted[post] = planted[post]._replace(
                    text=text[: tag.start] + phrase + text[tag.end :]
                )
                changed.add(post)
    whole = Lexicon([*Lexicon.builtin().entries, *coined])
    return planted, _retag(planted, tags, changed, whole), coined


def _answer(
    corpus: Corpus, seeds: Seeds, uses: Uses, answers: Seeds
) -> tuple[dict[tuple[int, int], Entry], Flags]:
    """The `answers` and the `unclear` of a `Problem`."""
    entry_at, reach = np.full(len(corpus), -1), np.zeros(len(corpus), dtype=np.int32)
    for entry, first, last in zip(
        answers.uses.phrase, answers.uses.first, answers.uses.last, strict=True
    ):
        entry_at[first:last], reach[first] = entry, last
    topic_of = [seeds.topics.index(entry.topic) for entry in answers.entries]
    counts = uses.counts()

    def tally(chosen: Flags) -> Counter[tuple[int, int]]:
        entries: Ints = entry_at[uses.first[chosen]]
        return Counter(zip(uses.phrase[chosen].tolist(), entries.tolist(), strict=True))

    found = {
        (phrase, topic_of[entry]): answers.entries[entry]
        for (phrase, entry), hits in tally(reach[uses.first] == uses.last).items()
        if hits >= counts[phrase] * (_OFTEN if hits >= _ENOUGH else _MOSTLY)
    }
    unclear = np.zeros((uses.size, len(seeds.topics)), dtype=bool)
    within = (entry_at[uses.first] >= 0) & (entry_at[uses.last - 1] >= 0)
    for (phrase, entry), hits in tally(within).items():
        unclear[phrase, topic_of[entry]] |= hits > counts[phrase] / 20
    return found, unclear
