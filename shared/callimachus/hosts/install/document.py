"""An agent's config file as text and as data. Each edit is made to both, and they must still agree."""

from __future__ import annotations

import tomllib
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from callimachus import core
from callimachus.hosts.agents.installer import Keys, SyntaxName
from callimachus.hosts.install import json_text, yaml_text


class Syntax(NamedTuple):
    """How to read a kind of config, and how to set or remove one value in its text."""

    name: str
    parse: Callable[[str], Any]
    put: Callable[[str, Keys, Any], str]
    drop: Callable[[str, Keys], str]


def dig(data: Any, keys: Keys) -> Any:
    """The value that some keys lead to, or None if there is nothing there."""
    try:
        for key in keys:
            data = data[key]
    except (LookupError, TypeError):
        return None
    return data


def _put_toml(text: str, keys: Keys, value: Any) -> str:
    document = tomlkit.parse(text)
    dig(document, keys[:-1])[keys[-1]] = value
    return document.as_string()


def _drop_toml(text: str, keys: Keys) -> str:
    document = tomlkit.parse(text)
    del dig(document, keys[:-1])[keys[-1]]
    return document.as_string()


JSON = Syntax("JSON", json_text.parse, json_text.put, json_text.drop)
COMMENTED_JSON = JSON._replace(parse=partial(json_text.parse, comments=True))
JSONC = JSON._replace(name="JSONC", parse=partial(json_text.parse, comments=True, trailing_commas=True))
YAML = Syntax("YAML", yaml_text.parse, yaml_text.put, yaml_text.drop)
TOML = Syntax("TOML", tomllib.loads, _put_toml, _drop_toml)
SYNTAXES: dict[SyntaxName, Syntax] = {
    "json": JSON,
    "json with comments": COMMENTED_JSON,
    "jsonc": JSONC,
    "yaml": YAML,
    "toml": TOML,
}


def _without_empty_tables(data: Any) -> Any:
    """For comparing two configs: YAML reads an emptied table or list as null, and in TOML it may vanish."""
    if not isinstance(data, dict):
        return data
    return {key: rest for key, value in data.items() if (rest := _without_empty_tables(value)) not in (None, {}, [])}


class Document:
    """A config in memory. `content` is None for a file that does not exist yet."""

    def __init__(self, path: Path, syntax: Syntax, content: bytes | None) -> None:
        self.path, self.syntax = path, syntax
        content = content or b""
        self._bom = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        try:
            if core.encoding_of(content) == "utf-16":  # An edit is written as UTF-8, and would change every byte.
                raise ValueError("it is not UTF-8")
            self.text = core.decode_text(content)
            self.data = syntax.parse(self.text)
            if not isinstance(self.data, dict):
                raise ValueError("it holds no settings by name")
        except (ValueError, RecursionError) as error:
            raise core.Failure(
                f"{path} is not valid {syntax.name} ({error})", "correct it and run this again"
            ) from None

    def content(self) -> bytes:
        return self._bom + self.text.encode()

    def put(self, keys: Keys, value: Any) -> None:
        """Set a value, making any tables that lead to it. Any number at the end of `keys` appends to a list."""
        parent = dig(self.data, keys[:-1])
        if parent is None:
            self.put(keys[:-1], [value] if isinstance(keys[-1], int) else {keys[-1]: value})
            return
        if not isinstance(parent, list if isinstance(keys[-1], int) else dict):
            where = ".".join(map(str, keys[:-1]))
            raise core.Failure(f"{where} in {self.path} has the wrong type of value", "correct it and run this again")
        if isinstance(parent, list):
            keys = (*keys[:-1], len(parent))
            parent.append(value)
        else:
            parent[keys[-1]] = value
        self._edit(lambda: self.syntax.put(self.text, keys, value))

    def drop(self, keys: Keys) -> None:
        """Remove a value that is there."""
        parent = dig(self.data, keys[:-1])
        del parent[keys[-1]]
        self._edit(lambda: self.syntax.drop(self.text, keys))

    def _edit(self, edit: Callable[[], str]) -> None:
        """Take the edited text only if it reads back as the data, which has been edited already."""
        try:
            text = edit()
            data = self.syntax.parse(text)
        except (ValueError, LookupError):
            data = None
        if _without_empty_tables(data) != _without_empty_tables(self.data):
            raise core.Failure(f"cannot edit {self.path} without disturbing it", "change the callimachus entry by hand")
        self.text, self.data = text, data
