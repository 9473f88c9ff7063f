"""Let a host call the tools that only read, without asking the user each time."""

from __future__ import annotations

import json
from pathlib import Path

from callimachus import core
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.install import files
from callimachus.hosts.install.document import SYNTAXES, Document, dig
from callimachus.hosts.install.receipts import Receipt


def reading_tools() -> list[str]:
    """The tools that neither record anything nor send text to a model."""
    from callimachus.hosts.server import tools

    return [name for name, tool in tools.TOOLS.items() if not (tool.writes or tool.calls_model)]


class AllowStep:
    """A `Step` that adds to a host's list of allowed tools. Its receipt notes which entries are ours.

    An install never makes it unasked. Once the user has agreed, an update adds the tools that are new.
    """

    what = "the permission for the tools that only read"

    def __init__(self, host: Host) -> None:
        self.host = host
        self.path = Path(host.folders()[0], host.config_file)
        self._keys = host.allowed_tools_keys
        self._receipt = Receipt(self.path, "allowed-tools")

    def _document(self, content: bytes | None) -> Document:
        return Document(self.path, SYNTAXES[self.host.config_syntax], content)

    def _listed(self, document: Document) -> list[object]:
        listed = dig(document.data, self._keys)
        return listed if isinstance(listed, list) else []

    def _added(self) -> list[str]:
        return list(json.loads(self._receipt.get("added") or b"[]"))

    def missing(self) -> list[str]:
        """The entries that the list lacks. It lacks none of a server that the user has allowed whole."""
        listed = self._listed(self._document(files.read(self.path)))
        servers = [server for server in self.host.server_names() if not (server in listed or f"{server}__*" in listed)]
        return [entry for server in servers for tool in reading_tools() if (entry := f"{server}__{tool}") not in listed]

    def _new(self) -> list[str]:
        """What is missing, less what we added once and the user has taken out."""
        added = self._added()
        return [entry for entry in self.missing() if entry not in added]

    def present(self) -> bool:
        return self._receipt.exists()

    def current(self) -> bool:
        return not self._new()

    def install(self) -> None:
        self.add(self._new())

    def add(self, entries: list[str]) -> None:
        content = files.read(self.path)
        document = self._document(content)
        for entry in entries:
            document.put((*self._keys, 0), entry)
        is_reversible = not self.present() or content == self._receipt.get("after")
        if not self.present():
            self._receipt.keep("before", content)
        self._receipt.keep("after", document.content() if is_reversible else None)
        self._receipt.keep("added", json.dumps(sorted({*self._added(), *entries})).encode())
        self._receipt.open()
        files.write(self.path, document.content())

    def uninstall(self) -> None:
        """Give back the file's old bytes or, if it has changed since, take out our entries alone."""
        if (content := files.read(self.path)) is not None:
            is_untouched = content == self._receipt.get("after")
            restored = self._receipt.get("before") if is_untouched else self._without_ours(content)
            if restored is None:
                self.path.resolve().unlink()
            elif restored != content:
                files.write(self.path, restored)
        self._receipt.close()

    def _without_ours(self, content: bytes) -> bytes:
        document, added = self._document(content), self._added()
        for position, entry in reversed(list(enumerate(self._listed(document)))):
            if entry in added:
                document.drop((*self._keys, position))
        keys, before = self._keys, self._document(self._receipt.get("before")).data
        while keys and dig(document.data, keys) in ([], {}) and dig(before, keys) is None:
            document.drop(keys)
            keys = keys[:-1]
        return document.content()


def of(host: Host) -> list[AllowStep]:
    """The host's step, if it has such a list."""
    return [AllowStep(host)] if host.allowed_tools_keys else []


def chosen(only: list[str]) -> list[AllowStep]:
    """The steps for the named hosts or, if none is named, for those that are on this machine."""
    possible = [step for host in agents.every() for step in of(host)]
    names = [step.host.name for step in possible]
    if not set(only) <= set(names):
        raise core.BadUsage(f"allow-tools works only for {', '.join(names)}", "use the other agents' own settings")
    return [step for step in possible if (step.host.name in only if only else step.host.is_here())]
