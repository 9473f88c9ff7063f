"""A call to `mcp --read-only`. Its caller may be another person on another machine, so no argument is trusted.

docs/mcp.md lists what such a reader sees, and has to change with this file.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.hosts.server.call import Freshness, McpCall
from callimachus.memory import scope, view
from callimachus.memory.scope import Scope
from callimachus.store import git, index
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.filters import Filters

TOOLS = frozenset(
    (
        *"search_threads search_current_project recent_threads get_thread get_thread_knowledge list_projects".split(),
        *"threads_for_file linked_commits recurring_issues how_to list_snapshots load_snapshot".split(),
        *"project_memory check_decision find_prior_work list_open_todos".split(),
        *(f"recall_{kind}s" for kind in core.FACT_KINDS),
    )
)
"""A tool is offered only once it is named here. Of those that merely read, `code_graph` would give out source files,
`review_memory` unpublished facts, and `list_tags` the tags of projects that are not served."""


class _Served(NamedTuple):
    key: str
    folder: str
    name: str
    remote: str | None


class ReaderCall(McpCall):
    """`only` holds the folders of the projects that the owner serves. If it is empty, they serve all with history."""

    def __init__(self, host: str | None, meta: Json, freshness: Freshness, only: Sequence[str]) -> None:
        super().__init__(host, meta, freshness)
        self._only = only

    def answer(self, function: Callable[..., Mapping[str, Any]], arguments: Json) -> Mapping[str, Any]:
        """Run a tool on the shared facts and the served threads. It is not counted as the owner's use."""
        if arguments.get("thread_id"):
            arguments = {**arguments, "thread_id": self._served_thread(arguments["thread_id"])}
        with view.only_shared_facts():
            result = function(self, **arguments)
        # The index may have gained threads while the tool ran, so they are looked up again.
        with closing(index.open_index()) as db:
            screened = _without(result, self._withheld(db))
        if screened is None:
            raise core.Failure("that is not served here")
        return dict(screened)

    def _served_thread(self, text: str) -> str:
        with self.index() as db:
            withheld = self._withheld(db)
            found = [thread.id for thread in listing.matching(db, text) if thread.id not in withheld]
        if len(found) != 1:
            cause = f"{text!r} fits {len(found)} threads" if found else f"no thread has the id {text!r}"
            raise core.Failure(cause, "search_threads gives whole ids")
        return found[0]

    def _withheld(self, db: Db) -> set[str]:
        """The ids of the threads that the reader must not see. Those of teammates were shared with the team alone."""
        from_teammates = set(index.column(db, "SELECT id FROM threads WHERE author NOTNULL"))
        if not self._only:
            return from_teammates
        keys = index.as_list(projects.key_at(db, folder) for folder in self._only)
        elsewhere = "coalesce(project, '') NOT IN (SELECT value FROM json_each(?))"
        return from_teammates.union(index.column(db, f"SELECT id FROM threads WHERE {elsewhere}", keys))

    def filters(self, db: Db, *arguments: Any, **named: Any) -> Filters:
        return super().filters(db, *arguments, **named)._replace(without=sorted(self._withheld(db)))

    @cached_property
    def _projects(self) -> list[_Served]:
        with self.index() as db:
            if self._only:
                return [_described(db, scope.at(folder)) for folder in self._only]
            select = "SELECT key, path, name, remote FROM projects WHERE key IN (SELECT project FROM own_threads)"
            return [_Served(*row) for row in index.rows(db, select)]

    def is_served(self, db: Db, folder: str) -> bool:
        if not self._only:
            return any(folder == served.folder for served in self._projects)
        return projects.key_at(db, folder) in {served.key for served in self._projects}

    def _workspaces(self) -> list[str]:
        """A request can name any folder as its workspace, so only that of a served project counts."""
        return [named for named in super()._workspaces() if any(named == each.folder for each in self._projects)]

    def folder(self) -> str:
        return [*self._workspaces(), *self._only][0] if self._only else super().folder()

    def scope(self, project: str = "") -> Scope:
        """The text is only compared with the served projects, and is never looked for on the disk."""
        if project in ("", "."):
            return scope.at(self.folder())
        path, remote = core.normal_path(project), core.normal_remote(project) or project.lower()
        found = [
            each
            for each in self._projects
            if path == each.folder or remote == each.remote or project.lower() == each.name.lower()
        ]
        if len(found) != 1:
            cause = f"{len(found)} projects are called {project}" if found else f"no project {project} is served here"
            raise core.Failure(cause, "give a folder that list_projects shows")
        return scope.at(found[0].folder)

    def file(self, path: str, project: str = "") -> str:
        """Only a file that git tracks in a served project. Any other is refused alike, whether or not it exists."""
        path = core.normal_path(os.path.normpath(path))
        holder = projects.enclosing(path, [each.folder for each in self._projects]) if os.path.isabs(path) else None
        top = self.scope(holder or project).top
        full = core.normal_path(os.path.normpath(os.path.join(top or "", path)))
        if top and "\0" not in full and core.is_within(full, top) and core.normal_path(os.path.realpath(full)) == full:
            name = full[len(top) :].lstrip("/")
            if name and name in git.run(top, "ls-files", "-z", "--", f":(literal){name}").split("\0"):
                return full
        raise core.Failure(f"{path} is not a tracked file of a served project", "give its path from the project's top")


def _described(db: Db, here: Scope) -> _Served:
    return _Served(projects.key_at(db, here.folder), here.folder, here.root.rpartition("/")[2], here.remote)


def _without(value: Any, threads: set[str]) -> Any:
    """A result less every object that is, or comes from, one of some threads. It is None if the whole result does."""
    if isinstance(value, list):
        return [kept for item in value if (kept := _without(item, threads)) is not None]
    if not isinstance(value, dict):
        return value
    origin = value.get("thread")
    named = {value.get("id"), origin.get("id") if isinstance(origin, dict) else origin}
    is_a_shared_fact = value.get("kind") in core.FACT_KINDS
    if not is_a_shared_fact and not threads.isdisjoint(named):
        return None
    return {name: _without(inner, threads) for name, inner in value.items()}
