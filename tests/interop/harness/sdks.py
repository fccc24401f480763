"""The chat SDKs under test."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from harness.programs import run_client
from mocks.channel import Channel
from mocks.discord import Discord
from mocks.slack import Slack
from mocks.telegram import Telegram
from mocks.twilio import Twilio
from mocks.whatsapp import WhatsApp


@dataclass(frozen=True)
class Sdk:
    name: str
    program: str
    channel: type[Channel]
    uploads: bool = True

    def send(
        self, messages: Sequence[Mapping[str, object]], env: Mapping[str, str]
    ) -> list[dict[str, Any]]:
        """Sends `messages` in order, from one client in one process."""
        return run_client(self.program, messages, {"TOKEN": self.channel.token, **env})


SDKS = [
    Sdk("python-telegram-bot", "ptb_client.py", Telegram),
    Sdk("aiogram", "aiogram_client.py", Telegram),
    Sdk("grammy", "grammy.js", Telegram),
    Sdk("telegraf", "telegraf.js", Telegram),
    Sdk("discord.py", "discord_client.py", Discord),
    Sdk("discord.js", "discord.js", Discord),
    Sdk("slack_sdk", "slack_client.py", Slack),
    Sdk("slack-web-api-8", "slack-8.js", Slack),
    Sdk("slack-web-api-7", "slack-7.js", Slack),
    Sdk("pywa", "pywa_client.py", WhatsApp),
    # Twilio takes links to media, never the bytes.
    Sdk("twilio", "twilio_client.py", Twilio, uploads=False),
]


def each(sdks: Iterable[Sdk]) -> pytest.MarkDecorator:
    """Runs a test once for each SDK."""
    no_aiogram = pytest.mark.skipif(
        sys.version_info >= (3, 15), reason="aiogram does not support this Python"
    )
    cases = [
        pytest.param(sdk, id=sdk.name, marks=no_aiogram if sdk.name == "aiogram" else ())
        for sdk in sdks
    ]
    return pytest.mark.parametrize("sdk", cases)
