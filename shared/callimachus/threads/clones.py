"""The repositories that Callimachus has been run in, whether or not any thread was. One small file notes each."""

import os
from contextlib import suppress
from pathlib import Path

from callimachus import core


def _folder() -> Path:
    return core.data_dir() / "repositories" / "clones"


def note(folder: str) -> None:
    """Make the repository that holds a folder known, unless it is excluded. It starts no process."""
    checkout = core.find_checkout(folder)
    if not checkout:
        return
    path = _folder() / core.digest(checkout.root)
    # The remote is in it so that a new one changes the stamp.
    content = os.fsencode(f"{checkout.root}\0{core.digest(checkout.remote or '')}")
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    from callimachus.threads import exclusion

    if not exclusion.is_excluded({"cwd": checkout.top, "root": checkout.root}):
        with suppress(OSError):
            core.replace_file(path, content)


def note_working_folder() -> None:
    """Make the repository that this process runs in known. A working folder that is gone is passed over."""
    with suppress(OSError):
        note(os.getcwd())


def stamp() -> str:
    """A value that changes when a repository becomes known, or is seen with another remote."""
    return core.stamp(_folder())


def roots() -> list[str]:
    """The folders that have been noted. Some may be gone, or hold another repository by now."""
    found = []
    for path in _folder().glob("*"):
        with suppress(OSError):
            found.append(os.fsdecode(path.read_bytes()).partition("\0")[0])
    return sorted(found)
