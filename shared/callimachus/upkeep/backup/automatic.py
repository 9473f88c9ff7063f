"""The backups that the background pass makes by itself: one a week, of which the last two are kept.

Unlike the backups that the user makes, these are ours to change, so forgetting reaches them.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.store import backup_log, folders, journal, worker_flags
from callimachus.store.archive import Stored
from callimachus.store.backup_log import AutomaticBackup
from callimachus.upkeep.backup import copies, layout, zip_file
from callimachus.upkeep.backup.copies import Loss

WEEK = 7 * core.DAY
_SPARE_BYTES = 500 << 20
"""A backup that nobody asked for must not be what fills the disk."""


def keep_up() -> None:
    """Erase what was forgotten from the backups, and make a new one if it is due and nothing is in the way."""
    erase_forgotten()
    if not core.setting("backup.auto") or not is_due() or not _has_anything_to_keep() or obstacle():
        return
    folder = backup_log.automatic_folder()
    with core.lock("index", float("inf")):
        backup_log.note_automatic_folder(core.private_dir(folder))
        core.remove_drafts(folder, backup_log.automatic_name("*"))
        new = folder / backup_log.automatic_name(time.strftime(backup_log.TIME_IN_NAME, time.gmtime(core.now() / 1000)))
        zip_file.write(new, zip_file.read_all(zip_file.durable_paths()))
        _remove_older_than(new)


def is_due() -> bool:
    """Whether the folder has no backup of the last week. One from far in the future shows only a wrong clock."""
    folder = backup_log.automatic_folder()
    own = (each for each in backup_log.automatic_backups() if each.is_own and each.path.parent == folder)
    return not any(-core.DAY < core.now() - each.at < WEEK for each in own)


def _has_anything_to_keep() -> bool:
    names = layout.names_in(core.data_dir())
    return any(layout.store_of(name) != "ledger" and layout.subject_of(name) != journal.BACKUPS.name for name in names)


def obstacle() -> core.Failure | None:
    """What keeps a backup from being made now, if anything does."""
    folder = backup_log.automatic_folder()
    elsewhere = "or choose another folder with `callimachus config set backup.folder`"
    if folder in backup_log.absent_folders():  # Making it again could fill the disk beneath an empty mount point.
        return core.Failure(f"{folder} is not there", f"connect its disk, create it again, {elsewhere}")
    try:
        zip_file.need_room_for(zip_file.durable_paths(), folder, f"free some space, {elsewhere}", spare=_SPARE_BYTES)
    except core.Failure as failure:
        return failure
    if not folders.can_write(folder):
        return core.Failure(f"{folder} cannot be written", f"make it a writable folder, {elsewhere}")
    return None


def _remove_older_than(new: Path) -> None:
    """Keep the new backup, the sound one before it, and each that holds something that the new one lacks."""
    older = [each for each in backup_log.automatic_backups() if each.is_own and each.path != new]
    older.sort(key=lambda each: (each.at <= core.now(), each.at), reverse=True)
    sound, damaged, needed = [], [], []
    with zip_file.verified(new) as newest:
        held = copies.in_backup(newest.bundle)
        for path in (each.path for each in older):
            try:
                with zip_file.verified(path) as old:
                    if any(copies.loss(copies.in_backup(old.bundle), held)):
                        needed.append(path)
                sound.append(path)
            except zip_file.Damaged:
                damaged.append(path)
            except (core.Failure, OSError):
                continue  # It is of a later version, or cannot be read just now.
    unwanted = [path for path in sound[1:] if path not in needed]
    if sound and not needed:  # Otherwise something may yet have to be rescued from a damaged one.
        unwanted += damaged
    for path in unwanted:
        path.unlink(missing_ok=True)


def erase_forgotten() -> list[str]:
    """Rewrite each automatic backup without what has been forgotten, and name those that could not be rewritten.

    They are tried again at each background pass. A backup is rewritten rather than made anew, since it may hold what
    the archive has lost.
    """
    if not core.journal_stamp(journal.TOMBSTONES):
        return []
    own = [each.path for each in backup_log.automatic_backups() if each.is_own]
    waiting = [path for path in own if not _is_settled(path)]
    if not waiting:
        return []
    refresh()
    unreached = []
    with core.lock("index", float("inf")):
        for path in waiting:
            applied = core.journal_stamp(journal.TOMBSTONES)
            try:
                _erase_from(path)
                _marker(path).write_text(f"{applied} {core.stamp(path)}")
            except (core.Failure, OSError):
                unreached.append(str(path))
    return unreached


def _marker(path: Path) -> Path:
    return worker_flags.flag(f"erased-{core.digest(str(path))}")


def _is_settled(path: Path) -> bool:
    """Whether the present tombstones have been applied to a backup as it now is."""
    with suppress(OSError):
        return _marker(path).read_bytes() == f"{core.journal_stamp(journal.TOMBSTONES)} {core.stamp(path)}".encode()
    return False


def _erase_from(path: Path) -> None:
    live = copies.in_data_folder()
    core.remove_drafts(path.parent, backup_log.automatic_name("*"))
    with zip_file.verified(path) as old:
        held = copies.in_backup(old.bundle)
        changes = copies.erasures(held, live)
        if not changes:
            return
        try:
            layout.need_room(path.parent, path.stat().st_size, "free some space")
        except core.Failure:
            if any(copies.loss(held.changed(changes), live)):
                raise
        else:
            zip_file.rewrite(path, old, changes)
            return
    path.unlink()  # There is no room to rewrite it, and the archive has all that would have stayed in it.


def losses() -> Iterator[tuple[AutomaticBackup, Loss | None]]:
    """Each automatic backup, newest first, with what it holds that is neither here nor forgotten. None if damaged."""
    live = copies.in_data_folder()
    found = backup_log.automatic_backups()
    first_own = min((each.at for each in found if each.is_own), default=float("inf"))
    for each in reversed(found):
        if not each.is_own and each.at >= first_own:
            continue  # Another machine is writing to the same folder.
        try:
            with zip_file.verified(each.path) as opened:
                held = copies.in_backup(opened.bundle)
                loss = copies.loss(held.changed(copies.erasures(held, live)), live)
        except zip_file.Damaged:
            yield each, None
        else:
            yield each, loss


def threads_only_here() -> dict[str, Stored]:
    """The threads that this machine's automatic backups hold and the archive has lost, by id."""
    live = copies.in_data_folder()
    found: dict[str, Stored] = {}
    for each in reversed(backup_log.automatic_backups()):
        # One that cannot be read is named when forgetting fails to rewrite it.
        with suppress(core.Failure, OSError):
            if each.is_own:
                with zip_file.verified(each.path) as opened:
                    held = copies.in_backup(opened.bundle)
                    found |= {id: held.load(id) for id in held.threads.keys() - live.threads.keys() - found.keys()}
    return {id: stored for id, stored in found.items() if {"id", "source"} <= stored.header.keys()}
