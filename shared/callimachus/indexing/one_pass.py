"""One indexing pass. It commits as it goes, so one that is cut short is taken up where it stopped."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from callimachus import core, sources
from callimachus.indexing import ingest, items, pool, settle, stalls, store, sweep
from callimachus.indexing.ingest import IndexJob, JobResult, ThreadChange
from callimachus.indexing.report import MARKS, FoundItems, IndexReport, Listing, Progress
from callimachus.insight.errors import recurring
from callimachus.sources.contract import PART, Item
from callimachus.sources.transcript import Reading
from callimachus.store import archive, index, journal, thread_rows, tombstones, traces, vectors
from callimachus.store.index import Db
from callimachus.threads import exclusion, grouping, projects, snapshots, vanished

_COMMIT_EVERY = 1.0
_UNUSED_CACHE_LIFE = 30 * 86_400
"""Both are in seconds."""
_PLAYBOOK_TRACES = (traces.ERROR, traces.RAN)


class Pass:
    """Brings the archive and the cache up to date once. The caller holds the index lock."""

    def __init__(self, db: Db, report: IndexReport, progress: Progress | None) -> None:
        self.db = db
        self.report = report
        self.progress = progress
        self.generation = ""
        """The archive's new generation, once this pass has written to it."""
        self.complete = True
        """False once an item has to be tried again."""
        self.ran_commands: set[str] = set()
        """The threads whose new messages may change their project's playbooks."""
        self.has_new_clues = False
        """Whether a thread of a vanished folder has gained or lost a clue from git to its repository."""
        self.changed_strays: set[str] = set()
        """The threads of vanished folders that have changed."""
        self.split_jobs: list[IndexJob] = []
        """Items, such as an agent's database, that are read in parts."""
        self.reloaded: set[str] = set()
        """The threads that this pass has indexed whole."""
        self.unflushed: list[Path] = []
        self.excluded: list[core.Header] = []
        """The headers of the threads that this pass has left out."""
        self.with_gaps: list[str] = []
        """The files of partly forgotten threads. Their cursors are dropped together, since each drop is a scan."""
        self.leftovers = store.Leftovers()
        self.handed_down: list[core.Json] = []
        """Tombstones that subagents take over from their parents, and that are not written yet."""
        self.wrote_tombstones = False
        self.stall_watch = stalls.StallWatch(db)

    def run(self, listing: Listing, inputs: dict[str, str]) -> None:
        """Index what has changed. `inputs` holds a stamp for each thing that the cache follows."""
        db = self.db
        core.machine()  # Settled before any worker asks.
        store.begin(db)
        changed = {key for key, value in inputs.items() if index.get_meta(db, key) != value}
        was_cut_short = index.get_meta(db, "items") is None
        if listing.is_partial and (was_cut_short or changed - {"items"}):
            self.complete = False  # Since the listing, something may have cast doubt on a file that it left out.
        index.set_meta(db, "items", None)  # Until the end, so that a pass cut short is not taken as current.
        if "excluded" in changed and index.get_meta(db, "excluded") is not None:
            self._distrust_everything()
            exclusion.drop_notes()
            changed.add("archive")
        index.set_meta(db, "excluded", inputs["excluded"])

        to_reload = self._out_of_step() if "archive" in changed else set()
        if "tombstones" in changed and any(map(self._is_indexed, to_reload & tombstones.current().threads)):
            index.set_meta(db, "scrub", 1)  # A pass that was cut short may have erased them from the archive alone.
        if self._lost_files(to_reload):
            items.remove_all(db)
        self._read_sources(listing)
        if "tombstones" in changed and inputs["tombstones"]:
            to_reload |= self._apply_tombstones()
        self._reload(sorted(to_reload - self.reloaded))
        self._forget_nested_subagents(inputs)
        exclusion.note_remotes(self.excluded)
        self._reload(exclusion.still_indexed(db))
        self._drop_unmirrored(listing.found)
        self._settle()

        regroup = index.get_meta(db, "links") != inputs["links"] or not projects.know_their_repositories(db)
        regroup = regroup or self.has_new_clues or "clones" in changed
        regroup = regroup or not grouping.join(db, self.changed_strays)
        if regroup:
            self._group()
        if regroup or was_cut_short or changed - {"items"}:
            recurring.write_playbooks(db)
        elif self.ran_commands:
            recurring.update_playbooks(db, self.ran_commands)
        self._note_inputs(inputs)
        self._note_marks(listing)
        self._commit()
        self._clean_up()

    def _settle(self) -> None:
        while regained := settle.settle(self.db):
            self._reload(regained)

    def _group(self) -> None:
        """Sort the threads into projects. A vanished folder that turns out to be an excluded project's is left out."""
        while exclusion.note_inferred(grouping.derive(self.db)):
            self._reload(exclusion.still_indexed(self.db))
            self._settle()

    def _distrust_everything(self) -> None:
        """Have every item and every archived thread looked at again."""
        items.remove_all(self.db)
        self.db.execute("UPDATE threads SET archived = NULL; DELETE FROM meta WHERE key = 'archive'")

    def _read_sources(self, listing: Listing) -> None:
        self._run_jobs(self._changed_items(listing))
        for job in self.split_jobs:
            self._note_item(JobResult(job, [], Reading(), retry=not self.complete))
        self.stall_watch.finish()

    def _reload(self, threads: list[str]) -> None:
        """Index threads again from the archive."""
        self._run_jobs([IndexJob(thread=id) for id in threads])

    def _forget_nested_subagents(self, inputs: dict[str, str]) -> None:
        """Follow a forgotten conversation down through its subagents, one level a round."""
        self._write_tombstones()
        while self.wrote_tombstones:
            self.wrote_tombstones = False
            inputs["tombstones"] = core.journal_stamp(journal.TOMBSTONES)
            self._reload(sorted(self._apply_tombstones()))
            self._write_tombstones()

    def _write_tombstones(self) -> None:
        if self.handed_down:
            core.write_journal(journal.TOMBSTONES, self.handed_down)
            self.handed_down = []
            self.wrote_tombstones = True

    def _apply_tombstones(self) -> set[str]:
        """Erase from the journal and the snapshots, and return the threads that may have something to erase too."""
        sweep.run()
        forgotten = tombstones.current()
        snapshots.erase(forgotten)
        named = {id for id in forgotten.threads if archive.sizes_of(id) or self._is_indexed(id)}
        excluded = archive.all_sizes().keys() - thread_rows.all_ids(self.db)  # The index cannot say what these hold.
        return named | forgotten.reached(self.db) | excluded

    def _note_inputs(self, inputs: dict[str, str]) -> None:
        for key, value in inputs.items():
            index.set_meta(self.db, key, value)
        if self.generation:
            index.set_meta(self.db, "archive", self.generation)
        if not self.complete:
            index.set_meta(self.db, "items", None)
        index.set_meta(self.db, "indexed_at", core.now())

    def _note_marks(self, listing: Listing) -> None:
        """A source with an item that no mark covers, such as an unreadable folder, is listed whole next time."""
        uncovered = {source for source, key in listing.found if not listing.is_marked(source, key)}
        marks = {source: marks.now for source, marks in listing.marks.items() if source not in uncovered}
        index.set_meta(self.db, MARKS, json.dumps(marks))

    def _clean_up(self) -> None:
        """Remove unused caches and, if text was erased, every trace of it in the rest."""
        erased = bool(index.get_meta(self.db, "scrub"))
        _remove_other_caches(everything=erased)
        if erased:
            sweep.discard_caches()
            if store.scrub(self.db):
                index.set_meta(self.db, "scrub", 0)

    def _changed_items(self, listing: Listing) -> list[IndexJob]:
        """A job for each new or changed item. The newest go first, so that a pass cut short has done what matters."""
        found, stamps = listing.found, items.stamps(self.db, listing)
        to_check: FoundItems = {}
        listed_anew = set()
        for source, key in [name for name, item in found.items() if stamps.get(name) != item.stamp]:
            item = found[source, key]
            if not item.splits:
                listed_anew.add((source, key))
                to_check[source, key] = item
            elif (parts := self._split(source, item)) is not None:
                listed_anew.add((source, key))
                to_check |= {(source, part.key): part for part in parts}
        gone = []
        for source, key in [name for name in stamps if name not in found and name not in to_check]:
            whole = (source, key.partition(PART)[0])
            if whole in listed_anew or whole not in found:  # The parts of an untouched item are still there.
                gone.append((source, key))
        items.remove(self.db, gone)
        jobs = [
            IndexJob(source, item, items.cursor(self.db, source, key))
            for (source, key), item in to_check.items()
            if stamps.get((source, key)) != item.stamp
        ]
        return sorted(jobs, key=lambda job: items.changed_at(job.item), reverse=True)

    def _split(self, source: str, item: Item) -> list[Item] | None:
        """An item's parts, or None if it cannot be read. It is noted as read only once all of its parts are."""
        try:
            parts = list(sources.SOURCES[source].reader.split(item))
        except Exception as error:
            self._apply(ingest.failed(IndexJob(source, item), error))
            return None
        self.split_jobs.append(IndexJob(source, item))
        return parts

    def _drop_unmirrored(self, found: FoundItems) -> None:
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
                    removal = ThreadChange(id, sizes)
                    removal.rewrite = True
                    self._write([removal])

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
        return thread_rows.with_id(self.db, thread) is not None

    def _run_jobs(self, jobs: list[IndexJob]) -> None:
        total = sum(map(pool.weight, jobs))
        done = 0
        committed = time.monotonic()
        for result in pool.results(jobs):
            self._apply(result)
            done += pool.weight(result.job)
            if self.progress:
                self.progress(done, total)
            if time.monotonic() - committed > _COMMIT_EVERY:
                self._commit()
                store.begin(self.db)
                committed = time.monotonic()

    def _commit(self) -> None:
        """The archive reaches the disk first, or after a power cut the cache could claim what was lost."""
        self._write_tombstones()
        if self.with_gaps:
            items.drop_cursors(self.db, self.with_gaps)
            self.with_gaps = []
        while self.unflushed:
            core.flush_file(self.unflushed.pop())
        store.commit(self.db)

    def _apply(self, result: JobResult) -> None:
        """Write what a job planned. If the files have changed since it was planned, it is planned again first."""
        if not all(store.still_holds(self.db, change) for change in result.changes):
            result = ingest.run(result.job._replace(cursor=None))
        self._write(result.changes)
        if item := result.job.item:
            self.report["items_read"] += 1
            self.db.executemany(
                "UPDATE threads SET item = ? WHERE id = ?", ((item.key, c.thread) for c in result.changes)
            )
        self._note_item(result)

    def _note_item(self, result: JobResult) -> None:
        """Note how far a job's item was read, and report its problem if that is new."""
        source, item, problem = result.job.source, result.job.item, result.reading.problem
        if item is None:
            return
        if result.retry:
            self.complete = False
        if problem and problem != items.problem(self.db, source, item.key):
            partial = result.reading.malformed > 0
            self.report["problems"].append({"source": source, "path": item.key, "problem": problem, "partial": partial})
        growth = self.stall_watch.note(source, item, result.reading, result.last_message)
        items.save(self.db, source, item, result.reading, growth, retry=result.retry)

    def _write(self, changes: Iterable[ThreadChange]) -> None:
        for change in changes:
            self.handed_down += change.tombstones
            if any(tombstone["whole"] for tombstone in change.tombstones):
                continue  # Until its tombstone is written, only its files lead to the subagents that it started.
            if (change.frames or change.rewrite) and not self.generation:
                self.generation = archive.renew_generation()
            if change.erases:
                vectors.drop_threads([change.thread])
            path = store.write_archive(change, self.leftovers, flush=False)
            if change.frames:
                self.unflushed.append(path)
            replaces = change.whole and self._is_indexed(change.thread)
            store.write_cache(self.db, change)
            if change.excluded:
                self.excluded.append(change.excluded)
            if change.has_gaps:
                self.with_gaps += change.header.get("origins", ())
            kinds = {kind for row in change.rows for kind, _ in row.traces}
            if kinds.intersection(_PLAYBOOK_TRACES):
                self.ran_commands.add(change.thread)
            if "root" not in change.header and (cwd := change.header.get("cwd")) and vanished.is_gone(cwd):
                self.changed_strays.add(change.thread)
                if replaces or kinds.intersection(vanished.GIT_CLUES):
                    self.has_new_clues = True
            if change.whole:
                self.reloaded.add(change.thread)
            self._add_to_report(change)

    def _add_to_report(self, change: ThreadChange) -> None:
        if change.rows:
            self.report["threads_changed"] += 1
        self.report["messages_indexed"] += sum(row.role <= index.TOOL for row in change.rows)
        for damaged in change.damaged:
            problem = "was damaged; what could be read was kept, and its source read again if there is one"
            self.report["problems"].append({"source": None, "path": damaged, "problem": problem})


def _remove_other_caches(*, everything: bool) -> None:
    """Another version's cache goes once it has lain unused, or at once if it may hold erased text."""
    for folder in core.cache_dir().glob("v[0-9]*"):
        if folder != index.folder():
            used = max((path.stat().st_mtime for path in folder.iterdir()), default=0)
            if everything or time.time() - used > _UNUSED_CACHE_LIFE:
                shutil.rmtree(folder, ignore_errors=True)
