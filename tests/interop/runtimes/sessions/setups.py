"""How each agent is configured for a session."""

import json
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from runtimes.sessions.models import TASK, ChatCompletions, Messages, Responses, ScriptedModel
from runtimes.setups import INSTALLED, SYSTEM_PATH, integrate, write_config

PACKAGES = INSTALLED / "coding-agents" / "node_modules"
OPENCLAW_AND_NODE = INSTALLED / "openclaw" / "node_modules" / ".bin"
OPENAI = "https://api.openai.com/v1"
IDLE_SECONDS = 4
"""How long Hermes, OpenClaw and an impatient Codex wait for the next event of a stream."""


@dataclass(frozen=True)
class Options:
    """Each is for the runtimes that have such a thing."""

    hook: bool = True
    hook_seconds: int | None = None
    """How long the runtime waits for the hook. Hermes gets the hook only with this."""
    own_sandbox: bool = True
    model: str | None = None
    is_impatient: bool = False


@dataclass(frozen=True)
class Agent:
    command: list[str]
    """The prompts go after it."""
    env: dict[str, str]
    key_variable: str
    model: type[ScriptedModel]
    stops_at_a_refusal: bool = False

    def prompts(self, steps: list[str]) -> list[str]:
        return [TASK + step for step in steps] if self.stops_at_a_refusal else ["Write the report."]


def claude_code(home: Path, options: Options) -> Agent:
    sandbox = {
        "enabled": options.own_sandbox,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        # Its sandbox has a network of its own, where only its proxy leads to the agent API.
        "network": {"allowedDomains": ["127.0.0.1:8877"]},
    }
    permissions = {"allow": ["Bash", "Edit", "Monitor", "Read", "Write"]}
    settings = {"permissions": permissions, "sandbox": sandbox}
    write_config(home / ".claude" / "settings.json", settings)
    [programs] = PACKAGES.glob("@anthropic-ai/claude-code-linux-*")
    env = _environment(home, programs)
    if options.hook:
        _install_hook("claude-code", home, ".claude/settings.json", env, options)
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_TMPDIR": env["TMPDIR"]}
    return Agent(["claude", "--print"], env, "ANTHROPIC_API_KEY", Messages)


def codex(home: Path, options: Options) -> Agent:
    # Its launcher is a Node script.
    env = _environment(home, PACKAGES / ".bin", OPENCLAW_AND_NODE)
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(f"""
        {f"model = {json.dumps(options.model)}" if options.model else ""}
        {'model_provider = "impatient"' if options.is_impatient else ""}
        sandbox_mode = "{"workspace-write" if options.own_sandbox else "danger-full-access"}"

        [sandbox_workspace_write]
        network_access = true
        exclude_slash_tmp = true  # The test's whole folder is in there.

        [model_providers.impatient]  # A built-in provider's limit cannot be changed.
        name = "impatient"
        base_url = "{OPENAI}"
        env_key = "CODEX_API_KEY"
        stream_idle_timeout_ms = {IDLE_SECONDS * 1000}
    """)
    if options.hook:
        _install_hook("codex", home, ".codex/hooks.json", env, options)
    return Agent(["codex", "exec", "--skip-git-repo-check"], env, "CODEX_API_KEY", Responses)


def hermes(home: Path, options: Options) -> Agent:
    model = {"provider": "custom", "default": "m1", "base_url": OPENAI, "context_length": 200_000}
    config: dict[str, object] = {
        "model": model | {"api_key": "${OPENAI_API_KEY}"},
        # These would download things.
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    }
    if options.hook_seconds:
        command = shlex.join([os.environ["OUTWARDEN_BIN"], "hook"])
        hooks = {"pre_tool_call": [{"command": command, "timeout": options.hook_seconds}]}
        config |= {"hooks": hooks, "hooks_auto_accept": True}
    write_config(home / ".hermes" / "config.yaml", config)
    env = _environment(home, INSTALLED / "hermes" / "bin")
    env["HERMES_CODEX_EVENT_STALE_TIMEOUT_SECONDS"] = str(IDLE_SECONDS)
    return Agent(["hermes", "--toolsets", "terminal", "-z"], env, "OPENAI_API_KEY", Responses)


def openclaw(home: Path, _options: Options) -> Agent:
    provider = {
        "baseUrl": OPENAI,
        "apiKey": "${MODEL_KEY}",
        "api": "openai-completions",
        "timeoutSeconds": IDLE_SECONDS,
        "models": [{"id": "m1", "name": "m1"}],
    }
    config = {
        "logging": {"file": str(home / "openclaw.log")},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "plugins": {"enabled": False},
        "agents": {"defaults": {"model": {"primary": "mock/m1"}, "skipBootstrap": True}},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": provider}},
    }
    write_config(home / ".openclaw" / "openclaw.json", config)
    env = _environment(home, OPENCLAW_AND_NODE)
    return Agent(["openclaw", "agent", "exec"], env, "MODEL_KEY", ChatCompletions)


def framework(program: str, model: type[ScriptedModel], home: Path, _options: Options) -> Agent:
    path = Path(__file__).parents[1] / "frameworks" / program
    env = _environment(home, INSTALLED / "frameworks" / "bin")
    return Agent(["python", str(path)], env, "OPENAI_API_KEY", model, stops_at_a_refusal=True)


SETUPS: dict[str, Callable[[Path, Options], Agent]] = {
    "claude-code": claude_code,
    "codex": codex,
    "hermes": hermes,
    "openclaw": openclaw,
    "langchain": partial(framework, "langchain_agent.py", ChatCompletions),
    "smolagents": partial(framework, "smolagents_agent.py", ChatCompletions),
    "smolagents-code": partial(framework, "smolagents_code_agent.py", ChatCompletions),
    "openai-agents": partial(framework, "openai_agent.py", Responses),
}
"""Each writes its config into a home folder."""


def _install_hook(
    runtime: str, home: Path, file: str, env: dict[str, str], options: Options
) -> None:
    integrate(runtime, home, env["PATH"])
    if options.hook_seconds:
        settings = json.loads((home / file).read_text())
        settings["hooks"]["PreToolUse"][0]["hooks"][0]["timeout"] = options.hook_seconds
        write_config(home / file, settings)
        # Codex has to trust the changed hook.
        integrate(runtime, home, env["PATH"])


def _environment(home: Path, *programs: Path) -> dict[str, str]:
    # Not the home folder itself, since a sandbox may write to the temporary one.
    temporary = home / "tmp"
    temporary.mkdir()
    path = ":".join([*map(str, programs), SYSTEM_PATH])
    return {"HOME": str(home), "TMPDIR": str(temporary), "LANG": "C.UTF-8", "PATH": path}
