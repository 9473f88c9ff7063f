"""Claude Desktop's scheduled tasks: an entry in scheduled-tasks.json and a SKILL.md, either of which may be gone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.sources.contract import Item, file_item, file_text, names_in
from callimachus.sources.front_matter import front_matter
from callimachus.sources.jsonl import load_file
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

_PROMPT_FOLDERS = ("scheduled-tasks", "Scheduled")


class Task(TypedDict):
    id: str
    name: str
    description: str | None
    schedule: str | None
    enabled: bool
    project: str | None
    prompt: str | None
    thread: str


def items(roots: list[str], session_folders: list[str]) -> Iterator[Item]:
    """List an item for each task. Its hint is the task's entry, with `filePath` set to the prompt's file."""
    prompts = {
        name: path
        for root in roots
        if os.path.basename(root) in _PROMPT_FOLDERS
        for name in names_in(root)
        if os.path.isfile(path := os.path.join(root, name, "SKILL.md"))
    }
    seen = set()
    for index in (os.path.join(folder, "scheduled-tasks.json") for folder in session_folders):
        with suppress(OSError, ValueError):
            for entry in map(as_dict, as_list(as_dict(load_file(index)).get("scheduledTasks"))):
                if (id := as_text(entry.get("id"))) and id not in seen:
                    seen.add(id)
                    named = os.path.expanduser(as_text(entry.get("filePath")))
                    prompt = named if named.endswith(".md") and os.path.isfile(named) else prompts.get(id, "")
                    yield file_item(index, prompt, hint=entry | {"filePath": prompt})._replace(part=id)
    yield from (file_item(path, hint={"id": id, "filePath": path}) for id, path in prompts.items() if id not in seen)


def task(source: str, entry: Json) -> Task:
    """Describe a task from its entry and the file of its prompt."""
    text = file_text(entry["filePath"]) if entry["filePath"] else ""
    fields, body = front_matter(text)
    once = core.to_millis(entry.get("fireAt"))
    folders = [entry.get("cwd"), *as_list(entry.get("userSelectedFolders"))]
    return {
        "id": entry["id"],
        "name": fields.get("name") or entry["id"],
        "description": fields.get("description") or None,
        "schedule": as_text(entry.get("cronExpression")) or (core.iso(once) if once else None),
        "enabled": bool(entry.get("enabled")),
        "project": next(filter(as_text, folders), None),
        "prompt": body or None,
        "thread": core.thread_id(source, f"task-{entry['id']}"),
    }


def read(source: str, item: Item) -> Reading:
    """Make a thread of a task, with its prompt as the one message, so that a search finds it."""
    found, thread = task(source, item.hint), Transcript(source, f"task-{item.hint['id']}")
    thread.best_copy = True
    thread.set_time(item.hint.get("createdAt"))
    thread.set_folder(found["project"])
    thread.describe(title=f"Scheduled task: {found['name']}")
    thread.answer(
        "prompt", "\n\n".join(filter(None, (found["description"], found["prompt"]))) or found["id"], kind="note"
    )
    return Reading(thread)
