"""Rebuilds discovery's data: `python -m deadpan.lexicon_updater.training DATA WORDNET`.

It reads only the corpora named here. The benchmarks report on others.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

from deadpan.lexicon_updater.discovery.baseline import BUILTIN_FILE, Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.ranker import RANKER_FILE, Ranker
from deadpan.lexicon_updater.discovery.seeds import tag_corpus
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.training import fitting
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


def main(data: Path, wordnet: Path) -> None:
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
    arrays = fitting.fit_network(list(problem.measures), samples)
    unseen = problems(documents[size : 2 * size], earlier)
    held_out = [fitting.syntax_rows(problem, Ranker(arrays)) for problem in unseen]
    arrays["syntax"] = fitting.fit_syntax(held_out)
    save_arrays(RANKER_FILE, arrays)
    print("Weights of the logit, AvgLog, its lead, constituency and 1:", arrays["syntax"].round(2))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
