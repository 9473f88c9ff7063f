"""Roo Code and its successor Zoo Code, which keep Cline's task folders."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from callimachus.core import Json
from callimachus.sources import cline_tasks
from callimachus.sources.contract import Item

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading


def find(roots: list[str]) -> Iterable[Item]:
    return cline_tasks.find("roo", roots)


def read(item: Item, cursor: Json | None) -> Reading:
    return cline_tasks.read("roo", item)
