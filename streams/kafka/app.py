"""The Faust app and its settings."""

import asyncio
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import faust

from deadpan.streams.kafka.cluster import MAX_MESSAGE_BYTES, Cluster
from deadpan.streams.kafka.fetching import Consumer
from deadpan.streams.kafka.internals import Assignor, BaseApp


class App(BaseApp):
    """A Faust app that reads through `Consumer`."""

    consumer_class = Consumer

    @property
    def batch_consumer(self) -> Consumer:
        """`consumer`, with its type."""
        assert isinstance(self.consumer, Consumer)
        return self.consumer

    def on_rebalance_end(self) -> None:
        super().on_rebalance_end()
        self.batch_consumer.recovered()


def build_app(cluster: Cluster, folder: Path, assigned: Mapping[str, int]) -> App:
    """An app with no agents yet, whose topics exist and whose state goes in `folder`.

    Of the topics in `assigned`, only the first so many partitions are read.
    """
    return App(
        cluster.settings.namespace,
        broker=[f"kafka://{address}" for address in cluster.addresses],
        broker_credentials=_credentials(cluster),
        broker_client_id="deadpan",
        broker_commit_interval=1.0,
        broker_heartbeat_interval=1.0,
        broker_session_timeout=cluster.settings.session_seconds,
        broker_request_timeout=90.0,
        broker_rebalance_timeout=60.0,
        # Past this, aiokafka leaves the group and Faust never rejoins: a long outage would do it,
        # as would being a spare worker. A worker that hangs ends itself instead.
        broker_max_poll_interval=float(10**9),
        broker_max_poll_records=None,
        consumer_max_fetch_size=256 << 10,
        consumer_auto_offset_reset="earliest",
        # The group's leader assigns new partitions when it learns of them.
        consumer_metadata_max_age_ms=3000,
        PartitionAssignor=partial(Assignor, most=assigned),
        producer_acks=-1,
        producer_compression_type="zstd",
        producer_max_batch_size=512 << 10,
        producer_max_request_size=MAX_MESSAGE_BYTES,
        producer_request_timeout=15.0,
        key_serializer="raw",
        value_serializer="raw",
        store="rocksdb://",
        datadir=folder,
        tabledir=folder,
        table_standby_replicas=0,
        stream_recovery_delay=0.0,
        stream_wait_empty=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        # Faust's web server would show the table to anyone who asked.
        web_enabled=False,
        loop=asyncio.get_running_loop(),
    )


def _credentials(cluster: Cluster) -> Any:
    settings = cluster.settings
    if settings.sasl_user:
        return faust.SASLCredentials(
            username=settings.sasl_user,
            password=settings.sasl_password,
            mechanism=settings.sasl_mechanism,
            ssl_context=cluster.tls,
        )
    return faust.SSLCredentials(cluster.tls) if cluster.tls else None
