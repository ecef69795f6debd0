"""Rebuilds discovery's data: `python -m deadpan.lexicon_updater.training DATA [WORDNET]`.

It refits the judge and, given WordNet, first the thesaurus, the earlier counts and the ranker.
The benchmarks report on other corpora.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

from deadpan.lexicon_updater.discovery.baseline import BUILTIN_FILE, Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.judge import JUDGE_FILE
from deadpan.lexicon_updater.discovery.ranker import RANKER_FILE
from deadpan.lexicon_updater.discovery.seeds import tag_corpus
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.training import fitting
from deadpan.lexicon_updater.training.judging import fit_judge, gather
from deadpan.lexicon_updater.training.simulation import Problem, simulate
from deadpan.lexicon_updater.training.wordnet import build_thesaurus
from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import save_arrays

#: The posts of each corpus that make up about 1.7 million tokens.
_SIZES = {
    "reddit_2008_2013_selfposts": 6000,
    "reddit_2015_news_comments": 40_000,
    "reddit_2014_2021_antiwork_posts": 14_000,
}


def problems(posts: list[Document], earlier: Baseline) -> Iterator[Problem]:
    """One problem with most of the lexicon given, and one with ten seeds a topic."""
    tags = list(tag_corpus(Corpus(posts), Lexicon.builtin()))
    for few in (False, True):
        yield simulate(posts, tags, earlier, few=few, seed=len(posts) + few)


def rebuild_ranker(data: Path, wordnet: Path) -> None:
    """Replace the thesaurus, the earlier counts and the ranker."""
    build_thesaurus(wordnet)
    corpora = [
        [
            Document(row["id"], row["text"])
            for row in read_rows(data / "corpus" / f"{name}.jsonl.gz")
        ]
        for name in _SIZES
    ]
    selfposts, news = (Baseline.count(Corpus(documents)) for documents in corpora[:2])
    BUILTIN_FILE.write_bytes((selfposts + news).to_bytes())
    for documents in corpora:
        random.Random(0).shuffle(documents)

    samples = []
    # No corpus is its own earlier text.
    for documents, size, earlier in zip(
        corpora, _SIZES.values(), (news, selfposts, selfposts + news), strict=True
    ):
        for problem in problems(documents[:size], earlier):
            samples.append(
                fitting.sample_rows(problem.measures, problem.labels, list(problem.replaces))
            )
    save_arrays(RANKER_FILE, fitting.fit_network(list(problem.measures), samples))


if __name__ == "__main__":
    data, *wordnet = map(Path, sys.argv[1:])
    if wordnet:
        rebuild_ranker(data, *wordnet)
    save_arrays(JUDGE_FILE, fit_judge(list(gather(data))))
