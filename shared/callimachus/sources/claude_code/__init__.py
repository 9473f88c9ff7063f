"""Claude Code: find its transcripts. Every search does that, so the parser in `log` is loaded only to read one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from callimachus.core import Json, Message
from callimachus.sources.contract import FolderMarks, Item, walk

if TYPE_CHECKING:
    from callimachus.sources.transcript import Reading, Transcript


def find(roots: list[str]) -> Iterable[Item]:
    """List every transcript, those of subagents included."""
    return find_changed(roots, FolderMarks())


def find_changed(roots: list[str], marks: FolderMarks) -> Iterable[Item]:
    """List the transcripts of the folders in which any has changed."""
    return [item for root in roots for item in _transcripts(root, marks)]


def _transcripts(root: str, marks: FolderMarks) -> Iterable[Item]:
    projects = os.path.join(root, "projects")
    # An extra root may name the projects folder itself.
    folder = root if os.path.basename(root) == "projects" and not os.path.isdir(projects) else projects
    return walk(folder, is_transcript, skip=("tool-results", "memory"), marks=marks)


def is_transcript(name: str) -> bool:
    """Whether a file's name is that of a transcript. A `journal.jsonl` only lists the steps of a workflow."""
    return name.endswith(".jsonl") and name != "journal.jsonl"


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a transcript, from the cursor on if it was only appended to."""
    from callimachus.sources.claude_code.log import ClaudeLog

    return ClaudeLog.read(item, cursor)


def read_end(item: Item, most_bytes: int) -> Transcript:
    """The end of a running conversation's log."""
    from callimachus.sources.claude_code.log import ClaudeLog

    return ClaudeLog.read_end(item, most_bytes)


def reclassify(messages: list[Message]) -> list[Message]:
    """Correct who said what in a thread that an older reader archived."""
    from callimachus.sources.claude_code import remarks

    return remarks.reclassify(messages)
