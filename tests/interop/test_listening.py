"""Real clients keep their sockets through the proxy, and what they hear there releases locks."""

import pytest

from harness.sdks import Sdk, each
from harness.ways import AGENT, WAYS
from mocks.channel import Line
from mocks.discord import Discord
from mocks.slack import Slack

LISTENERS = [
    Sdk("discord.py", "discord_gateway_client.py", Discord),
    Sdk("slack_sdk", "slack_socket_client.py", Slack),
]
LISTEN, ADDED = {"listen": True}, {"text": "Added."}


@pytest.mark.parametrize("way", WAYS)
@each(LISTENERS)
def test_a_person_releases_the_lock_and_a_bot_does_not(sdk, way, proxy, channels):
    mock = channels[sdk.channel.upstream]
    mock.script = [Line("add milk"), Line("add spam", by_bot=True), Line("add eggs")]

    milk, first, copy, spam, after_bot, eggs, second = sdk.send(
        [LISTEN, ADDED, ADDED, LISTEN, ADDED, LISTEN, ADDED], way(proxy, mock.upstream)
    )

    assert [milk, spam, eggs] == [{"heard": line.text} for line in mock.script]
    assert "duplicate" in copy["error"]
    assert "duplicate" in after_bot["error"]
    assert [first, second] == [{"id": delivery.id} for delivery in mock.deliveries]
    assert proxy.blocks() == {(AGENT, mock.upstream, "duplicate"): 2}
