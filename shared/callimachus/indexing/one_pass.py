"""One indexing pass. It commits as it goes, so one that is cut short is taken up where it stopped."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from callimachus import core, sources
from callimachus.indexing import ingest, pool, settle, store, sweep
from callimachus.indexing.ingest import Change, Job, Outcome
from callimachus.indexing.report import Found, Progress, Report
from callimachus.insight.errors import recurring
from callimachus.sources.contract import PART, Item
from callimachus.sources.transcript import Reading
from callimachus.store import archive, index, tombstones, vectors
from callimachus.store.index import Db
from callimachus.threads import projects, snapshots

_COMMIT_EVERY = 1.0
_UNUSED_CACHE_LIFE = 30 * 86_400


class Pass:
    def __init__(self, db: Db, report: Report, progress: Progress | None) -> None:
        self.db = db
        self.report = report
        self.progress = progress
        self.generation = ""
        self.complete = True
        self.ran_commands = False
        self.split: list[Job] = []
        self.reloaded: set[str] = set()
        self.unflushed: list[Path] = []

    def run(self, found: Found, inputs: dict[str, str]) -> None:
        db = self.db
        core.machine()  # Settled before any worker asks.
        stale = {key for key, value in inputs.items() if index.get_meta(db, key) != value}
        store.begin(db)
        index.set_meta(db, "items", None)
        if "excluded" in stale and index.get_meta(db, "excluded") is not None:
            db.execute("DELETE FROM items; UPDATE threads SET archived = NULL; DELETE FROM meta WHERE key = 'archive'")
            stale.add("archive")
        index.set_meta(db, "excluded", inputs["excluded"])

        threads = self._out_of_step() if "archive" in stale else set()
        if "tombstones" in stale and any(map(self._is_indexed, threads & tombstones.current().threads)):
            index.set_meta(db, "scrub", 1)  # A pass that was cut short may have erased them from the archive alone.
        if self._lost_files(threads):
            db.execute("DELETE FROM items")
        self._do(self._changed_items(found))
        for job in self.split:
            self._note(Outcome(job, [], Reading(), retry=not self.complete))
        if "tombstones" in stale and inputs["tombstones"]:
            sweep.run()
            snapshots.erase(tombstones.current())
            threads |= {id for id in tombstones.current().threads if archive.sizes_of(id) or self._is_indexed(id)}
            threads |= tombstones.current().reached(db)
            threads |= archive.all_sizes().keys() - index.column(db, "SELECT id FROM threads")  # Excluded ones.
        self._do([Job(thread=id) for id in sorted(threads - self.reloaded)])
        self._drop_unmirrored(found)
        while again := settle.settle(db):
            self._do([Job(thread=id) for id in again])
        if regrouped := index.get_meta(db, "links") != inputs["links"]:
            projects.derive(db)
        if regrouped or self.ran_commands or "tombstones" in stale:
            recurring.write_playbooks(db)

        inputs["archive"] = self.generation or inputs["archive"]
        for key, value in inputs.items():
            index.set_meta(db, key, value if self.complete or key != "items" else None)
        index.set_meta(db, "indexed_at", core.now())
        self._commit()
        scrubbing = bool(index.get_meta(db, "scrub"))
        _remove_other_caches(everything=scrubbing)
        if scrubbing:
            sweep.discard_caches()
        if scrubbing and store.scrub(db):
            index.set_meta(db, "scrub", 0)

    def _changed_items(self, found: Found) -> list[Job]:
        """Newest first, so that a pass cut short has done what matters most."""
        db = self.db
        stamps = {(source, key): stamp for source, key, stamp in db.execute("SELECT source, path, stamp FROM items")}
        items, untouched = {}, set()
        for (source, key), item in found.items():
            if stamps.get((source, key)) == item.stamp:
                untouched.add((source, key))
            elif not item.splits:
                items[source, key] = item
            elif (parts := self._split(source, item)) is None:
                untouched.add((source, key))
            else:
                items |= {(source, part.key): part for part in parts}
        listed = items.keys() | found.keys()
        gone = [(s, key) for s, key in stamps.keys() - listed if (s, key.partition(PART)[0]) not in untouched]
        db.executemany("DELETE FROM items WHERE source = ? AND path = ?", gone)
        jobs = []
        for (source, key), item in items.items():
            if stamps.get((source, key)) != item.stamp:
                cursor = db.execute("SELECT cursor FROM items WHERE source = ? AND path = ?", (source, key)).get
                jobs.append(Job(source, item, json.loads(cursor) if cursor else None))
        return sorted(jobs, key=lambda job: _changed_at(job.item), reverse=True)

    def _split(self, source: str, item: Item) -> list[Item] | None:
        """The item is noted as read only once all of its parts are."""
        try:
            parts = list(sources.SOURCES[source].reader.split(item))
        except Exception as error:
            self._apply(ingest.failed(Job(source, item), error))
            return None
        self.split.append(Job(source, item))
        return parts

    def _drop_unmirrored(self, found: Found) -> None:
        """A mirrored thread goes with its file, unless the whole folder is away, as an unplugged disk is."""
        for source in (source for source in sources.enabled() if source.mirrors):
            if any(problem["source"] == source.name for problem in self.report["problems"]):
                continue
            away = [
                core.normal_path(root) for root in source.roots() if not os.path.isdir(root) or not os.listdir(root)
            ]
            for id, path in index.rows(self.db, "SELECT id, native_id FROM threads WHERE source = ?", source.name):
                sizes = archive.sizes_of(id)
                if (source.name, path) in found or core.machine() not in sizes:
                    continue
                if not projects.enclosing(core.normal_path(path), away):
                    removal = Change(id, sizes)
                    removal.rewrite = True
                    self.write([removal])

    def _out_of_step(self) -> set[str]:
        """Threads whose archive files are not the ones that were indexed."""
        held = {id: store.sizes_text(sizes) for id, sizes in archive.all_sizes().items()}
        indexed = dict(index.rows(self.db, "SELECT id, archived FROM threads"))
        return {id for id in held.keys() | indexed.keys() if id not in held or held[id] != indexed.get(id)}

    def _lost_files(self, threads: set[str]) -> bool:
        """Whether an archive file has shrunk or gone, so that a source may hold what it no longer does."""
        indexed = "SELECT id, archived FROM threads WHERE archived NOTNULL AND id IN (SELECT value FROM json_each(?))"
        return any(
            archive.sizes_of(id).get(machine, 0) < size
            for id, sizes in index.rows(self.db, indexed, index.as_list(threads))
            for machine, size in json.loads(sizes).items()
        )

    def _is_indexed(self, thread: str) -> bool:
        return bool(index.rows(self.db, "SELECT 1 FROM threads WHERE id = ?", thread))

    def _do(self, jobs: list[Job]) -> None:
        total, done, committed = sum(map(pool.weight, jobs)), 0, time.monotonic()
        for outcome in pool.outcomes(jobs):
            self._apply(outcome)
            done += pool.weight(outcome.job)
            if self.progress:
                self.progress(done, total)
            if time.monotonic() - committed > _COMMIT_EVERY:
                self._commit()
                store.begin(self.db)
                committed = time.monotonic()

    def _commit(self) -> None:
        """The archive reaches the disk first, or after a power cut the cache could claim what was lost."""
        while self.unflushed:
            core.flush_file(self.unflushed.pop())
        store.commit(self.db)

    def _apply(self, outcome: Outcome) -> None:
        if not all(store.still_holds(self.db, change) for change in outcome.changes):
            outcome = ingest.run(outcome.job._replace(cursor=None))
        self.write(outcome.changes)
        if item := outcome.job.item:
            self.report["items_read"] += 1
            self.db.executemany(
                "UPDATE threads SET item = ? WHERE id = ?", ((item.key, c.thread) for c in outcome.changes)
            )
        self._note(outcome)

    def _note(self, outcome: Outcome) -> None:
        job, reading = outcome.job, outcome.reading
        if job.item is None:
            return
        self.complete = self.complete and not outcome.retry
        known = self.db.execute(
            "SELECT problem FROM items WHERE source = ? AND path = ?", (job.source, job.item.key)
        ).get
        if reading.problem and reading.problem != known:
            self.report["problems"].append({"source": job.source, "path": job.item.key, "problem": reading.problem})
        self.db.execute(
            "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                job.source,
                job.item.key,
                None if outcome.retry else job.item.stamp,
                json.dumps(reading.cursor) if reading.cursor else None,
                reading.records,
                reading.malformed,
                json.dumps(reading.unknown) if reading.unknown else None,
                reading.problem or None,
                _changed_at(job.item),
            ),
        )

    def write(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if (change.frames or change.rewrite) and not self.generation:
                self.generation = archive.renew_generation()
            if change.erases:
                vectors.drop_threads([change.thread])
            path = store.write_archive(change, flush=False)
            self.unflushed += [path] * bool(change.frames)
            store.write_cache(self.db, change)
            if change.has_gaps:
                origins = index.as_list(change.header.get("origins", ()))
                self.db.execute(
                    "UPDATE items SET cursor = NULL WHERE path IN (SELECT value FROM json_each(?))", (origins,)
                )
            self.ran_commands |= any(kind in ("error", "ran") for row in change.rows for kind, _ in row[2])
            if change.whole:
                self.reloaded.add(change.thread)
            self.report["threads_changed"] += bool(change.rows)
            self.report["messages_indexed"] += sum(row[0][2] <= index.TOOL for row in change.rows)
            for damaged in change.damaged:
                problem = "was damaged; what could be read was kept, and its source read again if there is one"
                self.report["problems"].append({"source": None, "path": damaged, "problem": problem})


def _changed_at(item: Item | None) -> float:
    try:
        return os.stat(item.path).st_mtime if item else 0
    except OSError:
        return 0


def _remove_other_caches(*, everything: bool) -> None:
    """Another version's cache goes once it has lain unused, or at once if it may hold erased text."""
    for folder in core.cache_dir().glob("v[0-9]*"):
        if folder != index.folder():
            used = max((path.stat().st_mtime for path in folder.iterdir()), default=0)
            if everything or time.time() - used > _UNUSED_CACHE_LIFE:
                shutil.rmtree(folder, ignore_errors=True)
