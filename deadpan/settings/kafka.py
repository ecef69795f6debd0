"""Settings for reaching Kafka, and for the topics that Deadpan keeps there."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deadpan.settings.declare import setting


@dataclass(frozen=True)
class Kafka:
    """The broker, the credentials and the topics."""

    broker: str | None = setting(
        None, "A Kafka broker, or several with commas between them.", metavar="HOST:PORT"
    )
    namespace: str = setting(
        "deadpan", "Names the consumer group, and begins the name of each of Deadpan's topics."
    )
    input_topic: tuple[str, ...] = setting(
        (),
        "A topic of posts, in place of NAMESPACE.tweets, .reddit and .other.",
        metavar="TOPIC",
    )
    partitions: int = setting(
        4, "Partitions of new topics: the most workers that can share the load.", minimum=1
    )
    replicas: int | None = setting(
        None, "Replicas of new topics. Without it, 3, or the size of a smaller cluster.", minimum=1
    )
    topic_days: float = setting(
        7.0, "How long new topics keep their messages.", minimum=0.001, maximum=36500
    )
    session_seconds: float = setting(
        10.0,
        "How long a killed worker keeps its partitions. Most brokers need 6 or more.",
        minimum=3,
        maximum=60,
    )
    kafka_version: str | None = setting(
        None, "The protocol version to assume, for a broker that cannot say.", metavar="X.Y"
    )
    kafka_tls: bool = setting(False, "Use TLS. A certificate or a SASL user implies it.")
    kafka_ca: Path | None = setting(
        None, "The certificates to trust, in place of the system's (PEM).", metavar="FILE"
    )
    kafka_cert: Path | None = setting(None, "A client certificate (PEM).", metavar="FILE")
    kafka_key: Path | None = setting(
        None, "Its private key, if not in the same file (PEM, no passphrase).", metavar="FILE"
    )
    sasl_user: str | None = setting(None, "The SASL user.", metavar="NAME")
    sasl_password: str | None = setting(None, "The SASL password.", secret=True)
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = setting(
        "PLAIN", "The SASL mechanism."
    )
    sasl_without_tls: bool = setting(False, "Allow SASL on a connection that is not encrypted.")
