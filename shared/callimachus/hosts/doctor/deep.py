"""Read everything, and hold the archive and the cache against each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.hosts.doctor import queries
from callimachus.hosts.doctor.findings import REBUILD, CheckResult, fault, note, ok
from callimachus.hosts.doctor.safety import restore_command
from callimachus.store import archive, backup_log, index, thread_rows, tombstones, vectors
from callimachus.store.index import Db
from callimachus.text.human import counted, home_relative
from callimachus.threads import exclusion
from callimachus.upkeep.backup.merge import whole_lines

_IDS_SHOWN = 5


class _Mismatch(NamedTuple):
    """A way in which a thread's archive and its rows in the cache can disagree."""

    report: Callable[..., CheckResult]
    what: str
    fix: str


_REBUILD_OR_RESTORE = f"{REBUILD}; `callimachus restore` brings back what its agent no longer has"
_DAMAGED = _Mismatch(fault, "a damaged archive file", _REBUILD_OR_RESTORE)
_LOST = _Mismatch(fault, "lost an archive file or its end", _REBUILD_OR_RESTORE)
_DIFFERENT = _Mismatch(fault, "other messages in the cache than in the archive", REBUILD)
_BEHIND = _Mismatch(note, "archived messages that are not in the cache yet", REBUILD)


def databases() -> Iterator[CheckResult]:
    """Run SQLite's own check on each cache."""
    for path in (*sorted(index.folder().glob("*.db")), vectors.path()):
        if not path.exists():
            continue
        is_sound = False
        with suppress(*core.DAMAGE, UnicodeError), queries.read_only(path) as db:
            is_sound = queries.passes_integrity_check(db)
        fix = f"delete {home_relative(str(path))}, which is rebuilt"
        if path == vectors.path():
            fix += "; run `callimachus embed`"
        yield ok(f"{path.name} is sound.") if is_sound else fault(f"{path.name} is damaged.", fix)


def threads() -> Iterator[CheckResult]:
    """Hold every archived message against its row in the cache. With no index, only the archive is checked."""
    by_mismatch: dict[_Mismatch | None, list[str]] = defaultdict(list)
    ids = set(archive.all_sizes())
    try:
        with queries.opened_index() as db:
            for id in sorted(ids | thread_rows.all_ids(db)):
                by_mismatch[_mismatch(db, id)].append(id)
    except queries.NothingIndexed:
        by_mismatch[_DAMAGED] = [id for id in sorted(ids) if archive.load(id).damaged]
    for mismatch in (_DAMAGED, _LOST, _DIFFERENT, _BEHIND):
        if found := by_mismatch[mismatch]:
            some = ", ".join(id[:8] for id in found[:_IDS_SHOWN])
            if len(found) > _IDS_SHOWN:
                some += ", …"
            has = "has" if len(found) == 1 else "have"
            text = f"{counted(len(found), 'thread')} {has} {mismatch.what}: {some}."
            yield mismatch.report(text, _with_backup_named(mismatch.fix), threads=found)
    if sound := by_mismatch[None]:
        yield ok(f"The archive and the cache agree on {counted(len(sound), 'thread')}.", verified=len(sound))


def _with_backup_named(fix: str) -> str:
    """Complete a fix's `callimachus restore` with the newest backup that is at hand."""
    made = [(each.at, each.path) for each in backup_log.automatic_backups() if each.is_own]
    made += [(core.to_millis(record["at"]) or 0, Path(record["file"])) for record in backup_log.backups()]
    if not made:
        return fix
    _, newest = max(made)
    return fix.replace("callimachus restore", restore_command(newest))


def _mismatch(db: Db, id: str) -> _Mismatch | None:
    stored = archive.load(id)
    if stored.damaged:
        return _DAMAGED
    indexed = queries.indexed_archive(db, id)
    if indexed is None:
        header = stored.header
        is_left_out = not stored.messages or exclusion.is_excluded(header) or tombstones.current().covers(header)
        return None if is_left_out else _BEHIND
    if indexed.sizes != stored.sizes:
        has_shrunk = any(stored.sizes.get(machine, 0) < size for machine, size in indexed.sizes.items())
        return _LOST if has_shrunk else _BEHIND
    source = stored.header.get("source", "")
    expected = set()
    for message in stored.messages.values():
        key = index.message_key(source, id, message.get("about") or message["id"])
        expected.add(queries.MessagePlace(key, *stored.places[message["id"]]))
    return None if queries.message_places(db, indexed.number) == expected else _DIFFERENT


def journal() -> Iterator[CheckResult]:
    """Count the journal's whole records and its torn lines."""
    contents = [path.read_bytes() for path in core.data_dir().glob("journal/*/*.jsonl")]
    whole = sum(len(whole_lines(data)) for data in contents)
    torn = sum(1 for data in contents for line in data.splitlines() if line.strip()) - whole
    text = f"The journal has {counted(whole, 'record')}"
    fix = "nothing is needed after a crash; otherwise `callimachus restore` merges a backup in"
    if torn:
        yield note(f"{text}, and {counted(torn, 'torn line')}.", fix, torn=torn)
    else:
        yield ok(f"{text}.", records=whole)
