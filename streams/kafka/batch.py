"""What a recorder has read at once, and which copies in the topics its removals reach."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import msgspec

from deadpan.identity import PostKey
from deadpan.records import ANY_SOURCE, Notice, References, Verdict
from deadpan.store import Store
from deadpan.streams.kafka import wire
from deadpan.streams.kafka.topics import Topics

logger = logging.getLogger(__name__)


class Written(NamedTuple):
    """How many posts were new, and the messages that are now to be erased."""

    new: int
    verdicts: set[PostKey]
    turns: set[PostKey]


@dataclass
class Batch:
    """The store gives the same result in any order, so none is kept between these lists."""

    verdicts: list[Verdict] = field(default_factory=list)
    references: list[References] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    #: The posts for which a tombstone is the last that was read.
    tombstoned: set[PostKey] = field(default_factory=set)

    @classmethod
    def read(cls, records: Iterable[wire.Received], names: Topics) -> Self:
        """Raises `DeadpanError` if a later release sent one of them."""
        batch = cls()
        for record in records:
            wire.check_message_format(record)
            read = wire.read_verdict if record.topic == names.verdicts else wire.read_reference
            try:
                items = read(record)
            except (msgspec.DecodeError, UnicodeDecodeError):
                logger.error("Skipped what is no verdict", extra={"at": wire.origin_of(record)})
                continue
            for item in items:
                if isinstance(item, Verdict):
                    batch.verdicts.append(item)
                    batch.tombstoned.discard((item.source, item.id))
                elif isinstance(item, References):
                    batch.references.append(item)
                else:
                    batch.notices.append(item)
                    if record.value is None and item.erases:
                        batch.tombstoned.add((item.source, item.erases))
        return batch

    def write(self, store: Store) -> Written:
        """Call it within a transaction."""
        # A post that arrives erased is a removal too. `add` would not say what that reached.
        arrived_erased = [Notice("delete", r.source, r.id) for r in self.references if r.erased]
        reached = set(store.erase(self.notices + arrived_erased))
        new = store.add(self.verdicts, self.references)

        posts = {(each.source, each.id) for each in self.verdicts if each.text or each.author}
        turns = {(each.source, turn.id) for each in self.references for turn in each.turns}
        too_late = store.erased(posts | turns)
        reached = {key for key in reached if key[0] != ANY_SOURCE}
        # The verdict of a post that arrived erased has itself replaced the one with its text.
        blank = {(each.source, each.id) for each in self.verdicts} - posts
        verdicts = {
            (source, post_id)
            for source, post_id in (reached - blank) | (too_late & posts)
            if not {(source, post_id), (ANY_SOURCE, post_id)} & self.tombstoned
        }
        return Written(len(new), verdicts, reached | (too_late & turns))
