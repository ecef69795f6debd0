"""Text that an export keeps in a second file beside its posts."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.records import Post
from deadpan.streams.formats import reddit
from deadpan.streams.formats.fields import Record, part, safe_text, text_of
from deadpan.streams.formats.framing import JsonFrames
from deadpan.streams.formats.limits import UnreadableError
from deadpan.streams.formats.times import time_of
from deadpan.streams.sources.opening import open_feed

_MENTIONS = re.compile(r"(?:@\w+\s+)*")
_LINK = re.compile(r"https?://\S+")


def completer(path: Path) -> Callable[[Post], Post] | None:
    """What gives this file's posts their whole text, if a companion file holds some of it."""
    if path.name.startswith("utterances."):
        index = path.with_name("conversations.json")
        return _with_titles(index) if index.is_file() else None
    if path.name.startswith(("tweet", "community-tweet")) and ".js" in path.suffixes:
        notes = sorted(path.parent.glob("note-tweet*.js*"))
        return _with_notes(notes) if notes else None
    return None


def _with_titles(index: Path) -> Callable[[Post], Post]:
    """ConvoKit keeps a submission's title with its conversation."""
    try:
        threads = dict(json.loads(index.read_bytes(), object_hook=_only_titles))
    except (ValueError, TypeError, RecursionError) as error:
        raise DeadpanError(
            f"Cannot read the titles in {index} ({error}). Fetch it again, or move it away."
        ) from error

    def complete(post: Post) -> Post:
        if post.source != "reddit" or post.id != post.thread_id:
            return post
        given = threads.get(post.id[3:]) or threads.get(post.id)
        with suppress(UnreadableError):
            if isinstance(given, str) and (title := text_of(given)):
                text = safe_text(reddit.submission_text(title, post.text))
                if reddit.is_withdrawn(title, post.text):
                    return replace(post, text=text, status="deleted")
                return replace(post, text=text, status=reddit.reddit_status(text, post.author))
        return post

    return complete


def _only_titles(details: dict[str, Any]) -> Any:
    """Shrink each thread to its title as it is parsed. Older corpora have no `meta` level."""
    return details.get("title", details.get("meta", details))


def _with_notes(files: list[Path]) -> Callable[[Post], Post]:
    """X clips a long post, and keeps its whole text with no id: only time and words match."""
    by_second: dict[int, list[str]] = defaultdict(list)
    for note in _notes(files):
        with suppress(UnreadableError):
            second = int(time_of(note.get("createdAt")) or 0)
            by_second[second].append(text_of(part(note, "core").get("text")))

    def complete(post: Post) -> Post:
        second = int(post.created or 0)
        for near in (second, second - 1, second + 1):
            for whole in by_second.get(near, ()):
                opening = _words(post.text)
                if opening and _words(whole).startswith(opening):
                    # A reply's leading mentions are not part of its note.
                    mentions = _mentions(post.text).removesuffix(_mentions(whole))
                    return replace(post, text=mentions + whole)
        return post

    return complete


def _notes(files: list[Path]) -> Iterator[Record]:
    for file in files:
        with open_feed(file, "utf-8") as feed:
            for frame in JsonFrames(feed):
                if isinstance(frame.value, dict):
                    yield part(frame.value, "noteTweet")


def _mentions(text: str) -> str:
    found = _MENTIONS.match(text)
    return found[0] if found else ""


def _words(text: str) -> str:
    return "".join(_LINK.sub("", text.removeprefix(_mentions(text))).split()).rstrip("…")[:100]
