"""Every test gets mocks and a proxy of its own, so locks and counters start from nothing."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.proxy import Proxy, serve
from mocks.channel import Channel
from mocks.discord import Discord
from mocks.serving import in_background, listen
from mocks.slack import Slack
from mocks.telegram import Telegram
from mocks.twilio import Twilio
from mocks.whatsapp import WhatsApp
from runtimes import namespace


@pytest.fixture
def channels() -> Iterator[dict[str, Channel]]:
    """The mock channels, by upstream name."""
    mocks = [Telegram(), Discord(), Slack(), WhatsApp(), Twilio()]
    with ExitStack() as stack:
        for mock in mocks:
            mock.url = stack.enter_context(in_background(listen(mock.routes())))
        yield {mock.upstream: mock for mock in mocks}


@pytest.fixture
def rules() -> str:
    """Added to the rule file. A test module overrides this to go beyond the defaults."""
    return ""


@pytest.fixture
def proxy(channels: dict[str, Channel], rules: str, tmp_path: Path) -> Iterator[Proxy]:
    upstreams = "".join(
        f'[upstream.{name}]\nurl = "{mock.url}"\n'
        for mock in channels.values()
        for name in mock.move_behind_proxy()
    )
    with serve(f"{rules}\n{upstreams}", tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def namespaces() -> None:
    """For the tests that use `namespace.run`."""
    if sys.platform != "linux":
        pytest.skip("THE RUNTIMES WERE NOT RUN: they need a Linux network namespace")
    if reason := namespace.why_unavailable():
        pytest.fail(f"The runtimes need user and network namespaces: {reason}")
