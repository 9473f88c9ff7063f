"""Read everything, and hold the archive and the cache against each other."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from callimachus import core
from callimachus.hosts.doctor.findings import REBUILD, NothingIndexed, Result, fault, looking_at, note, ok, opened_index
from callimachus.indexing.store import sizes_text
from callimachus.store import archive, index, tombstones, vectors
from callimachus.store.index import Db
from callimachus.text.human import counted, home_relative
from callimachus.threads import projects
from callimachus.upkeep.backup.merge import whole_lines

_DAMAGED, _DIFFERENT, _LOST, _BEHIND = "damaged", "different", "lost", "behind"
_RESTORE = "`callimachus restore` brings back what its agent no longer has"
_VERDICTS = {
    _DAMAGED: (fault, "a damaged archive file", f"{REBUILD}; {_RESTORE}"),
    _LOST: (fault, "lost an archive file or its end", f"{REBUILD}; {_RESTORE}"),
    _DIFFERENT: (fault, "other messages in the cache than in the archive", REBUILD),
    _BEHIND: (note, "archived messages that are not in the cache yet", REBUILD),
}


def databases() -> Iterator[Result]:
    paths = [path for path in (*sorted(index.folder().glob("*.db")), vectors.path()) if path.exists()]
    for path in paths:
        sound = False
        with suppress(*core.DAMAGE, UnicodeError), looking_at(path) as db:
            sound = db.execute("PRAGMA integrity_check(1)").get == "ok"
        fix = f"delete {home_relative(str(path))}, which is rebuilt" + "; run `callimachus embed`" * (
            path == vectors.path()
        )
        yield ok(f"{path.name} is sound.") if sound else fault(f"{path.name} is damaged.", fix)


def threads() -> Iterator[Result]:
    verdicts: dict[str, list[str]] = defaultdict(list)
    ids = set(archive.all_sizes())
    try:
        with opened_index() as db:
            ids |= set(index.column(db, "SELECT id FROM threads"))
            for id in sorted(ids):
                verdicts[_verdict(db, id)].append(id)
    except NothingIndexed:
        verdicts[_DAMAGED] = [id for id in sorted(ids) if archive.load(id).damaged]
    for verdict, (report, what, fix) in _VERDICTS.items():
        if found := verdicts[verdict]:
            some = ", ".join(id[:8] for id in found[:5]) + ", …" * (len(found) > 5)
            has = "has" if len(found) == 1 else "have"
            yield report(f"{counted(len(found), 'thread')} {has} {what}: {some}.", fix, threads=found)
    if sound := verdicts[""]:
        yield ok(f"The archive and the cache agree on {counted(len(sound), 'thread')}.", verified=len(sound))


def _verdict(db: Db, id: str) -> str:
    stored = archive.load(id)
    number, indexed = db.execute("SELECT no, archived FROM threads WHERE id = ?", (id,)).get or (None, None)
    if stored.damaged:
        return _DAMAGED
    if number is None:
        hidden = (
            not stored.messages or projects.is_excluded(stored.header) or tombstones.current().covers(stored.header)
        )
        return "" if hidden else _BEHIND
    if indexed != sizes_text(stored.sizes):
        before = json.loads(indexed or "{}")
        return _LOST if any(stored.sizes.get(machine, 0) < size for machine, size in before.items()) else _BEHIND
    source = stored.header.get("source", "")
    expected = {
        (index.message_key(source, id, message.get("about") or message["id"]), *stored.places[message["id"]])
        for message in stored.messages.values()
    }
    held = "SELECT key, machine, frame, line FROM messages WHERE id BETWEEN ? AND ?"
    return "" if set(index.rows(db, held, *index.message_range(number))) == expected else _DIFFERENT


def journal() -> Iterator[Result]:
    contents = [path.read_bytes() for path in core.data_dir().glob("journal/*/*.jsonl")]
    whole = sum(len(whole_lines(data)) for data in contents)
    torn = sum(bool(line.strip()) for data in contents for line in data.splitlines()) - whole
    text = f"The journal has {counted(whole, 'record')}"
    fix = "nothing is needed after a crash; otherwise `callimachus restore` merges a backup in"
    yield note(f"{text}, and {counted(torn, 'torn line')}.", fix, torn=torn) if torn else ok(f"{text}.", records=whole)
