"""Where a recorder is in its topics. It is stored with the rows that it stands for."""

import msgspec
from kafka import TopicPartition
from msgspec import Struct

from deadpan.store import Store
from deadpan.streams.kafka.layout import Layout, Offsets, Redo, View

_SCHEMA = "CREATE TABLE IF NOT EXISTS state_kafka (installation TEXT PRIMARY KEY, place BLOB)"


class Place(Struct):
    """Offsets mean something only beside the ids of their topics."""

    installation: str
    topic_ids: dict[str, str] = {}
    #: By topic and partition.
    offsets: dict[str, dict[int, int]] = {}
    #: Everything that came of the conversations before these offsets has been stored.
    scored: Redo = Redo()

    @classmethod
    def load(cls, store: Store, installation: str) -> "Place":
        """The first release's offsets named no topic, so its databases read the topic again."""
        with store.transaction() as db:
            db.execute(_SCHEMA)
            db.execute("DROP TABLE IF EXISTS state_offsets")
            query = "SELECT place FROM state_kafka WHERE installation = ?"
            row = db.execute(query, (installation,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=cls) if row else cls(installation)

    def save(self, store: Store) -> None:
        """Call it within the transaction that stores what has been read."""
        with store.transaction() as db:
            row = (self.installation, msgspec.msgpack.encode(self))
            db.execute("REPLACE INTO state_kafka VALUES (?, ?)", row)

    def remade(self, view: View) -> list[str]:
        """The topics that are not those which these offsets are in."""
        return [
            topic
            for topic, topic_id in self.topic_ids.items()
            if topic_id != view.layout.topics[topic].id
            # Before Kafka 2.8 topics have no ids, and only this tells.
            or any(
                offset > view.ends.get(TopicPartition(topic, number), 0)
                for number, offset in self.offsets[topic].items()
            )
        ]

    def due(self, partition: TopicPartition) -> int | None:
        """The first offset that has not been stored, if this partition was ever read."""
        return self.offsets.get(partition.topic, {}).get(partition.partition)

    def move_to(self, layout: Layout, offsets: Offsets) -> None:
        """Note that all before these offsets is dealt with."""
        for (topic, number), offset in offsets.items():
            self.topic_ids[topic] = layout.topics[topic].id
            self.offsets.setdefault(topic, {})[number] = offset
