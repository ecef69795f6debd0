"""Damaged input of every kind: nothing raises, and whatever is accepted can be sent on."""

import copy
import json
import os
import random

import msgspec

from deadpan.errors import DeadpanError
from deadpan.records import Post, Reject, format_time
from deadpan.streams.formats import decode_message
from deadpan.streams.replay.linking import read_conversations
from deadpan.streams.sources.account import Account
from tests.formats.samples import EVERY_SHAPE, lines

#: FUZZ_ROUNDS=100 searches for about two minutes.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))

ODD = [
    *(None, True, 0, -1, 10**400, 1.5e18, float("nan"), float("inf"), [], {}, [[]], [{}], [None]),
    *("", " ", "\0", "\ud83d", "x" * 600, "1.5E+18", "[deleted]", "²", "٣" * 9, "&#xD800;", "&#0;"),
    *("0001-01-01T00:00+23:00", "9999-12-31T23:59:59-23:00", "1/2/3", "1e999", "1" * 40 + " May"),
    *("b'\\xff", "b'\\x'", "['\\u12']", "[{[]: 1}]", '{"', '["\\ud83d"]', "9" * 400 + ".0"),
    *({"$date": {}}, {"0": 1}, {"text": None}, "2024-01-01 10:00 +9999", "20231399", "post"),
]
TABLE = (
    b"id,parent_id,created_at,text,context\n"
    b'1,,13/02/2024 10:00,"Two\nlines",\n2,1,01/02/2024,"She said ""no""",[\'a\']\n3,2,45000,Hi,\n'
)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


KEYS = sorted({key for each in containers(EVERY_SHAPE) if isinstance(each, dict) for key in each})


def with_odd_values(rng):
    record = copy.deepcopy(rng.choice(EVERY_SHAPE))
    for _ in range(rng.randint(1, 3)):
        target = rng.choice(list(containers(record)))
        value = copy.deepcopy(rng.choice(ODD if rng.random() < 0.9 else EVERY_SHAPE))
        if isinstance(target, list):
            target.insert(0, value)
        elif target and rng.random() < 0.2:
            del target[rng.choice(list(target))]
        else:
            keys = list(target) if target and rng.random() < 0.7 else [*KEYS, "\ud83d"]
            target[rng.choice(keys)] = value
    return json.dumps(record).encode()


def with_odd_bytes(rng, raw):
    raw = bytearray(raw)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(raw) + 1)
        raw[at : at + rng.choice((0, 0, 1, 5, 80))] = rng.choice(
            b'{}[]",:\\\n\r\0\xff 1'
        ).to_bytes()
    return bytes(raw)


def check(record):
    if isinstance(record, Reject):
        assert record.reason.encode()
        return
    assert decode_message(msgspec.json.encode(record), "") == [record]
    if isinstance(record, Post) and record.created is not None:
        assert format_time(record.created).endswith("Z")


def test_messages():
    rng = random.Random(1)
    for number in range(4000 * ROUNDS):
        raw = with_odd_values(rng)
        for record in decode_message(with_odd_bytes(rng, raw) if number % 4 == 0 else raw, ""):
            check(record)


def test_files(tmp_path):
    rng = random.Random(2)
    path = tmp_path / "input"
    for _ in range(200 * ROUNDS):
        some = rng.sample(EVERY_SHAPE, 3)
        layouts = [TABLE, lines(*some), json.dumps(some, indent=rng.choice((None, 1))).encode()]
        path.write_bytes(with_odd_bytes(rng, rng.choice(layouts)))
        account, posts = Account(), 0
        try:
            for batch in read_conversations([path], account=account):
                posts += len(batch)
                for conversation in batch:
                    check(conversation.post)
        except DeadpanError:
            assert account.problems
        assert posts == account.posts
