"""One thread as Markdown, or as an Obsidian note."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from callimachus import core, sources
from callimachus.insight import outcomes
from callimachus.insight.outcomes import Outcome
from callimachus.store import export_log, thread_rows
from callimachus.store.index import Db
from callimachus.text import page_hash
from callimachus.text.page_hash import State
from callimachus.threads import conversation, files
from callimachus.threads.conversation import Conversation, ShownMessage
from callimachus.upkeep import wiki
from callimachus.upkeep.wiki import folder
from callimachus.upkeep.wiki.markup import fenced, front_matter, inline, prose, slug

_IN_VAULT = Path("Callimachus", "threads")


class ThreadExport(TypedDict):
    thread: str
    path: str | None
    changed: bool
    markdown: str | None
    """Only when no file was written."""


class _Note(Conversation):
    outcome: Outcome


def export(db: Db, number: int, *, tools: bool, file: Path | None, vault: Path | None) -> ThreadExport:
    """Export a thread to a vault, to a file, or with neither as text. `tools` includes its tool calls."""
    thread = _read(db, number, tools=tools)
    if vault:
        exported = _to_vault(thread, vault)
        wiki.keep_up_to_date(db)  # Its citations can link to the note now.
        return exported
    return _to_file(thread, file) if file else _as_text(thread)


def _read(db: Db, number: int, *, tools: bool) -> _Note:
    thread = conversation.read(db, number)
    if not thread["messages"]:
        raise core.Failure(
            "its archive file cannot be read", "`callimachus index` restores it if the agent still has it"
        )
    messages = [message for message in thread["messages"] if tools or message["role"] != "tool"]
    outcome = outcomes.of(db, thread_rows.numbered(db, number))
    if not tools:
        outcome["last_test"] = None  # It quotes a tool call.
    return {**thread, "messages": messages, "outcome": outcome}


def _as_text(thread: _Note) -> ThreadExport:
    return {"thread": thread["id"], "path": None, "changed": False, "markdown": _markdown(thread)}


def _to_file(thread: _Note, path: Path) -> ThreadExport:
    if not path.parent.is_dir():
        raise core.Failure(f"{path.parent} is not a folder", "create it, or name another file")
    return _write(path, _markdown(thread), export_log.Exported(thread["id"], None))


def _to_vault(thread: _Note, vault: Path) -> ThreadExport:
    """A thread that has a note in the vault keeps that file, whatever its title has become."""
    if not vault.is_dir():
        raise core.Failure(f"{vault} is not a folder", "give the folder of your vault")
    exported = export_log.Exported(thread["id"], str(vault))
    earlier = (
        path for path, earlier_export in export_log.exports().items() if earlier_export == exported and path.exists()
    )
    path = next(earlier, vault / _IN_VAULT / f"{slug(thread['title'], 'thread')} {thread['id'][:8]}.md")
    if not path.parent.resolve().is_relative_to(vault):
        raise core.Failure(f"{path.parent} is a link that leaves the vault", "replace it with a real folder")
    text = "\n".join([*_properties(thread), "", *_lines(thread)])
    return _write(path, page_hash.sealed(text, page_hash.EXPORT), exported)


def _write(path: Path, text: str, exported: export_log.Exported) -> ThreadExport:
    with folder.writing_to(path):
        state, present = page_hash.inspect(path, page_hash.EXPORT)
        if state in (State.EDITED, State.FOREIGN):
            why = "was edited by hand" if state is State.EDITED else "is not an export of ours"
            raise core.Failure(f"{path} {why}, so it was left", "move or delete it and export again")
        export_log.note_export(path, exported)
        if present != text:
            folder.save(path, text)
    return {"thread": exported.thread, "path": str(path), "changed": present != text, "markdown": None}


def _markdown(thread: _Note) -> str:
    return page_hash.sealed("\n".join(_lines(thread)), page_hash.EXPORT)


def _project(thread: _Note) -> str:
    return (thread["project"] or "").rpartition("/")[2]


def _properties(thread: _Note) -> list[str]:
    return front_matter(
        {
            "type": "thread",
            "title": thread["title"],
            "thread": thread["id"],
            "source": thread["source"],
            "project": _project(thread),
            "branch": thread["branch"],
            "started": thread["started_at"],
            "updated": thread["updated_at"],
            "models": thread["models"],
            "tags": [slug(tag, "tag") for tag in thread["tags"]],
        }
    )


def _lines(thread: _Note) -> Iterator[str]:
    where = (sources.label(thread["source"]), _project(thread), thread["branch"], (thread["started_at"] or "")[:10])
    shared_by = thread["author"] and f"Shared by {thread['author']}"
    yield from (f"# {inline(thread['title'])}", "")
    yield " · ".join(map(inline, filter(None, (shared_by, *where, f"thread {thread['id'][:8]}"))))
    folders = list(filter(None, (thread["cwd"], thread["project"])))
    for name, values in (
        ("Edited", [files.relative(path, folders) for path in thread["files_edited"]]),
        ("Commits", thread["commits"]),
        ("Subagents", [id[:8] for id in thread["subagents"]]),
    ):
        if values:
            yield from ("", f"{name}: {', '.join(map(inline, values))}")
    if outcome := [f"- {inline(line)}" for line in outcomes.lines(thread["outcome"])]:
        yield from ("", *outcome)
    speaker = None
    for message in thread["messages"]:
        if (heading := _speaker(message, thread)) != speaker or message["role"] == "user":
            yield from ("", f"## {heading}")
            speaker = heading
        yield from ("", *_message(message))


def _speaker(message: ShownMessage, thread: _Note) -> str:
    who = "Subagent" if message.get("sidechain") else "Agent"
    if message["role"] == "user":
        who = "Teammate" if thread["author"] else "User"
    return f"{who} (abandoned)" if message.get("abandoned") else who


def _message(message: ShownMessage) -> Iterator[str]:
    if message["role"] != "tool":
        if kind := message.get("kind"):
            yield from (f"**{inline(kind.capitalize())}**", "")
        if context := conversation.context_line(message):
            yield from (f"> {inline(context)}", "")
        yield from prose(message["text"])
        return
    outcome = ""
    if message.get("exit"):
        outcome = f" (exit {message['exit']})"
    elif message.get("failed"):
        outcome = " (failed)"
    yield f"**{inline(message.get('tool', 'tool'))}**{outcome}"
    if message["text"]:
        yield from ("", *fenced(message["text"]))
