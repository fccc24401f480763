"""The list of service messages, against the vendors' type definitions."""

import re
from pathlib import Path

HERE = Path(__file__).parent
LIST = HERE / "../../proxy/wire/src/chat/service_messages.txt"

# Service messages to Telegram, but a person sends each with a button and waits for the answer.
PRESSES = {"chat_shared", "passport_data", "successful_payment", "users_shared", "web_app_data"}
# What a person posts, in Telegram's words.
CONTENT = re.compile(
    r"For text|Message contains|Message is (?!a service)|The message is"
    r"|A giveaway with public|Information about suggested post"
)


def listed(channel: str) -> set[str]:
    lines = (line.split() for line in LIST.read_text().splitlines())
    return {kind for line in lines if line[:1] == [channel] for kind in line[1:]}


def types(path: str) -> str:
    return (HERE / "node_modules" / path).read_text()


def block(source: str, opening: str) -> str:
    return source.split(opening)[1].split("\n}")[0]


def test_telegram_lists_every_field_that_is_neither_content_nor_a_press():
    message = block(types("@grammyjs/types/message.d.ts"), "export interface Message extends")
    fields = re.findall(r"(?:/\*\* (.*) \*/\s+)?(\w+)\?:", message)
    service = {name for comment, name in fields if not CONTENT.match(comment)}
    assert listed("telegram") == service - PRESSES


def test_discord_lists_every_type_but_messages_replies_and_commands():
    enum = block(types("discord-api-types/payloads/v10/message.d.ts"), "enum MessageType {")
    assert listed("discord") == set(re.findall(r"\w = (\d+)", enum)) - {"0", "19", "20", "23"}


def test_slack_lists_every_subtype_but_speech():
    subtypes = re.findall(r"subtype: '(\w+)'", types("@slack/types/dist/events/message.d.ts"))
    speech = {"bot_message", "file_share", "me_message", "thread_broadcast"}
    assert set(subtypes) - listed("slack") == speech
