"""The rule file's JSON Schema, in a real validator."""

import json
import os
import re
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from harness.programs import run

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run([os.environ["OUTWARDEN_BIN"], "schema"]))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def test_it_accepts_the_presets_and_every_example(validator):
    files = [*ROOT.glob("examples/*.toml"), *ROOT.glob("rules/presets/*.toml")]
    examples = [(file.name, file.read_text()) for file in files if file.stem != "catalogue"]
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        blocks = re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
        examples += [(page.name, block) for block in blocks]
    assert len(examples) > len(files)

    refused = [
        (name, error.json_path, error.message)
        for name, text in examples
        for error in validator.iter_errors(tomllib.loads(text))
    ]
    assert refused == []


@pytest.mark.parametrize(
    "mistake",
    [
        "duplicat = 'off'",
        "duplicate = 'split'",
        "duplicate.window = '120'",
        "duplicate.answer = 'loud'",
        "pii = 'off'",
        "server.auth = 'none'",
        "upstream.a.dialect = 'irc'",
        "agent.a.sandboxed = 'yes'",
        "agent.'a b'.sandboxed = true",
        "channel.irc.length = 'off'",
        "channel.slack.tools.deny = ['exec']",
        "room.ops.channel = 'slack'",
        "test = [{ text = 'Hello', expect = 'maybe' }]",
    ],
)
def test_it_refuses_a_mistake(validator, mistake):
    assert not validator.is_valid(tomllib.loads(mistake))
