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
_SEAL = r"""(?m)^(?:<!-- )?callimachus: ["']?(wiki|export)-([0-9a-f]{16})["']?(?: -->)?\n"""


class State(Enum):
    ABSENT = "absent"
    INTACT = "intact"
    EDITED = "edited"
    FOREIGN = "foreign"


def plain(text: str) -> str:
    """Without what an editor or git changes on its own: line endings, trailing white space, the form of accents."""
    return "\n".join(line.rstrip() for line in re.split("\r\n?|\n", normalize("NFC", text))).rstrip() + "\n"


def sealed(text: str, kind: str, name: str = "") -> str:
    """A `name` is hashed too, so that a page which someone copied or renamed counts as edited."""
    text = plain(text)
    line = f"callimachus: {kind}-{core.digest(name, text)}"
    return f"---\n{line}\n{text[4:]}" if text.startswith("---\n") else f"<!-- {line} -->\n{text}"


def _find(text: str) -> re.Match[str] | None:
    """Only in the front matter or the first line, so that a note may quote a seal."""
    end = text.find("\n---" if text.startswith("---\n") else "\n")
    return re.search(_SEAL, text[: end + 1])


def is_ours(path: Path) -> bool:
    """Edited or not."""
    return bool(_find(text_at(path, _HEAD)))


def text_at(path: Path, most_bytes: int = -1) -> str:
    """Empty for anything but a file that can be read."""
    data = b""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                data = file.read(most_bytes)
    try:
        return plain(core.decode_text(data))
    except UnicodeError:
        return plain(data.decode("utf-8-sig", "replace"))


def inspect(path: Path, kind: str, name: str = "") -> tuple[State, str]:
    """What is at a path, and its text."""
    if path.is_symlink():
        return State.FOREIGN, ""
    if not path.exists():
        return State.ABSENT, ""
    text = text_at(path)
    seal = _find(text)
    if not seal or seal[1] != kind:
        return State.FOREIGN, text
    rest = text[: seal.start()] + text[seal.end() :]
    return State.INTACT if seal[2] == core.digest(name, rest) else State.EDITED, text
