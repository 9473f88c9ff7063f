"""Paths in a repository's working tree, which anyone may have written."""

import os
from pathlib import Path

from callimachus.core import Failure


def inside_repository(top: str, path: Path) -> Path:
    """Where a path really leads. A cloned repository must not steer us elsewhere with a link."""
    real, folder = Path(os.path.realpath(path)), Path(os.path.realpath(top))
    if not real.is_relative_to(folder) or ".git" in map(str.lower, real.relative_to(folder).parts):
        raise Failure(f"{path} is a link that leaves the working tree", "replace it with a real file")
    return real
