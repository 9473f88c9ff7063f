"""Where wikis and exports were written: to link to them, and to name them when something is forgotten."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import journal


class Exported(NamedTuple):
    thread: str
    vault: str | None


def wikis() -> dict[Path, bool]:
    """For each folder, whether it was last written with the private facts."""
    return {
        Path(r["wiki"]): bool(r.get("private"))
        for r in core.read_journal(journal.PUBLISHED)
        if isinstance(r.get("wiki"), str)
    }


def exports() -> dict[Path, Exported]:
    records = (record for record in core.read_journal(journal.PUBLISHED) if isinstance(record.get("export"), str))
    return {Path(record["export"]): Exported(str(record.get("thread")), record.get("vault")) for record in records}


def note_wiki(folder: Path, private: bool) -> None:
    if wikis().get(folder) != private:
        core.write_journal(journal.PUBLISHED, [{"wiki": str(folder), "private": private}])


def note_export(path: Path, exported: Exported) -> None:
    if exports().get(path) != exported:
        core.write_journal(journal.PUBLISHED, [{"export": str(path), **exported._asdict()}])


def notes_near(folder: Path) -> dict[str, Path]:
    """By thread, the exported notes that a wikilink in the folder can reach."""
    return {
        thread: path
        for path, (thread, vault) in exports().items()
        if vault and (folder.is_relative_to(vault) or path.is_relative_to(folder)) and path.is_file()
    }
