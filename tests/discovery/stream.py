"""A small made-up stream, with room for new ways to say old things."""

import random
from dataclasses import replace

import msgspec

from deadpan.lexicon_updater.records import Candidate, Document, Evidence, Passage
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.settings.discovery import Discovery
from tests.store.samples import verdict

SMALL = replace(Discovery(), candidates=4)

_FRAMES = {
    "death": (
        ["My grandma", "His father", "Our old neighbour", "Her aunt", "My uncle", "Their mother"],
        ["last spring", "in hospital", "of cancer", "on Sunday", "at ninety", "in the night"],
        [
            "and the funeral was tiny",
            "and we are still grieving",
            "so I miss her",
            "after a stroke",
        ],
    ),
    "firing": (
        [
            "My coworker got",
            "Half the team was",
            "I was",
            "Our manager got",
            "Ten staff were",
            "Two nurses were",
            "Her husband got",
            "The night guard was",
            "A teacher I know got",
        ],
        [
            "from the job",
            "by the boss",
            "on Friday",
            "from the company",
            "without notice",
            "for being late",
            "over email",
            "before Christmas",
        ],
        [
            "with no severance",
            "and HR said nothing",
            "and needs work",
            "after years at the office",
            "and the union is angry",
            "so rent will be hard",
            "but found a better place",
        ],
    ),
    "stealing": (
        ["Some thief", "A burglar", "The cashier", "Two teenagers", "Her ex"],
        ["my wallet", "the cash", "our bikes", "his phone", "some jewellery"],
        ["and the police came", "from the store", "and was arrested", "and ran off with it"],
    ),
    "chat": (
        ["My sister", "The kids", "We", "A friend", "Everybody", "The new chef", "Our club"],
        ["the garden", "a long film", "fresh bread", "the blue sofa", "that song", "a puzzle"],
        ["this morning", "for the party", "before lunch", "and it was lovely", "in the rain"],
    ),
}
_USUAL = {
    "death": ["died", "passed away"],
    "firing": ["fired", "laid off"],
    "stealing": ["stole"],
    "chat": ["painted", "enjoyed", "bought", "finished", "found", "shared", "recommended"],
}


def say(topic, words, count, prefix=None, author=None, thread=None):
    """Posts that use one of `words` where the topic's phrases stand."""
    prefix = prefix or words[0].replace(" ", "")
    chance = random.Random(prefix)
    posts = []
    for number in range(count):
        subject, *rest = map(chance.choice, _FRAMES[topic])
        text = f"{subject} {chance.choice(words)} {' '.join(rest)}."
        posts.append(Document(f"{prefix}{number}", text, author, thread))
    return posts


def ordinary(prefix="old"):
    sizes = {"death": 50, "firing": 50, "stealing": 30, "chat": 350}
    return [
        post
        for topic, count in sizes.items()
        for post in say(topic, _USUAL[topic], count, prefix + topic)
    ]


def verdicts(documents):
    tags = Tagger(Lexicon.builtin()).tag([document.text for document in documents])
    return [
        msgspec.structs.replace(verdict(post.id, post.text, tags=found), author=post.author)
        for post, found in zip(documents, tags, strict=True)
    ]


def candidate(phrase, topic="death", score=0.5):
    example = Passage(f"{phrase}-post", f"He {phrase} today", 3, 3 + len(phrase))
    return Candidate(phrase, topic, 1, "euphemism", 4, "die", score, [example], Evidence(9, 9, 9))
