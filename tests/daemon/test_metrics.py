import json
import logging

from msgspec.structs import replace

from deadpan.logs import JsonLines
from deadpan.metrics import Metrics
from deadpan.models.rates import Calibration
from deadpan.records import Context, Polarity, Sarcasm, Verdict, Versions, Xphemism
from deadpan.streams.pipeline.health import RoleHealth

PLAIN = Verdict(
    id="1",
    source="reddit",
    thread_id="1",
    community="Trains",
    author=None,
    created_at=None,
    status="scored",
    text="They let go of him.",
    context=Context([], True),
    sarcasm=Sarcasm(0.2, False, False, {}),
    polarity=Polarity(0, 0, 0, 0),
    xphemisms=[],
    versions=Versions("m", "l"),
)


def counted(verdicts, watch=()):
    metrics = Metrics(watch)
    metrics.set_model("m", Calibration(0.8, 0.6, 0.05, 100, 100))
    metrics.count(verdicts)
    return metrics.registry


def test_a_marker_flags_a_post_but_is_no_part_of_the_estimate():
    tag = Xphemism(5, 11, "let go", "let go", "firing", "euphemism", "dismiss", 0.9)
    registry = counted(
        [
            replace(PLAIN, xphemisms=[tag, tag], context=Context([], False)),
            replace(PLAIN, sarcasm=Sarcasm(0.3, True, True, {})),
            replace(PLAIN, sarcasm=Sarcasm(0.8, True, False, {}), polarity=Polarity(1, 5, 5, -1)),
            replace(PLAIN, status="bot", sarcasm=None, polarity=None, context=Context([], False)),
        ],
        watch=["r/trains"],
    )

    def total(name, **labels):
        group = {"source": "reddit", "community": "trains"}
        return registry.get_sample_value(f"deadpan_{name}_total", group | labels)

    assert [total("posts", status=status) for status in ("scored", "bot", "failed")] == [3, 1, 0]
    assert total("sarcasm_flagged") == 2
    assert total("sarcasm_above_threshold") == total("sarcasm_marked") == 1
    assert total("dimorphic_posts") == total("context_incomplete") == 1
    assert total("xphemisms", topic="firing", kind="euphemism") == 2
    assert total("xphemisms", topic="firing", kind="dysphemism") == 0
    assert registry.get_sample_value("deadpan_sarcasm_score_count", {"source": "reddit"}) == 3


def test_posts_cannot_make_new_labels():
    registry = counted(replace(PLAIN, source=f"s{n}", community=f"c{n}") for n in range(50))
    samples = [sample for family in registry.collect() for sample in family.samples]
    for label in ("source", "community"):
        assert {sample.labels.get(label, "other") for sample in samples} == {"other"}


def test_health_is_progress():
    health = RoleHealth("worker", Metrics(), stall_seconds=60)
    assert health.problem() == "worker: starting"
    health.beat()
    health.blocked("the disk is full")
    assert health.problem() is None
    health.beat(seconds_ago=100)
    assert health.problem().startswith("worker: no progress for 1")
    assert health.problem().endswith("(the disk is full)")
    health.beat()
    assert health.problem() is None


def test_a_logged_exception_quotes_no_post():
    try:
        int(PLAIN.text)
    except ValueError as error:
        record = logging.makeLogRecord(
            {"msg": "Failed", "exc_info": (None, error, None), "post": "1"}
        )
    line = JsonLines().format(record)
    assert "let go" not in line
    assert (
        json.loads(line).items() >= {"event": "Failed", "post": "1", "error": "ValueError"}.items()
    )
