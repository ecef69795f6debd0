"""The text that the judge learns from. The benchmarks report on other corpora."""

import random
from pathlib import Path

from deadpan.lexicon_updater.records import Document
from deadpan.models.training.xphemisms.data import read_rows

#: Each corpus's files in the data folder.
CORPORA = {
    "short comments": ["sarcasm/sarc_nocontext/train.*"],
    "self posts": ["corpus/reddit_2008_2013_selfposts.*"],
    "antiwork": ["corpus/reddit_2014_2021_antiwork_posts.*"],
    "replies": ["replies/*", "sentiment/goemotions/train.*", "sarcasm/ptacek2014/*"],
    "news comments": ["corpus/reddit_2015_news_comments.*"],
}
_CHARACTERS = 13_000_000


def sample(data: Path, name: str) -> list[Document]:
    """Posts at random, to about 2.7 million tokens."""
    paths = [path for pattern in CORPORA[name] for path in sorted(data.glob(pattern))]
    texts = [row.get("text") or row.get("response") for path in paths for row in read_rows(path)]
    random.Random(0).shuffle(texts)
    documents: list[Document] = []
    room = _CHARACTERS
    for text in dict.fromkeys(filter(None, texts)):
        if (room := room - len(text)) < 0:
            break
        documents.append(Document(str(len(documents)), text))
    return documents
