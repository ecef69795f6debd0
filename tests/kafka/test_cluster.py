import socket
import threading

import pytest
from kafka import errors

from deadpan.settings.kafka import Kafka
from deadpan.streams.kafka.cluster import BrokerUnavailable, Cluster


def test_waiting_for_a_broker_leaves_no_threads_behind():
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        cluster = Cluster(Kafka(broker=f"127.0.0.1:{unanswered.getsockname()[1]}"))
        before = set(threading.enumerate())
        for _ in range(3):
            with pytest.raises(BrokerUnavailable, match="Cannot reach Kafka at 127"):
                cluster.admin()
    assert set(threading.enumerate()) <= before


def test_a_password_goes_over_tls_unless_that_is_refused():
    user = {"broker": "127.0.0.1:9092", "sasl_user": "me", "sasl_password": "hush"}
    assert Cluster(Kafka(**user)).tls.check_hostname
    assert Cluster(Kafka(**user, sasl_without_tls=True)).tls is None


@pytest.mark.parametrize(
    "error",
    [
        errors.UnknownBrokerIdError(-1),  # A partition has no leader.
        errors.CoordinatorNotAvailableError(),
        errors.KafkaConnectionError("a certificate was mentioned, by no TLS error"),
    ],
)
def test_what_may_pass_is_told_by_its_exception(error):
    with pytest.raises(BrokerUnavailable), Cluster(Kafka(broker="one:9092")).explained():
        raise error


def test_a_proxy_that_hangs_up_has_not_refused_the_user():
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        hang_up = threading.Thread(target=lambda: proxy.accept()[0].close())
        hang_up.start()
        user = {"sasl_user": "me", "sasl_password": "hush", "sasl_without_tls": True}
        with pytest.raises(BrokerUnavailable, match="Cannot reach"):
            Cluster(Kafka(broker=f"127.0.0.1:{proxy.getsockname()[1]}", **user)).admin()
        hang_up.join()
