"""Forget what the user names: a fact, a thread, a project or a stretch of time.

`plan` works out what would go and where copies of it would stay. `carry_out` then erases it.
"""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core
from callimachus.memory import record, scope
from callimachus.memory.model import Fact
from callimachus.store import backup_log
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.upkeep.forget import fact as fact_erasure
from callimachus.upkeep.forget import threads as thread_erasure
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
    """Backups and sync targets."""

    def listed(self) -> list[str]:
        """All of them in one list."""
        return self.originals + self.pages + self.backups


class FactPlan(NamedTuple):
    fact: Fact
    home: scope.Scope
    """The project in which the fact was looked up."""
    copies: Copies


class ThreadsPlan(NamedTuple):
    erasing: thread_erasure.ErasurePlan
    copies: Copies
    reaches_other_machines: bool
    """Whether a sync will also erase from threads that only other machines have, and that the plan cannot list."""


class ForgetOutcome(NamedTuple):
    copies: Copies
    wiki_problem: str | None
    """Why the kept wiki could not be brought up to date. Its folder is then among the copies."""


def plan(db: Db, request: ForgetRequest, folder: str) -> FactPlan | ThreadsPlan:
    """Work out what a request would erase, and change nothing.

    A fact is looked up in the request's project, or else in the one that holds `folder`.
    """
    request.check()
    if request.id and (of_fact := _plan_for_fact(db, request.id, scope.named(db, request.project, folder))):
        return of_fact
    return _plan_for_threads(db, request)


def carry_out(planned: FactPlan | ThreadsPlan) -> ForgetOutcome:
    """Erase what was planned from every store of ours, and bring the kept wiki up to date."""
    if isinstance(planned, FactPlan):
        with record.editing(planned.home) as editor:
            fact_erasure.forget(editor, planned.fact)
    else:
        thread_erasure.carry_out(planned.erasing)
    copies = planned.copies
    if problem := wiki_copies.update_kept():
        copies = copies._replace(pages=[*copies.pages, core.setting("wiki.folder")])
    return ForgetOutcome(copies, problem)


def _plan_for_fact(db: Db, id: str, home: scope.Scope) -> FactPlan | None:
    """None if the id is no fact's."""
    editor = record.Editor(home)
    if not editor.matching(id):
        return None
    if listing.matching(db, id):
        raise core.Failure(f"{id!r} fits both a thread and a fact", "give more of the id")
    fact = editor.find(id)
    copies = Copies(
        fact_erasure.copies(editor, fact), wiki_copies.of_fact(fact["id"], fact["text"]), backup_log.copies()
    )
    return FactPlan(fact, home, copies)


def _plan_for_threads(db: Db, request: ForgetRequest) -> ThreadsPlan:
    thread = None if request.id is None else listing.find(db, request.id)
    project = None if request.project is None else projects.find(db, request.project)
    erasing = thread_erasure.plan(db, thread, project, request.since, request.until)
    ids = [erasure["id"] for erasure in erasing.erasures]
    copies = Copies(erasing.copies, wiki_copies.of_threads(ids), backup_log.copies() if ids else [])
    is_by_time_alone = thread is None and project is None
    return ThreadsPlan(erasing, copies, is_by_time_alone and bool(core.setting("sync.target")))
