"""What is done at each event. A hook reads caches and leaves notes; anything slow is the worker's."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.hosts.context import sessions
from callimachus.hosts.hooks import hosts
from callimachus.hosts.hooks.hosts import Event, Host
from callimachus.store import usage_counts, worker_flags

_TWO_INSTALLS_APART = 20
"""Seconds. Two installs answer one event within this, even if one has to build its environment first."""


class Start(NamedTuple):
    context: str
    why_not: str | None
    facts: Sequence[str] = ()


def answer(host: str, event_name: str | None, payload: Json, worker_script: str | None) -> Json | None:
    event = hosts.parse(host, event_name, payload)
    if core.disabled():
        if event.thread:
            sessions.never_index(event.thread)
        return None
    if event.kind is None:
        return None
    if event.kind == hosts.PROMPT:
        return _prompt(event)
    if event.kind == hosts.COMMAND:
        return _command(event)
    try:
        if event.kind == hosts.START:
            return _start(event)
        if event.kind in (hosts.BEFORE_COMPACTION, hosts.AFTER_COMPACTION) and event.thread:
            _compaction(event, event.thread)
        if event.kind == hosts.END and event.thread:
            core.private_dir(worker_flags.sessions_dir())
            worker_flags.ended_marker(event.thread).touch()
        return None
    finally:
        with suppress(core.Busy):
            worker_flags.request(worker_script)


def _start(event: Event) -> Json | None:
    cause = event.text("source")
    if event.thread and not sessions.first_to(event.thread, f"start-{cause or 'startup'}", _TWO_INSTALLS_APART):
        return None
    if event.thread and cause in ("compact", "clear"):
        sessions.clear(event.thread, sessions.SHOWN)
    context = ""
    try:
        context, _, facts = at_start(event.host, event.cwd, cause, event.thread)
        sessions.show(event.thread, facts)
        if context:
            usage_counts.count(usage_counts.BRIEFING)
            sessions.note_briefing(event.host.name, event.thread, event.text("transcript_path"), context)
    except Exception as error:  # The user is still told what is read.
        worker_flags.log(event.host.name, type(error).__name__, str(error))
    return event.reply(context, _welcome())


def at_start(host: Host, cwd: str, cause: str, thread: str | None) -> Start:
    """What a conversation that starts in a folder is told, or why it is told nothing."""
    from callimachus.hosts.context import briefing, news
    from callimachus.memory import scope

    if cause in ("resume", "fork"):
        return Start("", "a resumed conversation has its briefing already")
    here = scope.at(cwd)
    if why_not := briefing.why_silent(here):
        return Start("", why_not)
    if thread and cause != "compact":
        news.start_from_now(here, thread)
    if here.top and (loaded := hosts.loads_block(host, here.top)):
        file, block = loaded
        context, facts = briefing.beside_block(here, host.name, block)
        return Start(context, None if context else f"{host.name} already loads the managed block in {file}", facts)
    context, facts = briefing.compose(here, host.name, thread, compacted=cause == "compact")
    return Start(context, None if context else f"{here.root} has no facts and no indexed threads yet", facts)


def _prompt(event: Event) -> Json | None:
    from callimachus.hosts.context import briefing, news, recall
    from callimachus.memory import scope

    here = scope.at(event.cwd)
    if not core.setting("prompt.recall") or briefing.why_silent(here):
        return None
    fresh = news.since_last_time(here, event.host.name, event.thread) if event.thread else {}
    shown = sessions.shown(event.thread)
    found = recall.at_prompt(here, event.text("prompt"), event.host.name, event.thread, shown, fresh)
    if not sessions.show(event.thread, found.ids):
        return None
    usage_counts.count(usage_counts.RECALL)
    return event.reply(found.context)


def _command(event: Event) -> Json | None:
    """Say how an error was fixed before, once for each error in a conversation."""
    from callimachus.hosts.context import briefing
    from callimachus.hosts.hooks.failures import output_of
    from callimachus.insight.errors import fixes
    from callimachus.memory import scope
    from callimachus.store import index
    from callimachus.text import frame, shell_steps
    from callimachus.threads import projects

    here, arguments = scope.at(event.cwd), event.payload.get("tool_input")
    if not core.setting("errors.recall") or briefing.why_silent(here) or not (index.folder() / "index.db").exists():
        return None
    command = str(arguments.get("command", "")) if isinstance(arguments, dict) else ""
    # Only Claude Code tells a failure from a success.
    failed = event.name == "PostToolUseFailure" if event.host.name == "claude-code" else None
    lines: list[str] = []
    with closing(index.open_index(wait=0.3)) as db, db:
        for signature, error in shell_steps.errors_of(command, output_of(event.payload), failed).items():
            key = shell_steps.key(signature)
            fix = fixes.known(db, projects.key_at(db, here.folder), key, event.thread) if len(lines) < 2 else None
            if fix and (not event.thread or sessions.first_to(event.thread, key)):
                told = frame.one_line(f"`{error}` came up before, and stopped after the agent {fix['summary']}.", 480)
                lines.append(f"- [thread {fix['thread'][:8]}, {fix['at'][:10]}] {told}")
    if lines:
        usage_counts.count(usage_counts.RECALL)
    return event.reply(frame.framed(lines)) if lines else None


def _welcome() -> str:
    marker = core.private_dir(core.data_dir()) / "welcomed"
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return ""
    return (
        "Callimachus is indexing the history of the coding agents on this machine, in the background. It keeps a "
        f"redacted copy in {core.data_dir()}, and sends nothing anywhere unless you ask it to. To opt out, "
        f"set CALLIMACHUS_DISABLE=1, or list folders under exclude.projects in {core.settings_path()}."
    )


def _compaction(event: Event, thread: str) -> None:
    from callimachus.store import tombstones
    from callimachus.threads import projects, snapshots

    if event.kind == hosts.BEFORE_COMPACTION:
        sessions.clear(thread, "start-compact")
        sessions.clear(thread, sessions.SHOWN)
    root = projects.repository_at(event.cwd).root or event.cwd
    if projects.is_excluded({"source": event.host.name, "cwd": event.cwd, "root": root}):
        return
    if thread in tombstones.current().threads:  # A summary could retell what was forgotten.
        return
    if event.kind == hosts.AFTER_COMPACTION:
        snapshots.keep_summary(thread, event.text("compact_summary"))
    elif sessions.first_to(thread, "snapshot", _TWO_INSTALLS_APART):
        snapshots.take(thread, snapshots.BEFORE_COMPACTION)
