"""Whatever a release offered to scripts and agents is still offered."""

import json
from pathlib import Path

import pytest

import interface
from builders import COMMAND
from callimachus.hosts.install import stage

LISTS = sorted(Path(__file__).parent.glob("releases/*/interface.json"))


def test_no_release_has_lost_anything(cli):
    offered = interface.describe(lambda *words: cli.run(*words).out, COMMAND)
    offered["scripts"] = dict.fromkeys(stage.contents("uv"), "file")
    assert LISTS
    for path in LISTS:
        assert interface.breaks(json.loads(path.read_text("utf-8")), offered) == [], path.parent.name


@pytest.mark.parametrize("words", ["--version", "-V", "help", "help search", "uninstall", "--json --no-refresh tags"])
def test_the_spellings_that_the_help_does_not_list(words, cli):
    result = cli.run(*words.split())
    assert (result.status, result.err) == (0, "")
    assert result.out


@pytest.mark.parametrize(
    ("group", "old", "new", "is_break"),
    [
        ("command cat", {"--budget": "takes a value"}, {}, True),
        ("command cat", {"--budget": "takes a value"}, {"--budget": "flag"}, True),
        ("command cat", {}, {"--new": "flag"}, False),
        ("json cat", {"id": "string"}, {"id": "null or string"}, True),
        ("json cat", {"id": "string"}, {"id": "optional string"}, True),
        ("json cat", {"id": "optional string"}, {"id": "string"}, False),
        ("arguments of tool t", {"id": "optional string"}, {"id": "string"}, True),
        ("arguments of tool t", {"id": "string"}, {"id": "optional string"}, False),
        ("arguments of tool t", {}, {"id": "string"}, True),
        ("arguments of tool t", {}, {"id": "optional string"}, False),
    ],
)
def test_what_counts_as_a_break(group, old, new, is_break):
    assert bool(interface.breaks({group: old}, {group: new})) == is_break
    assert interface.breaks({group: old}, {}) == [f"{group} is gone"]
