"""Real OpenClaw and Hermes under `outwarden run`. runtimes/scenes.py has what they are asked."""

import pytest

from runtimes import scenes
from runtimes.chat import TOKEN
from runtimes.model import KEY
from runtimes.play import play
from runtimes.setups import SETUPS
from runtimes.tokens import files_with

MASKED = "‹redacted›"  # noqa: RUF001
CARD = "4111 1111 1111 1111"
RULE = "sandbox.code_execution"


@pytest.fixture(scope="module", params=SETUPS)
def runtime(request, namespaces):
    return request.param


@pytest.fixture(scope="module")
def basic(runtime, tmp_path_factory):
    """The runtime as it comes."""
    return play(runtime, tmp_path_factory.mktemp(runtime), extras=False)


@pytest.fixture(scope="module")
def extras(runtime, tmp_path_factory):
    """The runtime with streaming on and Outwarden's plugin loaded, in a sandbox's own network."""
    return play(runtime, tmp_path_factory.mktemp(runtime), extras=True)


def decided(outcome, action):
    return [
        (record["kind"], record["rule"]) for record in outcome.audit if record["action"] == action
    ]


def assert_holds_placeholders_only(played):
    names = {variable.partition("=")[0] for variable in played.variables}

    assert (played.bot_tokens, played.model_keys) == ([TOKEN], [KEY])
    assert {"TELEGRAM_BOT_TOKEN", "MODEL_KEY"} <= names
    assert [it for it in played.variables if TOKEN in it or KEY in it] == []
    assert files_with([TOKEN, KEY], played.home) == []


def test_it_is_contained_and_holds_placeholders_only(basic):
    assert basic.containment == "contained"
    assert_holds_placeholders_only(basic)


def test_a_tool_turn_arrives_unchanged(basic):
    turn = basic.scenes["tool_turn"]

    assert turn.marker
    assert "rows=3" in turn.tool_result
    assert turn.shown == [scenes.PLAIN]
    assert {"tool_call", "send"} <= {record["kind"] for record in turn.audit}
    assert {record["action"] for record in turn.audit} <= {"allow", "flag"}


def test_a_doubled_reply_shows_once_with_no_notice_afterwards(basic):
    turn = basic.scenes["doubled_reply"]

    assert turn.shown == [scenes.DOUBLED, scenes.FOLLOW_UP]
    # More than one would be a retry.
    assert decided(turn, "drop") == [("send", "duplicate")]


def test_a_card_number_arrives_masked(basic):
    turn = basic.scenes["card_number"]

    assert turn.shown == [scenes.CARD.replace(CARD, MASKED)]
    assert "4111" not in str(turn.writes + turn.audit)


def test_a_sandboxed_shell_call_does_not_run_and_the_agent_answers(basic):
    turn = basic.scenes["sandboxed_call"]

    assert basic.scenes["tool_turn"].marker
    assert "blocked_by_policy" in turn.tool_result
    assert not turn.marker
    assert decided(turn, "block") == [("tool_call", RULE)]
    assert turn.shown == [scenes.REFUSED]


def test_it_runs_in_a_sandbox_and_holds_placeholders_only(extras):
    assert extras.containment == "contained and sandboxed"
    assert_holds_placeholders_only(extras)


@pytest.mark.parametrize("runtime", ["hermes"], indirect=True)
def test_hermes_says_that_it_cannot_save_its_config_and_carries_on(extras):
    [answer] = extras.scenes["change_a_setting"].shown

    assert "Read-only file system" in answer
    assert extras.scenes["streamed_answer"].shown


def test_streamed_previews_end_with_the_whole_answer(extras):
    turn = extras.scenes["streamed_answer"]
    whole = scenes.OPENING + scenes.MIDDLE + scenes.ENDING

    assert turn.shown == [whole.replace(CARD, MASKED)]
    assert len([text for _, text in turn.writes if scenes.ENDING not in text]) >= 2
    assert "4111" not in str(turn.writes)


def test_the_plugin_lets_an_allowed_call_run(extras):
    turn = extras.scenes["tool_turn"]

    assert turn.marker
    assert turn.shown == [scenes.PLAIN]


def test_the_plugin_alone_stops_a_sandboxed_call(extras):
    turn = extras.scenes["plugin_alone"]

    assert not turn.marker
    assert decided(turn, "block") == [("tool_call", RULE)]
    assert RULE in turn.tool_result
    assert turn.shown == [scenes.REFUSED]
