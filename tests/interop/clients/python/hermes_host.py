"""Stands in for Hermes: loads the plugin, and fires the hooks it is given."""

import json
import os
import runpy
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from contract import report, requests

PLUGIN = Path(__file__).parents[4] / "proxy/integrations/hermes/__init__.py"

hooks: dict[str, Callable[..., Any]] = {}
register = runpy.run_path(str(PLUGIN))["register"]
register.__globals__.update(json.loads(os.environ.get("PLUGIN_CONSTANTS", "{}")))
register(SimpleNamespace(register_hook=hooks.__setitem__))

for request in requests():
    report(**hooks[request["hook"]](**request["event"], added_later=True) or {})
