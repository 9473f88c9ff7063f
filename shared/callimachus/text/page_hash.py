"""A page carries a hash of its own text, so any machine or clone can tell whether it is ours, and as we left it."""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum
from pathlib import Path
from unicodedata import normalize

from callimachus import core

WIKI, EXPORT = "wiki", "export"
_HEAD = 1 << 14
"""Bytes at the start of a file that are enough to find its hash in."""
_HASH_LINE = r"""(?m)^(?:<!-- )?callimachus: ["']?(?P<kind>wiki|export)-(?P<hash>[0-9a-f]{16})["']?(?: -->)?\n"""


class State(Enum):
    """What is at the path of a page: nothing, our page as we wrote it, our page with edits, or something else."""

    ABSENT = "absent"
    INTACT = "intact"
    EDITED = "edited"
    FOREIGN = "foreign"


def plain(text: str) -> str:
    """The text without what an editor or git changes unasked: line endings, trailing space and the form of accents."""
    return "\n".join(line.rstrip() for line in re.split("\r\n?|\n", normalize("NFC", text))).rstrip() + "\n"


def sealed(text: str, kind: str, name: str = "") -> str:
    """The page with a hash of its text added, in its front matter or else as a comment on the first line.

    A `name` is hashed too, so that a page which someone copied or renamed counts as edited.
    """
    text = plain(text)
    line = f"callimachus: {kind}-{core.digest(name, text)}"
    return f"---\n{line}\n{text[4:]}" if text.startswith("---\n") else f"<!-- {line} -->\n{text}"


def _hash_line(text: str) -> re.Match[str] | None:
    """Find the line that holds the hash. Only the front matter or the first line counts, so that a note may quote
    one."""
    end = text.find("\n---" if text.startswith("---\n") else "\n")
    return re.search(_HASH_LINE, text[: end + 1])


def is_ours(path: Path) -> bool:
    """Whether a file is a page that we wrote, even if it was edited since."""
    return bool(_hash_line(text_at(path, _HEAD)))


def text_at(path: Path, most_bytes: int = -1) -> str:
    """A file's text, in the form that is hashed. It is empty for anything but a file that can be read."""
    data = b""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                data = file.read(most_bytes)
    return plain(core.decode_text(data, "replace"))


def inspect(path: Path, kind: str, name: str = "") -> tuple[State, str]:
    """What is at a path, and its text."""
    if path.is_symlink():
        return State.FOREIGN, ""
    if not path.exists():
        return State.ABSENT, ""
    text = text_at(path)
    found = _hash_line(text)
    if not found or found["kind"] != kind:
        return State.FOREIGN, text
    rest = text[: found.start()] + text[found.end() :]
    return State.INTACT if found["hash"] == core.digest(name, rest) else State.EDITED, text
