"""Connects kafka-python's clients to the broker, with TLS and SASL."""

import re
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from deadpan.errors import DeadpanError
from deadpan.settings.kafka import Kafka
from deadpan.streams.pipeline.health import RoleHealth, Stopped

#: Of a message, where the cluster allows it. A verdict may be many times its post's size.
MAX_MESSAGE_BYTES = 32 << 20
REQUEST_MS = 10_000
#: A partition has no leader, or a topic has changed, though kafka-python takes these as final.
_IN_FLUX = (
    errors.UnknownBrokerIdError,
    errors.BrokerNotAvailableError,
    errors.OffsetOutOfRangeError,
    errors.LogTruncationError,
)
_CONNECT_MS = 15_000
_HANG_UPS_TO_REFUSAL = 3
_REFUSED_USER = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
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
        with self.explained():
            return self._connect(KafkaAdminClient)

    def producer(self, **options: Any) -> KafkaProducer:
        """A producer that keeps each partition's order, and waits for every replica."""
        return self._connect(
            KafkaProducer,
            **options,
            compression_type="zstd",
            max_request_size=MAX_MESSAGE_BYTES,
            metrics_enabled=False,
        )

    def consumer(self, positions: Mapping[TopicPartition, int]) -> KafkaConsumer:
        """A consumer in no group. Its `poll` raises if Kafka does not have one of these offsets."""
        consumer = self._connect(
            KafkaConsumer,
            auto_offset_reset="none",
            enable_auto_commit=False,
            metrics_enabled=False,
            max_partition_fetch_bytes=256 << 10,
        )
        consumer.assign(list(positions))
        for partition, offset in positions.items():
            consumer.seek(partition, offset)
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

        def network(**settings: Any) -> KafkaNetClient:
            net = NetworkSelector(**settings)
            networks.append(KafkaNetClient(net, _Connections(net, **settings)))
            return networks[-1]

        try:
            return kind(**self._options, **options, kafka_client=network)
        except BaseException:
            for opened in networks:
                opened.close()
            raise

    def _explain(self, error: BaseException) -> DeadpanError:
        where = f"Kafka at {self.settings.broker}"
        if cause := _refused_certificate(error):
            return DeadpanError(
                f"TLS with {where} failed: {cause}. Check --kafka-ca, --kafka-cert, and that "
                "--broker gives the name in the broker's certificate."
            )
        if isinstance(error, _REFUSED_USER):
            return DeadpanError(
                f"{where} refused the user {self.settings.sasl_user}. Check --sasl-user, the "
                "password and --sasl-mechanism."
            )
        unready = isinstance(error, errors.BrokerResponseError) and error.retriable
        if unready or isinstance(error, _IN_FLUX):
            return BrokerUnavailable(f"{where} is not ready: {type(error).__name__}.")
        passing = (errors.KafkaTimeoutError, errors.KafkaProtocolError, OSError)
        if getattr(error, "retriable", False) or isinstance(error, passing):
            return BrokerUnavailable(
                f"Cannot reach {where}. Check that it is running, and whether it needs "
                "--kafka-tls or --sasl-user."
            )
        return DeadpanError(f"{where} answered: {error}")


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Left alone, kafka-python retries its first connection until a bare time-out, whatever is
    wrong. This raises the connection's own exception as soon as another try would be in vain."""

    def __init__(self, net: NetworkSelector, **settings: Any) -> None:
        super().__init__(net, **settings)
        # kafka-python takes this as an option of its clients, and does not pass it on.
        self.cluster.config["allow_auto_create_topics"] = False
        self._hang_ups = 0
        self._hopeless: BaseException | None = None

    def get_connection(self, node_id: object, *args: Any, **options: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(node_id, *args, **options)
        if self._hopeless:
            raise self._hopeless
        if self._hang_ups:  # Or the next connection would seem to have been greeted already.
            self.broker_version_data = None
        connection = super().get_connection(node_id, *args, **options)
        connection.init_future.add_errback(partial(self._failed, connection))
        return connection

    def _failed(self, connection: Any, error: BaseException) -> None:
        greeted = connection.broker_version_data is not self.broker_version_data
        if greeted and connection.sasl_enabled and isinstance(error, errors.KafkaConnectionError):
            # A broker hangs up as it refuses a user, and kafka-python may see only that.
            self._hang_ups += 1
            if self._hang_ups >= _HANG_UPS_TO_REFUSAL:
                self._hopeless = errors.SaslAuthenticationFailedError()
        elif (
            isinstance(error, _REFUSED_USER)
            or _refused_certificate(error)
            or len(self.config["bootstrap_servers"]) == 1
        ):
            self._hopeless = error


def _refused_certificate(error: object) -> ssl.SSLError | None:
    """The TLS error within this one, if either side would not accept the other's certificate."""
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "reason", None) or ""
        return error if "CERTIFICATE" in reason or reason.endswith("UNKNOWN_CA") else None
    if not isinstance(error, BaseException):
        return None
    return next(filter(None, map(_refused_certificate, (*error.args, error.__context__))), None)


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
