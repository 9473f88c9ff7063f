"""Kilo Code: OpenCode's database since April 2026, and Cline's task folders before that."""

from __future__ import annotations

import os
from collections.abc import Iterable

from callimachus.core import Json
from callimachus.sources import opencode
from callimachus.sources.cline import task_folders
from callimachus.sources.contract import Item
from callimachus.sources.transcript import Reading


def find(roots: list[str]) -> Iterable[Item]:
    """List the databases and the older task folders."""
    return [*opencode.find_stores("kilo", roots), *task_folders.find("kilo", list(filter(os.path.isdir, roots)))]


def split(item: Item) -> Iterable[Item]:
    """List the sessions in a database."""
    return opencode.split(item)


def can_reopen(path: str) -> bool:
    """The CLI has only the database, and not the task folders that the editor's extension wrote."""
    return not task_folders.owns(Item(path, "", 0))


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session as OpenCode's, or a task folder as Cline's."""
    if not item.part and task_folders.owns(item):
        return task_folders.read("kilo", item)
    return opencode.read_session("kilo", item)
