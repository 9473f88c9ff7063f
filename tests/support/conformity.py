"""Hold output to the published schemas, closed: here a field that is not declared fails."""

import json
from functools import cache

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match


def closed(node):
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    shut = {"additionalProperties": False} if node.get("type") == "object" and "properties" in node else {}
    return {key: closed(value) for key, value in node.items()} | shut


@cache
def validators(command):
    """One for each of the command's forms."""
    from callimachus.cli.schemas import catalogue

    schema = closed(catalogue.of_command(command))
    return {form["title"]: Draft202012Validator({**form, "$defs": schema.get("$defs", {})}) for form in schema["anyOf"]}


def fault(validator, data):
    error = best_match(validator.iter_errors(data))
    return error and f"{error.json_path}: {error.message}"


def conform(command, printed):
    if not printed.startswith("{"):  # An error, or the help.
        return
    forms = validators(command)
    for line in printed.removesuffix("\n").split("\n"):
        data = json.loads(line)
        if not any(validator.is_valid(data) for validator in forms.values()):
            faults = {form: fault(validator, data) for form, validator in forms.items()}
            raise AssertionError(f"`{command} --json` fits no form in schemas/outputs.py: {faults}")
