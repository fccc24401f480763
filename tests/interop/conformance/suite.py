"""`python -m conformance.suite ROLE WAY FOLDER` runs one half of the suite, and keeps its results.

The suite listens on every interface, so this runs in a namespace. It starts this module again, as
`connect WAY URL`, for each scenario that tests a client.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from harness.proxy import serve
from runtimes import namespace

HERE = Path(__file__).parent
SUITE = HERE.parent / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
# The suite needs Node 22, and the other tests only Node 20.
NODE = HERE.parents[2] / "target/interop/openclaw/node_modules/.bin/node"
SCENARIO_MILLISECONDS = 300_000


@contextmanager
def reached(way: str, url: str, folder: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The URL and the variables by which a restricted agent reaches the server at `url`."""
    if way == "direct":
        yield url, {}
        return
    server = urlsplit(url)
    rules = 'agent.scout.tools.deny = ["exec"]\n'
    if way == "base-url":
        rules += f'upstream.tools = {{ url = "http://{server.netloc}", dialect = "mcp" }}\n'
    with serve(rules, folder) as proxy:
        if way == "base-url":
            yield proxy.base_url("scout", "tools") + server.path, {}
        else:
            yield url, {"HTTP_PROXY": proxy.forward_url("scout"), "NODE_USE_ENV_PROXY": "1"}


def try_the_server(way: str, folder: Path) -> None:
    command = [NODE, HERE / "server.js"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            with reached(way, server.stdout.readline().strip(), folder) as (url, variables):
                run_suite(["server", "--url", url], folder, variables)
        finally:
            server.kill()


def try_the_client(way: str, folder: Path) -> None:
    command = f"{sys.executable} -m conformance.suite connect {way}"
    run_suite(["client", "--command", command, "--timeout", str(SCENARIO_MILLISECONDS)], folder, {})


def run_suite(arguments: list[str], folder: Path, variables: dict[str, str]) -> None:
    """It fails if any scenario does, which is for the caller to judge."""
    options = ["--suite", "all", "--output-dir", str(folder / "results")]
    subprocess.run([NODE, SUITE, *arguments, *options], env=os.environ | variables, check=False)


def connect(way: str, url: str) -> int:
    with tempfile.TemporaryDirectory() as folder, reached(way, url, Path(folder)) as (url, env):
        return subprocess.call([NODE, HERE / "client.js", url], env=os.environ | env)


if __name__ == "__main__":
    namespace.require_inside()
    role, way, last = sys.argv[1:]
    if role == "connect":
        sys.exit(connect(way, last))
    {"server": try_the_server, "client": try_the_client}[role](way, Path(last))
