"""How long the hosts keep their transcripts, and having one keep them for a year."""

from __future__ import annotations

from pathlib import Path

from callimachus import core
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host, Retention
from callimachus.hosts.install import files
from callimachus.hosts.install.document import SYNTAXES, Document
from callimachus.hosts.install.receipts import Receipt

YEAR = 365


def config_path(host: Host) -> Path:
    """The user's own settings file for a host."""
    return Path(host.folders()[0], host.config_file)


def _document(host: Host, content: bytes | None) -> Document:
    return Document(config_path(host), SYNTAXES[host.config_syntax], content)


def current(host: Host) -> Retention:
    """What the user's own settings say, for a host that has a `retention_setting`."""
    try:
        return host.retention(_document(host, files.read(config_path(host))).data)
    except ValueError as error:
        cause = f"{host.retention_setting} in {config_path(host)} {error}"
        raise core.Failure(cause, "correct it and run this again") from None


def _days(retention: Retention) -> float:
    return float("inf") if retention.days is None else retention.days


class YearOfTranscripts:
    """The edit that has a host keep its transcripts for a year. Making one only looks.

    It has a receipt of its own, so an uninstall leaves it: undoing it would have the host delete history.
    """

    def __init__(self, host: Host) -> None:
        self.host = host
        self.path = config_path(host)
        self._key = host.retention_setting
        self._receipt = Receipt(self.path, "retention")

    def days(self) -> float:
        """For how long the host keeps a transcript now."""
        return _days(current(self.host))

    def is_ours(self) -> bool:
        """Whether the period is the one that we set. If the user has changed it since, it is theirs."""
        return self._receipt.exists() and self.days() == YEAR

    def would_change(self, *, undoing: bool) -> bool:
        """Whether applying the edit, or undoing it, has anything to do."""
        return self.is_ours() if undoing else self.days() < YEAR

    def days_after_undoing(self) -> float:
        """For how long the host kept a transcript before our edit."""
        return _days(self.host.retention(_document(self.host, self._receipt.get("before")).data))

    def apply(self) -> None:
        """Set the period to a year, unless it is that long already."""
        with core.lock("install"):
            if self.days() >= YEAR:
                return
            before = files.read(self.path)
            document = _document(self.host, before)
            document.put((self._key,), YEAR)
            self._receipt.keep("before", before)
            self._receipt.keep("after", document.content())
            self._receipt.open()
            files.write(self.path, document.content())

    def undo(self) -> None:
        """Give back the file's old bytes or, if it has changed since, the old value of the one setting."""
        with core.lock("install"):
            if not self.is_ours():
                return
            content, before = files.read(self.path), self._receipt.get("before")
            restored = before if content == self._receipt.get("after") else self._with_old_value(content, before)
            if restored is None:
                self.path.resolve().unlink()
            else:
                files.write(self.path, restored)
            self._receipt.close()

    def _with_old_value(self, content: bytes | None, before: bytes | None) -> bytes:
        document, old = _document(self.host, content), _document(self.host, before).data
        if self._key in old:
            document.put((self._key,), old[self._key])
        else:
            document.drop((self._key,))
        return document.content()


def editable() -> list[YearOfTranscripts]:
    """The edit for each host that allows it, whether or not the host is on this machine."""
    return [YearOfTranscripts(host) for host in agents.every() if host.retention_is_days]


def chosen(only: list[str]) -> list[YearOfTranscripts]:
    """The edits for the named hosts or, if none is named, for those that are on this machine."""
    possible = editable()
    if not only:
        return [edit for edit in possible if edit.path.parent.is_dir()]
    names = [edit.host.name for edit in possible]
    if not set(only) <= set(names):
        cause = f"keep-transcripts works only for {', '.join(names)}"
        raise core.BadUsage(cause, "`callimachus doctor` tells about the others")
    return [edit for edit in possible if edit.host.name in only]
