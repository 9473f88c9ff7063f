"""The published documents: one for each command, and one for each MCP tool."""

from __future__ import annotations

import json
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from callimachus import core
from callimachus.cli.command import SCHEMA_VERSION
from callimachus.cli.schemas.outputs import forms_of
from callimachus.cli.schemas.shapes import Schema, Subject
from callimachus.cli.table import COMMANDS
from callimachus.core import Json
from callimachus.hosts.server.json_schema import Generator
from callimachus.hosts.server.tools import TOOLS
from callimachus.memory.documents import Written

DISABLED = "under CALLIMACHUS_DISABLE"
_WHEN_DISABLED: Json = {
    "properties": {
        "notice": {"type": "string", "pattern": "CALLIMACHUS_DISABLE"},
        "results": {"type": "array", "maxItems": 0},
    },
    "required": ["notice", "results"],
}


def subjects() -> list[Subject]:
    """Every command that prints JSON, and every tool."""
    commands = [Subject(name=name, kind="command") for name in COMMANDS if forms_of(name)]
    return commands + [Subject(name=name, kind="tool") for name in TOOLS]


def named(name: str) -> Schema:
    """The schema of the command or the tool with a name."""
    by_name = {subject["name"]: subject for subject in subjects()}
    if name in by_name:
        return {**by_name[name], "schema": of(by_name[name])}
    if name == "mcp":
        raise core.BadUsage(
            "`mcp` prints no JSON of its own", "name one of its tools, which `callimachus schema` lists"
        )
    remedy = "`callimachus schema` lists them"
    if close := get_close_matches(name, by_name, 1):
        remedy = f"did you mean `{close[0]}`? {remedy}"
    raise core.BadUsage(f"no command or tool is called {name!r}", remedy)


def of(subject: Subject) -> Json:
    """The published document of a command or a tool."""
    return of_command(subject["name"]) if subject["kind"] == "command" else _offered()[subject["name"]]


def of_command(name: str) -> Json:
    """The schema of a command's --json, with an alternative for each form of the command."""
    generator = Generator()
    forms = [_printed(form, generator.object(shape)) for form, shape in forms_of(name).items()]
    if not COMMANDS[name].when_disabled:
        forms.append(_printed(DISABLED, _WHEN_DISABLED))
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"callimachus {name} --json"}
    definitions = {"$defs": dict(sorted(generator.definitions.items()))} if generator.definitions else {}
    return {**schema, "anyOf": forms, **definitions}


def _printed(form: str, data: Json) -> Json:
    """The schema of one form's data, with the fields that `Output.show` adds."""
    properties = {"schema_version": {"const": SCHEMA_VERSION}, "notice": {"type": "string"}, **data["properties"]}
    required = ["schema_version", *data.get("required", ())]
    return {"title": form, "type": "object", "properties": properties, "required": required}


@cache
def _offered() -> dict[str, Json]:
    """Each tool's schemas, as the server itself lists them. Only this pays for importing FastMCP."""
    import asyncio

    from callimachus.hosts.server import built

    tools = asyncio.run(built(None, lean=False).list_tools())
    return {t.name: {"name": t.name, "inputSchema": t.parameters, "outputSchema": t.output_schema} for t in tools}


def as_text(value: Any, indent: str = "") -> str:
    """JSON with one field a line, so that a change to a type is a small diff."""
    if not _has_fields(value):
        return json.dumps(value)
    inner = indent + "  "
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + as_text(item, inner) for item in value) + f"\n{indent}]"
    members = (f"{inner}{json.dumps(key)}: {_member(key, item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def _member(key: str, value: Any, indent: str) -> str:
    if key != "properties" or not value:
        return as_text(value, indent)
    fields = (f"{indent}  {json.dumps(name)}: {as_text(field, indent + '  ')}" for name, field in value.items())
    return "{\n" + ",\n".join(fields) + f"\n{indent}}}"


def _has_fields(value: Any) -> bool:
    if isinstance(value, dict):
        return "properties" in value or any(map(_has_fields, value.values()))
    return isinstance(value, list) and any(map(_has_fields, value))


def write(folder: Path) -> list[Written]:
    """Write every schema into a folder, touching only the files that change."""
    try:
        return [_write(folder, subject) for subject in subjects()]
    except OSError as error:
        raise core.Failure(f"cannot write {error.filename}: {error.strerror}", "give --to another folder") from None


def _write(folder: Path, subject: Subject) -> Written:
    path = folder / f"{subject['kind']}s" / f"{subject['name']}.json"
    text = f"{as_text(of(subject))}\n".encode()
    if changed := not path.is_file() or path.read_bytes() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    return {"path": str(path), "changed": changed}
