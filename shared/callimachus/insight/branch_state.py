"""Where the work on a branch stands: its last conversation, and those that led up to it."""

from itertools import islice
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight import outcomes
from callimachus.insight.outcomes import ToldThread
from callimachus.search import stemmer
from callimachus.store import thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import branches, projects

RECENT_DAYS = 14
"""Counted back from the project's last conversation, so that coming back from a holiday changes nothing."""
_EARLIER = 3
_MOST_READ = 8
_MOST_THREADS = 2000


class BranchState(TypedDict):
    branch: str | None
    """None for work outside git, or on no branch."""
    conversations: int
    updated_at: str
    pull_request: str | None
    threads: list[ToldThread]
    """The last conversations that have something to tell, newest first."""


class ProjectWork:
    """The user's own conversations in a project, by branch."""

    def __init__(self, db: Db, project: str, without: str | None = None) -> None:
        self._db = db
        condition = "project = ? AND NOT subagent AND id IS NOT ?"
        self._threads = thread_rows.own(db, condition, project, without, limit=_MOST_THREADS)
        self._since = self._threads[0].updated_at - RECENT_DAYS * core.DAY if self._threads else 0

    def on(self, branch: str | None) -> list[ThreadRow]:
        """The conversations that bear on a branch, newest first.

        A branch for one task has all of its own, however old. A shared one such as `main` has its recent ones, and
        those of agents that note no branch. On no branch, all recent ones count.
        """
        if branches.is_for_one_task(branch):
            return [thread for thread in self._threads if thread.branch == branch]
        recent = [thread for thread in self._threads if thread.updated_at >= self._since]
        return [thread for thread in recent if not branch or thread.branch in (branch, None)]

    def state_of(self, branch: str | None, most: int = 1 + _EARLIER) -> BranchState | None:
        """The state of a branch, with at most `most` conversations. None if none has anything to tell."""
        return self._state(branch, self.on(branch), most)

    def recent_branches(self) -> list[str | None]:
        """The branches with a recent conversation, most recently active first."""
        return list(dict.fromkeys(thread.branch for thread in self._threads if thread.updated_at >= self._since))

    def all_states(self, limit: int) -> list[BranchState]:
        """The state of each branch, most recently active first, with its last conversation alone."""
        by_branch: dict[str | None, list[ThreadRow]] = {}
        for thread in self._threads:
            by_branch.setdefault(thread.branch, []).append(thread)
        states: list[BranchState] = []
        for branch, threads in by_branch.items():
            if len(states) < limit and (state := self._state(branch, threads, 1)):
                states.append(state)
        return states

    def _state(self, branch: str | None, threads: list[ThreadRow], most: int) -> BranchState | None:
        told = self._worth_telling(threads, most)
        if not told:
            return None
        return {
            "branch": branch,
            "conversations": len(threads),
            "updated_at": core.iso(threads[0].updated_at),
            "pull_request": self._pull_request(threads) if branches.is_for_one_task(branch) else None,
            "threads": told,
        }

    def _worth_telling(self, threads: list[ThreadRow], most: int) -> list[ToldThread]:
        """The last conversations that came to something. Failing any, the last one whose title names a subject.

        A program's one-off question to an agent, such as for a summary, counts only where there is nothing else.
        """
        by_people = (thread for thread in threads if not (thread.scripted and thread.size <= 2))
        read: list[ToldThread] = []
        told: list[ToldThread] = []
        for thread in list(islice(by_people, _MOST_READ)) or threads[:_MOST_READ]:
            read.append(outcomes.told(self._db, thread))
            if outcomes.says_something(read[-1]["outcome"]):
                told.append(read[-1])
            if len(told) == most:
                break
        return told or [each for each in read if stemmer.own_terms(stemmer.terms_in(each["outcome"]["asked"]))][:1]

    def _pull_request(self, threads: list[ThreadRow]) -> str | None:
        for thread in threads:
            if made := traces.values(self._db, thread.number, traces.PULL_REQUEST):
                return made[-1]
        return None


class WorkInProgress(NamedTuple):
    states: list[BranchState]
    notice: str | None


def report(db: Db, folder: str, project: str | None, branch: str | None, *, every: bool, limit: int) -> WorkInProgress:
    """The state of a branch, by default of the one checked out in `folder`, or with `every` of all of them.

    A project that is named and is not the folder's has no branch checked out, so all of its branches are given.
    """
    if every and branch:
        raise core.BadUsage("--all shows every branch", f"leave out either --all or {branch}")
    own = projects.key_at(db, folder)
    key = projects.find(db, project) if project is not None else own
    work = ProjectWork(db, key)
    if not work.recent_branches():
        return WorkInProgress(
            [], "You have had no conversations in this project yet. `callimachus projects` lists the others."
        )
    if every or (key != own and not branch):
        return WorkInProgress(work.all_states(limit), None)
    if not branch and (checkout := core.find_checkout(folder)):
        branch = checkout.branch
    if state := work.state_of(branch, min(limit, 1 + _EARLIER)):
        return WorkInProgress([state], None)
    where = f"on {branch}" if branch else "here"
    return WorkInProgress(
        [], f"No conversation {where} has anything to tell. `callimachus wip --all` shows every branch."
    )
