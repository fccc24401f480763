"""The real binary, as a child process."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

DEADLINE_SECONDS = 10


@dataclass(frozen=True)
class Proxy:
    listen: str
    admin: str
    ca: Path

    def forward_url(self, agent: str) -> str:
        return f"http://{agent}:made-up@{self.listen}"

    def base_url(self, agent: str, upstream: str) -> str:
        return f"http://{self.listen}/@{agent}/{upstream}"

    def metrics(self) -> str:
        direct = build_opener(ProxyHandler({}))
        with direct.open(f"http://{self.admin}/metrics", timeout=DEADLINE_SECONDS) as response:
            body: bytes = response.read()
        return body.decode()

    def blocks(self) -> dict[tuple[str, str, str], float]:
        """How many requests were refused, by agent, upstream and rule."""
        return {
            (sample.labels["agent"], sample.labels["upstream"], sample.labels["rule"]): sample.value
            for family in text_string_to_metric_families(self.metrics())
            for sample in family.samples
            if sample.name == "outwarden_decisions_total"
            and sample.labels["action"] == "block"
            and sample.value > 0
        }


@contextmanager
def serve(rules: str, folder: Path) -> Iterator[Proxy]:
    """Runs `outwarden serve` on free ports. Its log shows in the report of a failed test."""
    binary = os.environ.get("OUTWARDEN_BIN")
    if not binary:
        raise RuntimeError("OUTWARDEN_BIN is not set: start the tests with tests/interop/run")
    rule_file, state = folder / "rules.toml", folder / "state"
    rule_file.write_text(rules)
    command = [binary, "serve", "--rules", str(rule_file), "--state-dir", str(state)]
    command += ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]

    with subprocess.Popen(command, env={"HOME": str(folder)}, stdin=subprocess.DEVNULL) as process:
        try:
            yield wait_until_ready(process, state)
            process.terminate()
            if status := process.wait(DEADLINE_SECONDS):
                raise RuntimeError(f"outwarden ended with status {status}")
        finally:
            process.kill()


def wait_until_ready(process: subprocess.Popen[bytes], state: Path) -> Proxy:
    announcement = state / "server.json"
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not announcement.exists():
        if process.poll() is not None:
            raise RuntimeError(f"outwarden ended with status {process.returncode} before serving")
        if time.monotonic() > deadline:
            raise TimeoutError(f"outwarden wrote no {announcement}")
        time.sleep(0.01)
    server = json.loads(announcement.read_text())
    return Proxy(server["listen"], server["admin"], state / "ca.pem")
