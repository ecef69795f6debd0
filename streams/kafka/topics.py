"""The names of Deadpan's topics, and the settings that each should have."""

import re

from deadpan.errors import DeadpanError
from deadpan.settings.kafka import Kafka

#: The Faust table of thread state.
TABLE = "threads"
DAY_MS = 24 * 3600 * 1000
#: How long a compacted topic may keep what has been replaced or erased.
COMPACTION_LAG = "max.compaction.lag.ms"
#: How long it keeps a tombstone.
TOMBSTONE_MS = 7 * DAY_MS
POLICY = "cleanup.policy"
_INPUTS = {"twitter": "tweets", "reddit": "reddit", None: "other"}

Config = dict[str, int | str]


class Topics:
    """The topics of one installation. `configs` holds them all."""

    def __init__(self, settings: Kafka) -> None:
        for name in (settings.namespace, *settings.input_topic):
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", name):
                raise DeadpanError(
                    f"{name!r} cannot name a topic. Use letters, digits, dots, dashes and "
                    "underscores."
                )
        self._settings = settings
        prefix = settings.namespace
        self._own_inputs = {source: f"{prefix}.{name}" for source, name in _INPUTS.items()}
        self.inputs = tuple(dict.fromkeys(settings.input_topic or self._own_inputs.values()))
        self.posts = f"{prefix}.posts"
        self.changelog = f"{prefix}-{TABLE}-changelog"
        self.conversations = f"{prefix}.conversations"
        self.verdicts = f"{prefix}.verdicts"
        self.references = f"{prefix}.references"
        self.rejects = f"{prefix}.rejects"
        self.lexicon = f"{prefix}.lexicon"
        self.installation = f"{prefix}.installation"
        #: What the workers read.
        self.consumed = (*self.inputs, self.posts, self.conversations)
        #: What the recorder reads.
        self.recorded = (self.verdicts, self.references)
        #: Those from which compaction must remove an erased post's text.
        self.erasable = (self.changelog, *self.recorded)

        keep = int(settings.topic_days * DAY_MS)
        segment = min(keep, DAY_MS)  # Kafka deletes only closed segments.
        expiring: Config = {POLICY: "delete", "retention.ms": keep, "segment.ms": segment}
        compacted: Config = {
            POLICY: "compact",
            COMPACTION_LAG: DAY_MS,
            "delete.retention.ms": TOMBSTONE_MS,
        }
        both: Config = {**expiring, **compacted, POLICY: "compact,delete"}
        own: dict[str, Config] = {
            self.installation: compacted,
            self.lexicon: compacted,
            self.posts: expiring,
            self.changelog: {**compacted, "segment.bytes": 128 << 20},
            self.conversations: expiring,
            self.verdicts: both,
            self.references: both,
            self.rejects: expiring,
        }
        if taken := set(self.inputs) & set(own):
            raise DeadpanError(f"Deadpan writes to {min(taken)}, so it cannot be an --input-topic.")
        self.configs = own | dict.fromkeys(self.inputs, expiring)

    def input_for(self, source: str) -> str:
        """Where `deadpan publish` sends a source's posts."""
        if self._settings.input_topic:
            return self.inputs[0]
        return self._own_inputs.get(source, self._own_inputs[None])
