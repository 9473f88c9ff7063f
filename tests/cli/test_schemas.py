"""The files in schemas/ are what the types give. The `cli` fixture holds all real output to the same types."""

import json

import pytest
from jsonschema import Draft202012Validator

from builders import ROOT
from callimachus.cli.table import COMMANDS
from callimachus.hosts.server.tools import TOOLS
from conformity import conform


def files_in(folder):
    return {path.relative_to(folder).as_posix(): json.loads(path.read_bytes()) for path in folder.rglob("*.json")}


def test_the_published_schemas_have_not_drifted(tmp_path, cli):
    cli("schema", "--to", tmp_path / "schemas")
    made = files_in(tmp_path / "schemas")
    assert made == files_in(ROOT / "schemas"), "run `uv run callimachus schema --to schemas`"
    assert set(made) == {f"commands/{name}.json" for name in COMMANDS if name != "mcp"} | {
        f"tools/{name}.json" for name in TOOLS
    }
    for document in made.values():
        for schema in [document["inputSchema"], document["outputSchema"]] if "name" in document else [document]:
            Draft202012Validator.check_schema(schema)


def test_a_field_that_is_not_declared_fails(cli):
    with pytest.raises(AssertionError, match="fits no form"):
        conform("tags", json.dumps(cli("tags") | {"extra": 1}))


def test_one_schema_by_name(cli):
    Draft202012Validator(json.loads(cli.run("schema", "search").out)).validate(cli("search", "--demo", "retries"))
    assert "did you mean `search`" in cli.run("schema", "serach").err
