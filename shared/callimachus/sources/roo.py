"""Roo Code and its successor Zoo Code, which keep Cline's task folders."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from callimachus.core import Json
from callimachus.sources.cline import task_folders
from callimachus.sources.contract import Item

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading


def find(roots: list[str]) -> Iterable[Item]:
    """List the task folders."""
    return task_folders.find("roo", roots)


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a task folder whole."""
    return task_folders.read("roo", item)
