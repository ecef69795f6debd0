"""Rebuilds discovery's data: `python -m deadpan.lexicon_updater.training DATA [WORDNET]`.

It refits the rankers and the judge. Given WordNet, it first rebuilds the tables that they read.
The benchmarks report on other corpora.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from deadpan.lexicon_updater.discovery.baseline import BUILTIN_FILE, Baseline
from deadpan.lexicon_updater.discovery.corpus import Corpus
from deadpan.lexicon_updater.discovery.distilled import DISTILLED_FILE
from deadpan.lexicon_updater.discovery.judge import JUDGE_FILE
from deadpan.lexicon_updater.discovery.ranker import CONTEXT_RANKER_FILE, RANKER_FILE
from deadpan.lexicon_updater.discovery.seeds import tag_corpus
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.training import corpora
from deadpan.lexicon_updater.training.distilling import common_texts, distil, teach
from deadpan.lexicon_updater.training.grades import read_grades
from deadpan.lexicon_updater.training.judging import fit_judge, graded
from deadpan.lexicon_updater.training.ranking import fit_rankers
from deadpan.lexicon_updater.training.simulation import Problem, simulate
from deadpan.lexicon_updater.training.wordnet import build_thesaurus
from deadpan.models.training.xphemisms.data import read_rows
from deadpan.models.xphemisms.lexicon import Lexicon
from deadpan.models.xphemisms.weights import save_arrays

_EARLIER = "reddit_2008_2013_selfposts", "reddit_2015_news_comments"
#: Each corpus is searched with most of the lexicon, and with ten seeds for so many topics.
_TOPICS = None, 4, 10


def count_earlier(data: Path) -> Baseline:
    """The counts that make a phrase old."""
    files = (read_rows(data / "corpus" / f"{name}.jsonl.gz") for name in _EARLIER)
    texts = (Corpus([Document(row["id"], row["text"]) for row in rows]) for rows in files)
    return sum(map(Baseline.count, texts), Baseline())


def rebuild_tables(data: Path, wordnet: Path) -> None:
    """Replace the thesaurus, the earlier counts and the distilled vectors."""
    build_thesaurus(wordnet)
    BUILTIN_FILE.write_bytes(count_earlier(data).to_bytes())
    texts = common_texts(Corpus(corpora.sample(data, name)) for name in corpora.CORPORA)
    DISTILLED_FILE.write_bytes(distil(texts, teach(texts)))


def problems(data: Path) -> Iterator[Problem]:
    """Searches of the training corpora, with part of the lexicon hidden and coinages planted."""
    for number, name in enumerate(corpora.CORPORA):
        documents = corpora.sample(data, name)
        tags = list(tag_corpus(Corpus(documents), Lexicon.builtin()))
        for seed, topics in enumerate(_TOPICS, number * len(_TOPICS)):
            yield simulate(name, documents, tags, topics, seed)


def refit(data: Path) -> None:
    """Replace the networks, all at the end, since the judge serves only its own rankers."""
    posed = list(problems(data))
    rankers = fit_rankers(posed)
    pairs = [pair for problem in posed for pair in graded(problem, rankers)]
    files = {
        RANKER_FILE: rankers.by_all,
        CONTEXT_RANKER_FILE: rankers.by_context,
        JUDGE_FILE: fit_judge(pairs, read_grades()),
    }
    for path, arrays in files.items():
        save_arrays(path, arrays)


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("wordnet", type=Path, nargs="?")
    given = arguments.parse_args()
    if given.wordnet:
        rebuild_tables(given.data, given.wordnet)
    refit(given.data)
