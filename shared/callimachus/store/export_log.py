"""Where wikis and exports were written: to link to them, and to name them when something is forgotten."""

from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import journal


class Exported(NamedTuple):
    """The thread that an exported file holds, and the Obsidian vault that it is a note of, if any."""

    thread: str
    vault: str | None


def wikis() -> dict[Path, bool]:
    """Every folder that a wiki was written to, and whether it was last written with the private facts."""
    records = (record for record in core.read_journal(journal.PUBLISHED) if isinstance(record.get("wiki"), str))
    return {Path(record["wiki"]): bool(record.get("private")) for record in records}


def exports() -> dict[Path, Exported]:
    """Every file that a thread was exported to, whether or not it still exists."""
    records = (record for record in core.read_journal(journal.PUBLISHED) if isinstance(record.get("export"), str))
    return {Path(record["export"]): Exported(str(record.get("thread")), record.get("vault")) for record in records}


def note_wiki(folder: Path, private: bool) -> None:
    """Record that a wiki was written to a folder, unless the journal says so already."""
    if wikis().get(folder) != private:
        core.write_journal(journal.PUBLISHED, [{"wiki": str(folder), "private": private}])


def note_export(path: Path, exported: Exported) -> None:
    """Record that a thread was exported to a file, unless the journal says so already."""
    if exports().get(path) != exported:
        core.write_journal(journal.PUBLISHED, [{"export": str(path), **exported._asdict()}])


def notes_near(folder: Path) -> dict[str, Path]:
    """The exported notes that a wikilink in the folder can reach, by thread id."""
    return {
        thread: path
        for path, (thread, vault) in exports().items()
        if vault and (folder.is_relative_to(vault) or path.is_relative_to(folder)) and path.is_file()
    }
