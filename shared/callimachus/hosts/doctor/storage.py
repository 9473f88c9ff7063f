"""Versions, folders, settings, teams and locks."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator

import apsw

from callimachus import __version__, core
from callimachus.hosts.doctor.findings import CheckResult, fault, note, ok
from callimachus.store import memberships, settings
from callimachus.text.human import counted, home_relative, megabytes
from callimachus.threads import stats

_LITTLE_ROOM = 100 << 20


def versions() -> Iterator[CheckResult]:
    """The versions that a bug report needs, and whether Callimachus is switched off."""
    found = {"callimachus": __version__, "python": platform.python_version(), "sqlite": apsw.sqlite_lib_version()}
    text = "Callimachus {callimachus}, Python {python}, SQLite {sqlite}".format(**found)
    yield ok(f"{text}, {platform.system()} {platform.machine()}.", **found, format=core.FORMAT)
    if core.disabled():
        yield note("CALLIMACHUS_DISABLE is set, so nothing is read or answered.", "unset it")


def folders() -> Iterator[CheckResult]:
    """The size of the data and cache folders, the room left, and who can write and read them."""
    for name, folder in (("Data", core.data_dir()), ("Cache", core.cache_dir())):
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        shown = home_relative(str(folder))
        size, free = stats.folder_size(folder), shutil.disk_usage(nearest).free
        held = stats.size_and_place(str(folder), size, stats.program_size(folder))
        text = f"{name}: {held}, with {megabytes(free)} free."
        details = {"path": str(folder), "bytes": size, "free_bytes": free}
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            yield fault(
                f"{text} It cannot be written.", "make it a writable folder, or set CALLIMACHUS_HOME", **details
            )
        elif free < _LITTLE_ROOM:
            yield fault(f"{text} New history may not fit.", "free some space on that disk", **details)
        elif os.name != "nt" and nearest == folder and folder.stat().st_mode & 0o077:
            yield note(f"{text} Other users can look into it.", f"run `chmod 700` on {shown}", **details)
        else:
            yield ok(text, **details)


def settings_file() -> Iterator[CheckResult]:
    """Whether the settings can be read, and any that have no effect."""
    count, path = len(core.saved_settings()), str(core.settings_path())
    yield ok(f"{counted(count, 'setting')} in {home_relative(path)}.", path=path)
    yield from (note(f"{doubt}.", "correct or remove it") for doubt in settings.warnings())


def teams() -> Iterator[CheckResult]:
    """Whether the record of each team can be read."""
    damaged = memberships.unreadable()
    for path in damaged:
        text = f"{home_relative(str(path))} cannot be read, so that team's threads are neither synced nor taken back."
        yield fault(text, memberships.JOIN_AGAIN, path=str(path))
    if not damaged:
        yield ok(f"{counted(len(memberships.teams()), 'team')} joined.")


def locks() -> Iterator[CheckResult]:
    """Which process holds each lock that is held."""
    holders = {path.name: core.lock_holder(path.name) for path in sorted(core.data_dir().glob("locks/*"))}
    held = {name: process for name, process in holders.items() if process is not None}
    for name, process in held.items():
        fix = "wait for it, or end it if it hangs; that loses nothing"
        yield note(f"Process {process or '(unknown)'} holds the {name} lock.", fix, lock=name, process=process)
    if not held:
        yield ok("No lock is held.")
