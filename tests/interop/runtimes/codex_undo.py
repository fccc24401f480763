"""Installs and removes the hooks in real Codex, and keeps its config from in between."""

import shutil
import sys
from pathlib import Path

from runtimes import namespace
from runtimes.sessions.setups import Options, codex
from runtimes.setups import integrate

if __name__ == "__main__":
    namespace.require_inside()
    folder = Path(sys.argv[1])
    home = folder / "home"
    agent = codex(home, Options(hook=True))
    shutil.copy(home / ".codex/config.toml", folder / "installed.toml")
    integrate("codex", home, agent.env["PATH"], "--undo")
