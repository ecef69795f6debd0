"""Measures how well discovery finds phrases, on corpora that its ranker was not fitted to.

python benchmarks/discovery_quality.py DATA precision  # at 20, from ten seeds a topic
python benchmarks/discovery_quality.py DATA planted    # made-up phrases among 25,000 posts
python benchmarks/discovery_quality.py DATA unalive    # a real coinage, out of the lexicon
"""

import argparse
import random
import re
import tomllib
from pathlib import Path

from deadpan.lexicon_updater.discovery.parsing import Parser
from deadpan.lexicon_updater.discovery.search import discover
from deadpan.lexicon_updater.records import Candidate, Document
from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.tagger import Tagger
from deadpan.settings.discovery import Search

JUDGEMENTS = Path(__file__).with_name("discovery_judgements.toml")
ASKREDDIT = "reddit_2023_askreddit"
HELD_OUT = (ASKREDDIT, "reddit_2023_antiwork", "news_undated_agnews_test")

#: For each search, the written forms of known phrases and what is put in their place.
PLANTINGS = [
    {
        "death": {"passed away": "glimbered off", "passes away": "glimbers off"},
        "firing": {"fired": "zarnked", "firing": "zarnking"},
        "stealing": {"stole": "snarfled", "steal": "snarfle", "stealing": "snarfling"},
        "lying": {"lies": "florps", "lie": "florp"},
        "intoxication": {"drunk": "splonky"},
        "pregnancy": {"pregnant": "with the heron"},
        "drugs": {"weed": "moon lettuce"},
        "vomiting": {"throw up": "blerch", "threw up": "blerched", "throwing up": "blerching"},
    },
    {
        "death": {"died": "crossed the silver bridge", "die": "cross the silver bridge"},
        "firing": {"laid off": "given wings", "lay off": "give wings"},
        "stealing": {"theft": "grabnitz"},
        "lying": {"lied": "painted clouds", "lying": "painting clouds"},
        "killing": {"murdered": "drelted", "murder": "drelt"},
        "suicide": {"suicide": "the long nap"},
        "poverty": {"homeless": "sky roofed"},
        "defecation": {"poop": "plimp", "pooping": "plimping", "pooped": "plimped"},
    },
]


def load(data: Path, *names: str) -> list[Document]:
    """These corpora name neither authors nor threads."""
    rows = (row for name in names for row in read_rows(data / "corpus" / f"{name}.jsonl.gz"))
    return list({row["id"]: Document(row["id"], row["text"]) for row in rows}.values())


def precision(data: Path, rankings: list[str], every: int) -> None:
    """A phrase with no judgement is marked ? and counts as wrong, as does an empty place."""
    judgements = tomllib.loads(JUDGEMENTS.read_text("utf-8"))
    builtin = {entry.key: entry for entry in Lexicon.builtin().entries}
    seeds = Lexicon(builtin[seed, t] for t, its in judgements.items() for seed in its["seeds"])
    documents, parser = load(data, *HELD_OUT)[::every], Parser(None)
    for ranking in rankings:
        search = Search(ranking=ranking)
        found = discover(documents, seeds, search, parser=parser)
        right = 0
        for topic, judged in judgements.items():
            phrases = [each.phrase for each in found if each.topic == topic]
            marks = [
                "+" if p in judged["right"] else "-" if p in judged["wrong"] else "?"
                for p in phrases
            ]
            right += marks.count("+")
            print(f"{ranking}, {topic}: {marks.count('+') / 20:.2f}")
            print("   ", ", ".join(map("".join, zip(marks, phrases, strict=True))))
        print(
            f"{ranking}: {right / 20 / len(judgements):.3f} on {len(documents):,} posts", flush=True
        )


def planted(data: Path) -> None:
    """Each search has several coinages, in 40 posts each, and a spammer's word in 200."""
    documents, tagger = load(data, *HELD_OUT[:2]), Tagger(Lexicon.builtin())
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
        found = discover(posts, Lexicon.builtin())
        for topic, forms in planting.items():
            coinage = next(iter(forms.values()))
            uses = sum(any(f in post.text for f in forms.values()) for post in changed.values())
            print(f"{coinage} ({topic}, {uses} uses): {_ranks(found, set(forms.values()))}")
        print(f"wozzled (one author): {_ranks(found, {'wozzled'})}", flush=True)


def unalive(data: Path) -> None:
    """The word vectors have seen this file, so they know the word."""
    lexicon = Lexicon(entry for entry in Lexicon.builtin().entries if "unalive" not in entry.phrase)
    print(f"unalive: {_ranks(discover(load(data, ASKREDDIT), lexicon), {'unaliv'})}")


def _ranks(found: list[Candidate], forms: set[str]) -> str:
    ranks = [
        f'"{each.phrase}" is {each.rank} in {each.topic} ({each.score:.2f})'
        for each in found
        if any(
            form in use.text[use.start : use.end].lower() for use in each.examples for form in forms
        )
    ]
    return "; ".join(ranks) or "not proposed"


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("measure", choices=["precision", "planted", "unalive"])
    arguments.add_argument(
        "--ranking", nargs="+", default=["combined"], choices=["combined", "basilisk"]
    )
    arguments.add_argument(
        "--every", type=int, default=1, help="Use every n-th post, for precision."
    )
    given = arguments.parse_args()
    if given.measure == "precision":
        precision(given.data, given.ranking, given.every)
    else:
        {"planted": planted, "unalive": unalive}[given.measure](given.data)
