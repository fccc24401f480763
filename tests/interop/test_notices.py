"""What a customer sees of real OpenClaw and Hermes while their model fails."""

import json
import sys

import pytest

from runtimes import namespace, outage
from runtimes.setups import SETUPS

LINE = "Sorry, I am having technical trouble at the moment."


@pytest.mark.parametrize("runtime", SETUPS)
def test_each_question_gets_the_neutral_line_and_the_log_gets_the_detail(
    runtime, namespaces, tmp_path
):
    namespace.run([sys.executable, "-m", outage.__name__, runtime, str(tmp_path)], tmp_path)
    recorded = json.loads((tmp_path / "outage.json").read_text())
    details = [record["excerpt"] for record in recorded["audit"] if record.get("rule") == "notice"]

    assert recorded["writes"] == [LINE] * len(outage.FAILURES)
    assert len(details) >= len(outage.FAILURES)
    assert LINE not in details
