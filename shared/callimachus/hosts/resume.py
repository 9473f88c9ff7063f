"""Carry a thread on: in its own agent if that still has it, or packed, with the project's memory, in another."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from typing import TypedDict

from callimachus import core, sources
from callimachus.hosts.context import live_thread, packet
from callimachus.memory import render, scope, view
from callimachus.sources import Source
from callimachus.sources.contract import PART
from callimachus.store import archive, index
from callimachus.store.index import Db
from callimachus.text import frame
from callimachus.threads import conversation, listing, snapshots
from callimachus.threads.conversation import Conversation

_THREAD_BUDGET = 18_000
_PACKET_SIZE = 3000
_FACTS = 20


class Resumption(TypedDict):
    thread: str
    agent: str
    cwd: str
    command: list[str]
    prompt: str | None
    gone_folder: str | None
    """The thread's own folder, if that and its project's are gone, so that `cwd` is only where the user stands."""


class NoSuchCommand(core.BadUsage):
    """The agent has no command that opens a conversation with a prompt."""


def _agent(name: str) -> Source:
    """The agent with this name, or with this command."""
    by_program = {source.start[0]: source for source in sources.SOURCES.values() if source.start}
    return by_program.get(name) or sources.named(name)


def plan(db: Db, id: str, agent: str | None) -> Resumption:
    """The command that carries on a thread or a snapshot, in the agent named or else in its own."""
    if not listing.matching(db, id) and snapshots.matching(id):
        snapshot = snapshots.load(db, id, _THREAD_BUDGET)
        return _packed(snapshot["conversation"], agent, snapshot["summary"], snapshots.find(id).get("until"))
    thread = conversation.read(db, listing.find(db, id), _THREAD_BUDGET)
    source = sources.SOURCES.get(thread["source"])
    if source and source.resume and (agent is None or _agent(agent) == source) and _can_reopen(db, source, thread):
        command = [word.replace("{id}", thread["native_id"]) for word in source.resume]
        return {
            "thread": thread["id"],
            "agent": source.name,
            "cwd": _folder(thread),
            "command": command,
            "prompt": None,
            "gone_folder": _gone_folder(thread),
        }
    return _packed(thread, agent, None)


def _can_reopen(db: Db, source: Source, thread: Conversation) -> bool:
    """Whether the command line of the thread's own agent still has it, and can be given its id."""
    id = thread["native_id"]
    # The id came out of a file, so it must not be able to pass for an option or a shell word.
    is_plain = id[:1].isalnum() and all(letter.isalnum() or letter in "-_." for letter in id)
    if not is_plain or thread["subagent"] or thread["author"]:
        return False
    if source.resumes_by_folder and thread["cwd"] and not os.path.isdir(thread["cwd"]):
        return False
    is_in_reach = getattr(source.reader, "can_reopen", lambda path: True)
    origins = archive.load(thread["id"]).header.get("origins", [])
    roots = source.own_roots([folder for folder in (thread["cwd"], thread["project"]) if folder])
    # What is only in a folder that the user added, such as a backup, is where the agent does not look.
    own = [path for path in origins if _is_under(path, roots) or not _is_under(path, source.added_roots())]
    return any(is_in_reach(path) and _holds(db, source, roots, path, id) for path in own)


def _is_under(path: str, roots: list[str]) -> bool:
    return any(core.is_within(core.normal_path(path), core.normal_path(root)) for root in roots)


def _holds(db: Db, source: Source, roots: list[str], path: str, id: str) -> bool:
    """Whether the last pass saw a thread in a piece of history. A database outlives the threads deleted from it."""
    as_part = f"{path}{PART}{id}"
    select = "SELECT path FROM items WHERE path IN (?, ?)"
    seen = index.column(db, select, path, as_part)
    if as_part in seen:
        return True
    reader = source.reader
    is_database = hasattr(reader, "split") and any(item.splits and item.path == path for item in reader.find(roots))
    return path in seen and not is_database


def _folder(thread: Conversation) -> str:
    """Where the thread worked or, if that folder and its project's are gone, where we are."""
    for folder in (thread["cwd"], thread["project"]):
        if folder and os.path.isdir(folder):
            return folder
    return os.getcwd()


def _gone_folder(thread: Conversation) -> str | None:
    folders = [folder for folder in (thread["cwd"], thread["project"]) if folder]
    return folders[0] if folders and not any(map(os.path.isdir, folders)) else None


def _packed(thread: Conversation, agent: str | None, summary: str | None, until: int | None = None) -> Resumption:
    """Start a new conversation with a prompt of the packet, the thread up to a time, and its project's facts."""
    target = _agent(agent) if agent else sources.SOURCES.get(thread["source"])
    if not target or not target.start:
        able = ", ".join(source.name for source in sources.SOURCES.values() if source.start)
        raise NoSuchCommand(f"{agent or thread['source']} cannot be handed a thread", f"use -a with one of {able}")
    lines = list(render.conversation_lines(thread))
    if summary:
        lines.append(f"Summary at the time: {summary}")
    if thread["project"]:
        with view.opened(scope.of_thread(thread["cwd"], thread["project"])) as memory:
            facts = memory.in_force(limit=_FACTS, for_agent=target.name)
        if facts:
            lines += ["The project's memory:", *(render.fact_line(fact, 250) for fact in facts)]
    # The packet gives a thread's instructions as the user's own, which a teammate's are not.
    messages = [] if thread["author"] else live_thread.messages(thread["source"], thread["id"])
    messages = [message for message in messages if until is None or message.get("at", 0) <= until]
    lead = packet.compose(messages, packet.HANDED_OVER, None, _PACKET_SIZE, 2 * _PACKET_SIZE)
    text = f"{lead}\n{frame.framed(lines)}".lstrip()
    # An agent attaches the file that follows an @, and this text is not the user's.
    text = text.replace(" @", " \\@").replace("\n@", "\n\\@").replace("\t@", "\t\\@")
    prompt = f"{text}\n\n{frame.HANDOVER}"
    command = [word.replace("{prompt}", prompt) for word in target.start]
    return {
        "thread": thread["id"],
        "agent": target.name,
        "cwd": _folder(thread),
        "command": command,
        "prompt": prompt,
        "gone_folder": _gone_folder(thread),
    }


def program_of(resumption: Resumption, remedy: str = "install it, or use --print and paste the result") -> str:
    """The path of the agent's program. Raises a Failure if it is not installed."""
    name = resumption["command"][0]
    program = shutil.which(name)
    if program is None:
        raise core.Failure(f"`{name}` is not on PATH", remedy)
    return os.path.abspath(program)  # It is started from another folder.


def launch(resumption: Resumption) -> None:
    """Start the agent. Except on Windows, it takes this process's place."""
    name, *words = resumption["command"]
    program = program_of(resumption)
    if sys.platform != "win32":
        os.chdir(resumption["cwd"])
        os.execv(program, [name, *words])
    # npm's launchers there are batch files, whose arguments the shell would read.
    note = core.cache_dir() / "handoff.md"
    try:
        if prompt := resumption["prompt"]:
            core.replace_file(note, prompt.encode())
            words = [word.replace(prompt, f"Read {note} and do as its last line says.") for word in words]
        subprocess.run([program, *words], cwd=resumption["cwd"])
    finally:
        note.unlink(missing_ok=True)
