"""compose.yaml, the Dockerfile and the systemd unit, as far as they go without Docker or init."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
import yaml

from tests.daemon.harness import Daemon, Threads, append
from tests.deploy.prometheus import CONFIGURATION, ROOT, TOKEN, prometheus, queries
from tests.kafka.broker import VERSION, apache_kafka
from tests.web.client import ask

pytestmark = pytest.mark.deploy

SECRETS = {"DEADPAN_TOKEN": TOKEN, "GRAFANA_PASSWORD": "another-secret"}
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
UNIT = (ROOT / "deploy/systemd/deadpan.service").read_text()


def configure(secrets):
    client = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    command = [*client, "--env-file", os.devnull, "config", "--format", "json"]
    environment = {k: v for k, v in os.environ.items() if k not in SECRETS} | secrets
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = configure(SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_built_in_secret(missing):
    done = configure({**SECRETS, missing: ""})
    assert done.returncode != 0
    assert missing in done.stderr


def test_services_are_pinned_checked_unprivileged_and_on_loopback(services):
    (image_user,) = re.findall(r"^USER (\S+)", DOCKERFILE, re.M)
    images = re.findall(r"^FROM (\S+)", DOCKERFILE, re.M)
    published = []
    for service in services.values():
        images += [] if "build" in service else [service["image"]]
        assert service["healthcheck"]["test"]
        assert re.match(r"(?!root|0\b)\w", image_user if "build" in service else service["user"])
        published += [(port["host_ip"], port["published"]) for port in service.get("ports", [])]
    assert [image for image in images if not re.search(r":v?\d+\.\d+\.\d+", image)] == []
    assert sorted(published) == [("127.0.0.1", port) for port in ("3000", "8400", "9090", "9092")]
    assert services["kafka"]["image"].endswith(VERSION)


def on_host(service, path):
    """The file that a container sees at `path`."""
    for mount in service["volumes"]:
        if mount["type"] == "bind" and path.startswith(mount["target"]):
            return ROOT / (mount["source"] + path.removeprefix(mount["target"]))
    raise AssertionError(f"{path} is not mounted.")


def test_paths_and_ports_agree(services):
    grafana, scraper = services["grafana"], services["prometheus"]
    provided = on_host(grafana, "/etc/grafana/provisioning/dashboards/deadpan.yml")
    (provider,) = yaml.safe_load(provided.read_text())["providers"]
    dashboards = on_host(grafana, provider["options"]["path"]).glob("*.json")
    assert {path.stem for path in dashboards} == {"health", "talk", "tracks"}
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert f"localhost:{services['recorder']['ports'][0]['published']}" in (
        on_host(grafana, home).read_text()
    )
    sources = on_host(grafana, "/etc/grafana/provisioning/datasources/prometheus.yml")
    (source,) = yaml.safe_load(sources.read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{scraper['ports'][0]['target']}"

    configuration = on_host(scraper, scraper["command"][0].removeprefix("--config.file="))
    assert configuration.parent == CONFIGURATION
    (job,) = yaml.safe_load(configuration.read_text())["scrape_configs"]
    port = re.search(r"DEADPAN_PORT=(\d+)", DOCKERFILE)[1]
    daemons = {name: s for name, s in services.items() if "run" in (s["command"] or ())}
    assert set(job["static_configs"][0]["targets"]) == {f"{name}:{port}" for name in daemons}
    assert job["authorization"]["credentials_file"].endswith(scraper["secrets"][0]["source"])
    assert not {"uid", "gid"} & scraper["secrets"][0].keys()
    advertised = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    for daemon in daemons.values():
        assert f"//{daemon['environment']['DEADPAN_BROKER']}," in advertised
        assert f"DEADPAN_DATA_DIR={daemon['volumes'][0]['target']} " in DOCKERFILE


def test_the_image_copies_what_its_context_holds():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.M)
    sources = {name for line in copies for name in line.split()}
    admitted = re.findall(r"^!(.+)", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.M)
    assert sources == set(admitted)
    assert all((ROOT / name).exists() for name in sources)
    linked = {path.resolve().name for path in (ROOT / "deadpan").iterdir() if path.is_symlink()}
    assert linked <= sources


@pytest.mark.kafka
def test_the_services_commands_work_together_natively(services, tmp_path):
    """Only addresses and folders differ from those in the containers."""
    with ExitStack() as stack:
        broker = stack.enter_context(apache_kafka())
        # As slow a machine as any may run this, and it must not be taken for a stall.
        local = {"DEADPAN_BROKER": broker.address, "DEADPAN_STALL_SECONDS": "600"}
        daemons = {}
        for name in ("recorder", "updater", "worker-1", "worker-2"):
            service = services[name]
            (tmp_path / name).mkdir()
            volume = tmp_path / service["volumes"][0]["source"] / "data"
            volume.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / "mounted").symlink_to(volume)
            daemon = daemons[name] = Daemon(
                tmp_path / name / "mounted",
                *service["command"],
                module="deadpan",
                env=service["environment"] | local,
            )
            stack.callback(daemon.kill)
            check = service["healthcheck"]["test"][-1].replace("http://127.0.0.1:8400", daemon.url)
            daemon.until(daemon.healthy)
            daemon.until(lambda c=check: subprocess.run([sys.executable, "-c", c]).returncode == 0)

        sample = subprocess.Popen(
            [sys.executable, "-m", "deadpan", *services["sample"]["command"]],
            env=os.environ | services["sample"]["environment"] | local,
            cwd=ROOT,
        )
        stack.callback(sample.wait)
        stack.callback(sample.kill)
        flags = [flag for flag in services["prometheus"]["command"] if "retention" in flag]
        urls = [daemon.url for daemon in daemons.values()]
        server = stack.enter_context(prometheus(tmp_path, urls, flags))
        server.wait_for_data([*queries("talk", "health"), "sum(deadpan_healthy) == 4"])

        recorder = daemons["recorder"]
        recorder.until(lambda: ask(recorder.url, Authorization=f"Bearer {TOKEN}").ids)
        # The recorder loads no model, yet its page needs the error rates of the workers' one.
        recorder.until(lambda: recorder.query("SELECT * FROM calibrations"))
        assert [daemon.terminate() for daemon in daemons.values()] == [0] * 4


def test_the_unit_is_valid(tmp_path):
    unit = tmp_path / "deadpan.service"
    unit.write_text(UNIT.replace("/opt/deadpan/bin/deadpan", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert (done.returncode, "deadpan.service" in done.stderr) == (0, False), done.stderr


def test_the_units_command_runs(tmp_path):
    feed = tmp_path / "posts.jsonl"
    append(feed, Threads().more(20))
    assert "\nINPUTS=" in (ROOT / "deploy/systemd/deadpan.env").read_text()
    _, *arguments = shlex.split(re.search(r"^ExecStart=(.*)", UNIT, re.M)[1])
    arguments = [feed if argument == "$INPUTS" else argument for argument in arguments]
    variables = re.search(r"^Environment=(.*)", UNIT, re.M)[1]
    variables = variables.replace("%S", str(tmp_path)).replace("%C", str(tmp_path / "cache"))
    environment = dict(pair.split("=") for pair in variables.split())
    daemon = Daemon(environment["DEADPAN_DATA_DIR"], *arguments, module="deadpan", env=environment)
    try:
        daemon.until_stored(20)
    finally:
        assert daemon.terminate() == 0
