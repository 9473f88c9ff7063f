"""The files whose managed block shows a fact. `agents --file` can put a block in any file of a working tree."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.memory import documents, notes
from callimachus.memory.model import Fact
from callimachus.store import git
from callimachus.text.frame import BLOCK_END, BLOCK_START

_SUFFIXES = ("", ".md", ".mdc", ".markdown", ".txt")
"""Those of instruction files. A name such as .cursorrules has none."""
_LARGEST = 1 << 20


def holding(top: str, fact: Fact) -> list[str]:
    """The files that show a fact in a managed block, as paths from the top of the working tree."""
    return [name for name in _candidates(top) if fact["id"][:8] in notes.ids_in(_block_in(Path(top, name)))]


def stuck(top: str, fact: Fact) -> list[str]:
    """Those of them whose block cannot be written again, each with the reason."""
    found = []
    for name in holding(top, fact):
        try:
            documents.write_block(top, name, dry_run=True)
        except core.Failure as error:
            found.append(f"{Path(top, name)} ({error})")
    return found


def refresh(top: str, fact: Fact) -> None:
    """Write each block that shows a fact again. A file that cannot be used holds up no other."""
    for name in holding(top, fact):
        with suppress(core.Failure):
            documents.write_block(top, name)


def _candidates(top: str) -> list[str]:
    """The usual files, and the text files that git lists. Of what git ignores, whole folders are left out."""
    names = set(documents.INSTRUCTION_FILES)
    with suppress(core.Failure):
        for which in (("--cached", "--others"), ("--others", "--ignored", "--directory")):
            names.update(git.run(top, "ls-files", "-z", "--exclude-standard", *which).split("\0"))
    return sorted(name for name in names if Path(name).suffix.lower() in _SUFFIXES)


def _block_in(path: Path) -> str:
    """A file's managed block, or all that follows its start if it has no end."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST:
            text = "\n" + core.decode_text(path.read_bytes(), "replace")
            return text.partition(f"\n{BLOCK_START}")[2].partition(f"\n{BLOCK_END}")[0]
    return ""
