"""Connects kafka-python's clients to the broker, with TLS and SASL."""

import logging
import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import Event
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from deadpan.errors import DeadpanError
from deadpan.settings.kafka import Kafka
from deadpan.streams.pipeline.health import RoleHealth, Stopped

#: Of a message in the topics that Deadpan creates. A verdict may be many times its post's size.
MAX_MESSAGE_BYTES = 32 << 20
REQUEST_MS = 10_000
_CONNECT_MS = 15_000
_HANG_UPS_TO_REFUSAL = 3
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})")

T = TypeVar("T")


class BrokerUnavailable(DeadpanError):
    """The broker cannot be reached just now."""


class Cluster:
    """Checks the settings, and makes clients. Each client belongs to one thread."""

    def __init__(self, settings: Kafka) -> None:
        self.settings = settings
        self.addresses = _addresses(settings.broker or "")
        self.tls = _tls_context(settings)
        if bool(settings.sasl_user) != bool(settings.sasl_password):
            raise DeadpanError(
                "SASL needs both --sasl-user and a password, in --sasl-password-file or "
                "DEADPAN_SASL_PASSWORD."
            )
        protocol = "SSL" if self.tls else "PLAINTEXT"
        self._options: dict[str, Any] = {
            "bootstrap_servers": self.addresses,
            "client_id": "deadpan",
            "security_protocol": f"SASL_{protocol}" if settings.sasl_user else protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": settings.sasl_mechanism if settings.sasl_user else None,
            "sasl_plain_username": settings.sasl_user,
            "sasl_plain_password": settings.sasl_password,
            "api_version": _version(settings.kafka_version),
            "bootstrap_timeout_ms": _CONNECT_MS,
            "request_timeout_ms": REQUEST_MS,
            "reconnect_backoff_max_ms": 1000,
        }

    def admin(self) -> KafkaAdminClient:
        """Raises `DeadpanError` if the credentials or the certificate are refused."""
        hang_ups = 0

        def give_up_if_hopeless(failure: BaseException) -> None:
            nonlocal hang_ups
            # A broker hangs up as it refuses a user, and kafka-python may see only that.
            if self.settings.sasl_user and "socket disconnected" in str(failure):
                hang_ups += 1
                if hang_ups < _HANG_UPS_TO_REFUSAL:
                    return
                failure = errors.SaslAuthenticationFailedError()
            error = self._explain(failure)
            if len(self.addresses) == 1 or not isinstance(error, BrokerUnavailable):
                raise error from None

        with self.explained(), _watching_connections(give_up_if_hopeless):
            return self._connect(KafkaAdminClient)

    def producer(self, **options: Any) -> KafkaProducer:
        """A producer that keeps each partition's order, and waits for every replica."""
        return KafkaProducer(
            **self._options,
            **options,
            compression_type="zstd",
            max_request_size=MAX_MESSAGE_BYTES,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def consumer(self, topic: str, positions: Mapping[int, int | None]) -> KafkaConsumer:
        """A consumer in no group, at these offsets or else at the beginning."""
        consumer = self._connect(
            KafkaConsumer,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            metrics_enabled=False,
            max_poll_records=2000,
            max_partition_fetch_bytes=256 << 10,
        )
        consumer.assign([TopicPartition(topic, partition) for partition in positions])
        for partition, offset in positions.items():
            if offset is not None:
                consumer.seek(TopicPartition(topic, partition), offset)
        return consumer

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn Kafka's errors into `BrokerUnavailable` if they may pass, else `DeadpanError`."""
        try:
            yield
        except errors.KafkaError as error:
            raise self._explain(error) from None

    def persist(self, attempt: Callable[[], T], health: RoleHealth, stop: Event) -> T:
        """Repeat an attempt for as long as the broker is away. Raises `Stopped`."""
        while True:
            try:
                with self.explained():
                    return attempt()
            except BrokerUnavailable as error:
                health.blocked(str(error))
                if stop.wait(0.5):
                    raise Stopped from error

    def _connect(self, kind: Any, **options: Any) -> Any:
        """kafka-python leaves a thread and its sockets behind each time that it fails to."""
        networks = []

        def network(**settings: Any) -> Any:
            networks.append(kind.DEFAULT_CONFIG["kafka_client"](**settings))
            return networks[-1]

        try:
            return kind(**self._options, **options, kafka_client=network)
        except BaseException:
            for opened in networks:
                opened.close()
            raise

    def _explain(self, error: BaseException) -> DeadpanError:
        where, cause = f"Kafka at {self.settings.broker}", str(error)
        if re.search("CERTIFICATE|certificate", cause):
            return DeadpanError(
                f"TLS with {where} failed: {cause}. Check --kafka-ca, --kafka-cert, and that "
                "--broker gives the name in the broker's certificate."
            )
        if re.search("Sasl(Authentication|Mechanism)", cause):
            return DeadpanError(
                f"{where} refused the user {self.settings.sasl_user}. Check --sasl-user, the "
                "password and --sasl-mechanism."
            )
        passing = (errors.KafkaTimeoutError, errors.KafkaProtocolError, OSError)
        if getattr(error, "retriable", False) or isinstance(error, passing):
            return BrokerUnavailable(
                f"Cannot reach {where}. Check that it is running, and whether it needs "
                "--kafka-tls or --sasl-user."
            )
        return DeadpanError(f"{where} answered: {cause}")


@contextmanager
def _watching_connections(on_failure: Callable[[BaseException], None]) -> Iterator[None]:
    """kafka-python retries until a bare time-out whatever is wrong, and tells only its log why."""

    def note(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection"):
            for argument in record.args or ():
                if isinstance(argument, BaseException):
                    on_failure(argument)
        return False

    logger = logging.getLogger("kafka.net.manager")
    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
        logger.setLevel(level)


def _addresses(broker: str) -> list[str]:
    addresses = [address.strip() for address in broker.split(",")]
    for address in addresses:
        found = _ADDRESS.fullmatch(address)
        if not found or not 0 < int(found[2]) < 65536:
            # Not repeated here, since a URL might hold a password.
            raise DeadpanError("--broker takes HOST:PORT, such as localhost:9092.")
    return addresses


def _version(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d+\.\d+", text):
        raise DeadpanError(f"--kafka-version takes a version such as 3.9, not {text}.")
    return tuple(map(int, text.split(".")))


def _tls_context(settings: Kafka) -> ssl.SSLContext | None:
    files = [path for path in (settings.kafka_ca, settings.kafka_cert, settings.kafka_key) if path]
    if not (settings.kafka_tls or files or (settings.sasl_user and not settings.sasl_without_tls)):
        return None
    if settings.kafka_key and not settings.kafka_cert:
        raise DeadpanError("--kafka-key needs --kafka-cert.")
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca)
        if settings.kafka_cert:
            context.load_cert_chain(settings.kafka_cert, settings.kafka_key, password="")
    except OSError as error:
        raise DeadpanError(
            f"Cannot use {', '.join(map(str, files))} for TLS ({error}). They must be PEM files, "
            "and a key must have no passphrase."
        ) from error
    return context
