"""How much `learn` would read in each project, and where it has been offered.

The background pass measures, so that a hook has only a small file to read. Projects are named by a hash of their key.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import index


class Offer(NamedTuple):
    prompts: int
    """How many the project had when it was measured."""
    passages: int
    tokens: int

    def size(self) -> str:
        """What there is to read, in words."""
        return f"{self.passages:,} of your messages, in about {self.tokens:,} tokens"


def _sizes_path() -> Path:
    return index.folder() / "learn-offers.json"


def name_of(project: str) -> str:
    """What a project's key is filed under."""
    return core.digest("learn", project)


def prepared() -> dict[str, Offer]:
    """The sizes that were measured, by `name_of`. A damaged file counts as none."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: Offer(*map(int, fields)) for name, fields in json.loads(_sizes_path().read_bytes()).items()}
    return {}


def save(offers: dict[str, Offer]) -> None:
    """Replace the sizes, if they have changed."""
    if offers != prepared():
        core.replace_file(_sizes_path(), json.dumps(offers).encode())


def _marker(name: str) -> Path:
    return core.data_dir() / "offered" / name


def was_made(name: str) -> bool:
    """Whether an offer was made, or is not needed because the user has run `learn` there."""
    return _marker(name).exists()


def make(name: str) -> bool:
    """Note an offer as made. Returns False if it had been, or if that cannot be noted and so it would come again."""
    try:
        core.private_dir(_marker(name).parent)
        _marker(name).touch(0o600, exist_ok=False)
    except OSError:
        return False
    return True
