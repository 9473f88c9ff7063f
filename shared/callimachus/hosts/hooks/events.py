"""The handler of each hook moment. A hook reads caches and leaves notes; anything slow is the worker's.

Each handler imports what it needs by itself, so that no moment pays for another's imports.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import wraps
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.core import Json
from callimachus.hosts import agents
from callimachus.hosts.agents import contract
from callimachus.hosts.agents.contract import text_in
from callimachus.hosts.context import sessions
from callimachus.store import gates, usage_counts, worker_flags
from callimachus.threads import clones

if TYPE_CHECKING:
    from callimachus.memory.model import Fact

_SAME_EVENT_WITHIN = 20
"""Seconds. Two installs answer one event within this, even if one has to build its environment first."""
_SNAPSHOT = "snapshot"
_PROMPTED = "prompted"
_GIVEN_RULES = "given rules"


Send = Callable[[Json], None]


class HookEvent:
    """One call of a hook, in terms that are the same for every host."""

    def __init__(
        self, host_name: str, name: str | None, payload: Json, worker_script: str | None, send: Send | None
    ) -> None:
        self.host = agents.sender(host_name, payload)
        self.name = name or text_in(payload, "hook_event_name")
        self.payload = payload
        self.worker_script = worker_script
        self.cwd = self.host.working_folder(payload) or os.getcwd()
        session = self.host.session(payload)
        self.thread = core.thread_id(self.host.name, session) if session else None
        self.subagent = text_in(payload, "agent_id")
        self.listener = self.thread and sessions.listener(self.thread, self.subagent)
        """Whom a reply reaches. A subagent's events carry its parent's session, so `thread` does not tell."""
        self._send = send

    def text(self, key: str) -> str:
        return text_in(self.payload, key)

    def id(self) -> str:
        """A value that is the same for two installs that answer one tool event. It is empty if nothing tells."""
        call_id = self.host.call_id(self.payload)
        moment = self.host.moment_of(self.name) or ""
        return call_id and core.digest(moment, call_id, repr(self.payload.get("tool_input")))

    def given(self) -> gates.Given:
        return gates.Given(self.host.name, self.host.session(self.payload), self.subagent)

    def start_afresh(self) -> None:
        """Note that what the agent was told has left its context, so that it may be told again."""
        if self.listener:
            sessions.clear(self.listener, sessions.SHOWN)
            self.given().clear()

    def reply(self, context: str, to_user: str = "") -> Json | None:
        """Send the host its reply, and return it. What follows this call can count on it having gone out."""
        return self._sent(self.host.reply(self.name, context, to_user))

    def stop(self, reason: str, *, asks: bool) -> Json | None:
        """Send the reply that denies a tool call or leaves it to the user, and return it."""
        return self._sent(self.host.stopping_reply(self.name, reason, asks=asks))

    def _sent(self, reply: Json | None) -> Json | None:
        if reply and self._send:
            self._send(reply)
        return reply


Handler = Callable[[HookEvent], Json | None]
HANDLERS: dict[str, Handler] = {}


def answer(
    host_name: str, event_name: str | None, payload: Json, worker_script: str | None, send: Send | None = None
) -> Json | None:
    """Handle an event, and send and return the host's reply if there is one. An unknown event is ignored."""
    event = HookEvent(host_name, event_name, payload, worker_script, send)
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
    if cause == "resume" and not event.host.saves_briefing:
        cause = "clear"  # It has none of what it was told, however lately that was.
    elif _was_just_answered(event, cause):
        return None
    context = whole = suggested = ""
    ids: Sequence[str] = ()
    try:
        from callimachus.hosts.context import learn_offer, opening, vectors_offer

        if cause in ("compact", "clear"):
            event.start_afresh()
        thread = None if event.subagent else event.thread  # The user spoke to the parent, not to a subagent.
        told = opening.compose(event.host, event.cwd, cause, thread, event.text("transcript_path"))
        context, whole, ids = told.context, told.whole(), told.ids
        if not context:
            from callimachus.threads import suggestions

            suggested = suggestions.notice(event.cwd) if told.is_new_here else ""
        if not suggested and not event.subagent and cause != "compact":
            with suppress(Exception):  # An offer can wait, and the briefing has logged any fault of the index.
                suggested = learn_offer.notice(event.cwd) or vectors_offer.notice()
    except Exception as error:  # The user must still get their messages.
        with suppress(OSError):
            worker_flags.log(event.host.name, type(error).__name__, str(error))
    reply = event.reply(whole, "\n".join(filter(None, (_welcome(), suggested, stoppages.notice(event.worker_script)))))
    if reply and context:
        with suppress(OSError):
            sessions.note_shown(event.listener, ids)
            usage_counts.count(usage_counts.BRIEFING)
            if not event.subagent:
                sessions.note_briefing(event.host.name, event.thread, event.text("transcript_path"), whole)
    return reply


def _was_just_answered(event: HookEvent, cause: str) -> bool:
    """Whether a second install has answered this start."""
    with suppress(OSError, core.Busy):  # With nowhere to note it, both answer.
        if event.listener:
            return not sessions.is_first(event.listener, _start_marker(cause), _SAME_EVENT_WITHIN)
    return False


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
    from callimachus.text.frame import NOTES_TAG

    here = scope.at(event.cwd)
    if not core.setting("prompt.recall") or muting.why_silent(here):
        return None
    listener = event.listener
    new_facts = news.undelivered(here, event.host.name, listener) if listener else {}
    is_first = not listener or sessions.is_first(listener, _PROMPTED)
    # A subagent's task may begin with the rules that it was given, which must not bring themselves again.
    text = event.host.prompt(event.payload).rpartition(f"</{NOTES_TAG}>")[2]
    prompt = recall.Prompt(text, event.host.name, event.thread, is_first, sessions.shown(listener))
    found = recall.at_prompt(here, prompt, new_facts)
    if not found.ids or not (reply := sessions.send_once(listener, found.ids, lambda: event.reply(found.context))):
        return None
    if listener and new_facts:
        news.note_delivered(here, listener, new_facts.keys() & found.ids)
    usage_counts.count(usage_counts.RECALL)
    return reply


@_handles(contract.BEFORE_TOOL)
def _before_tool(event: HookEvent) -> Json | None:
    """Stop a command or an edit that a guard is about. Otherwise give the facts about it."""
    if event.thread and event.host.calls_our_server(event.payload):
        sessions.note_caller(event.host.name, event.thread)
        return None
    from callimachus.hosts.context import at_tool

    call = event.host.tool_call(event.payload)
    if not call or not event.listener:
        return None
    facts, guards = at_tool.concerned(event.host.name, event.cwd, call)
    if stop := at_tool.stop(guards, event.given(), event.id(), can_ask=event.host.can_ask):
        return event.stop(stop.reason, asks=stop.is_repeat)
    if not event.host.is_time_for_notes(contract.BEFORE_TOOL, call):
        return None
    return _give(event, facts, [])


@_handles(contract.AFTER_TOOL)
def _after_tool(event: HookEvent) -> Json | None:
    """Say how an error was fixed before, and give the facts that were not given before the call."""
    from callimachus.hosts.hooks.shell_output import has_error

    call = event.host.tool_call(event.payload)
    hints = _error_hints(event, call.command if call else "") if has_error(event.host, event.payload) else []
    if not call or not event.listener or not event.host.is_time_for_notes(contract.AFTER_TOOL, call):
        return _give(event, [], hints)
    from callimachus.hosts.context import at_tool

    return _give(event, at_tool.concerned(event.host.name, event.cwd, call).facts, hints)


def _give(event: HookEvent, facts: list[Fact], hints: list[str]) -> Json | None:
    """Reply with the hints, and with those of the facts that the agent has not had at a tool call."""
    from callimachus.memory import notes

    lines: dict[str, str] = {}
    if facts:
        from callimachus.hosts.context import at_tool

        lines = at_tool.take_notes(facts, event.given(), event.id())
    if not lines and not hints:
        return None
    reply = event.reply(notes.framed([*lines.values(), *hints]))
    sessions.note_shown(event.listener, list(lines))
    usage_counts.count(usage_counts.RECALL)
    return reply


def _error_hints(event: HookEvent, command: str) -> list[str]:
    """How an error was fixed before, once for each error in a conversation."""
    from callimachus.hosts.context import error_hints, muting
    from callimachus.hosts.hooks.shell_output import output_of
    from callimachus.memory import scope
    from callimachus.store import index
    from callimachus.text import shell_steps
    from callimachus.threads import projects

    here = scope.at(event.cwd)
    if not core.setting("errors.recall") or muting.why_silent(here) or not index.path().exists():
        return []
    call = shell_steps.Call(command, output_of(event.host, event.payload), event.host.command_failed(event.name))

    def is_unsaid(key: str) -> bool:
        return not event.listener or sessions.is_first(event.listener, key)

    hints: list[str] = []
    with closing(index.open_index(wait=0.3)) as db, db:
        hints += error_hints.after_command(db, projects.key_at(db, here.folder), event.thread, call, is_unsaid)
    return hints


@_handles(contract.SUBAGENT_START)
def _subagent_start(event: HookEvent) -> Json | None:
    """Give a subagent the few rules that hold everywhere. It gets no briefing."""
    from callimachus.hosts.context import muting, rules
    from callimachus.memory import scope

    here = scope.at(event.cwd)
    if not core.setting("briefing.size") or muting.why_silent(here):
        return None
    context = rules.for_subagent(here, event.host.name)
    if not context or (event.subagent and event.listener and not sessions.is_first(event.listener, _GIVEN_RULES)):
        return None
    usage_counts.count(usage_counts.RECALL)
    return event.reply(context)


@_handles(contract.BEFORE_COMPACTION)
@_then_asks_for_a_pass
def _before_compaction(event: HookEvent) -> None:
    """Take a snapshot. What the conversation was told is about to leave its context, so it may be told again."""
    from callimachus.threads import snapshots

    if not event.thread or not event.listener:
        return
    sessions.clear(event.listener, _start_marker("compact"))
    if event.host.will_compact(event.payload):
        event.start_afresh()
    if not event.subagent and _may_be_kept(event) and sessions.is_first(event.thread, _SNAPSHOT, _SAME_EVENT_WITHIN):
        snapshots.take(event.thread, snapshots.BEFORE_COMPACTION)


@_handles(contract.AFTER_COMPACTION)
@_then_asks_for_a_pass
def _after_compaction(event: HookEvent) -> None:
    """Add the host's summary to the snapshot."""
    from callimachus.threads import snapshots

    if event.thread and not event.subagent and _may_be_kept(event):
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
