"""What every entry point does about a fault: mend a damaged cache, and put anything else into words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import apsw

from callimachus import core

Result = TypeVar("Result")


def repairing_caches(action: Callable[[], Result]) -> Result:
    """Run an action. If it meets a damaged cache, as any query can, rebuild the caches and run it once more."""
    try:
        return action()
    except core.DAMAGE:
        from callimachus.indexing.refresh import refresh
        from callimachus.memory import view

        view.discard()
        refresh(rebuild=True)
        return action()


def as_failure(error: Exception) -> core.Failure:
    """Give any fault of SQLite or of the file system a cause and a remedy that the user can act on."""
    if isinstance(error, apsw.SQLError) and isinstance(error.__context__, core.UNWRITABLE):
        error = error.__context__  # Not the rollback that failed after it.
    if isinstance(error, core.Failure):
        return error
    if isinstance(error, apsw.BusyError):
        return core.Busy("the cache is locked by another process", "try again in a moment")
    cause = f"{error.strerror}: {error.filename or core.data_dir()}" if isinstance(error, OSError) else f"{error}"
    remedy = (
        f"check the free space and permissions of {core.data_dir()} and {core.cache_dir()}, "
        "or set CALLIMACHUS_HOME to another folder"
    )
    return core.Failure(cause, remedy)


def explain(error: Exception) -> str:
    """The one line that an entry point shows for a fault."""
    return str(as_failure(error))
