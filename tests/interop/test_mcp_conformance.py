"""The official conformance suite gives the same results through the proxy as without it."""

import json
import re
import sys
from collections import Counter
from functools import cache

import pytest

from runtimes import namespace

# Our client has no code for this extension.
NOT_IMPLEMENTED = {"auth/cross-app-access-complete-flow"}
# It measures milliseconds.
TIMED = "client-sse-retry-timing"


@pytest.fixture(scope="module")
def run(namespaces, tmp_path_factory):
    @cache
    def results_and_folder(role, way):
        folder = tmp_path_factory.mktemp(way)
        home = folder / "home"
        namespace.run([sys.executable, "-m", "conformance.suite", role, way, str(home)], folder)
        results = {}
        for file in home.glob("results/**/checks.json"):
            scenario = re.sub(r"-\d{4}-\d\d-\d\dT.*", "", str(file.relative_to(home / "results")))
            checks = [(check["id"], check["status"]) for check in json.loads(file.read_text())]
            results[scenario] = {it for it in checks if it[1] != "INFO" and it[0] != TIMED}
        return results, home

    return results_and_folder


def failed(results):
    return {name for name, checks in results.items() if "FAILURE" in dict(checks).values()}


@pytest.mark.parametrize("way", ["base-url", "forward-proxy"])
def test_the_server_scenarios(way, run):
    (direct, _), (proxied, home) = run("server", "direct"), run("server", way)

    assert (len(direct), failed(direct)) == (32, set())
    assert proxied == direct
    audit = (home / "state/audit.jsonl").read_text().splitlines()
    calls = Counter(json.loads(line).get("tool") for line in audit)
    assert (calls["test_sampling"], calls["resources/read"]) == (1, 3)


@pytest.mark.parametrize("way", ["base-url", "forward-proxy"])
def test_the_client_scenarios(way, run):
    (direct, _), (proxied, _) = run("client", "direct"), run("client", way)

    assert (len(direct), failed(direct)) == (26, NOT_IMPLEMENTED)
    different = {name for name in direct if proxied[name] != direct[name]} - NOT_IMPLEMENTED
    assert different == set()
