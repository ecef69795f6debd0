"""Apache Kafka on loopback, fetched with Maven. For tests and benchmarks.

with apache_kafka() as broker:
    ...  # broker.address, broker.pid
"""

import os
import secrets
import socket
import subprocess
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from deadpan.paths import cache_folder

VERSION = "4.1.0"
USER = "deadpan"
_POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>deadpan</groupId><artifactId>broker</artifactId><version>1</version>
<dependencies><dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
<version>{VERSION}</version></dependency></dependencies></project>"""
#: Quick to start, and light on a machine that the workers need too.
_JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
_LOGIN = "org.apache.kafka.common.security"


class Broker:
    """One node with three listeners: plain, SASL over TLS, and TLS with a client certificate."""

    def __init__(self, folder):
        self.folder = folder
        self.password = secrets.token_hex(12)
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        self.address, self.sasl_address, self.tls_address, self._controller = _free_addresses(4)
        self._java = [*_JAVA, "-cp", class_path()]
        self._properties = folder / "server.properties"
        self._process = None
        self._make_certificate()
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in self._settings().items()))
        identity = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        _run(
            *self._java,
            *("kafka.tools.StorageTool", "format", f"--cluster-id={identity}"),
            *("--config", self._properties),
            *("--add-scram", f"SCRAM-SHA-512=[name={USER},password={self.password}]"),
        )

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        """Returns once it serves clients. Does nothing if it is running."""
        if self._process:
            return
        log = self.folder / "broker.log"
        with log.open("a") as output:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        deadline = time.monotonic() + 240
        while not _answers(self.address):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.2)

    def kill(self):
        """As a crash would. Its data stays."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _make_certificate(self):
        _run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", "/CN=deadpan-test", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", self.key, "-out", self.certificate),
        )
        (self.folder / "both.pem").write_text(self.key.read_text() + self.certificate.read_text())

    def _settings(self):
        listeners = (
            f"PLAINTEXT://{self.address},SASL_SSL://{self.sasl_address},SSL://{self.tls_address}"
        )
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{self._controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT"
            ),
            "log.dirs": self.folder / "data",
            # Topics and groups behave as on a stock broker. These suit one node, and save time.
            "log.cleaner.backoff.ms": 500,
            "log.segment.delete.delay.ms": 500,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 16 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "num.network.threads": 1,
            "num.io.threads": 2,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "both.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificate,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{_LOGIN}.plain.PlainLoginModule required user_{USER}="{self.password}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                f"{_LOGIN}.scram.ScramLoginModule required;"
            ),
        }


@contextmanager
def apache_kafka():
    """A running broker, whose data goes when the block ends."""
    with tempfile.TemporaryDirectory(prefix="deadpan-kafka-") as folder:
        broker = Broker(Path(folder))
        try:
            broker.start()
            yield broker
        finally:
            broker.kill()


def class_path():
    """Kafka's jars. Maven is asked only the first time."""
    listing = cache_folder() / f"kafka-{VERSION}.classpath"
    if not (
        listing.exists() and all(Path(j).exists() for j in listing.read_text().split(os.pathsep))
    ):
        with tempfile.TemporaryDirectory() as folder:
            pom = Path(folder, "pom.xml")
            pom.write_text(_POM)
            goal = "dependency:build-classpath"
            _run("mvn", "-B", "-q", "-f", pom, goal, f"-Dmdep.outputFile={listing}")
    return listing.read_text()


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")


def _free_addresses(count):
    """Below the ports that clients are lent, so that none is taken while the broker is down."""
    addresses = []
    with ExitStack() as stack:
        while len(addresses) < count:
            port = 20000 + secrets.randbelow(12000)
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
                addresses.append(f"127.0.0.1:{port}")
    return addresses


def _answers(address):
    """Whether an ApiVersions request gets a reply. The port opens well before that."""
    host, port = address.split(":")
    with suppress(OSError), socket.create_connection((host, port), timeout=2) as connection:
        connection.sendall(bytes.fromhex("0000000a 0012 0000 00000001 ffff"))
        return bool(connection.recv(4))
    return False
