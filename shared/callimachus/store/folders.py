"""What a folder can take, whether it exists yet or not."""

import os
import sys
from pathlib import Path


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))


def can_write(folder: Path) -> bool:
    """Whether a folder can be written, or else be made."""
    nearest = _nearest(folder)
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def free_bytes(folder: Path) -> float:
    """The room on a folder's disk. It is endless for a mount that gives no size."""
    if sys.platform == "win32":
        import shutil  # Elsewhere a hook is spared the import.

        return shutil.disk_usage(_nearest(folder)).free
    status = os.statvfs(_nearest(folder))
    return status.f_bavail * status.f_frsize if status.f_blocks else float("inf")
