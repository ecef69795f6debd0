"""A real Prometheus on loopback, and the dashboards' queries as Grafana would send them."""

import json
import math
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tests.web.client import ask

ROOT = Path(__file__).parents[2]
CONFIGURATION = ROOT / "deploy/prometheus"
TOKEN = "a-token-for-the-tests"
PATIENCE = 420


class Prometheus:
    def __init__(self, url):
        self.url = url

    def api(self, path, **parameters):
        answer = ask(f"{self.url}/api/v1/{path}?{urlencode(parameters)}")
        assert answer.status == 200, (parameters, answer.text)
        return json.loads(answer.text)["data"]

    def query(self, expression, at=None):
        """The (labels, value) of each series that is a number: NaN draws nothing."""
        found = self.api("query", query=expression, time=at or time.time())["result"]
        series = [(row["metric"], float(row["value"][1])) for row in found]
        return [(labels, value) for labels, value in series if math.isfinite(value)]

    def wait_for_data(self, expressions):
        """A misspelt metric is a success with no rows, so each must have rows."""
        empty, deadline = set(expressions), time.monotonic() + PATIENCE
        while (empty := {e for e in empty if not self.query(e)}) and time.monotonic() < deadline:
            time.sleep(1)
        assert not empty, "No data from:\n" + "\n".join(empty)


@contextmanager
def prometheus(folder, urls=(), flags=()):
    """The shipped configuration, with `urls` for its targets and a quicker pace."""
    settings = yaml.safe_load((CONFIGURATION / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "3s", "evaluation_interval": "3s"}
    settings["rule_files"] = [str(CONFIGURATION / name) for name in settings["rule_files"]]
    (job,) = settings["scrape_configs"]
    job["static_configs"] = [{"targets": [url.removeprefix("http://") for url in urls]}]
    job["authorization"]["credentials_file"] = str(folder / "token")
    (folder / "token").write_text(TOKEN)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    log = folder / "prometheus.log"
    command = [
        "prometheus",
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        "--web.listen-address=127.0.0.1:0",
        *flags,
    ]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (
                "ready to receive web requests" in (said := log.read_text())
                and (address := re.search(r'msg="Listening on".*address=(\S+)\s', said))
            ):
                assert process.poll() is None, said
                assert time.monotonic() < deadline, said
                time.sleep(0.1)
            yield Prometheus(f"http://{address[1]}")
        finally:
            process.kill()


def panels(name):
    path = ROOT / f"deploy/grafana/dashboards/{name}.json"
    return [panel for panel in json.loads(path.read_text())["panels"] if panel["type"] != "row"]


def filled(query, window="10m", whole="1h"):
    """A panel's query, with every source, community and track chosen."""
    values = {"source": ".*", "community": ".*", "track": ".*", "window": window}
    values |= {"__range": whole, "__rate_interval": window}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


def queries(*names, **spans):
    """Those of every panel of some dashboards."""
    targets = (target for name in names for panel in panels(name) for target in panel["targets"])
    return [filled(target["expr"], **spans) for target in targets]


def rules(name):
    groups = yaml.safe_load((CONFIGURATION / name).read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def run(*command, **options):
    """Its output. It must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
