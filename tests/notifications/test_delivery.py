"""From the outbox to an address."""

import re
import sqlite3
from contextlib import closing
from threading import Event

import pytest
from click.testing import CliRunner

from deadpan.cli import cli
from deadpan.records import Notice
from deadpan.store import StoreUnavailable
from tests.notifications.webhook import SECRET, Webhook


def spike(scene):
    scene.settle(1)
    scene.talk(10, 15)


def quoted(message):
    return re.findall(r"“Post (\d+) ", message["message"])


def test_each_address_is_retried_apart_and_across_a_restart(scene, hook, caplog):
    with Webhook() as failing:
        failing.status = 503
        scene.restart([failing, hook])
        spike(scene)
        assert (len(failing.taken), len(hook.taken)) == (0, 1)
        scene.restart([hook, failing])
        failing.status = 200
        scene.talk(20)
        assert failing.taken == hook.taken
    assert len(hook.taken) == 1
    ours = [record for record in caplog.records if record.name.startswith("deadpan")]
    assert {record.reason for record in ours} == {"it answered with status 503"}
    assert SECRET not in "\n".join(scene.store.db.conn.iterdump())


def test_a_waiting_message_does_not_quote_what_has_been_erased(scene, hook):
    with Webhook() as failing:
        failing.status = 500
        scene.restart([hook, failing])
        spike(scene)
        erased = quoted(hook.taken[0])
        scene.store.erase([Notice("delete", "reddit", f"p{number}") for number in erased])
        assert "says" not in str(scene.store.query("SELECT * FROM outbox"))
        failing.status = 200
        scene.tick(600)
        assert len(set(quoted(failing.taken[0])) - set(erased)) == 3


def test_retries_slow_down_and_end_after_a_day(scene, hook):
    hook.status = 404
    spike(scene)
    scene.talk(60, 0)
    assert 8 < hook.attempts < 20
    scene.tick(86_400)
    assert scene.store.query("SELECT * FROM outbox") == []
    assert scene.metrics.registry.get_sample_value("deadpan_notifications_dropped_total") == 1


def test_a_locked_database_neither_loses_nor_repeats_a_message(scene, hook):
    scene.settle(1)
    scene.talk(10, 15, watched=False)
    scene.store.db.execute("PRAGMA busy_timeout = 0")
    [courier] = scene.notifier.couriers
    with closing(sqlite3.connect(scene.store.path)) as other:
        for step in (scene.notifier.check, lambda now: courier.deliver(now, Event())):
            other.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreUnavailable):
                step(scene.now)
            other.rollback()
            scene.now += 60
            step(scene.now)
    scene.talk(5)
    assert len(hook.taken) == 1


@pytest.mark.parametrize("way", ["flag", "variable", "file", "config"])
def test_a_test_message_is_sent(hook, tmp_path, way):
    (tmp_path / "file").write_text(f"\ufeff# Ours\r\n\r\n {hook.address} \r\n{hook.address}")
    (tmp_path / "config").write_text(f'notify = ["{hook.address}"]')
    flags = {
        "flag": ["--notify", hook.address],
        "file": ["--notify-file", str(tmp_path / "file")],
        "config": ["--config", str(tmp_path / "config")],
    }
    env = {"DEADPAN_NOTIFY": hook.address} if way == "variable" else {}
    result = CliRunner().invoke(cli, ["notify", *flags.get(way, [])], env=env)
    assert (result.exit_code, result.output) == (0, "Address 1 (JSON) took the message.\n")
    assert hook.titles == ["A test from Deadpan"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--notify", "json://{host}/" + SECRET], "status 403"),
        (["--notify", "http://{host}/" + SECRET], "write json://"),
        (["--notify", f"slak://{SECRET}"], "not one that Apprise can use"),
        (["--notify", f"slack://{SECRET}"], "not one that Apprise can use"),
        (["--notify", SECRET], "should begin with"),
        (["--notify", ""], "is empty"),
        (["--notify-file", "json://{host}/" + SECRET], "Cannot read --notify-file"),
        ([], "Give an address"),
    ],
)
def test_a_fault_is_explained_without_the_address(hook, flags, said):
    hook.status = 403
    result = CliRunner().invoke(cli, ["notify", *(each.format(host=hook.host) for each in flags)])
    assert result.exit_code != 0
    assert said in result.output
    assert SECRET not in result.output
