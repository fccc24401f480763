"""How each coding agent is configured: with its own sandbox on, and with Outwarden's hook."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import Any

from runtimes.coding_models import CodingModel, Messages, Responses
from runtimes.setups import INSTALLED, SYSTEM_PATH, integrate, write_config

PACKAGES = INSTALLED / "coding-agents" / "node_modules"
DEADLINE_SECONDS = 120


@dataclass(frozen=True)
class CodingAgent:
    command: list[str]
    """The prompt goes after it."""
    env: dict[str, str]
    key_variable: str
    model: type[CodingModel]


def claude_code(home: Path, *, own_sandbox: bool = True) -> CodingAgent:
    sandbox = {
        "enabled": own_sandbox,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        # Its sandbox has a network of its own, where only its proxy leads to the agent API.
        "network": {"allowedDomains": ["127.0.0.1:8877"]},
    }
    settings = {"permissions": {"allow": ["Bash"]}, "sandbox": sandbox}
    write_config(home / ".claude" / "settings.json", settings)
    [programs] = PACKAGES.glob("@anthropic-ai/claude-code-linux-*")
    env = _environment(home, programs)
    integrate("claude-code", home)
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_TMPDIR": env["TMPDIR"]}
    return CodingAgent(["claude", "--print"], env, "ANTHROPIC_API_KEY", Messages)


def codex(home: Path) -> CodingAgent:
    # Its launcher is a Node script.
    env = _environment(home, PACKAGES / ".bin", INSTALLED / "openclaw" / "node_modules" / ".bin")
    integrate("codex", home)
    config = """
        sandbox_mode = "workspace-write"

        [sandbox_workspace_write]
        network_access = true
        exclude_slash_tmp = true  # The test's whole folder is in there.
    """
    # What a person does by trusting the hooks in Codex, which otherwise skips them.
    for hook in _codex_hooks(env):
        config += f"\n[hooks.state.{json.dumps(hook['key'])}]\n"
        config += f"trusted_hash = {json.dumps(hook['currentHash'])}\n"
    (home / ".codex" / "config.toml").write_text(config)
    return CodingAgent(["codex", "exec", "--skip-git-repo-check"], env, "CODEX_API_KEY", Responses)


SETUPS: dict[str, Callable[[Path], CodingAgent]] = {"claude-code": claude_code, "codex": codex}
"""Each writes its config into a home folder."""


def _environment(home: Path, *programs: Path) -> dict[str, str]:
    # Not the home folder itself, since a sandbox may write to the temporary one.
    temporary = home / "tmp"
    temporary.mkdir()
    path = ":".join([*map(str, programs), SYSTEM_PATH])
    return {"HOME": str(home), "TMPDIR": str(temporary), "LANG": "C.UTF-8", "PATH": path}


def _codex_hooks(env: dict[str, str]) -> list[dict[str, Any]]:
    client = {"name": "interop", "version": "1"}
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {}},
    ]
    pipe = subprocess.PIPE
    command = ["codex", "app-server"]
    with subprocess.Popen(command, cwd=env["HOME"], env=env, stdin=pipe, stdout=pipe) as server:
        assert server.stdin
        assert server.stdout
        deadline = Timer(DEADLINE_SECONDS, server.terminate)
        deadline.start()
        try:
            # Its input stays open, as it would otherwise stop before it has answered.
            server.stdin.write("".join(f"{json.dumps(request)}\n" for request in requests).encode())
            server.stdin.flush()
            for reply in map(json.loads, server.stdout):
                if reply.get("id") == 2:
                    return [hook for entry in reply["result"]["data"] for hook in entry["hooks"]]
        finally:
            deadline.cancel()
            server.terminate()
    raise RuntimeError("Codex did not list its hooks")
