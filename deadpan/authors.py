"""Authors are kept only as keyed hashes."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import replace

from deadpan.errors import DeadpanError
from deadpan.identity import removed_ids
from deadpan.paths import state_folder
from deadpan.records import Notice, Post, Reject


def author_key(given: str | None = None) -> bytes:
    """The key that was given, or else this user's own, made on first use."""
    if given:
        return given.encode()
    try:
        path = state_folder() / "author.key"
        if not path.exists():
            # A link appears whole or not at all, so processes that start together agree.
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
                draft.write(secrets.token_hex(32).encode())
                os.fsync(draft.fileno())
                with suppress(FileExistsError):
                    os.link(draft.name, path)
        return path.read_bytes().strip()
    except OSError as error:
        raise DeadpanError(
            f"Cannot keep the key that hashes authors ({error}). Set DEADPAN_AUTHOR_KEY to a "
            "long random string, or XDG_STATE_HOME to a writable folder."
        ) from error


def is_users_own(key: bytes) -> bool:
    """Whether this is the key that `author_key` keeps for this user. It makes none."""
    with suppress(OSError):
        return (state_folder() / "author.key").read_bytes().strip() == key
    return False


@lru_cache(maxsize=10_000)
def hashed(source: str, author: str, key: bytes) -> str:
    """An author as they are stored."""
    return hmac.digest(key, f"{source}:{author.casefold()}".encode(), "sha256")[:8].hex()


def pseudonymise(post: Post, key: bytes) -> Post:
    """Replace authors with keyed hashes. Call it once, before a post is stored or sent on."""
    source = post.source
    if post.repost_author is not None:
        post = replace(post, repost_author=hashed(source, post.repost_author, key))
    if post.embedded:
        turns = (
            replace(turn, author=turn.author and hashed(source, turn.author, key))
            for turn in post.embedded
        )
        post = replace(post, embedded=tuple(turns))
    return post if post.author is None else replace(post, author=hashed(source, post.author, key))


def pseudonymise_notice(notice: Notice, key: bytes) -> Notice:
    """The same for a notice. A Bluesky account is still found in ids, by its name."""
    if notice.erases_author is None:
        return notice
    return replace(
        notice,
        erases=next(iter(removed_ids(notice)), None),
        erases_author=hashed(notice.source, notice.erases_author, key),
    )


def pseudonymise_reject(reject: Reject, key: bytes) -> Reject:
    """The same for the authors by which a reject is found. Its bytes stay as they came."""
    return replace(reject, authors=tuple(hashed(reject.source, a, key) for a in reject.authors))
