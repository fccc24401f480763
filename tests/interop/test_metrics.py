"""Prometheus's own linter has nothing to say about /metrics."""

from harness.programs import run
from harness.sdks import SDKS
from harness.ways import AGENT, WAYS


def test_promtool_accepts_the_metrics(proxy):
    sdk = SDKS[0]
    upstream = sdk.channel.upstream
    # A series appears only once it has counted something.
    for way in WAYS:
        sdk.send([{"text": "Hello"}, {"text": "Card 4111 1111 1111 1111"}], way(proxy, upstream))
    assert proxy.blocks() == {
        (AGENT, upstream, "duplicate"): 1,
        (AGENT, upstream, "pii.credit_card"): 2,
    }

    assert run(["promtool", "check", "metrics"], stdin=proxy.metrics()) == ""
