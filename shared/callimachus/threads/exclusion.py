"""What the settings `exclude.sources` and `exclude.projects` keep out."""

import os

from callimachus import core
from callimachus.core import Header, is_within, normal_path


def is_excluded(header: Header) -> bool:
    """Whether the settings keep a thread's source or project out."""
    if header.get("source") in core.setting("exclude.sources"):
        return True
    patterns = core.setting("exclude.projects")
    if not patterns:
        return False
    from fnmatch import fnmatchcase

    folders = [normal_path(folder) for folder in (header.get("cwd"), header.get("root")) if folder]
    for pattern in patterns:
        pattern = normal_path(os.path.expanduser(pattern))
        shapes = {pattern}
        if os.path.isabs(pattern):
            shapes |= {normal_path(os.path.realpath(pattern))}
        elif pattern[1:2] != ":":
            shapes |= {f"*/{pattern}"}
        if pattern == header.get("remote") or any(
            is_within(folder, shape) or fnmatchcase(f"{folder}/", f"{shape}/*")
            for folder in folders
            for shape in shapes
        ):
            return True
    return False
