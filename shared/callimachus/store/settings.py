"""Show and change the settings file, keeping its comments."""

from __future__ import annotations

import os
from typing import Any, TypedDict

from callimachus import core, sources


class Entry(TypedDict):
    key: str
    value: Any
    default: Any
    meaning: str


def _keys() -> list[str]:
    return [key.replace("*", name) for key in core.SETTINGS for name in (sources.SOURCES if "*" in key else [""])]


def entry(key: str) -> Entry:
    spec = core.setting_spec(key)
    if spec is None or key not in _keys():
        from difflib import get_close_matches

        close = "".join(f"did you mean {name}? " for name in get_close_matches(key, _keys(), 1))
        raise core.BadUsage(f"there is no setting called {key!r}", f"{close}`callimachus config` lists them")
    return {"key": key, "value": core.setting(key), "default": spec.default, "meaning": spec.meaning}


def listing() -> list[Entry]:
    return [entry(key) for key in _keys()]


def doubts() -> list[str]:
    """Entries that do nothing. They are no error, since a later version may know them."""
    known = _keys()
    found = [f"unknown setting {key!r}" for key in core.saved_settings() if key not in known and key[:7] != "prices."]
    found += [f"unknown source {name!r}" for name in core.setting("exclude.sources") if name not in sources.SOURCES]
    return [f"{doubt} in {core.settings_path()} has no effect" for doubt in found]


def _value(key: str, typed: list[str]) -> Any:
    import tomllib

    default = entry(key)["default"]
    try:
        if isinstance(default, list):
            as_toml = len(typed) == 1 and typed[0].startswith("[")
            values = core.check_setting(key, tomllib.loads(f"x = {typed[0]}")["x"] if as_toml else typed)
            if key == "exclude.sources":
                return [sources.named(name).name for name in values]
            is_folder = key.startswith("roots.")
            return [os.path.abspath(v) if v[:1] == "." or (is_folder and v[:1] != "~") else v for v in values]
        text = " ".join(typed)
        words = {"true": True, "on": True, "false": False, "off": False}
        guess = words.get(text.lower(), int(text) if text.isdecimal() else text)
        return core.check_setting(key, text if isinstance(default, str) else guess)
    except ValueError as error:
        raise core.BadUsage(f"cannot set {key} to that: {error}") from None


def change(key: str, typed: list[str] | None) -> Entry:
    """Set a setting from the words that were typed, or with None put it back to its default."""
    entry(key)
    save(key, None if typed is None else _value(key, typed))
    return entry(key)


def save(key: str, value: Any) -> None:
    import tomlkit

    path = core.settings_path().resolve()  # It may be a link into someone's dotfiles.
    section, name = key.split(".", 1)
    with core.lock("settings"):
        core.saved_settings()
        document = tomlkit.parse(core.decode_text(path.read_bytes()) if path.exists() else "")
        if not isinstance(document.get(section, {}), dict):
            raise core.Failure(f"{path} gives `{section}` a value, but it is a [section]", "remove that line")
        if value is not None:
            document.setdefault(section, tomlkit.table())[name] = value
        elif name in document.get(section, {}):
            del document[section][name]
        core.replace_file(path, tomlkit.dumps(document).encode())


def adopt(data: bytes) -> list[str]:
    """Take from another settings file what is not set here, and return its keys. Exclusions add up."""
    import tomlkit

    path, ours = core.settings_path().resolve(), core.saved_settings()
    try:
        theirs = core.parse_settings(data)
    except ValueError as error:
        raise core.Failure(f"the backup's settings cannot be used: {error}", "restore another copy") from None
    taken = {key: value for key, value in theirs.items() if key not in ours}
    for key in ("exclude.projects", "exclude.sources"):
        if key in ours and (more := [name for name in theirs.get(key, ()) if name not in ours[key]]):
            taken[key] = ours[key] + more
    if not path.exists():
        core.replace_file(path, data)
    elif taken:
        for section, table in tomlkit.parse(core.decode_text(data)).unwrap().items():
            for name, value in table.items() if isinstance(table, dict) else ():
                key = f"{section}.{name}"
                # A table, such as one model's prices, is taken whole or not at all.
                if key in taken or (isinstance(value, dict) and not any(k.startswith(f"{key}.") for k in ours)):
                    save(key, taken.get(key, value))
    return sorted(key for key, value in core.saved_settings().items() if ours.get(key) != value)
