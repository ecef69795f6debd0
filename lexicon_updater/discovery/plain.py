"""The plain ranking: Basilisk over the parse of every sentence, and nothing else."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from deadpan.lexicon_updater.discovery.basilisk import Basilisk
from deadpan.lexicon_updater.discovery.corpus import Corpus, Place
from deadpan.lexicon_updater.discovery.ngrams import key_of
from deadpan.lexicon_updater.discovery.parsing import Parser, sentences_of
from deadpan.lexicon_updater.discovery.patterns import Tree
from deadpan.lexicon_updater.discovery.proposals import Proposal, Refusals, shared_patterns
from deadpan.lexicon_updater.discovery.seeds import Seeds
from deadpan.lexicon_updater.discovery.words import PARTICLES, is_content
from deadpan.lexicon_updater.records import Evidence
from deadpan.models.xphemisms.entry import is_too_long

#: Felt & Riloff's.
_ITERATIONS = 200
#: A parsed phrase is a seed if this share of its uses are a known phrase in its listed meaning.
_IN_SENSE = 1 / 3


@dataclass(slots=True)
class _Seen:
    """What the corpus shows of one parsed phrase."""

    spelling: str
    patterns: set[int] = field(default_factory=set)
    places: list[Place] = field(default_factory=list)
    topics: list[int] = field(default_factory=list)


def rank_plainly(
    corpus: Corpus, seeds: Seeds, parser: Parser, refusals: Refusals, most: int, least: int
) -> list[Proposal]:
    """Up to `most` phrases a topic, in the order learned, each with `least` authors and threads."""
    names: defaultdict[str, int] = defaultdict(count().__next__)
    seen = list(_extract(corpus, seeds, parser, names).values())
    members: list[list[int]] = [[] for _ in seeds.topics]
    for number, phrase in enumerate(seen):
        for topic, uses in Counter(phrase.topics).items():
            if uses >= _IN_SENSE * len(phrase.places):
                members[topic].append(number)
    basilisk = Basilisk([phrase.patterns for phrase in seen], members)
    hits, patterns = basilisk.hits, list(names)
    people = [_people(corpus, phrase.places) for phrase in seen]
    eligible = np.array([min(counts) >= least for counts in people], dtype=bool)
    eligible[[is_too_long(phrase.spelling) for phrase in seen]] = False

    listed = set(seeds.keys(corpus))
    lists: list[list[Proposal]] = [[] for _ in seeds.topics]
    for _, learned in zip(range(_ITERATIONS), basilisk.bootstrap(eligible), strict=False):
        for number, topic, score in learned:
            phrase, name = seen[number], seeds.topics[topic]
            key = key_of(phrase.spelling, corpus)
            # As in the paper, a phrase's active and passive are reported as one.
            if key in listed or refusals.cover(key, name) or len(lists[topic]) == most:
                continue
            listed.add(key)
            shared = shared_patterns({patterns[p]: hits[p, topic] for p in phrase.patterns})
            evidence = Evidence(
                len(phrase.places), *people[number], basilisk=round(score, 3), patterns=shared
            )
            # Basilisk's scores compare only within an iteration, so the order stands for them.
            standing = 1 / (2 + len(lists[topic]))
            lists[topic].append(Proposal(phrase.spelling, name, standing, phrase.places, evidence))
        if all(len(found) == most for found, known in zip(lists, members, strict=True) if known):
            break
    return [proposal for found in lists for proposal in found]


def _extract(
    corpus: Corpus, seeds: Seeds, parser: Parser, names: dict[str, int]
) -> dict[str, _Seen]:
    tagged: dict[int, list[tuple[Place, int]]] = defaultdict(list)
    topics = seeds.topic_of[seeds.uses.phrase].tolist()
    for place, topic in zip(corpus.places(seeds.uses), topics, strict=True):
        tagged[place.post].append((place, topic))

    seen: dict[str, _Seen] = {}
    posts = range(len(corpus.documents))
    sentences = (sentence for post in posts for sentence in sentences_of(corpus, post))
    for sentence, words in parser.parse(corpus, sentences):
        tree, text = Tree(words), corpus.documents[sentence.post].text
        for phrase in tree.phrases():
            own = [at for at in phrase.places if words[at].dep != "aux"]
            if phrase.notation not in seen:
                seen[phrase.notation] = _Seen(_spell(tree, phrase.head, own, text))
            entry = seen[phrase.notation]
            entry.patterns.update(names[each] for each in tree.patterns(phrase.head, phrase.places))
            entry.places.append(Place(sentence.post, words[own[0]].start, words[own[-1]].end))
            entry.topics += [
                t for tag, t in tagged.get(sentence.post, ()) if _is(tree, own, tag, text)
            ]
    return seen


def _is(tree: Tree, own: Collection[int], tag: Place, text: str) -> bool:
    """Whether the parsed phrase and the tag hold the same words that matter."""

    def matters(at: int) -> bool:
        word = text[tree.words[at].start : tree.words[at].end].lower()
        return is_content(word) or word in PARTICLES

    within = [at for at, word in enumerate(tree.words) if tag.start <= word.start < tag.end]
    return bool(within) and list(filter(matters, within)) == list(filter(matters, own)) != []


def _spell(tree: Tree, head: int, own: Collection[int], text: str) -> str:
    """As the lexicon would have it: the head in its base form, and the rest as first written."""
    words = tree.words
    spelt = [
        words[at].lemma
        if at == head
        else "one's"
        if words[at].dep == "poss"
        else text[words[at].start : words[at].end].lower()
        for at in range(min(own), max(own) + 1)
        if at in own or (words[at].dep in ("det", "poss") and words[at].head in own)
    ]
    return " ".join(spelt)


def _people(corpus: Corpus, places: Collection[Place]) -> tuple[int, int]:
    posts = [place.post for place in places]
    return len(set(corpus.authors[posts].tolist())), len(set(corpus.threads[posts].tolist()))
