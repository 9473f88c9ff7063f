"""Show and change the settings file, keeping its comments."""

import os
import re
from typing import Any, TypedDict

from callimachus import core, sources

_SWITCH_WORDS = {"true": True, "on": True, "false": False, "off": False}


class SettingEntry(TypedDict):
    key: str
    value: Any
    default: Any
    meaning: str


def keys() -> list[str]:
    """Every setting's key. One with a `*` stands for a key for each source."""
    found = []
    for key in core.SETTINGS:
        if "*" in key:
            found += [key.replace("*", source) for source in sources.SOURCES]
        else:
            found.append(key)
    return found


def entry(key: str) -> SettingEntry:
    """Describe a setting. An unknown key is bad usage."""
    spec = core.setting_spec(key)
    if spec is None or key not in keys():
        from difflib import get_close_matches

        remedy = "`callimachus config` lists them"
        if close := get_close_matches(key, keys(), 1):
            remedy = f"did you mean {close[0]}? {remedy}"
        raise core.BadUsage(f"there is no setting called {key!r}", remedy)
    return {"key": key, "value": core.setting(key), "default": spec.default, "meaning": spec.meaning}


def listing() -> list[SettingEntry]:
    """Describe every setting."""
    return [entry(key) for key in keys()]


def warnings() -> list[str]:
    """A sentence for each entry of the file that does nothing. It is no error, since a later version may know it."""
    known = keys()
    unknown = [key for key in core.saved_settings() if key not in known and not key.startswith("prices.")]
    found = [f"unknown setting {key!r}" for key in unknown]
    found += [f"unknown source {name!r}" for name in core.setting("exclude.sources") if name not in sources.SOURCES]
    return [f"{what} in {core.settings_path()} has no effect" for what in found]


def change(key: str, typed: list[str] | None) -> SettingEntry:
    """Set a setting from the words that were typed, or with None put it back to its default."""
    default = entry(key)["default"]
    try:
        if typed is None:
            value = None
        elif isinstance(default, list):
            value = _parse_list(key, typed)
        else:
            value = _parse_single(key, " ".join(typed), default)
    except ValueError as error:
        raise core.BadUsage(f"cannot set {key} to that: {error}") from None
    save(key, value)
    return entry(key)


def _parse_single(key: str, text: str, default: Any) -> Any:
    if isinstance(default, str):
        return core.check_setting(key, text)
    if text.isdecimal():
        return core.check_setting(key, int(text))
    return core.check_setting(key, _SWITCH_WORDS.get(text.lower(), text))


def _parse_list(key: str, typed: list[str]) -> list[str]:
    """A list is typed as a word for each item, or as one word in TOML."""
    import tomllib

    if len(typed) == 1 and typed[0].startswith("["):
        typed = tomllib.loads(f"x = {typed[0]}")["x"]
    items = core.check_setting(key, typed)
    if key == "exclude.sources":
        return [sources.named(name).name for name in items]
    if key == "exclude.projects":
        items = [_without_login(item) for item in items]
    return [os.path.abspath(item) if _is_read_from_here(key, item) else item for item in items]


def _without_login(pattern: str) -> str:
    """A web address that was copied from `git remote -v` may hold a token, which must not be saved."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", pattern)


def _is_read_from_here(key: str, item: str) -> bool:
    """Whether an item is a path that may be relative. Under `roots` all are folders; elsewhere it may be a name."""
    if key.startswith("roots."):
        return not item.startswith("~")
    return item.startswith(".")


def save(key: str, value: Any) -> None:
    """Write a value to the file, or with None take it out."""
    import tomlkit

    path = core.settings_path().resolve()  # It may be a link into someone's dotfiles.
    section, name = key.split(".", 1)
    with core.lock("settings"):
        core.saved_settings()  # It refuses a file that does not parse.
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
        for key, value in _entries_of_sections(tomlkit.parse(core.decode_text(data)).unwrap()).items():
            if key in taken:
                save(key, taken[key])
            elif isinstance(value, dict) and not any(own.startswith(f"{key}.") for own in ours):
                save(key, value)  # A table, such as one model's prices, is taken whole or not at all.
    return sorted(key for key, value in core.saved_settings().items() if ours.get(key) != value)


def _entries_of_sections(document: core.Json) -> core.Json:
    """The values by `section.name`. A table inside a section stays one value."""
    sections = {section: table for section, table in document.items() if isinstance(table, dict)}
    return {f"{section}.{name}": value for section, table in sections.items() for name, value in table.items()}
