import json

import msgspec
import pytest

from deadpan.lexicon_updater.review.database import FILE_NAME, LexiconDatabase
from deadpan.lexicon_updater.review.decisions import Review
from deadpan.records import Post
from deadpan.streams.sources.sample import Sample
from tests.daemon.harness import tweet
from tests.web.client import ask

pytestmark = pytest.mark.kafka

COINAGES = ("unbadge", "sunset", "despawn", "magpie", "seagull", "pinocchio", "storytime")


def test_a_new_phrase_is_proposed_accepted_and_then_tagged_with_no_restart(site):
    records = Sample(seed=1).records(range(1_700_000_000, 1_700_002_500))
    posts = {record.id: record for record in records if isinstance(record, Post)}
    site.send(map(msgspec.json.encode, posts.values()), key="in order")
    worker = site.start("worker", "--parent-wait-seconds", 1, roles=["worker"])
    recorder = site.start("recorder", roles=["recorder"])
    recorder.until_stored(len(posts))
    updater = site.start("recorder", "--discovery-minutes", 0.02, roles=["updater"])

    recorder.until(lambda: recorder.metric("discovery_waiting_candidates"), seconds=900)
    lexicons = LexiconDatabase(recorder.folder / FILE_NAME)
    found = next(each for each in Review(lexicons).queue() if each.phrase.startswith(COINAGES))
    example = found.examples[0]
    words = example.text[example.start : example.end]

    def tags_of(post_id):
        query = "SELECT xphemisms FROM verdicts WHERE id = ?"
        ((tags,),) = recorder.until(lambda: recorder.query(query, post_id))
        return {tag["text"]: tag["topic"] for tag in json.loads(tags)}

    assert words not in tags_of(example.post_id)
    decision = {"action": "accept", "phrase": found.phrase, "topic": found.topic}
    assert ask(f"{recorder.url}/review", decision).status < 300
    version = lexicons.lexicon().version
    worker.until(lambda: worker.metric("lexicon_info", version=version))
    site.send([tweet(1, example.text)])

    assert tags_of("1")[words] == found.topic
    assert recorder.metric("lexicon_revision") == 1
    assert updater.terminate() == 0


def test_decisions_on_the_page_and_their_undoing_reach_every_worker(site):
    workers = [site.start(name, roles=["worker"]) for name in ("first", "second")]
    recorder = site.start("recorder", roles=["recorder"])
    for process in (*workers, recorder):
        process.until(process.healthy)
    lexicons = LexiconDatabase(recorder.folder / FILE_NAME)
    steps = [
        ({"action": "mute", "phrase": "pass away", "topic": "death"}, []),
        ({"action": "undo", "revision": 1}, ["pass away"]),
    ]
    for number, (decision, tagged) in enumerate(steps, 1):
        assert ask(f"{recorder.url}/review", decision).status == 200
        version = lexicons.lexicon().version
        for worker in workers:
            worker.until(lambda w=worker, v=version: w.metric("lexicon_info", version=v))
        site.send([tweet(number, "My dear grandfather passed away last night.")])
        recorder.until_stored(number)
        ((tags,),) = recorder.query("SELECT xphemisms FROM verdicts WHERE id = ?", str(number))
        assert [tag["phrase"] for tag in json.loads(tags)] == tagged
