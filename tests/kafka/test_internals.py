"""Deadpan leans on private parts of Faust and aiokafka. These tests say which has moved."""

import ast
import inspect
import re
from pathlib import Path

import aiokafka.client
import faust
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.consumer.fetcher import Fetcher
from faust.assignor import PartitionAssignor
from faust.stores.rocksdb import Store
from faust.tables.recovery import Recovery
from faust.transport.drivers import aiokafka as driver

from deadpan.streams.kafka import internals

MODULE = Path(internals.__file__)

#: Each private name by its owner: a method with its parameters, or else an attribute.
RELIED_ON = {
    faust.App: ["_new_transport()"],
    PartitionAssignor: ["_get_client_metadata(metadata)"],
    Recovery: ["_generation_id"],
    Store: [
        "_dbs",
        "_db_for_partition(partition)",
        "_try_open_db_for_partition(partition, max_retries, retry_delay, generation_id)",
    ],
    driver.Producer: ["_producer"],
    driver.Consumer: [
        "_acked",
        "_acked_index",
        "_read_offset",
        "_thread",
        "_add_gap(tp, offset_from, offset_to)",
        "_filter_committable_offsets(tps)",
        "_getmany(active_partitions, timeout)",
        "_new_consumer_thread()",
    ],
    driver.AIOKafkaConsumerThread: [
        "_consumer",
        "_create_worker_consumer(transport)",
        "_ensure_consumer()",
        "_fetch_records(consumer, active_partitions, timeout, max_records)",
    ],
    AIOKafkaConsumer: [
        "_client",
        "_coordinator",
        "_fetcher",
        "_fetch_max_wait_ms",
        "_fetch_min_bytes",
        "_isolation_level",
    ],
    Fetcher: ["_default_reset_strategy", "_prefetch_backoff"],
}
LISTED = {name.partition("(")[0] for names in RELIED_ON.values() for name in names}
#: What the classes in `internals` name for themselves.
OWN = {"_ask", "_counts", "_most", "_recovery", "_store"}


def private_names(path):
    """Each with whether it is reached through `self`, or defined as a method."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
            yield node.attr, isinstance(node.value, ast.Name) and node.value.id == "self"
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and re.match(
            "_[a-z]", node.name
        ):
            yield node.name, True


@pytest.mark.parametrize(
    ("owner", "entry"), [(owner, entry) for owner in RELIED_ON for entry in RELIED_ON[owner]]
)
def test_the_libraries_still_have_each_private_name(owner, entry):
    name, is_method, _ = entry.partition("(")
    moved = f"{owner.__module__}.{owner.__name__}.{entry} has moved: bring {MODULE.name} up to date"
    source = "".join(inspect.getsource(kind) for kind in owner.__mro__ if _is_library(kind))
    if is_method:
        assert hasattr(owner, name), moved
        parameters = [p for p in inspect.signature(getattr(owner, name)).parameters if p != "self"]
        assert f"{name}({', '.join(parameters)})" == entry, moved
    else:
        assert re.search(rf"self\.{name}\b[^=\n]* = ", source), moved


def test_aiokafka_asks_after_topics_through_the_name_that_is_replaced():
    source = inspect.getsource(aiokafka.client.AIOKafkaClient._metadata_update)
    assert " = MetadataRequest(" in source, f"It has moved: bring {MODULE.name} up to date"
    assert aiokafka.client.MetadataRequest.keywords == {"allow_auto_topic_creation": False}


def test_the_list_is_complete():
    assert {name for name, _ in private_names(MODULE)} - OWN == LISTED


def test_no_other_module_uses_a_private_name_of_theirs():
    for path in set(MODULE.parent.glob("*.py")) - {MODULE}:
        assert [name for name, own in private_names(path) if not own] == [], path.name


def test_no_subclass_takes_one_up_or_hides_one():
    for path, base in (("fetching.py", driver.Consumer), ("app.py", faust.App)):
        source = "".join(inspect.getsource(kind) for kind in base.__mro__ if _is_library(kind))
        theirs = set(re.findall(r"(?:self\.|def )(_[a-z]\w*)", source))
        assert {name for name, _ in private_names(MODULE.with_name(path))} & theirs == set()


def _is_library(kind):
    return kind.__module__.startswith(("faust", "aiokafka", "mode"))
