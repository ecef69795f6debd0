"""Replayed history, through promtool into a real Prometheus."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tests.formats.samples import T0, comment

DEPLOY = Path(__file__).parents[2] / "deploy"
TEXTS = ["Oh great, another delay /s", "My aunt passed away", "He kicked the bucket", "It is noon"]
#: Four posts a minute for half an hour.
HALF_HOUR = [comment(f"c{n}", TEXTS[n % 4], at=T0 + 15 * n) for n in range(120)]


def samples(path, name):
    families = text_string_to_metric_families(path.read_text())
    return [sample for family in families for sample in family.samples if sample.name == name]


def test_counters_rise_from_zero_at_the_posts_own_dates(replay, save, tmp_path):
    left_out = [comment("x", at=None), comment("y", at="2099-01-01"), comment("z", at=time.time())]
    path = tmp_path / "history.om"
    result = replay(save(*HALF_HOUR, *left_out), "--openmetrics", path, "--watch", "Trains")
    assert "too recent: 3" in result.stderr
    marked = samples(path, "deadpan_sarcasm_marked_total")
    assert marked[0].labels["community"] == "trains"
    for sample in marked:
        posts = HALF_HOUR[::4]
        assert sample.value == sum(post["created_utc"] < float(sample.timestamp) for post in posts)
    assert (marked[0].value, marked[-1].value) == (0, 30)


def test_years_of_silence_take_no_room(replay, save, tmp_path):
    path = tmp_path / "history.om"
    replay(save(comment("a", at=10), comment("b", at=T0)), "--openmetrics", path)
    assert len(samples(path, "deadpan_sarcasm_marked_total")) < 200


def test_a_history_with_no_dates_is_still_well_formed(replay, save, tmp_path):
    replay(save(comment("a", at=None)), "--openmetrics", tmp_path / "history.om")
    assert (tmp_path / "history.om").read_text() == "# EOF\n"


@contextmanager
def prometheus(folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    (folder / "empty.yml").write_text("")
    command = [
        *("prometheus", f"--config.file={folder}/empty.yml", f"--web.listen-address={address}"),
        *(f"--storage.tsdb.path={folder}/data", "--storage.tsdb.retention.time=30y"),
    ]

    def query(expression, at):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression, 'time': at})}"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return [float(each["value"][1]) for each in json.load(response)["data"]["result"]]

    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                try:
                    query("vector(1)", 0)
                    break
                except OSError:
                    time.sleep(0.1)
            yield f"http://{address}", query
        finally:
            server.terminate()


@pytest.mark.deploy
def test_the_dashboard_and_the_rules_show_replayed_history(replay, save, tmp_path):
    path, data = tmp_path / "history.om", tmp_path / "data"
    verdicts = replay(save(*HALF_HOUR), "--openmetrics", path, "-o", "-").verdicts.values()
    flagged = sum(verdict["sarcasm"]["flagged"] for verdict in verdicts) / 120
    create = ["promtool", "tsdb", "create-blocks-from"]
    subprocess.run([*create, "openmetrics", path, data], check=True, capture_output=True)

    dashboard = json.loads((DEPLOY / "grafana/dashboards/talk.json").read_text())
    expressions = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", ())]
    assert expressions
    variables = {"source": ".*", "community": ".*", "window": "5m", "__range": "1h"}
    with prometheus(tmp_path) as (_, query):
        assert query('increase(deadpan_posts_total{status="scored"}[1h])', T0 + 2700) == [
            pytest.approx(120, rel=0.02)
        ]
        for expression in expressions:
            filled = re.sub(r"\$(\w+)", lambda found: variables[found[1]], expression)
            assert query(filled, T0 + 900), filled
    for _ in range(2):  # Some rules read the series that others record.
        with prometheus(tmp_path) as (url, _):
            span = [f"--start={T0}", f"--end={T0 + 1800}", f"--url={url}", f"--output-dir={data}"]
            rules = DEPLOY / "prometheus/rules.yml"
            subprocess.run([*create, "rules", *span, rules], check=True, capture_output=True)
    with prometheus(tmp_path) as (_, query):
        rate = query("source_community:deadpan_scored_posts:rate5m", T0 + 900)
        assert rate == [pytest.approx(4 / 60)]
        share = query("source_community:deadpan_sarcasm_flagged:ratio_rate5m", T0 + 900)
        assert share == [pytest.approx(flagged)]
        assert query('deadpan_sarcasm_score_bucket{le="+Inf"}', T0 + 2700) == [120]
