"""The alerts and the dashboard, against a real Prometheus that scrapes the real binary."""

import json
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from harness.programs import run

INTEGRATIONS = Path(__file__).parents[2] / "proxy" / "integrations"
PROMETHEUS = INTEGRATIONS / "prometheus"
DEADLINE_SECONDS = 60
DIRECT = build_opener(ProxyHandler({}))


def test_promtool_accepts_the_configuration_and_each_alert_fires():
    assert "SUCCESS" in run(["promtool", "check", "config", str(PROMETHEUS / "prometheus.yml")])
    assert "SUCCESS" in run(["promtool", "test", "rules", str(PROMETHEUS / "alerts.test.yml")])
    alerts = re.findall(r"alert: (\w+)", (PROMETHEUS / "alerts.yml").read_text())
    tested = re.findall(r"alertname: (\w+)", (PROMETHEUS / "alerts.test.yml").read_text())
    assert set(alerts) == set(tested)


def test_every_query_runs_and_names_only_metrics_that_exist(proxy, prometheus):
    make_every_counter_appear(proxy)
    dashboard = (INTEGRATIONS / "grafana" / "dashboard.json").read_text()
    panels = json.loads(dashboard)["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    queries += [rule["query"] for rule in prometheus("rules")["groups"][0]["rules"]]

    named = set(re.findall(r"outwarden_\w+", " ".join([dashboard, *queries])))
    wait_for_none(lambda: named - set(prometheus("label/__name__/values")))
    for query in queries:
        filled = query.replace("$__rate_interval", "1m").replace("$agent", ".*")
        assert prometheus("query", query=filled)["resultType"] == "vector", query

    def firing():
        return {alert["labels"]["alertname"] for alert in prometheus("alerts")["alerts"]}

    wait_for_none(lambda: firing() ^ {"OutwardenLeakStopped"})


@pytest.fixture
def rules():
    return "agent.scout.reports_inbound = true"


@pytest.fixture
def prometheus(proxy, tmp_path):
    """Runs it with the shipped configuration, and gives a function that calls its API."""
    shutil.copy(PROMETHEUS / "alerts.yml", tmp_path)
    shipped = (PROMETHEUS / "prometheus.yml").read_text()
    quick = shipped.replace("127.0.0.1:8878", proxy.admin).replace("15s", "1s")
    (tmp_path / "prometheus.yml").write_text(f"{quick}global:\n  evaluation_interval: 1s\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def api(path, **params):
        with DIRECT.open(f"http://{address}/api/v1/{path}?{urlencode(params)}", timeout=10) as got:
            return json.load(got)["data"]

    def not_ready():
        try:
            return not api("rules")["groups"]
        except (URLError, ConnectionError) as error:
            return error

    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as server:
        try:
            wait_for_none(not_ready)
            yield api
        finally:
            server.kill()


def make_every_counter_appear(proxy):
    """A labelled series appears only once it has counted something."""
    send = f"{proxy.base_url('scout', 'telegram')}/bot1:made-up/sendMessage"
    assert post(send, {"chat_id": 1, "text": "Card 4111 1111 1111 1111"}) >= 400
    assert post(proxy.base_url("scout", "no-such-upstream"), {}) >= 400
    heard = {"channel": "telegram", "chat": "1", "id": "7"}
    assert post(f"{proxy.base_url('scout', 'outwarden')}/v1/inbound", heard) < 300

    host, port = proxy.listen.split(":")
    with socket.create_connection((host, int(port)), timeout=10) as tunnel:
        tunnel.sendall(b"CONNECT api.telegram.org:443 HTTP/1.0\r\n\r\n")
        assert b" 200 " in tunnel.recv(1024)


def post(url, body):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    try:
        with DIRECT.open(request, timeout=10) as response:
            return response.status
    except HTTPError as refusal:
        return refusal.code


def wait_for_none(outstanding):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while left := outstanding():
        assert time.monotonic() < deadline, f"still outstanding: {left}"
        time.sleep(0.1)
