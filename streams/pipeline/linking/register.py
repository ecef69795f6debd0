"""Decides which records are the same post, which version wins, and whether a post is removed."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from deadpan.identity import (
    account_name,
    author_name,
    post_name,
    reaches,
    removed_ids,
    version_rank,
)
from deadpan.records import PLATFORMS, Notice, Post
from deadpan.streams.formats.fields import content_id
from deadpan.streams.pipeline.linking.entries import Entries, Entry, checksum_of

#: `namesake` is a new post under a changed id. `conflict` is a repeat whose text differs.
Outcome = Literal["new", "namesake", "newer", "repeat", "conflict"]

#: An entry under this name says that the source has removed authors. Most have none to look up.
_HAS_REMOVED_AUTHORS = ""
#: Other ids lead to their post in one or two steps. A crash could leave a ring of them.
_MOST_STEPS = 8


class Admission(Struct, gc=False):
    """What a copy of a post turned out to be."""

    outcome: Outcome
    #: Under the id by which the post is stored.
    post: Post
    entry: Entry
    #: What the copy says about a post that has been passed on before.
    notices: Sequence[Notice] = ()


class Register:
    """With `keep_deleted`, nothing counts as removed."""

    def __init__(self, entries: Entries, *, keep_deleted: bool = False) -> None:
        self._entries = entries
        self._keep_deleted = keep_deleted
        #: Whether the state may still hold turns of format 1.
        self.reads_format_1 = False

    def find(self, source: str, post_id: str, file: int | None = None) -> Entry | None:
        """The post that an id names, to a record in `file`."""
        entry = self._follow(source, post_name(post_id))
        if entry is None:
            return self._entries.format_1(post_id) if self.reads_format_1 else None
        if entry.namesakes and file != entry.file:
            return self._follow(source, _in_file(post_id, file)) or entry
        return entry

    def admit(self, post: Post) -> Admission:
        """Take in one copy. The entry of a version that wins is left `pending`."""
        source, checksum = post.source, checksum_of(post.text)
        if self.reads_format_1:
            self._take_over(source, post.id, post)
        renamed = False
        if post.file is not None:
            post, renamed = self._apart_from_namesakes(post, checksum)
        entry, joined, removed = self._join(source, (post.id, *post.aliases))
        name = post_name(entry.id)
        if entry.id != post.id and name != post_name(post.id):
            post = replace(post, id=entry.id, aliases=(post.id, *post.aliases))

        known = entry.checksum is not None
        placeholder = post.status == "deleted"
        outcome: Outcome
        if not known:
            outcome = "namesake" if renamed else "new"
        elif _rank(placeholder, post.edited, checksum) > _rank_of(entry):
            outcome = "newer"
        else:
            unexplained = not placeholder and post.edited is None and entry.edited is None
            outcome = "conflict" if unexplained and checksum != entry.checksum else "repeat"
        wins = outcome not in ("repeat", "conflict")
        if wins:
            entry.checksum, entry.created, entry.file = checksum, post.created, post.file
            entry.edited, entry.placeholder, entry.pending = post.edited, placeholder, True
            entry.author = None if entry.erased else post.author
            entry.repost_of = post.repost_of and post_name(post.repost_of)
            self._entries.put(source, name, entry, new=not known)

        if (placeholder or post.erased) and not (entry.erased or self._keep_deleted):
            self.erase(source, entry)
            removed = True
        if known and removed:
            notice = Notice("delete", source, post.id, aliases=post.aliases)
            return Admission(outcome, post, entry, [notice])
        if known and joined:
            notice = Notice("aliases", source, aliases=(post.id, *post.aliases))
            return Admission(outcome, post, entry, [notice])
        return Admission(outcome, post, entry)

    def note(self, notice: Notice) -> list[Notice]:
        """Take in a notice, and give what to pass on, under the ids by which posts are stored."""
        source = notice.source
        if self._keep_deleted and notice.removes:
            return []
        if notice.erases_author is not None:
            self._remove_author(source, notice.erases_author, notice.until)
        gone = removed_ids(notice)
        if not (ids := gone or notice.aliases):
            return [notice] if notice.removes else []
        for post_id in ids if self.reads_format_1 else ():
            self._take_over(source, post_id)
        entry, _, removed = self._join(source, ids)
        name = post_name(entry.id)
        stored_id = next((each for each in ids if post_name(each) == name), entry.id)
        others = tuple(each for each in ids if each != stored_id)
        if not (gone or removed):
            self._entries.put(source, name, entry, new=True)
            return [replace(notice, aliases=(stored_id, *others))]
        if entry.checksum is None:
            self._entries.put(source, name, entry, new=True)
        self.erase(source, entry)
        passed_on = [replace(notice, erases=stored_id, aliases=others)]
        # A notice names no file, so it takes every post that came with its id.
        for namesake in entry.namesakes:
            passed_on += self.note(Notice(notice.kind, source, namesake))
        return passed_on

    def erase(self, source: str, entry: Entry) -> None:
        """Keep only what still links a reply to its grandparent, and tells a repeat."""
        entry.id = post_name(entry.id)
        entry.text = entry.author = None
        entry.thread_id = entry.thread_id and post_name(entry.thread_id)
        entry.erased = True
        self._entries.put(source, entry.id, entry)

    def is_removed(self, source: str, entry: Entry) -> bool:
        """Whether a removal of the post, of its author or of what it reposts has reached it."""
        if entry.erased or self.author_is_removed(source, entry.author, entry.created):
            return True
        if entry.repost_of is None or (original := self.find(source, entry.repost_of)) is None:
            return False
        return original.erased or self.author_is_removed(source, original.author, original.created)

    def post_is_removed(self, post: Post, entry: Entry) -> bool:
        """As `is_removed`, with what only the post itself knows."""
        source, author = post.source, post.repost_author
        return self.is_removed(source, entry) or (
            author is not None and self.author_is_removed(source, author, post.created)
        )

    def id_is_removed(self, source: str, post_id: str) -> bool:
        """As `is_removed`, for a post that may never have been seen."""
        entry = self.find(source, post_id)
        if entry is not None and self.is_removed(source, entry):
            return True
        account = account_name(post_id)
        return account is not None and self._entries.get(source, account) is not None

    def author_is_removed(self, source: str, author: str | None, created: float | None) -> bool:
        """Whether this author's posts of that date are gone."""
        if author is None or self._entries.get(source, _HAS_REMOVED_AUTHORS) is None:
            return False
        removal = self._entries.get(source, author_name(author))
        if removal is None or removal.checksum is not None:  # A post may have any id.
            return False
        return reaches(removal.until, created)

    def _remove_author(self, source: str, author: str, until: float | None) -> None:
        name = author_name(author)
        if (earlier := self._entries.get(source, name)) is not None:
            until = None if until is None or earlier.until is None else max(until, earlier.until)
        self._entries.put(source, _HAS_REMOVED_AUTHORS, Entry(_HAS_REMOVED_AUTHORS))
        self._entries.put(source, name, Entry(name, erased=True, until=until), new=True)

    def _follow(self, source: str, name: str) -> Entry | None:
        entry, steps = self._entries.get(source, name), 0
        while entry is not None and entry.same_as is not None:
            steps += 1
            entry = self._entries.get(source, entry.same_as) if steps < _MOST_STEPS else None
        return entry

    def _join(self, source: str, ids: Sequence[str]) -> tuple[Entry, bool, bool]:
        """One entry for ids that name one post, whether that is news, and whether it erased it.

        The post keeps the id under which it first came.
        """
        if len(ids) == 1:
            return self._follow(source, post_name(ids[0])) or Entry(ids[0]), False, False
        found = [self._follow(source, post_name(each)) for each in ids]
        seen = (entry for entry in found if entry and entry.checksum is not None)
        main = next(seen, None) or found[0] or Entry(ids[0])
        main_name = post_name(main.id)
        joined = removed = False
        for post_id, entry in zip(ids, found, strict=True):
            name = post_name(entry.id if entry else post_id)
            if name != main_name:
                self._entries.put(
                    source, name, Entry(name, None, main.created, same_as=main_name), new=True
                )
                joined = True
                if entry and entry.erased and not main.erased:
                    self.erase(source, main)
                    removed = True
        return main, joined, removed

    def _apart_from_namesakes(self, post: Post, checksum: int) -> tuple[Post, bool]:
        """Data sets number their own rows, so two of them share ids by accident."""
        source = post.source
        entry = self._entries.get(source, post_name(post.id))
        if entry is None or entry.file in (None, post.file):
            return post, False
        if own := self._follow(source, _in_file(post.id, post.file)):
            return replace(post, id=own.id), False
        # Once two files have clashed, not even `[deleted]` in one is about a post in the other.
        marks = [_in_file("", file) for file in (post.file, entry.file)]
        unmarked = [mark for mark in marks if self._entries.get(source, mark) is None]
        if checksum == entry.checksum or (unmarked and not _is_another(post, entry)):
            return post, False
        for mark in unmarked:
            self._entries.put(source, mark, Entry("", None, post.created), new=True)
        new_id = f"{post.id}~{content_id({'text': post.text})}"
        pointer = Entry("", None, post.created, same_as=post_name(new_id))
        self._entries.put(source, _in_file(post.id, post.file), pointer, new=True)
        entry.namesakes = tuple(dict.fromkeys((*entry.namesakes, post_name(new_id))))
        self._entries.put(source, post_name(post.id), entry)
        return replace(post, id=new_id), True

    def _take_over(self, source: str, post_id: str, post: Post | None = None) -> None:
        """Move a turn of format 1 to this source, unless it is plainly another source's post."""
        entry = self._entries.format_1(post_id)
        if entry is None or self._entries.get(source, post_name(post_id)) is not None:
            return
        unchanged = post is not None and post.edited is None and post.status != "deleted"
        if post and unchanged and entry.text not in (None, post.text) and source not in PLATFORMS:
            return
        self._entries.put(source, post_name(post_id), entry, new=True)
        self._entries.drop_format_1(post_id)


def _is_another(post: Post, entry: Entry) -> bool:
    """Whether a different text from another file cannot be a version of `entry`."""
    changed = post.status == "deleted" or post.edited is not None
    if changed or entry.placeholder or entry.edited is not None:
        return False
    if post.created is None:
        return True
    return post.created != entry.created and post.source not in PLATFORMS


def _in_file(post_id: str, file: int | None) -> str:
    return f"{post_name(post_id)}\0{file}"


def _rank(placeholder: bool, edited: float | None, checksum: int) -> tuple[bool, float, int]:
    """Edits of the same moment are put in some order, so that the order of arrival is moot."""
    return *version_rank(placeholder, edited), 0 if placeholder or edited is None else checksum


def _rank_of(entry: Entry) -> tuple[bool, float, int]:
    return _rank(entry.placeholder, entry.edited, entry.checksum or 0)
