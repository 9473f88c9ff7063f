"""Show what a hook would add in a folder, or why nothing. Nothing is noted, indexed or repaired."""

from contextlib import closing
from typing import NamedTuple

import apsw

from callimachus import core
from callimachus.hosts.agents.contract import PROMPT, START, Host
from callimachus.hosts.context import muting, opening, recall, rules
from callimachus.hosts.context.page import Page
from callimachus.memory import scope, view
from callimachus.memory.scope import Scope
from callimachus.store import index, thread_rows
from callimachus.threads import branches, projects

_TIMEOUT = 0.3
_NOT_INDEXED = "no history has been indexed yet (`callimachus index` does that now)"


class Explanation(NamedTuple):
    context: str
    reason: str | None


def start(host: Host, cwd: str) -> Explanation:
    """What a new conversation is told. There is a reason if that is nothing, or lacks the history."""
    here = scope.at(cwd)
    if why_not := _why_no_hook(host, START) or muting.why_silent(here):
        return Explanation("", why_not)
    size = core.setting("briefing.size")
    trouble = _trouble_with_index()
    told = opening.briefing_for(host, here, None, Page(size) if trouble else None)
    if told.context:
        return Explanation(told.whole(), trouble)
    if size == 0:
        return Explanation("", "briefing.size is 0")
    with view.opened(here, _TIMEOUT) as memory:
        _, others = memory.for_briefing(1, host.name)
        waiting = [rules.waits_for_its_file(rule) for rule in memory.in_force("rule", for_agent=host.name)]
    no_room = f"briefing.size is {size}, which leaves no room"
    if (others or not all(waiting)) and not told.why_not:
        return Explanation("", no_room)
    about_history = trouble or _why_no_history(here) or no_room
    about_facts = f"the rules of {here.root} come with their files" if waiting else f"{here.root} has no facts"
    return Explanation("", f"{told.why_not or about_facts}, and {about_history}")


def prompt(host: Host, cwd: str, text: str) -> Explanation:
    """What is added to a prompt that opens a conversation, and why."""
    here = scope.at(cwd)
    if why_not := _why_no_hook(host, PROMPT) or muting.why_silent(here):
        return Explanation("", why_not)
    if not core.setting("prompt.recall"):
        return Explanation("", "prompt.recall is false")
    trouble = _trouble_with_index()
    if trouble and trouble != _NOT_INDEXED:
        return Explanation("", trouble)
    briefed = opening.briefing_for(host, here, None, Page(core.setting("briefing.size")) if trouble else None).ids
    found = recall.at_prompt(here, recall.Prompt(text, host.name))
    reason = trouble or found.reason
    with view.opened(here, _TIMEOUT) as memory:
        facts = set(found.ids).intersection(memory.ids_in_force().split())
    if facts:
        reason = f"{len(facts)} of the recorded facts matched; as for conversations, {reason}"
    if repeated := [id[:8] for id in found.ids if id in briefed]:
        reason += f". A conversation that has just had the briefing is not given {', '.join(repeated)} again"
    return Explanation(found.context, reason)


def _why_no_hook(host: Host, moment: str) -> str | None:
    return None if moment in host.events.values() else f"{host.name} runs no hook of ours at the {moment}"


def _trouble_with_index() -> str | None:
    path = index.path()
    if not path.exists():
        return _NOT_INDEXED
    try:
        with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)) as db:
            db.set_busy_timeout(int(_TIMEOUT * 1000))
            has_threads = db.execute("SELECT count(*) FROM threads NOT INDEXED").get
            return None if has_threads or index.get_meta(db, "indexed_at") else _NOT_INDEXED
    except apsw.BusyError:
        return "another process holds the index"
    except apsw.Error:
        return "the index is damaged (`callimachus index` rebuilds it)"


def _why_no_history(here: Scope) -> str | None:
    """None if there is a conversation to tell of."""
    from callimachus.insight.branch_state import RECENT_DAYS, ProjectWork

    with closing(index.open_index(wait=_TIMEOUT)) as db, db:
        project = projects.key_at(db, here.folder)
        if not thread_rows.shown(db, "project = ?", project, limit=1):
            return "none of the indexed conversations is of this project"
        work = ProjectWork(db, project)
        if work.state_of(here.branch):
            return None
        if work.on(here.branch):
            return "the conversations here came to nothing that is worth telling"
    if branches.is_for_one_task(here.branch):
        return f"the branch {here.branch} has no conversations of its own yet"
    return f"there was no conversation on this branch in the project's last {RECENT_DAYS} days of work"
