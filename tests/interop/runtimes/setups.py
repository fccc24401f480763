"""How each runtime is configured. Tokens, proxy and CA are left to `outwarden run`."""

import json
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runtimes.chat import PERSON
from runtimes.model import HOST

ROOT = Path(__file__).parents[3]
INSTALLED = ROOT / "target" / "interop"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    shell_tool: str
    change_a_setting: str | None = None
    """What a person says to have the runtime write to its own config."""


def openclaw(home: Path, extras: bool) -> Launch:
    telegram = {"dmPolicy": "allowlist", "allowFrom": [str(PERSON)]}
    provider = {
        "baseUrl": f"https://{HOST}/v1",
        "apiKey": "${MODEL_KEY}",
        "api": "openai-completions",
        "models": [{"id": "m1", "name": "m1"}],
    }
    agent = {"model": {"primary": "mock/m1"}, "heartbeat": {"every": "0m"}, "skipBootstrap": True}
    config: dict[str, object] = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "auth": {"mode": "token", "token": "made-up"},
        },
        "logging": {"file": str(home / "openclaw.log")},
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "discovery": {"mdns": {"mode": "off"}},
        "plugins": {"allow": ["telegram"]},
        "agents": {"defaults": agent},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": provider}},
        "channels": {"telegram": telegram},
    }
    if extras:
        config["channels"] = {"telegram": {**telegram, "streaming": {"mode": "partial"}}}
    write_config(home / ".openclaw" / "openclaw.json", config)
    programs = INSTALLED / "openclaw" / "node_modules" / ".bin"
    env = {"PATH": f"{programs}:{SYSTEM_PATH}"}
    if extras:
        integrate("openclaw", home)
    return Launch(["openclaw", "gateway", "run"], env, "exec")


def hermes(home: Path, extras: bool) -> Launch:
    config: dict[str, object] = {
        "model": {
            "provider": "custom",
            "default": "m1",
            "base_url": f"https://{HOST}/v1",
            "api_key": "${MODEL_KEY}",
            "context_length": 200_000,
        },
        # These would download things.
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "platforms": {"telegram": {"enabled": True}},
        # The next question may come while Hermes is still tidying up after its answer.
        "display": {"busy_input_mode": "queue", "busy_ack_enabled": False},
    }
    if extras:
        config |= {"streaming": {"enabled": True}, "plugins": {"enabled": ["outwarden"]}}
    # JSON is YAML.
    write_config(home / ".hermes" / "config.yaml", config)
    if extras:
        integrate("hermes", home)
    env = {
        "PATH": f"{INSTALLED / 'hermes' / 'bin'}:{SYSTEM_PATH}",
        "TELEGRAM_ALLOWED_USERS": str(PERSON),
        "TELEGRAM_HOME_CHANNEL": str(PERSON),
    }
    return Launch(["hermes", "gateway", "run"], env, "terminal", "/footer on")


SETUPS: dict[str, Callable[[Path, bool], Launch]] = {"hermes": hermes, "openclaw": openclaw}
"""Each writes its config into a home folder. The extras are streaming and Outwarden's plugin."""


def integrate(runtime: str, home: Path, path: str = SYSTEM_PATH, *flags: str) -> None:
    command = [os.environ["OUTWARDEN_BIN"], "integrate", runtime, *flags]
    subprocess.run(command, env={"HOME": str(home), "PATH": path}, check=True)


def write_config(path: Path, config: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(config, indent=2))
