"""Reads archives for `deadpan lexicon discover`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from deadpan.authors import author_key, hashed
from deadpan.engine import status_of
from deadpan.errors import DeadpanError
from deadpan.identity import PostKey, author_name
from deadpan.lexicon_updater.records import Document
from deadpan.lexicon_updater.removals import document_id
from deadpan.records import Conversation, Post
from deadpan.settings.reading import Reading
from deadpan.store.existing import open_existing
from deadpan.streams.replay.linking import marked_erased, read_conversations
from deadpan.streams.sources.account import Account

#: A search holds its corpus in memory.
MAX_CHARACTERS = 600_000_000


def read_documents(
    paths: Iterable[Path], reading: Reading, faults: list[DeadpanError], verdicts: Path
) -> list[Document]:
    """The posts that would be scored, less those removed in the archives or in `verdicts`.

    A damaged file's posts are kept, and its fault joins `faults`.
    """
    account, characters = Account(), 0
    documents: list[Document] = []
    try:
        for conversation in _marked(read_conversations(paths, reading, account), verdicts):
            post = conversation.post
            account.statuses[status := "deleted" if post.erased else status_of(post)] += 1
            if status == "scored":
                author = post.author and post.author.casefold()
                post_id = document_id(post.source, post.id)
                thread = document_id(post.source, conversation.thread_id)
                documents.append(Document(post_id, post.text, author, thread))
                characters += len(post.text)
            if characters > MAX_CHARACTERS:
                raise click.ClickException(
                    f"A search takes at most {MAX_CHARACTERS:,} characters of text. Give a part, "
                    "such as one month or one community."
                )
    except DeadpanError as fault:
        if not documents:
            raise
        faults.append(fault)
    click.echo(account.summary(), err=True)
    return documents


def _marked(batches: Iterable[list[Conversation]], verdicts: Path) -> Iterator[Conversation]:
    """With `erased` set on the posts whose removal the database remembers."""
    if not verdicts.is_file():
        yield from (conversation for batch in batches for conversation in batch)
        return
    key = author_key(os.environ.get("DEADPAN_AUTHOR_KEY"))

    def names(post: Post) -> list[PostKey]:
        authors = [author_name(hashed(post.source, post.author, key))] if post.author else []
        return [(post.source, name) for name in (post.id, *post.aliases, *authors)]

    with open_existing(verdicts, read_only=True) as store:
        for batch in batches:
            named = {(each.post.source, each.post.id): names(each.post) for each in batch}
            erased = store.erased(name for own in named.values() for name in own)
            yield from marked_erased(batch, {k for k in named if not erased.isdisjoint(named[k])})
