"""What a reader provides. Every search runs `find`, so a reader's module must be quick to import."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from callimachus import core

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading


class Item(NamedTuple):
    """Something that is read as a unit, usually the file of one thread."""

    path: str
    stamp: str
    """Changes whenever the item does. It is stored, so it holds no conversation text."""
    size: int
    hint: Any = None
    """Anything that `find` learned and `read` needs. It is not stored."""


class Reader(Protocol):
    def find(self, root: str) -> Iterable[Item]:
        """List the items under a folder that exists, without reading them."""

    def read(self, item: Item, cursor: core.Json | None) -> Reading:
        """Read an item, from the cursor that its last reading returned if the format allows."""


def walk(folder: str, wanted: Callable[[str], bool], skip: Iterable[str] = ()) -> Iterator[Item]:
    """Every file at any depth whose name is wanted. A folder that cannot be listed is an item too,
    so that reading it fails and is reported."""
    pending, linked = [folder], set()
    while pending:
        current = pending.pop()
        try:
            with os.scandir(current) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield Item(current, core.stamp(current), 0)
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    if entry.is_symlink():
                        if (target := os.path.realpath(entry.path)) in linked:
                            continue
                        linked.add(target)
                    if entry.name not in skip:
                        pending.append(entry.path)
                elif wanted(entry.name) and entry.is_file():
                    status = entry.stat()
                    yield Item(entry.path, core.stamp_of(status), status.st_size)
            except OSError:
                continue  # It went away while we were listing.


def as_text(value: Any) -> str:
    """The value if it has the type that the format promises, else an empty one. Likewise below."""
    return value if isinstance(value, str) else ""


def as_dict(value: Any) -> core.Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_count(value: Any) -> int:
    return int(value) if type(value) in (int, float) and 0 <= value < 1e12 else 0


def text_of(content: Any) -> str:
    """The text of content that is a string, or a list of strings and blocks that have a `text`."""
    if isinstance(content, str):
        return content
    parts = (part if isinstance(part, str) else as_text(as_dict(part).get("text")) for part in as_list(content))
    return "\n".join(filter(None, parts))
