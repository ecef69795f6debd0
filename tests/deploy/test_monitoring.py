import json
import os
import re
import sys
import time
from urllib.parse import quote

import pytest
import yaml

from tests.daemon.harness import Daemon
from tests.deploy.prometheus import (
    CONFIGURATION,
    PATIENCE,
    ROOT,
    TOKEN,
    filled,
    panels,
    prometheus,
    queries,
    rules,
    run,
)
from tests.store.samples import NOON
from tests.web.client import ask

pytestmark = pytest.mark.deploy

BEARER = {"Authorization": f"Bearer {TOKEN}"}


def test_the_committed_dashboards_are_current():
    from deploy.grafana.generate import FOLDER, dashboards

    committed = {path.name: path.read_text() for path in FOLDER.iterdir()}
    assert committed == dashboards(), "Run: python -m deploy.grafana.generate"


def test_the_rules_pass_their_cases():
    run("promtool", "check", "config", "--syntax-only", CONFIGURATION / "prometheus.yml")
    run("promtool", "test", "rules", CONFIGURATION / "tests.yml")


def test_each_alert_has_a_firing_case_a_quiet_case_and_advice():
    cases = {
        (case["alertname"], bool(case["exp_alerts"]))
        for test in yaml.safe_load((CONFIGURATION / "tests.yml").read_text())["tests"]
        for case in test.get("alert_rule_test", [])
    }
    names = [rule["alert"] for rule in rules("alerts.yml")]
    assert cases == {(name, fires) for name in names for fires in (True, False)}
    manual = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
    assert [name for name in names if name not in manual] == []


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The embedded daemon on the sample stream, and a Prometheus that scrapes it."""
    folder = tmp_path_factory.mktemp("watched")
    arguments = ["demo", "--quiet", "--model", "fast", "--rate", "20"]
    arguments += ["--track", "reddit=source:reddit", "--track", "tweets=source:twitter"]
    daemon = Daemon(folder / "data", *arguments, module="deadpan", env={"DEADPAN_TOKEN": TOKEN})
    try:
        url = daemon.until(lambda: re.search(r"(http://\S+)/metrics", daemon.log))[1]
        with prometheus(folder, [url]) as server:
            yield url, server
    finally:
        daemon.terminate()


def test_every_panel_and_rate_has_data(watched):
    _, server = watched
    rates = [rule["record"] for rule in rules("rules.yml") if rule["record"].endswith("rate5m")]
    # The one panel that needs a broker gets one in test_compose.py.
    asked = [query for query in queries("talk", "tracks", "health") if "lag_messages" not in query]
    server.wait_for_data([*asked, *rates])


def test_every_metric_that_a_rule_reads_is_exported(watched):
    url, server = watched
    expressions = " ".join(rule["expr"] for rule in rules("rules.yml") + rules("alerts.yml"))
    read = set(re.findall(r"(?<!:)\b(?:deadpan_\w+|up)\b(?:\{.*?\})?", expressions))
    # The demo has no address to notify and no broker, so these are declared but have no series.
    empty = {"deadpan_notifications_waiting", "deadpan_lag_messages"}
    exported = ask(f"{url}/metrics", **BEARER).text
    assert [name for name in empty if f"# TYPE {name} gauge" not in exported] == []
    server.wait_for_data(sorted(read - empty))


def test_the_metrics_follow_the_conventions(watched):
    url, server = watched
    server.wait_for_data(["deadpan_xphemisms_total"])
    run("promtool", "check", "metrics", input=ask(f"{url}/metrics", **BEARER).text)


def posts_behind(link, labels, url):
    """Click a point of a series, as Grafana would."""
    now = int(time.time() * 1000)
    values = {"page": url, "source": ".*", "community": ".*", "window": "1h"}
    values |= {"__from": now - 3600_000, "__to": now, "__value.time": now}
    values |= {f"__field.labels.{name}": quote(value) for name, value in labels.items()}
    address = re.sub(r"\$\{([^:}]+).*?\}", lambda variable: str(values[variable[1]]), link)
    answer = ask(address, **BEARER)
    return answer.status == 303 and ask(url + answer.headers["Location"], **BEARER).ids


def test_every_link_leads_from_a_series_to_posts(watched):
    url, server = watched
    links = {
        link["url"]: filled(panel["targets"][0]["expr"])
        for panel in (*panels("talk"), *panels("tracks"))
        for link in panel["fieldConfig"]["defaults"].get("links", [])
    }
    assert len(links) >= 10
    deadline = time.monotonic() + PATIENCE
    for link, query in links.items():
        while not any(posts_behind(link, labels, url) for labels, _ in server.query(query)):
            assert time.monotonic() < deadline, link
            time.sleep(1)


def test_backfilled_history_fills_the_dashboard_at_its_own_dates(tmp_path):
    texts = ["My grandfather passed away.", "Then the old man kicked the bucket.", "Oh, lovely /s"]
    posts = [{"id": n, "text": texts[n % 3], "created_utc": NOON + 20 * n} for n in range(300)]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, posts)))
    replay = ["replay", "posts.jsonl", "--model", "fast", "--openmetrics", "history.om"]
    run(
        sys.executable,
        "-m",
        "deadpan",
        *replay,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ROOT},
    )
    run("promtool", "tsdb", "create-blocks-from", "openmetrics", "history.om", "tsdb", cwd=tmp_path)
    with prometheus(tmp_path, flags=["--storage.tsdb.retention.time=30y"]) as server:
        asked = queries("talk", window="15m")
        assert [query for query in asked if not server.query(query, NOON + 4000)] == []
        ((_, scored),) = server.query(queries("talk", whole="1d")[0], NOON + 43_200)
    assert scored == pytest.approx(300, rel=0.02)
