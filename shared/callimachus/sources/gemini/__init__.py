"""Gemini CLI: tmp/<project>/chats/session-*.json and .jsonl, with subagents in chats/<parent>/."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from callimachus.core import Json, Message, decode_text
from callimachus.sources.contract import Item, names_in, walk
from callimachus.sources.jsonl import load_file
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

if TYPE_CHECKING:
    from callimachus.sources.gemini.session import SessionFile


def find(roots: list[str]) -> Iterable[Item]:
    """List one item for each session, with the paths of all its copies as the hint.

    Upgrades and resumes leave copies, whose names end in the same eight characters of the session's id.
    """
    groups: dict[str, dict[str, Item]] = {}
    for root in roots:
        for item in _files(root):
            stem = os.path.splitext(os.path.basename(item.path))[0]
            key = stem[-8:] if stem.startswith("session-") else item.path
            groups.setdefault(key, {})[item.path] = item
    for group in groups.values():
        copies = sorted(group.values(), key=lambda item: (item.path.endswith(".jsonl"), item.size, item.path))
        stamp = " ".join(item.stamp for item in copies)
        yield Item(copies[-1].path, stamp, sum(item.size for item in copies), [item.path for item in copies])


def _files(root: str) -> Iterator[Item]:
    # An extra root may name the tmp folder itself.
    tmp = os.path.join(root, "tmp") if os.path.isdir(os.path.join(root, "tmp")) else root
    for project in names_in(tmp):
        yield from walk(os.path.join(tmp, project, "chats"), lambda name: name.endswith((".json", ".jsonl")))


def read(item: Item, cursor: Json | None, source: str = "gemini") -> Reading:
    """Read every copy of a session whole, and make a thread of the best. Early Qwen Code is read this way too."""
    from callimachus.sources.gemini.session import SessionFile

    reading, paths = Reading(), item.hint or [item.path]
    copies: dict[str, list[SessionFile]] = {}
    for path in paths:
        try:
            session = SessionFile(path)
        except (OSError, ValueError):
            if len(paths) == 1:
                raise
            reading.skip(f"the copy {os.path.basename(path)} cannot be read")
            continue
        if session.id:
            copies.setdefault(session.id, []).append(session)
        elif session.messages:
            reading.skip("the session has no id")
    complete = not reading.malformed
    for sessions in copies.values():
        best = max(sessions, key=SessionFile.rank)
        thread = Transcript(source, best.id)
        thread.best_copy = complete
        thread.set_folder(next(filter(None, map(_project, [best, *sessions])), ""))
        parent = _parent_id(best.path)
        if parent or best.header.get("kind") == "subagent":
            thread.set_parent(parent)  # Its `summary` is its answer, not a title.
        else:
            thread.describe(title=best.header.get("summary"))
        best.fill(thread)
        reading.threads.append(thread)
        reading.records += best.reading.records
        reading.malformed += best.reading.malformed
        reading.unknown += best.reading.unknown
        reading.problem = reading.problem or best.reading.problem
    return reading


def _project_folder(path: str) -> str:
    """The folder in `tmp` that a session file lies under."""
    return path.rpartition(f"{os.sep}chats{os.sep}")[0]


def _parent_id(path: str) -> str:
    """The session that a subagent's file lies under. It is empty for any other file."""
    below_chats = path.rpartition(f"{os.sep}chats{os.sep}")[2]
    return os.path.basename(os.path.dirname(below_chats))


def _marked_root(folder: str) -> str:
    with suppress(OSError, ValueError), open(os.path.join(folder, ".project_root"), "rb") as file:
        return decode_text(file.read()).strip()
    return ""


def _object_in(home: str, name: str) -> Json:
    with suppress(OSError, ValueError):
        return as_dict(load_file(os.path.join(home, name)))
    return {}


def _project(session: SessionFile) -> str:
    """The session's working folder. No record holds it: it is noted beside the sessions, or known only by its hash."""
    from hashlib import sha256

    folder = _project_folder(session.path)
    if root := _marked_root(folder):
        return root
    tmp, name = os.path.split(folder)
    projects = as_dict(_object_in(os.path.dirname(tmp), "projects.json").get("projects"))
    for path, short_name in projects.items():
        if short_name == name:
            return path
    hashes, tried = (name, session.header.get("projectHash")), set()
    for path in _candidates(session, tmp, projects):
        while path and path not in tried:
            tried.add(path)
            if sha256(path.encode("utf-8", "replace")).hexdigest() in hashes:
                return path
            path = path[: max(path.rfind("/"), path.rfind("\\"), 0)]
    return ""


def _candidates(session: SessionFile, tmp: str, projects: Json) -> Iterator[str]:
    """Paths that may be the project or lie inside it."""
    yield from projects
    yield from map(as_text, as_list(session.header.get("directories")))
    for message in session.messages.values():
        for call in map(as_dict, as_list(message.get("toolCalls"))):
            for fields in map(as_dict, (call.get("args"), call.get("resultDisplay"))):
                yield from (as_text(value)[:1000] for key, value in fields.items() if "path" in key.lower())
    yield from _object_in(os.path.dirname(tmp), "trustedFolders.json")
    yield from (_marked_root(os.path.join(tmp, other)) for other in names_in(tmp))
    yield os.path.expanduser("~")
    with suppress(OSError):
        yield os.getcwd()


def reclassify(messages: list[Message]) -> Iterator[Message]:
    """Correct an archived thread: shell escapes become calls, and replies are lifted out of calls."""
    from callimachus.sources import genai
    from callimachus.sources.corrections import in_place_of, with_replies

    for message in messages:
        if message["role"] == "tool":
            yield from with_replies(message)
        elif message["role"] == "user" and "kind" not in message:
            thread = Transcript("gemini")
            genai.add_user_message(thread, message["id"], message.get("text", ""))
            yield from (in_place_of(message, new) for new in thread.messages.values())
        else:
            yield message
