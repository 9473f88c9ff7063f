"""List what a version of Callimachus offers to scripts and agents, and find what a later version has taken away.

The list is read from the outside, through the command's help, its schemas and its MCP server. So the same code reads
an old release and this checkout.
"""

import asyncio
import json
import os
import re
import tempfile
from pathlib import Path

from fastmcp import Client
from fastmcp.client.transports import StdioTransport

OPTIONAL = "optional "
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", list: "array"}


def describe(run, command):
    """The interface, as groups of names with their types.

    `run(*words)` returns what the command prints, and `command` is the list of words that starts it.
    """
    groups, helps = {}, {}
    for name in re.findall(r"(?m)^  ([a-z][a-z-]*) ", run("--help")):
        helps[name] = run(name, "--help")
        groups[f"command {name}"] = _arguments(helps[name])
    with tempfile.TemporaryDirectory() as folder:
        run("schema", "--to", folder)
        for path in sorted(Path(folder).glob("commands/*.json")):
            schema = json.loads(path.read_text("utf-8"))
            for form in schema["anyOf"]:
                if "CALLIMACHUS_DISABLE" not in form["title"]:
                    groups[f"json {form['title']}"] = _fields(form, schema.get("$defs", {}))
                    groups[f"command {path.stem}"] |= _actions(form["title"], helps[path.stem])
        for path in sorted(Path(folder).glob("tools/*.json")):
            tool = json.loads(path.read_text("utf-8"))
            for side, schema in (("arguments", tool["inputSchema"]), ("result", tool["outputSchema"])):
                groups[f"{side} of tool {tool['name']}"] = _fields(schema, schema.get("$defs", {}))
    settings = json.loads(run("config", "--json"))["results"]
    groups["settings"] = {entry["key"]: _JSON_TYPES[type(entry["default"])] for entry in settings}
    groups["server"] = asyncio.run(_server(command))
    return groups


def _arguments(help_text):
    """The options in a command's help, its positional arguments, and the choices of both."""
    found, position = {}, 0
    listed = help_text.partition("\nexample:")[0]
    for entry in re.findall(r"(?m)^  (\S.*?)(?:  |$)", listed):
        if entry.startswith("-"):
            spellings = entry.split(", ")
            names = [spelling.split()[0] for spelling in spellings]
            found |= dict.fromkeys(names, "takes a value" if " " in spellings[-1] else "flag")
        else:
            position += 1
            names = [f"argument {position}"]
            found[names[0]] = "positional"
        for choices in re.findall(r"\{(.+?)\}", entry):
            found |= {f"{names[-1]} {choice}": "choice" for choice in choices.split(",")}
    return found


def _actions(title, help_text):
    """The actions that a form of output is for, such as those of `memory pin|edit`, if the help names them."""
    words = re.findall(r"(?<=[ |])[a-z]+\b", title.partition("(")[0])
    return {f"action {word}": "action" for word in words if re.search(rf"\b{word}\b", help_text)}


def _alternatives(schema, definitions):
    if "$ref" in schema:
        return _alternatives(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [leaf for option in schema["anyOf"] for leaf in _alternatives(option, definitions)]
    return [schema]


def _type(schema, definitions):
    names = set()
    for option in _alternatives(schema, definitions):
        if "const" in option:
            names.add(json.dumps(option["const"]))
            continue
        declared = option.get("type", "anything")
        for name in [declared] if isinstance(declared, str) else declared:
            if name == "array":
                name = f"array of ({_type(option.get('items', {}), definitions)})"
            elif name == "object" and isinstance(option.get("additionalProperties"), dict):
                name = f"object of ({_type(option['additionalProperties'], definitions)})"
            names.add(name)
    return " or ".join(sorted(names))


def _fields(schema, definitions, prefix=""):
    """Every field at any depth, by a path such as `results.tokens.input`."""
    found = {}
    for option in _alternatives(schema, definitions):
        for inner in (option.get("items"), option.get("additionalProperties")):
            if isinstance(inner, dict):
                found |= _fields(inner, definitions, prefix)
        for name, field in option.get("properties", {}).items():
            presence = "" if name in option.get("required", ()) else OPTIONAL
            found[prefix + name] = presence + _type(field, definitions)
            found |= _fields(field, definitions, f"{prefix}{name}.")
    return found


async def _server(command):
    """What the MCP server offers apart from the tools' schemas."""

    def client(*options):
        words = [*command[1:], "mcp", *options]
        return Client(StdioTransport(command[0], words, env=dict(os.environ), keep_alive=False))

    async with client("--lean") as lean:
        found = {tool.name: "lean tool" for tool in await lean.list_tools()}
    async with client() as full:
        for prompt in await full.list_prompts():
            found[f"prompt {prompt.name}"] = "prompt"
            found |= {f"prompt {prompt.name} {argument.name}": "argument" for argument in prompt.arguments or ()}
        found |= {str(resource.uri): "resource" for resource in await full.list_resources()}
        found |= {template.uri_template: "resource" for template in await full.list_resource_templates()}
    return found


def breaks(old, new):
    """A sentence for each promise of the `old` interface that the `new` one does not keep."""
    found = []
    for group, promised in old.items():
        offered = new.get(group)
        if offered is None and group.startswith("json "):
            offered = _extended_form(group, new)
        if offered is None:
            found.append(f"{group} is gone")
            continue
        is_input = group.startswith("arguments ")
        for name, kind in promised.items():
            # An argument may become optional, and an optional field of a result may come to be always there.
            allowed = (kind, OPTIONAL + kind) if is_input else (kind, kind.removeprefix(OPTIONAL))
            if name not in offered:
                found.append(f"{group}: {name} is gone")
            elif offered[name] not in allowed:
                found.append(f"{group}: {name} was {kind} and is now {offered[name]}")
        if is_input:
            required = [name for name in offered if name not in promised and not offered[name].startswith(OPTIONAL)]
            found += [f"{group}: {name} is new and required" for name in required]
    return found


def _extended_form(group, new):
    """A form's title lists its actions, so `config get|set` lives on as `config get|set|unset`."""
    words = set(re.split(r"[ |]", group))
    return next((new[title] for title in new if words <= set(re.split(r"[ |]", title))), None)
