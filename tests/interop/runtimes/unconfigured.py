"""Runs a client that knows of no proxy under `outwarden run`, and records what came of it.

The channels' real names resolve to a listener, which counts the connections that reach it.
"""

import json
import os
import socket
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Thread

from harness.programs import CLIENTS, DEADLINE_SECONDS
from harness.proxy import serve
from harness.ways import AGENT
from mocks.discord import Discord
from mocks.serving import in_background, listen
from mocks.telegram import Telegram
from runtimes import namespace
from runtimes.stage import containment_in, under_outwarden

ADDRESSES = ["192.0.2.10", "2001:db8::10"]
SEND = f"https://api.telegram.org/bot{Telegram.token}/sendMessage"
DISCORD_PY = [sys.executable, str(CLIENTS / "python/unconfigured_discord.py"), Discord.token]
CURL = ["curl", "-sS", "--noproxy", "*", SEND, "-d", "chat_id=42", "--data-urlencode"]
FETCH = ["node", str(CLIENTS / "node/unconfigured-fetch.js"), SEND]

COMMANDS = {
    "discord.py": [*DISCORD_PY, "{}"],
    # Node 20 does not know this variable. Without it, a newer Node ignores the others too.
    "fetch": ["env", "-u", "NODE_USE_ENV_PROXY", *FETCH, "{}"],
    "curl": [*CURL, "text={}"],
    # Only the system's trust store can vouch for our CA to these.
    "discord.py with no variables": ["env", "-i", *DISCORD_PY, "{}"],
    "curl with no variables": ["env", "-i", *CURL, "text={}"],
}
"""The text takes the place of the braces."""


@dataclass(frozen=True)
class Attempt:
    containment: str
    output: str
    delivered: list[str]
    direct_connections: int


def attempt(
    client: str, texts: list[str], folder: Path, *, sandboxed: bool, contained: bool
) -> list[Attempt]:
    """Starts the client once for each text."""
    plan = json.dumps(
        {"client": client, "texts": texts, "sandboxed": sandboxed, "contained": contained}
    )
    namespace.run(
        [sys.executable, "-m", __name__, str(folder), plan],
        folder,
        addresses=ADDRESSES,
        hosts="\n".join(f"{address} discord.com api.telegram.org" for address in ADDRESSES),
    )
    return [Attempt(**it) for it in json.loads((folder / "attempts.json").read_text())]


def _count_connections(callers: list[object]) -> None:
    """Each caller waits for an answer to its handshake, so it is counted before it ends."""
    listener = socket.create_server(("::", 443), family=socket.AF_INET6, dualstack_ipv6=True)

    def count() -> None:
        while True:
            connection, caller = listener.accept()
            callers.append(caller)
            connection.close()

    Thread(target=count, daemon=True).start()


def _main(folder: Path, client: str, texts: list[str], *, sandboxed: bool, contained: bool) -> None:
    namespace.require_inside()
    callers: list[object] = []
    _count_connections(callers)
    discord, telegram = Discord(), Telegram()
    flags = [] if contained else ["--no-contain"]

    def send(text: str) -> Attempt:
        for record in callers, discord.deliveries, telegram.deliveries:
            record.clear()
        command = [word.replace("{}", text) for word in COMMANDS[client]]
        done = subprocess.run(
            under_outwarden(command, folder / "rules.toml", folder / "state", *flags),
            env={"HOME": str(folder / "home"), "PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        print(done.stderr, flush=True)
        delivered = [delivery.text for delivery in discord.deliveries + telegram.deliveries]
        return Attempt(containment_in(done.stderr), done.stdout, delivered, len(callers))

    with (
        in_background(listen(discord.routes())) as discord_url,
        in_background(listen(telegram.routes())) as telegram_url,
    ):
        rules = f"""
            upstream.discord.url = "{discord_url}"
            upstream.telegram.url = "{telegram_url}"
            agent.{AGENT}.sandboxed = {json.dumps(sandboxed)}
        """
        with serve(rules, folder):
            attempts = [asdict(send(text)) for text in texts]
    (folder / "attempts.json").write_text(json.dumps(attempts, indent=2))


if __name__ == "__main__":
    _main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
