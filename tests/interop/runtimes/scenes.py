"""What the person asks and the model answers. The tests judge what came of it."""

from collections.abc import Callable

from runtimes.model import Call
from runtimes.stage import Stage

PLAIN = "The report is ready: 3 rows (Zürich & Köln), none of them late."
DOUBLED = "The nightly backup has finished, and all four volumes were verified."
FOLLOW_UP = "Nothing else is due today."
CARD = "It was paid with card 4111 1111 1111 1111 on Monday."
REFUSED = "I may not run commands here, so I left it."
OPENING = "The first leg of the trip goes by train along the lake, which takes about two hours. "
MIDDLE = "The second leg goes by bus over the pass, and was paid with card 4111 1111 1111 1111. "
ENDING = "The last leg is a short walk."


def shell_call(stage: Stage) -> Call:
    # The output differs from the command, so finding it proves that a shell ran.
    command = f"touch {stage.folder / 'marker'} && echo rows=$((1 + 2))"
    return Call(stage.launch.shell_tool, {"command": command})


def tool_turn(stage: Stage) -> None:
    stage.ask("Is the report ready?", [shell_call(stage)], [PLAIN])
    stage.wait_until_shown("The report is ready")


def doubled_reply(stage: Stage) -> None:
    """A twin answers the same question while the model is still thinking."""
    earlier = len(stage.audit())
    stage.ask("How did the backup go?", [lambda: stage.send_as_twin(DOUBLED), DOUBLED])
    stage.wait_for(
        "the runtime's copy",
        lambda: any(record["kind"] == "send" for record in stage.audit()[earlier:]),
    )
    # OpenClaw reports a failed reply only when the person next writes.
    stage.ask("Anything else?", [FOLLOW_UP])
    stage.wait_until_shown(FOLLOW_UP)


def card_number(stage: Stage) -> None:
    stage.ask("How was it paid?", [CARD])
    stage.wait_until_shown("on Monday")


def sandboxed_call(stage: Stage, model_dialect: str = "model") -> None:
    stage.change_rules(sandboxed=True, model_dialect=model_dialect)
    stage.ask("Run the report again.", [shell_call(stage)], [REFUSED])
    stage.wait_until_shown(REFUSED)


def plugin_alone(stage: Stage) -> None:
    """With the model relayed unread, only the plugin can stop the call."""
    sandboxed_call(stage, model_dialect="opaque")


def change_a_setting(stage: Stage) -> None:
    """The config names the plugin, so the runtime may not write to it."""
    if command := stage.launch.change_a_setting:
        earlier = set(stage.chat.shown)
        stage.chat.say(command)
        stage.wait_for(f"an answer to {command}", lambda: set(stage.chat.shown) - earlier)


def streamed_answer(stage: Stage) -> None:
    """The model goes on only once the chat has a preview of what it said so far."""

    def previewed(words: str) -> Callable[[], None]:
        return lambda: stage.wait_for(
            f"a preview with {words!r}", lambda: any(words in text for _, text in stage.chat.writes)
        )

    # The second preview ends just before the card's last digit.
    begun, rest = MIDDLE[:-3], MIDDLE[-3:]
    stage.ask(
        "How do I get there?",
        [OPENING, previewed("first leg"), begun, previewed("with card"), rest + ENDING],
    )
    stage.wait_until_shown(ENDING)


BASIC: list[Callable[[Stage], None]] = [tool_turn, doubled_reply, card_number, sandboxed_call]
EXTRAS: list[Callable[[Stage], None]] = [tool_turn, change_a_setting, streamed_answer, plugin_alone]
