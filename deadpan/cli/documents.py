"""Reads archives for `deadpan lexicon discover`."""

from collections.abc import Iterable
from pathlib import Path

import click

from deadpan.engine import status_of
from deadpan.errors import DeadpanError
from deadpan.lexicon_updater.records import Document
from deadpan.records import Post
from deadpan.settings.reading import Reading
from deadpan.streams.replay.ordering import read_ordered
from deadpan.streams.sources.account import Account

#: A search holds its corpus in memory.
MAX_CHARACTERS = 600_000_000


def read_documents(
    paths: Iterable[Path], reading: Reading, faults: list[DeadpanError]
) -> list[Document]:
    """The posts that would be scored. A damaged file's are kept, and its fault joins `faults`."""
    account, characters = Account(), 0
    documents: dict[str, Document] = {}
    threads: dict[str, str] = {}
    try:
        for record in read_ordered(paths, reading, account):
            if not isinstance(record, Post):
                documents.pop(record.erases or "", None)
                continue
            parent = record.parent_id or record.id
            thread = threads[record.id] = record.thread_id or threads.get(parent, parent)
            account.statuses[status := status_of(record)] += 1
            if status == "scored":
                author = record.author and record.author.casefold()
                documents[record.id] = Document(record.id, record.text, author, thread)
                characters += len(record.text)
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
    return list(documents.values())
