"""One call: who is asking, from which repository, and an index that is fresh enough."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from callimachus import core, sources
from callimachus.core import Json
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.context import sessions
from callimachus.indexing.recovery import explain
from callimachus.indexing.refresh import refresh
from callimachus.memory import scope
from callimachus.memory.authors import Author
from callimachus.memory.scope import Scope
from callimachus.store import index, usage_counts
from callimachus.store.index import Db
from callimachus.threads import listing, projects
from callimachus.threads.filters import Filters, moment

_PLUGIN_ROOT = Path(__file__).resolve().parents[4]
_FOLDER_VARIABLES = ("CALLIMACHUS_PROJECT", "CLAUDE_PROJECT_DIR", "CURSOR_PROJECT_DIR", "WORKSPACE_FOLDER_PATHS")
_TIMEOUT = 15.0
_SLOW_CHECK = 0.02
_SLOW_CHECK_LASTS = 5.0


class Freshness:
    """Catches up in a thread, so that a long first index never makes a call time out."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pass: threading.Thread | None = None
        self._error: Exception | None = None
        self._good_until = 0.0

    def wait(self, *, at_once: bool = False) -> bool:
        """Catch up with new history. Returns False if that is still going on after the time-out. With `at_once`, a
        look that was taken a moment ago is not good enough."""
        with self._lock:
            if time.monotonic() < self._good_until and not at_once:
                return True
            if not (self._pass and self._pass.is_alive()):
                self._pass = threading.Thread(target=self._run, daemon=True)
                self._pass.start()
            running = self._pass
        running.join(_TIMEOUT)
        error, self._error = self._error, None
        if error:
            raise error
        return not running.is_alive()

    def _run(self) -> None:
        start = time.monotonic()
        try:
            read = refresh()["items_read"]
        except Exception as error:
            self._error = error
            return
        # Where merely looking takes a while, a burst of calls shares one look.
        if not read and time.monotonic() - start > _SLOW_CHECK:
            self._good_until = time.monotonic() + _SLOW_CHECK_LASTS


class McpCall:
    """One call of a tool or a resource."""

    def __init__(self, host: str | None, meta: Json, freshness: Freshness) -> None:
        known = [agents.load(name) for name in agents.NAMES]
        recognised = (each.name for each in known if each.call_metadata_key and each.call_metadata_key in meta)
        self.agent = next(recognised, host)
        self._host = next((each for each in known if each.name == self.agent), Host())
        self._noted_caller = sessions.caller(self._host.name) if self._host.our_tools else None
        self.notices: list[str] = []
        self._meta = meta
        self._freshness = freshness

    @property
    def thread(self) -> str | None:
        """The id of the calling conversation, if the host tells it."""
        if self.agent and isinstance(session := self._meta.get("threadId"), str):
            return core.thread_id(self.agent, session)
        if self._noted_caller:
            return self._noted_caller
        return next((id for id, source in sources.live_threads().items() if self.agent in (source, None)), None)

    @property
    def author(self) -> Author:
        return Author("agent", self.agent or sources.live_threads().get(self.thread or ""), self.thread)

    def answer(self, function: Callable[..., Mapping[str, Any]], arguments: Json) -> Mapping[str, Any]:
        """Run a tool's function for this caller."""
        usage_counts.count(usage_counts.TOOL_CALL)
        return function(self, **arguments)

    def _workspaces(self) -> list[str]:
        """The folders that the host sent with the request."""
        turn = self._meta.get(self._host.call_metadata_key)
        return list(turn.get("workspaces") or ()) if isinstance(turn, dict) else []

    def folder(self) -> str:
        """The folder that the caller works in. Codex starts us in the plugin's folder, and editors anywhere, so our own
        working folder is the last resort."""
        named = [*self._workspaces(), *(os.environ.get(name, "").split(",")[0] for name in _FOLDER_VARIABLES)]
        named += [os.environ.get(name, "") for name in self._host.folder_variables]
        cwd = Path.cwd()
        started_in_plugin = cwd == _PLUGIN_ROOT and self._host.starts_server_in_plugin
        if cwd not in (Path.home(), Path(cwd.anchor)) and not started_in_plugin:
            named.append(str(cwd))
        for folder in named:
            if os.path.isabs(folder) and os.path.isdir(folder):
                return str(folder)
        raise core.Failure("the host did not say which repository this is", "pass its folder as `project`")

    def scope(self, project: str = "") -> Scope:
        """The project that a tool's `project` argument names, or without one the current project."""
        if not project:
            return scope.at(self.folder())
        if found := scope.without_index(project, ""):
            return found
        with self.index() as db:
            try:
                here = self.folder()
            except core.Failure:
                here = os.getcwd()
            return scope.named(db, project, here)

    def file(self, path: str, project: str = "") -> str:
        """The full path of a file that a tool is to open."""
        return path if os.path.isabs(path) else os.path.join(self.scope(project).folder, path)

    def is_served(self, db: Db, folder: str) -> bool:
        """Whether the caller may know of the project in a folder."""
        return True

    def check_project(self, project: str) -> None:
        """Refuse a `project` that names nothing, even where another argument decides which project is used."""
        if project:
            self.scope(project)

    def project_key(self, db: Db, project: str = "") -> str:
        """The index's key for the project that `scope` gives."""
        return projects.key_at(db, self.scope(project).folder)

    def filters(
        self,
        db: Db,
        project: str | None,
        names: Sequence[str] = (),
        since: str = "",
        tag: str = "",
        until: str = "",
        branch: str = "",
        type: str = "",
        mine: bool = False,
        thread_id: str = "",
    ) -> Filters:
        """The filters for a search or a listing. `project` is None for every project, and empty for the current one."""
        filters = Filters(
            sources=[sources.named(name).name for name in names],
            project=None if project is None else self.project_key(db, project),
            since=moment(since) if since else None,
            tag=tag or None,
            live=[self.thread] if self.thread else [],
            here=self._key_here(db) if project is None else None,
            until=moment(until, end=True) if until else None,
            branch=branch or None,
            type=type or None,
            own_words=mine,
        ).checked()
        return filters.inside(listing.find(db, thread_id)) if thread_id else filters

    def _key_here(self, db: Db) -> str | None:
        """The caller's project, or None if the host did not say where the caller works."""
        try:
            return projects.key_at(db, self.folder())
        except core.Failure:
            return None

    @contextmanager
    def index(self, *, at_once: bool = False) -> Iterator[Db]:
        """The index, caught up as far as time allows. A notice says so if some history is missing."""
        try:
            if not self.notices and not self._freshness.wait(at_once=at_once):
                self.notices.append("History is still being indexed, so some may be missing.")
        except core.UNWRITABLE as error:
            self.notices.append(f"The newest history is missing: {explain(error)}.")
        with closing(index.open_index()) as db:
            yield db
