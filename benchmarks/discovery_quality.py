"""Measures how well discovery finds phrases, on corpora that nothing in it was fitted to.

python benchmarks/discovery_quality.py DATA queue      # what is queued by default
python benchmarks/discovery_quality.py DATA precision  # at 20, from ten seeds a topic
python benchmarks/discovery_quality.py DATA hidden     # real phrases, taken out of the lexicon
python benchmarks/discovery_quality.py DATA planted    # made-up phrases among 25,000 posts

A candidate that discovery_grades.csv lacks counts as wrong. It is printed with its examples, in
alphabetical order and without its score, to be graded by the rule in docs/discovery.md.
"""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.discovery.seeds import tag_corpus
from deadpan.lexicon_updater.records import Candidate, Document
from deadpan.lexicon_updater.training.grades import PLAIN, XPHEMISM, read_grades
from deadpan.lexicon_updater.training.simulation import REPORTED_TOPICS
from deadpan.models.text.tokens import Tokens
from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.lexicon import Entry, Lexicon
from deadpan.models.xphemisms.matcher import Matcher
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.settings.discovery import Search

GRADES = Path(__file__).with_name("discovery_grades.csv")
HELD_OUT = ("reddit_2023_askreddit", "reddit_2023_antiwork", "news_undated_agnews_test")
SEEDS = {
    "firing": "fire, lay off, layoff, let go, dismiss, sack, resign, terminate, oust, dismissal",
    "lying": "lie, exaggeration, fabrication, falsehood, misrepresentation, untruth, "
    "deceive, mislead, exaggerate, fabricate",
    "stealing": "steal, rob, theft, robbery, loot, embezzle, shoplift, burglary, swipe, plunder",
    "death": "die, death, pass away, dead, deceased, perish, demise, lose one's life, "
    "kick the bucket, croak",
}
#: For each search, the written forms of known phrases and what is put in their place.
PLANTINGS = [
    {
        "death": {
            "passed away": "returned the library card",
            "passes away": "returns the library card",
        },
        "firing": {"fired": "vesked", "firing": "vesking"},
        "stealing": {"stole": "crimbled", "steal": "crimble", "stealing": "crimbling"},
        "lying": {"lied": "sold moonlight", "lying": "selling moonlight"},
        "intoxication": {"drunk": "sploodged"},
        "pregnancy": {"pregnant": "on the stork list"},
        "drugs": {"cocaine": "ski dust", "coke": "ski dust"},
        "crime": {"prison": "granite hotel"},
        "vomiting": {"vomit": "broadcast", "vomiting": "broadcasting", "puke": "broadcast"},
        "defecation": {"poop": "invoice", "pooping": "invoicing", "pooped": "invoiced"},
    },
    {
        "death": {"dead": "zelched"},
        "firing": {"fired": "sent to the orchard", "laid off": "sent to the orchard"},
        "stealing": {"stolen": "dwindered"},
        "suicide": {
            "kill myself": "fold my map",
            "killed himself": "folded his map",
            "killed herself": "folded her map",
        },
        "sex": {"have sex": "frondle", "having sex": "frondling", "had sex": "frondled"},
        "killing": {"killed": "yarbed", "kill": "yarb"},
        "mental health": {"crazy": "off the tram", "insane": "off the tram"},
        "body": {"fat": "plomby"},
        "drugs": {"weed": "laundry"},
        "lying": {"lie": "poem", "lies": "poems"},
    },
]
#: The first so many of a planting are coinages. The rest are known words in a new meaning.
COINAGES = 8

#: Runs a named search, or reads what it found before.
Searcher = Callable[[str, Callable[[], list[Candidate]]], list[Candidate]]


def load(data: Path, *names: str) -> list[Document]:
    """These corpora name neither authors nor threads."""
    rows = (row for name in names for row in read_rows(data / "corpus" / f"{name}.jsonl.gz"))
    return list({row["id"]: Document(row["id"], row["text"]) for row in rows}.values())


def grade(found: list[Candidate]) -> dict[tuple[str, str], str]:
    """The grades of those that are right, by topic and phrase."""
    grades = {key[1:]: grade for key, grade in read_grades(GRADES).items()}
    for each in sorted(found, key=lambda each: (each.topic, each.phrase)):
        if (each.topic, each.phrase) not in grades:
            uses = (use.text[max(use.start - 35, 0) : use.end + 25] for use in each.examples)
            print(f"? {each.topic}, {each.phrase}: {' | '.join(uses)}")
    return {key: grade for key, grade in grades.items() if grade in (PLAIN, XPHEMISM)}


def queue(data: Path, searcher: Searcher, search: Search) -> None:
    """With the whole lexicon. Lower scores are graded too, to show the calibration."""
    found = searcher("queue", lambda: discover(load(data, *HELD_OUT), Lexicon.builtin(), search))
    right = grade([each for each in found if each.score >= 0.2])
    queued = [each for each in found if each.score >= search.queue_above]
    groups = {
        "queued": queued,
        "queued, in the four topics": [each for each in queued if each.topic in REPORTED_TOPICS],
        "queued as x-phemisms": [each for each in queued if not each.plain],
    } | {
        f"scored from {least}": [each for each in found if least <= each.score < least + 0.2]
        for least in (0.2, 0.4, 0.6, 0.8)
    }
    for name, group in groups.items():
        grades = Counter(right.get((each.topic, each.phrase)) for each in group)
        print(f"{name}: {len(group)}, {grades[PLAIN]} plain, {grades[XPHEMISM]} x-phemisms")


def precision(data: Path, searcher: Searcher, search: Search) -> None:
    """An empty place counts as wrong."""
    builtin = {entry.key: entry for entry in Lexicon.builtin().entries}
    seeds = Lexicon(builtin[seed, t] for t, its in SEEDS.items() for seed in its.split(", "))
    found = searcher(search.ranking, lambda: discover(load(data, *HELD_OUT), seeds, search))
    right = grade(found)
    hits = [each for each in found if (each.topic, each.phrase) in right]
    for topic in SEEDS:
        phrases = [each.phrase for each in hits if each.topic == topic]
        print(f"{topic}: {len(phrases) / 20:.2f} ({', '.join(phrases)})")
    print(f"{search.ranking}: {len(hits) / 20 / len(SEEDS):.3f}")


def hidden(data: Path, searcher: Searcher, search: Search) -> None:
    """A quarter of the entries that are tagged ten times or more are hidden, at random."""
    documents, whole = load(data, *HELD_OUT), Lexicon.builtin()
    tags = tag_corpus(Corpus(documents), whole)
    uses = Counter((tag.phrase, tag.topic) for found in tags for tag in found)
    common = [entry for entry in whole.entries if uses[entry.phrase, entry.topic] >= 10]
    wanted = random.Random(0).sample(common, len(common) // 4)
    rest = Lexicon(entry for entry in whole.entries if entry not in wanted)
    found = searcher("hidden", lambda: discover(documents, rest, search))
    for name, topics in (("all topics", whole.topics), ("the four topics", REPORTED_TOPICS)):
        entries = [entry for entry in wanted if entry.topic in topics]
        missed = [entry.phrase for entry in entries if not any(_is(c, entry) for c in found)]
        print(f"{name}: {len(entries) - len(missed)} of {len(entries)}; not {', '.join(missed)}")


def _is(candidate: Candidate, entry: Entry) -> bool:
    if candidate.topic != entry.topic:
        return False
    wordings = [Tokens(use.text[use.start : use.end]) for use in candidate.examples]
    return any(
        match.last - match.first == len(tokens.words)
        for tokens in wordings
        for match in Matcher([entry]).find(tokens)
    )


def planted(data: Path, searcher: Searcher, search: Search) -> None:
    """Each search has several phrases, in 40 posts each, and a spammer's word in 200."""
    documents, tagger = load(data, *HELD_OUT[:2]), Tagger(Lexicon.builtin(), contextual=False)
    for seed, planting in enumerate(PLANTINGS):
        random.Random(seed).shuffle(documents)
        changed: dict[str, Document] = {}
        for topic, forms in planting.items():
            wanted, goal = re.compile(rf"\b({'|'.join(forms)})\b"), len(changed) + 40
            for post in documents:
                if len(changed) < goal and post.id not in changed and wanted.search(post.text):
                    for tag in tagger.tag([post.text])[0]:
                        if tag.topic == topic and tag.text in forms:
                            text = post.text[: tag.start] + forms[tag.text] + post.text[tag.end :]
                            changed[post.id] = post._replace(text=text)
        spam = [
            Document(f"spam{post.id}", post.text.replace(" died", " wozzled"), "spammer")
            for post in documents[30_000:]
            if " died" in post.text
        ][:200]
        others = [post for post in documents if post.id not in changed]
        posts = [*changed.values(), *spam, *others][:25_000]
        found = searcher(f"planted{seed}", partial(discover, posts, Lexicon.builtin(), search))
        for number, (topic, forms) in enumerate(planting.items()):
            kind = "coinage" if number < COINAGES else "new meaning"
            print(f"{kind} for {topic}: {_ranks(found, set(forms.values()))}")
        print(f"from one author: {_ranks(found, {'wozzled'})}", flush=True)


def _ranks(found: list[Candidate], forms: set[str]) -> str:
    bare = [form.removeprefix("the ") for form in forms]
    ranks = [
        f'"{each.phrase}" is {each.rank} in {each.topic} ({each.score:.2f})'
        for each in found
        if any(form in use.text[use.start : use.end] for use in each.examples for form in bare)
    ]
    return "; ".join(ranks) or "not proposed"


def main() -> None:
    measures = {each.__name__: each for each in (queue, precision, hidden, planted)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("measures", nargs="+", choices=measures)
    arguments.add_argument("--ranking", default="combined", choices=["combined", "basilisk"])
    arguments.add_argument("--keep", type=Path, help="A folder: grading then needs no new search.")
    given = arguments.parse_args()

    def searcher(name: str, search: Callable[[], list[Candidate]]) -> list[Candidate]:
        if not given.keep:
            return search()
        if not (path := given.keep / f"{name}.json").exists():
            path.write_bytes(msgspec.json.encode(search()))
        return msgspec.json.decode(path.read_bytes(), type=list[Candidate])

    for measure in given.measures:
        measures[measure](given.data, searcher, Search(ranking=given.ranking))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
