"""The ways to wire an agent by its files: entries in a config that is the user's, and copies that are ours."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from callimachus import core
from callimachus.hosts.agents.installer import Keys
from callimachus.hosts.install import files, stage
from callimachus.hosts.install.document import Document, Syntax, dig
from callimachus.hosts.install.receipts import Receipt


class Step(Protocol):
    """One change to a host's files, which can be looked at, made and undone."""

    path: Path
    what: str
    """Its name in the plan, such as "the MCP server"."""

    def present(self) -> bool:
        """Whether anything of ours is there."""

    def current(self) -> bool:
        """Whether there is nothing to do. It fails if what there is to do cannot be done."""

    def install(self) -> None: ...

    def uninstall(self) -> None: ...


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _merged(found: object, wanted: object) -> object:
    """Our entry, with whatever the user has added to it or to its environment variables."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return found | {key: _merged(found.get(key), value) for key, value in wanted.items()}
    return wanted


def _is_empty(value: object) -> bool:
    """A group of hooks that has only its matcher left is empty too."""
    return not value or (isinstance(value, dict) and list(value) == ["matcher"])


def _is_item(found: object, ours: object) -> bool:
    """Whether an item of a list is ours. A table is known by its name, since the user may have added to it."""
    return dig(found, ("name",)) == ours["name"] if isinstance(ours, dict) else found == ours


def _drop_emptied(document: Document, keys: Keys, before: core.Json) -> None:
    """Remove a table or list that is now empty, and then its parents, unless the user had it before the install."""
    while keys and _is_empty(dig(document.data, keys)):
        parent_keys, name = keys[:-1], keys[-1]
        # Anything deeper than an event's list is a group of hooks, and we made every group that holds ours.
        if len(keys) <= 2 and isinstance(name, str) and name in (dig(before, parent_keys) or {}):
            return
        parent = dig(document.data, parent_keys) or {}
        if isinstance(parent, list) or name in parent:  # In TOML, an emptied table may have vanished by itself.
            document.drop(keys)
        keys = parent_keys


@dataclass
class ConfigStep:
    """Entries of ours in a config that is the user's."""

    path: Path
    what: str
    syntax: Syntax
    entries: dict[Keys, Any]
    hooks: dict[str, core.Json] = field(default_factory=dict)
    """Our hook for each event. Each goes into a group of its own, beside the user's."""
    matchers: Mapping[str, str] = field(default_factory=dict)
    """For an event around a tool call, the tools that its group is for."""
    hooks_keys: Keys = ("hooks",)
    """The way to the table of events."""
    hook_commands: list[str] = field(default_factory=list)
    """The commands by which our hooks are known, for a host that does not keep a hook's name."""
    items: dict[Keys, Any] = field(default_factory=dict)
    """Our item in each of some lists."""

    def read(self) -> Document:
        return Document(self.path, self.syntax, files.read(self.path))

    def _our_hooks(self, data: core.Json) -> list[Keys]:
        """Where the config has a hook of ours, as (*hooks_keys, event, group, "hooks", position)."""
        events = dig(data, self.hooks_keys)
        if not (self.hooks or self.hook_commands) or not isinstance(events, dict):
            return []
        found: list[Keys] = []
        for event, groups in events.items():
            for group_number, group in enumerate(_as_list(groups)):
                for position, hook in enumerate(_as_list(dig(group, ("hooks",)))):
                    if dig(hook, ("name",)) == "callimachus" or dig(hook, ("command",)) in self.hook_commands:
                        found.append((*self.hooks_keys, event, group_number, "hooks", position))
        return found

    def _our_items(self, data: core.Json, keys: Keys) -> list[Keys]:
        listed = enumerate(_as_list(dig(data, keys)))
        return [(*keys, position) for position, found in listed if _is_item(found, self.items[keys])]

    def _our_values(self, data: core.Json) -> list[Keys]:
        items = [place for keys in self.items for place in self._our_items(data, keys)]
        return [keys for keys in self.entries if dig(data, keys) is not None] + items

    def _ours(self, data: core.Json) -> list[Keys]:
        return self._our_values(data) + self._our_hooks(data)

    def first_entry(self) -> object:
        """The first of our values, as the file has it now. For a step that adds the server, that is its entry."""
        data = self.read().data
        return next((dig(data, keys) for keys in self._our_values(data)), None)

    def _put_item(self, document: Document, keys: Keys) -> None:
        wanted = self.items[keys]
        for place in self._our_items(document.data, keys)[:1]:
            found = dig(document.data, place)
            if (wanted := _merged(found, wanted)) == found:
                return
            document.drop(place)
        if isinstance(single := dig(document.data, keys), str):  # A list of one may be written as its item.
            document.put(keys, list(dict.fromkeys([single, wanted])))
        else:
            document.put((*keys, 0), wanted)

    def _remove(self, document: Document, unwanted: list[Keys]) -> None:
        """Remove values, the last first so that positions in lists stay right."""
        before = Document(self.path, self.syntax, Receipt(self.path).get("before")).data
        for keys in reversed(unwanted):
            document.drop(keys)
            _drop_emptied(document, keys[:-1], before)

    def _with_our_entries(self) -> bytes:
        """The config as it should be."""
        document = self.read()
        for keys, wanted in self.entries.items():
            found = dig(document.data, keys)
            value = _merged(found, wanted)
            if value != found:
                document.put(keys, value)
        for keys in self.items:
            self._put_item(document, keys)
        places = self._our_hooks(document.data)
        by_event = {keys[-4]: dig(document.data, keys) for keys in places}
        matchers = {keys[-4]: dig(document.data, (*keys[:-2], "matcher")) for keys in places}
        has_our_matchers = all(matchers.get(event) == self.matchers.get(event) for event in self.hooks)
        if len(places) != len(self.hooks) or by_event != self.hooks or not has_our_matchers:
            self._remove(document, places)
            for event, hook in self.hooks.items():
                matcher = {"matcher": self.matchers[event]} if event in self.matchers else {}
                document.put((*self.hooks_keys, event, 0), {**matcher, "hooks": [hook]})
        return document.content()

    def _without_our_entries(self, *, made_by_us: bool) -> bytes | None:
        """The config with all of ours taken out. None if we made the file and nothing else is in it."""
        document = self.read()
        for keys in self.entries:
            # A host's own command leaves an empty table where our entry was. Removing a stand-in takes that along.
            if keys[:-1] and dig(document.data, keys[:-1]) == {}:
                document.put(keys, True)
        self._remove(document, self._ours(document.data))
        if made_by_us and not document.text.strip("{} \t\r\n"):
            return None
        return document.content()

    def present(self) -> bool:
        # A broken file that never names us is none of our business.
        content = files.read(self.path) or b""
        signs = [b"callimachus", *(json.dumps(command, ensure_ascii=False).encode() for command in self.hook_commands)]
        return any(sign in content for sign in signs) and bool(self._ours(self.read().data))

    def current(self) -> bool:
        if not (self.entries or self.items or self.hooks):  # Nothing of ours belongs in it.
            return not self.present()
        return self._with_our_entries() == files.read(self.path)

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Keep the file's bytes from before and after the caller's edit.

        `after` is kept only while nobody else has changed the file, since only then may `before` be put back whole.
        """
        receipt, content = Receipt(self.path), files.read(self.path)
        is_first_install = not self.present()
        reversible = is_first_install or content == receipt.get("after")
        if is_first_install or not receipt.exists():
            receipt.keep("before", content)
        receipt.open()
        try:
            yield
        finally:
            receipt.keep("after", files.read(self.path) if reversible else None)

    @contextmanager
    def removing(self) -> Iterator[None]:
        """Take our entries out, after whatever the caller does first."""
        receipt, content = Receipt(self.path), files.read(self.path)
        yield
        before = receipt.get("before")
        if content is None:
            restored = None
        elif content == receipt.get("after"):
            restored = before
        else:
            restored = self._without_our_entries(made_by_us=receipt.exists() and before is None)
        if restored is None:
            self.path.resolve().unlink(missing_ok=True)
        elif restored != files.read(self.path):
            files.write(self.path, restored)
        receipt.close()

    def install(self) -> None:
        if not (self.entries or self.items or self.hooks):
            self.uninstall()
            return
        with self.adding():
            files.write(self.path, self._with_our_entries())

    def uninstall(self) -> None:
        with self.removing():
            pass


@dataclass
class CopyStep:
    """A file, or a folder of files, that is wholly ours."""

    path: Path
    what: str
    content: bytes | stage.Files

    def _is_same(self) -> bool:
        if isinstance(self.content, bytes):
            return files.read(self.path) == self.content
        return stage.holds(self.path, self.content)

    def present(self) -> bool:
        return self.path.exists() and (Receipt(self.path).exists() or self._is_same())

    def current(self) -> bool:
        if self.path.is_symlink() or (self.path.exists() and not self.present()):
            raise core.Failure(f"{self.path} was not made by this installer", "move it away and run this again")
        return self._is_same()

    def install(self) -> None:
        Receipt(self.path).open()
        if isinstance(self.content, bytes):
            files.write(self.path, self.content)
        else:
            stage.sync(self.path, self.content)

    def uninstall(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)
        Receipt(self.path).close()
