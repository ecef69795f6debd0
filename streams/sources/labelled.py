"""Pairs the posts of users' files with their sarcasm labels."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click
from tqdm import tqdm

from deadpan.engine import exchange_of, status_of
from deadpan.errors import DeadpanError
from deadpan.identity import PostKey
from deadpan.models.text.preparation import has_marker
from deadpan.records import UNKNOWN_SOURCE, Conversation, Exchange, Post
from deadpan.settings.reading import Reading
from deadpan.streams.formats import reddit
from deadpan.streams.replay.linking import read_conversations
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.files import list_files
from deadpan.streams.sources.label_file import SAMPLE_COLUMNS, is_sampled, read_label_file
from deadpan.streams.sources.opening import display_name
from deadpan.terminal import printable


class LabelledPost(NamedTuple):
    """A post that Deadpan would score, and whether it is sarcastic."""

    exchange: Exchange
    label: bool
    #: The post's source or, where it names none, its file.
    group: str
    #: What may be sent to a second reader: nothing that the input removes.
    sendable: Exchange | None = None
    #: The name of its file, if that says that it was drawn for a stratified sample.
    sampled_in: str | None = None


def read_labelled(
    paths: Iterable[Path], reading: Reading | None = None
) -> list[tuple[Exchange, bool]]:
    """Every post that carries its own label."""
    batches = read_examples(list(paths), reading or Reading())
    return [(example.exchange, example.label) for batch in batches for example in batch]


def read_examples(
    paths: Sequence[Path], reading: Reading, label_file: Path | None = None, markers: bool = False
) -> Iterator[list[LabelledPost]]:
    """Batches of labelled posts with their context. What is left out is told on standard error.

    Labels come from `label_file`, or from the authors' markers, or else from the records.
    """
    if label_file and markers:
        raise DeadpanError("Give either --labels or --marker-labels, not both.")
    unmatched, sampled = read_label_file(label_file, reading.encoding) if label_file else ({}, ())
    reading = replace(reading, keep_column=(*reading.keep_column, *SAMPLE_COLUMNS))

    def label_of(post: Post) -> bool | None:
        if label_file is None:
            return has_marker(post.text) if markers else post.label
        return next((unmatched.pop(each) for each in _ids_of(post) if each in unmatched), None)

    def sampled_in(post: Post, files: list[Path]) -> str | None:
        if label_file and any(each in sampled for each in _ids_of(post)):
            return display_name(label_file)
        if not is_sampled(post.columns or {}):
            return None
        return display_name(files[0]) if len(files) == 1 else "the input"

    files = list_files(paths)
    # A dump's threads span its files. Labelled sets stand alone, and often reuse row numbers.
    readings = [files] if label_file or markers else [[file] for file in files]
    left_out: Counter[str] = Counter()
    used = 0
    with tqdm(unit=" posts", disable=not sys.stderr.isatty(), leave=False) as progress:
        for together in readings:
            for batch in _examples(together, reading, label_of, sampled_in, left_out):
                used += len(batch)
                progress.update(len(batch))
                yield batch
    if unmatched:
        example = next(iter(unmatched))
        left_out[f"labelled ids that are not in the files, such as {example}"] = len(unmatched)
    if left_out:
        reasons = "; ".join(f"{count} {reason}" for reason, count in left_out.items())
        click.echo(printable(f"{used} posts used. Left out: {reasons}."), err=True)
    if not used:
        raise DeadpanError(
            "No labelled post was found. Expected a label such as SARCASM, NOT_SARCASM, 1 or 0 on "
            "each record (see --label-column), a file of ids and labels (--labels), or "
            "--marker-labels."
        )


def _ids_of(post: Post) -> list[str]:
    """The ids under which a file of labels may name a post."""
    if post.source != "reddit":
        return [post.id, *post.aliases]
    if reddit.is_full_name(post.id):
        return [post.id, post.id[3:]]
    return [post.id, *(reddit.full_name(post.id, submission=each) for each in (False, True))]


def _examples(
    files: list[Path],
    reading: Reading,
    label_of: Callable[[Post], bool | None],
    sampled_in: Callable[[Post, list[Path]], str | None],
    left_out: Counter[str],
) -> Iterator[list[LabelledPost]]:
    account = Account()
    unnamed = files[0].name.split(".json")[0] if len(files) == 1 else UNKNOWN_SOURCE
    erased: set[PostKey] = set()
    for conversations in read_conversations(files, reading, account):
        erased.update(
            (each.post.source, each.post.id) for each in conversations if each.post.erased
        )
        batch = []
        for conversation in conversations:
            post = conversation.post
            if (label := label_of(post)) is None:
                left_out["without a label"] += 1
            elif (status := status_of(post)) != "scored":
                left_out[status] += 1
            else:
                group = unnamed if post.source == UNKNOWN_SOURCE else post.source
                sendable = _sendable(conversation, erased, bool(account.notices))
                exchange = exchange_of(conversation)
                batch.append(
                    LabelledPost(exchange, label, group, sendable, sampled_in(post, files))
                )
        if batch:
            yield batch
    if account.rejected or account.repeats or account.warnings:
        click.echo(account.summary(), err=True)


def _sendable(conversation: Conversation, erased: set[PostKey], notices: bool) -> Exchange | None:
    post, prior = conversation.post, conversation.parent or conversation.grandparent
    if post.erased:
        return None
    # A turn that came inside the payload is no post, so only a notice would tell of its removal.
    if prior and ((post.source, prior.id) in erased or (notices and post.embedded)):
        return Exchange(post.text)
    return exchange_of(conversation)
