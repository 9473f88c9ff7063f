"""Forget what the user names: a fact, a thread, a project or a stretch of time.

`plan` works out what would go and where copies of it would stay. `carry_out` then erases it.
"""

from __future__ import annotations

from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.indexing.sweep import Sweep
from callimachus.memory import scope
from callimachus.memory.editor import Editor, editing
from callimachus.memory.model import Fact
from callimachus.store import backup_log, journal, occupants
from callimachus.store.index import Db
from callimachus.threads import listing, snapshots
from callimachus.upkeep.backup import automatic
from callimachus.upkeep.forget import fact as fact_erasure
from callimachus.upkeep.forget import project as project_erasure
from callimachus.upkeep.forget import threads as thread_erasure
from callimachus.upkeep.forget.excluded import ExcludedThreads
from callimachus.upkeep.team import sharing
from callimachus.upkeep.wiki import copies as wiki_copies


class ForgetRequest(NamedTuple):
    """What to forget. Each field that is given narrows it."""

    id: str | None = None
    """The id of a thread or a fact, or the start of one."""
    project: str | None = None
    """A project's folder, name or remote."""
    since: int | None = None
    until: int | None = None

    def check(self) -> None:
        """Refuse a request that names nothing, and so would match everything, or whose dates are swapped."""
        if all(value is None for value in self):
            raise core.BadUsage("nothing is named", "say what to forget: an ID, --project, or --since and --until")
        if self.since and self.until and self.since > self.until:
            raise core.BadUsage("--since is later than --until", "swap them")


class Copies(NamedTuple):
    """The places that still hold the text afterwards, because they are not ours to change."""

    originals: list[str]
    """Such as the agents' own files, and repositories."""
    pages: list[str]
    """Exports and wiki pages."""
    backups: list[str]
    """Backups, sync targets and teams."""

    def listed(self) -> list[str]:
        """All of them in one list."""
        return self.originals + self.pages + self.backups


class FactPlan(NamedTuple):
    fact: Fact
    home: scope.Scope
    """The project in which the fact was looked up."""
    copies: Copies


class ErasedFact(TypedDict):
    """A fact that goes with a project, or with the thread from which it was distilled."""

    id: str
    kind: str
    text: str


class ThreadsPlan(NamedTuple):
    erasing: thread_erasure.ErasurePlan
    copies: Copies
    facts: list[ErasedFact]
    purpose: str | None
    snapshots: list[str]
    """The ids of the snapshots that go with their threads."""
    is_by_time_alone: bool
    """Whether no thread or project is named, so that the range is also offered to other machines for theirs."""
    only_in_backups: list[str]
    """The ids of those threads that only an automatic backup still has."""
    repository: str | None
    """The folder of a project that goes whole."""

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to erase."""
        return not (self.erasing.erasures or self.facts or self.purpose)


class ForgetOutcome(NamedTuple):
    copies: Copies
    wiki_problem: str | None
    """Why the kept wiki could not be brought up to date. Its folder is then among the copies."""


def plan(db: Db, request: ForgetRequest, folder: str) -> FactPlan | ThreadsPlan:
    """Work out what a request would erase, and change nothing.

    A fact is looked up in the request's project, or else in the one that holds `folder`.
    """
    request.check()
    excluded = ExcludedThreads(db)
    project = None if request.project is None else project_erasure.find(db, request.project, folder, excluded)
    home = project.home if project else scope.at(folder)
    if request.id and (of_fact := _plan_for_fact(db, request.id, home)):
        if excluded.matching(request.id):
            raise _fits_both(request.id)
        _check_dates(of_fact.fact, request)
        return of_fact
    return _plan_for_threads(db, request, project, excluded)


def carry_out(planned: FactPlan | ThreadsPlan) -> ForgetOutcome:
    """Erase what was planned from every store of ours, and bring the kept wiki up to date."""
    if isinstance(planned, FactPlan):
        with editing(planned.home) as editor:
            fact_erasure.forget(editor, planned.fact)
    else:
        thread_erasure.carry_out(planned.erasing)
    copies = planned.copies._replace(backups=[*planned.copies.backups, *automatic.erase_forgotten()])
    if isinstance(planned, ThreadsPlan):
        copies.backups.extend(sharing.take_back_forgotten({erasure["id"] for erasure in planned.erasing.erasures}))
    if isinstance(planned, ThreadsPlan) and planned.repository:
        occupants.forget(planned.repository)
    if problem := wiki_copies.update_kept():
        copies = copies._replace(pages=[*copies.pages, core.setting("wiki.folder")])
    return ForgetOutcome(copies, problem)


def _plan_for_fact(db: Db, id: str, home: scope.Scope) -> FactPlan | None:
    """None if the id is no fact's."""
    editor = Editor(home)
    if not editor.matching(id):
        return None
    if listing.matching(db, id):
        raise _fits_both(id)
    fact = editor.find(id)
    copies = Copies(
        fact_erasure.copies(editor, fact), wiki_copies.of_fact(fact["id"], fact["text"]), backup_log.copies()
    )
    return FactPlan(fact, home, copies)


def _fits_both(id: str) -> core.Failure:
    return core.Failure(f"{id!r} fits both a thread and a fact", "give more of the id")


def _check_dates(fact: Fact, request: ForgetRequest) -> None:
    at = core.to_millis(fact["at"])
    if at and not (request.since or at) <= at <= (request.until or at):
        raise core.Failure(f"fact {fact['id'][:8]} is not from that time", "leave out --since and --until")


def _thread_id(db: Db, text: str, excluded: ExcludedThreads) -> str:
    """The id of the one thread that a text names. An excluded thread counts if no other fits, or if it fits whole."""
    found = excluded.matching(text)
    fits_whole = any(text in (id, excluded.headers[id].get("native_id")) for id in found)
    shown = listing.matching(db, text)
    if not found or any(not fits_whole or text in (thread.id, thread.native_id) for thread in shown):
        return listing.id_of(db, listing.find(db, text))
    if len(found) > 1:
        raise core.Failure(f"{text!r} fits {len(found)} threads ({', '.join(found[:4])})", "give more of the id")
    return found[0]


def _plan_for_threads(
    db: Db, request: ForgetRequest, project: project_erasure.ProjectToForget | None, excluded: ExcludedThreads
) -> ThreadsPlan:
    thread = None if request.id is None else _thread_id(db, request.id, excluded)
    selection = thread_erasure.Selection(thread, project.key if project else None, request.since, request.until)
    erasing = thread_erasure.plan(db, selection, excluded)
    facts, purpose = _distilled_facts(erasing.tombstones), None
    repository = None
    if project and thread is None and selection.dates is None:
        repository = project.home.root
        memory = project_erasure.memory_of(project.home)
        erasing.tombstones.extend(memory.tombstones)
        facts |= {fact["id"]: ErasedFact(id=fact["id"], kind=fact["kind"], text=fact["text"]) for fact in memory.facts}
        purpose = memory.purpose

    ids = [erasure["id"] for erasure in erasing.erasures]
    pages = wiki_copies.of_threads(ids, {id: fact["text"] for id, fact in facts.items()})
    copies = Copies(erasing.copies, pages, backup_log.copies() if ids or facts or purpose else [])
    copies.backups.extend(sharing.copies(set(ids)))
    whole = {tombstone["thread"] for tombstone in erasing.tombstones if tombstone.get("whole")}
    saved = [snapshot["id"] for snapshot in snapshots.records() if snapshot["thread"] in whole]
    lost = [id for id in ids if id in excluded.only_in_backups]
    return ThreadsPlan(
        erasing, copies, list(facts.values()), purpose, saved, selection.is_by_time_alone, lost, repository
    )


def _distilled_facts(tombstones: list[core.Json]) -> dict[str, ErasedFact]:
    """The facts that a model drew from the threads that these tombstones are about, by id."""
    after_every_record = "9999"  # They are not dated until they are written, and then they are the latest.
    sweep = Sweep([{**tombstone, "at": after_every_record} for tombstone in tombstones])
    return {
        event["id"]: {"id": event["id"], "kind": event["kind"], "text": event["text"]}
        for event in core.read_journal(journal.FACTS)
        if {"id", "kind", "text"} <= event.keys() and sweep.erases(journal.FACTS, event)
    }
