"""The handler of each hook moment. A hook reads caches and leaves notes; anything slow is the worker's.

Each handler imports what it needs by itself, so that no moment pays for another's imports.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import closing, suppress
from functools import wraps

from callimachus import core
from callimachus.core import Json
from callimachus.hosts import agents
from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import text_in
from callimachus.hosts.context import sessions
from callimachus.store import usage_counts, worker_flags
from callimachus.threads import clones

_SAME_EVENT_WITHIN = 20
"""Seconds. Two installs answer one event within this, even if one has to build its environment first."""
_SNAPSHOT = "snapshot"
_PROMPTED = "prompted"


class HookEvent:
    """One call of a hook, in terms that are the same for every host."""

    def __init__(self, host_name: str, name: str | None, payload: Json, worker_script: str | None) -> None:
        self.host = agents.sender(host_name, payload)
        self.name = name or text_in(payload, "hook_event_name")
        self.payload = payload
        self.worker_script = worker_script
        self.cwd = self.host.working_folder(payload) or os.getcwd()
        session = self.host.session(payload)
        self.thread = core.thread_id(self.host.name, session) if session else None

    def text(self, key: str) -> str:
        return text_in(self.payload, key)

    def reply(self, context: str, to_user: str = "") -> Json | None:
        return self.host.reply(self.name, context, to_user)


Handler = Callable[[HookEvent], Json | None]
HANDLERS: dict[str, Handler] = {}


def answer(host_name: str, event_name: str | None, payload: Json, worker_script: str | None) -> Json | None:
    """Handle an event, and return the host's reply if there is one. An event that we do not know is ignored."""
    event = HookEvent(host_name, event_name, payload, worker_script)
    if core.disabled():
        if event.thread:
            sessions.never_index(event.thread)
        return None
    moment = event.host.moment_of(event.name)
    if not moment:
        return None
    with suppress(core.Failure):  # Broken settings are the handler's to report.
        clones.note(event.cwd)
    return HANDLERS[moment](event)


def _handles(moment: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS[moment] = handler
        return handler

    return register


def _then_asks_for_a_pass(handler: Handler) -> Handler:
    """Have the worker archive and index what is new after a handler, even if the handler failed."""

    @wraps(handler)
    def handle(event: HookEvent) -> Json | None:
        try:
            return handler(event)
        finally:
            with suppress(core.Busy, OSError):  # The reply, which may be about that very fault, must still go out.
                worker_flags.request(event.worker_script)

    return handle


@_handles(contract.START)
@_then_asks_for_a_pass
def _start(event: HookEvent) -> Json | None:
    """Brief the agent, and tell the user of anything that stops archiving and, the very first time, what is read."""
    from callimachus.hosts import stoppages

    cause = event.text("source")
    with suppress(OSError, core.Busy):  # With nowhere to note it, a second install may answer too.
        if event.thread and not sessions.is_first(event.thread, _start_marker(cause), _SAME_EVENT_WITHIN):
            return None
    context = suggested = ""
    try:
        from callimachus.hosts.context import opening

        if event.thread and cause in ("compact", "clear"):
            sessions.clear(event.thread, sessions.SHOWN)
        told = opening.compose(event.host, event.cwd, cause, event.thread)
        context = told.context
        sessions.note_shown(event.thread, told.ids)
        if context:
            usage_counts.count(usage_counts.BRIEFING)
            sessions.note_briefing(event.host.name, event.thread, event.text("transcript_path"), context)
        else:
            from callimachus.threads import suggestions

            suggested = suggestions.notice(event.cwd) if told.is_new_here else ""
    except Exception as error:  # The user must still get their messages.
        with suppress(OSError):
            worker_flags.log(event.host.name, type(error).__name__, str(error))
    return event.reply(context, "\n".join(filter(None, (_welcome(), suggested, stoppages.notice(event.worker_script)))))


def _start_marker(cause: str) -> str:
    return f"start-{cause or 'startup'}"


def _welcome() -> str:
    """The message for the very first start. After that it is empty."""
    try:
        (core.private_dir(core.data_dir()) / "welcomed").touch(exist_ok=False)
    except OSError:
        return ""
    return (
        "Callimachus is indexing the history of the coding agents on this machine, in the background. It keeps a "
        f"redacted copy in {core.data_dir()}, and sends nothing anywhere unless you ask it to. To opt out, "
        f"set CALLIMACHUS_DISABLE=1, or list folders under exclude.projects in {core.settings_path()}."
    )


@_handles(contract.PROMPT)
def _prompt(event: HookEvent) -> Json | None:
    """Add the facts that are new since the last prompt, and earlier work that strongly matches this one."""
    from callimachus.hosts.context import muting, news, recall
    from callimachus.memory import scope

    here = scope.at(event.cwd)
    if not core.setting("prompt.recall") or muting.why_silent(here):
        return None
    new_facts = news.since_last_time(here, event.host.name, event.thread) if event.thread else {}
    is_first = not event.thread or sessions.is_first(event.thread, _PROMPTED)
    prompt = recall.Prompt(event.text("prompt"), event.host.name, event.thread, is_first, sessions.shown(event.thread))
    found = recall.at_prompt(here, prompt, new_facts)
    if not sessions.note_shown(event.thread, found.ids):
        return None
    usage_counts.count(usage_counts.RECALL)
    return event.reply(found.context)


@_handles(contract.AFTER_COMMAND)
def _after_command(event: HookEvent) -> Json | None:
    """Say how an error was fixed before, once for each error in a conversation."""
    from callimachus.hosts.context import error_hints, muting
    from callimachus.hosts.hooks.shell_output import output_of
    from callimachus.memory import scope
    from callimachus.store import index
    from callimachus.text import frame, shell_steps
    from callimachus.threads import projects

    here = scope.at(event.cwd)
    if not core.setting("errors.recall") or muting.why_silent(here) or not (index.folder() / "index.db").exists():
        return None
    arguments = event.payload.get("tool_input")
    command = str(arguments.get("command", "")) if isinstance(arguments, dict) else ""
    call = shell_steps.Call(command, output_of(event.host, event.payload), event.host.command_failed(event.name))

    def is_unsaid(key: str) -> bool:
        return not event.thread or sessions.is_first(event.thread, key)

    with closing(index.open_index(wait=0.3)) as db, db:
        lines = error_hints.after_command(db, projects.key_at(db, here.folder), event.thread, call, is_unsaid)
    if not lines:
        return None
    usage_counts.count(usage_counts.RECALL)
    return event.reply(frame.framed(lines))


@_handles(contract.BEFORE_COMPACTION)
@_then_asks_for_a_pass
def _before_compaction(event: HookEvent) -> None:
    """Take a snapshot. What the conversation was told is about to leave its context, so it may be told again."""
    from callimachus.threads import snapshots

    if not event.thread:
        return
    sessions.clear(event.thread, _start_marker("compact"))
    sessions.clear(event.thread, sessions.SHOWN)
    if _may_be_kept(event) and sessions.is_first(event.thread, _SNAPSHOT, _SAME_EVENT_WITHIN):
        snapshots.take(event.thread, snapshots.BEFORE_COMPACTION)


@_handles(contract.AFTER_COMPACTION)
@_then_asks_for_a_pass
def _after_compaction(event: HookEvent) -> None:
    """Add the host's summary to the snapshot."""
    from callimachus.threads import snapshots

    if event.thread and _may_be_kept(event):
        snapshots.keep_summary(event.thread, event.text("compact_summary"))


def _may_be_kept(event: HookEvent) -> bool:
    """False for an excluded conversation, and for a forgotten one, which a summary could retell."""
    from callimachus.store import tombstones
    from callimachus.threads import exclusion, projects

    root = projects.repository_at(event.cwd).root or event.cwd
    if exclusion.is_excluded({"source": event.host.name, "cwd": event.cwd, "root": root}):
        return False
    return event.thread not in tombstones.current().threads


@_handles(contract.TURN_END)
@_then_asks_for_a_pass
def _turn_end(event: HookEvent) -> None:
    """The pass is all that is needed."""


@_handles(contract.END)
@_then_asks_for_a_pass
def _end(event: HookEvent) -> None:
    """Note that the conversation is over, so that it can be distilled without waiting for it to fall quiet."""
    if event.thread:
        core.private_dir(worker_flags.sessions_dir())
        worker_flags.ended_marker(event.thread).touch()
