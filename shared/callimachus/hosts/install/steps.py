"""The ways to wire an agent by its files: entries in a config that is the user's, and copies that are ours."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from callimachus import core
from callimachus.hosts.install import ledger, stage
from callimachus.hosts.install.document import Document, Keys, Syntax, dig


class Step(Protocol):
    path: Path
    what: str

    def present(self) -> bool:
        """Whether anything of ours is there."""

    def current(self) -> bool:
        """Whether there is nothing to do. It fails if what there is to do cannot be done."""

    def install(self) -> None: ...

    def uninstall(self) -> None: ...


@dataclass
class Config:
    path: Path
    what: str
    syntax: Syntax
    entries: dict[Keys, Any]
    hooks: dict[str, core.Json] = field(default_factory=dict)
    """By event. Each goes into a group of its own, beside the user's."""

    def read(self) -> Document:
        return Document(self.path, self.syntax, ledger.read(self.path))

    def _our_hooks(self, data: core.Json) -> list[Keys]:
        def indexes(*keys: str | int) -> range:
            return range(len(found) if isinstance(found := dig(data, keys), list) else 0)

        events = data["hooks"] if self.hooks and isinstance(data.get("hooks"), dict) else {}
        return [
            keys
            for event in events
            for group in indexes("hooks", event)
            for index in indexes("hooks", event, group, "hooks")
            if dig(data, (*(keys := ("hooks", event, group, "hooks", index)), "name")) == "callimachus"
        ]

    def _ours(self, data: core.Json) -> list[Keys]:
        return [keys for keys in self.entries if dig(data, keys) is not None] + self._our_hooks(data)

    def _remove(self, document: Document, doomed: list[Keys]) -> None:
        """Whatever that leaves empty goes too, unless it was there before us."""
        before = Document(self.path, self.syntax, ledger.Receipt(self.path).get("before")).data
        for keys in reversed(doomed):
            document.drop(keys)
            while (keys := keys[:-1]) and not dig(document.data, keys):
                if len(keys) < 3 and keys[-1] in (dig(before, keys[:-1]) or {}):
                    break
                if keys[-1] in (parent := dig(document.data, keys[:-1]) or {}) or isinstance(parent, list):
                    document.drop(keys)

    def _wired(self) -> bytes:
        document = self.read()
        for keys, wanted in self.entries.items():
            found = dig(document.data, keys)
            value = found | wanted if isinstance(found, dict) else wanted  # The user may have added to our entry.
            if value != found:
                document.put(keys, value)
        hooks = self._our_hooks(document.data)
        if len(hooks) != len(self.hooks) or {keys[1]: dig(document.data, keys) for keys in hooks} != self.hooks:
            self._remove(document, hooks)
            for event, hook in self.hooks.items():
                document.put(("hooks", event, 0), {"hooks": [hook]})
        return document.content()

    def present(self) -> bool:
        # A broken file that never names us is none of our business.
        return b"callimachus" in (ledger.read(self.path) or b"") and bool(self._ours(self.read().data))

    def current(self) -> bool:
        return self._wired() == ledger.read(self.path)

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Back the file up around an edit. `after` is kept only while `before` is the whole way back."""
        receipt, content, fresh = ledger.Receipt(self.path), ledger.read(self.path), not self.present()
        reversible = fresh or content == receipt.get("after")
        if fresh or not receipt.exists():
            receipt.keep("before", content)
        receipt.open()
        try:
            yield
        finally:
            receipt.keep("after", ledger.read(self.path) if reversible else None)

    @contextmanager
    def removing(self) -> Iterator[None]:
        """Take our entries out, after whatever the caller does first."""
        receipt, content = ledger.Receipt(self.path), ledger.read(self.path)
        yield
        before = receipt.get("before")
        if content is not None and content == receipt.get("after"):
            restored = before
        elif content is not None:
            document = self.read()
            for keys in self.entries:  # An agent's own command leaves the tables around our entries behind.
                if dig(document.data, keys[:-1]) == {}:
                    document.put(keys, True)
            self._remove(document, self._ours(document.data))
            made_by_us = receipt.exists() and before is None
            restored = None if made_by_us and not document.text.strip("{} \t\r\n") else document.content()
        else:
            restored = None
        if restored is None:
            self.path.resolve().unlink(missing_ok=True)
        elif restored != ledger.read(self.path):
            ledger.write(self.path, restored)
        receipt.close()

    def install(self) -> None:
        with self.adding():
            ledger.write(self.path, self._wired())

    def uninstall(self) -> None:
        with self.removing():
            pass


@dataclass
class Copy:
    """A file, or a folder of files, that is wholly ours."""

    path: Path
    what: str
    content: bytes | stage.Files

    def _same(self) -> bool:
        if isinstance(self.content, bytes):
            return ledger.read(self.path) == self.content
        return stage.holds(self.path, self.content)

    def present(self) -> bool:
        return self.path.exists() and (ledger.Receipt(self.path).exists() or self._same())

    def current(self) -> bool:
        if self.path.is_symlink() or (self.path.exists() and not self.present()):
            raise core.Failure(f"{self.path} was not made by this installer", "move it away and run this again")
        return self._same()

    def install(self) -> None:
        ledger.Receipt(self.path).open()
        if isinstance(self.content, bytes):
            ledger.write(self.path, self.content)
        else:
            stage.sync(self.path, self.content)

    def uninstall(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink(missing_ok=True)
        ledger.Receipt(self.path).close()
