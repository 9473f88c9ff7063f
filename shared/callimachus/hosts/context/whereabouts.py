"""The part of a briefing that says where the work stands on the branch that the user is on."""

from callimachus import core
from callimachus.hosts.context import thread_notes
from callimachus.hosts.context.page import Page
from callimachus.insight.branch_state import BranchState, ProjectWork
from callimachus.insight.outcomes import ToldThread
from callimachus.memory import render, todos
from callimachus.memory.outdated import Outdated
from callimachus.memory.scope import Scope
from callimachus.store import distilled
from callimachus.store.index import Db
from callimachus.text.frame import one_line
from callimachus.threads import branches, projects

_LAST_SIZE = 1200
_EARLIER_SIZE = 520
_EARLIER_ON_A_SHARED_BRANCH = 2
"""On `main`, one conversation seldom leads to the next."""
_OTHER_BRANCHES = 2
_MOST_TODOS = 3


class Whereabouts:
    """Writes its sections in two steps, so that the facts can go between the last state and the rest."""

    def __init__(self, db: Db, scope: Scope, current: str | None, outdated: Outdated) -> None:
        self._db, self._branch, self._outdated = db, scope.branch, outdated
        self._project = projects.key_at(db, scope.folder)
        self._work = ProjectWork(db, self._project, without=current)
        self._is_for_one_task = branches.is_for_one_task(scope.branch)
        self._state = self._work.state_of(scope.branch)
        self._untold = list(self._state["threads"]) if self._state else []
        self.told: list[str] = []
        """The id of the conversation whose whole outcome is on the page."""

    def add_last_state(self, page: Page, most: int) -> None:
        """Add the branch's last conversation, in at most `most` characters."""
        while self._state and self._untold and not self.told:
            last = self._untold.pop(0)
            size = min(most, _LAST_SIZE)
            note = self._handoff_note(last, size) or thread_notes.note(last, None, self._outdated, size)
            if note and page.section(self._heading(self._state, note), [note]):
                self.told.append(last["id"])

    def _heading(self, state: BranchState, note: str) -> str:
        if not self._branch:
            return "The last conversation here:"
        details = []
        if self._is_for_one_task and state["conversations"] > 1:
            details.append(f"{state['conversations']} so far")
        if state["pull_request"] and state["pull_request"] not in note:
            details.append(f"pull request {state['pull_request']}")
        heading = f"The last conversation on this branch, {one_line(self._branch, 80)}"
        return f"{heading} ({'; '.join(details)}):" if details else f"{heading}:"

    def _handoff_note(self, thread: ToldThread, size: int) -> str | None:
        """Where the user has had a model distil the thread, its handoff says more than the outcome can."""
        handoff = distilled.handoffs([thread["id"]]).get(thread["id"])
        if handoff is None:
            return None
        ended_at = core.to_millis(thread["updated_at"]) or 0
        title = render.thread_line(thread["id"], thread["source"], ended_at, None, thread["outcome"]["asked"])
        shortened = render.handoff_lines(handoff, max(60, (size - len(title)) // 4 - 12))
        lines = [
            short
            for whole, short in zip(render.handoff_lines(handoff), shortened, strict=True)
            if not self._outdated.is_stated_in(whole, thread["id"], ended_at)
        ]
        return "\n".join([f"{title} (handoff, {handoff['type']})", *lines]) if lines else None

    def add_the_rest(self, page: Page) -> None:
        """Add the open work and the conversations before the last, as far as there is room."""
        page.section("Left open:", self._todo_lines())
        earlier = self._untold if self._is_for_one_task else self._untold[:_EARLIER_ON_A_SHARED_BRANCH]
        notes = (thread_notes.note(thread, None, self._outdated, _EARLIER_SIZE, brief=True) for thread in earlier)
        page.section("Earlier conversations on this branch:" if self._branch else "Earlier ones:", filter(None, notes))
        if self._branch and not self._is_for_one_task:
            page.section("Later work was on other branches:", self._later_on_other_branches())

    def _todo_lines(self) -> list[str]:
        """The TODOs of this branch. Those of a branch for another task would be strangers here."""
        branch = self._branch if self._is_for_one_task else None
        return [
            f"- [todo {todo['id'][:8]}, {', '.join(render.provenance(todo))}] "
            + render.with_topic(todo, one_line(todo["text"], 300))
            for todo in todos.newest_open(self._db, self._project, branch, _MOST_TODOS)
            if todo["thread"] not in self.told and not self._outdated.is_stated_in(todo["text"])
        ]

    def _later_on_other_branches(self) -> list[str]:
        """For someone who is back on `main` after a while, and whose last work was elsewhere."""
        notes: list[str] = []
        for branch in self._work.recent_branches()[:_OTHER_BRANCHES]:
            if branch in (self._branch, None):
                break
            state = self._work.state_of(branch, most=1)
            if state and (
                note := thread_notes.note(state["threads"][0], branch, self._outdated, _EARLIER_SIZE, brief=True)
            ):
                notes.append(note)
        return notes
