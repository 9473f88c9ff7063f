"""What a reader provides. Every search runs `find`, so a reader's module must be quick to import."""

import os
import stat
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from zlib import crc32

from callimachus import core

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading, Transcript


PART = " » "
"""What stands between the path and the part in an item's key."""
LARGEST_FILE = 512 << 20
"""Bytes, of a file that has to be read whole."""
_STAMP_FIELDS = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")


class Item(NamedTuple):
    """Something that is read as a unit, usually the file of one thread."""

    path: str
    stamp: str
    """Changes whenever the item does. It is stored, so it holds no conversation text."""
    size: int
    hint: Any = None
    """Anything that `find` learned and `read` needs. It is not stored, but must be picklable."""
    part: str = ""
    """Which piece of the file this is, for an item that `split` returned."""
    splits: bool = False
    """Whether it holds many threads, as a database does. When it changes, the reader's `split` lists them."""

    @property
    def key(self) -> str:
        """The name under which the item's stamp and cursor are stored."""
        return f"{self.path}{PART}{self.part}" if self.part else self.path


class FolderMarks:
    """One number for the state of all the files in each folder.

    Every file is still looked at, but that takes less time than making an item of it and comparing that with the index.
    """

    def __init__(self, before: dict[str, int] | None = None) -> None:
        self.before = before or {}
        """The marks as they were when everything had last been read."""
        self.now: dict[str, int] = {}

    def has_changed(self, folder: str, files: dict[str, os.stat_result], notes: Iterable[str]) -> bool:
        """Note a folder's mark, and say whether it is new. Python hashes numbers alike in every process."""
        names = crc32("\0".join([*files, *notes]).encode(errors="replace"))
        self.now[folder] = hash((names, *map(_STAMP_FIELDS, files.values())))
        return self.now[folder] != self.before.get(folder)


class Reader(Protocol):
    """The functions that each source's module has."""

    def find(self, roots: list[str]) -> Iterable[Item]:
        """List the items under those of the source's places that exist, without reading them."""

    def find_changed(self, roots: list[str], marks: FolderMarks) -> Iterable[Item]:
        """As `find`, without the files of unchanged folders. A reader may omit this, and must if its items split."""

    def split(self, item: Item) -> Iterable[Item]:
        """List the parts of an item that `splits`, each with a stamp of its own. Other readers omit this."""

    def read(self, item: Item, cursor: core.Json | None) -> "Reading":
        """Read an item, from the cursor that its last reading returned if the format allows."""

    def can_reopen(self, path: str) -> bool:
        """Whether the agent's `resume` command finds the threads of an item with this path. A reader omits this if
        the command finds all of them."""

    def read_end(self, item: Item, most_bytes: int) -> "Transcript":
        """Read the end of a running conversation, for the packet after a compaction. A reader may omit this."""

    def reclassify(self, messages: list[core.Message]) -> Iterable[core.Message]:
        """Return a thread that an older reader archived as today's would read it. A reader may omit this.

        It gets copies of the messages in their order, and may change them, add others or leave some out. Each keeps
        its id, and an added one has the id that `read` would give it. Its own result must come back unchanged, since
        it is applied whenever the thread is indexed. What it leaves out or cuts stays in the archive, hidden.
        """


def file_item(path: str, *companions: str, hint: Any = None) -> Item:
    """An item for one file, which also counts as changed when any companion does."""
    stamp = core.stamp(path)
    size = int(stamp.partition(":")[0] or 0)  # A stamp opens with the size, and is empty for a missing file.
    return Item(path, " ".join([stamp, *map(core.stamp, companions)]), size, hint)


def file_text(path: str, largest: int = 0, *, errors: str = "strict") -> str:
    """Read a whole file as text, however an editor saved it. `errors` is as for `core.decode_text`.

    Raises ValueError, worded for the user, if it is not a regular file, is too large or is not text.
    """
    status, largest = os.stat(path), largest or LARGEST_FILE
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file")
    if status.st_size > largest:
        raise ValueError(f"it is over {largest >> 20} MB; trim it or move it away")
    try:
        with open(path, "rb") as file:
            return core.decode_text(file.read(), errors)
    except UnicodeError:
        raise ValueError("it is not UTF-8 text; save it again as UTF-8") from None


def leads_outside(path: str, folder: str) -> bool:
    """Whether a link takes a path out of a folder. A cloned repository must not steer us to other files."""
    real, inside = os.path.realpath(path), os.path.realpath(folder)
    return not real.startswith(os.path.join(inside, ""))


def names_in(folder: str) -> list[str]:
    """A folder's entries, sorted; none if it is not there."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk(
    folder: str,
    wanted: Callable[[str], bool],
    skip: Iterable[str] = (),
    *,
    marks: FolderMarks | None = None,
    note_of: Callable[[str], str] | None = None,
) -> list[Item]:
    """Every file at any depth whose name is wanted. A folder that cannot be listed is an item too,
    so that reading it fails and is reported.

    With `marks`, the files of an unchanged folder are left out. `note_of` gives, by a file's name, whatever else
    counts as a change to it.
    """
    pending, linked, items = [folder], set(), []
    while pending:
        current = pending.pop()
        try:
            entries = list(os.scandir(current))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            items.append(Item(current, core.stamp(current), 0))
            continue
        files = {}
        for entry in entries:
            try:
                if entry.is_file():
                    if wanted(entry.name):
                        files[entry.name] = entry.stat()
                elif entry.is_dir() and entry.name not in skip:
                    if entry.is_symlink():
                        if (target := os.path.realpath(entry.path)) in linked:
                            continue
                        linked.add(target)
                    pending.append(entry.path)
            except OSError:
                continue  # It went away while we were listing.
        if files and (marks is None or marks.has_changed(current, files, map(note_of, files) if note_of else ())):
            start = os.path.join(current, "")
            items += [Item(start + name, core.stamp_of(status), status.st_size) for name, status in files.items()]
    return items
