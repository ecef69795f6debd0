"""The text that the judge learns from. The benchmarks report on other corpora."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deadpan.lexicon_updater.records import Document
from deadpan.streams.sources.opening import decompressor_for

#: Each corpus's files in the data folder.
CORPORA = {
    "short comments": ["sarcasm/sarc_nocontext/train.*"],
    "self posts": ["corpus/reddit_2008_2013_selfposts.*"],
    "antiwork": ["corpus/reddit_2014_2021_antiwork_posts.*"],
    "replies": ["replies/*", "sentiment/goemotions/train.*", "sarcasm/ptacek2014/*"],
    "news comments": ["corpus/reddit_2015_news_comments.*"],
    # Recent enough to be full of new words, of which hardly any is an x-phemism.
    "college": ["threads/reddit_2021_college/RC_*"],
}
_CHARACTERS = 13_000_000


def sample(data: Path, name: str) -> list[Document]:
    """Posts at random, to about 2.7 million tokens."""
    paths = [path for pattern in CORPORA[name] for path in sorted(data.glob(pattern))]
    rows = (row for path in paths for row in _rows(path))
    texts = [row.get("text") or row.get("response") or row.get("body") for row in rows]
    random.Random(0).shuffle(texts)
    documents: list[Document] = []
    room = _CHARACTERS
    for text in dict.fromkeys(filter(None, texts)):
        if (room := room - len(text)) < 0:
            break
        documents.append(Document(str(len(documents)), text))
    return documents


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        unpack = decompressor_for(file.peek())
        yield from map(json.loads, unpack(file) if unpack else file)
