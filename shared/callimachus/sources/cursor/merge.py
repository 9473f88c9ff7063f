"""Make one thread of a Cursor conversation's copies: messages from the best, and details from any."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import apsw

from callimachus.sources.cursor import cli_store, editor, transcript_files, workspace_folders
from callimachus.sources.cursor.copies import ChatPlaces, is_store
from callimachus.sources.cursor.messages import ChatCopy
from callimachus.sources.transcript import Reading


def read(path: str, copies: ChatPlaces) -> Reading:
    """Read every copy of a conversation and merge them into one thread.

    `path` is the copy that changed. Only its records are counted, since the others are items too.
    """
    reading, files = Reading(), copies.files[copies.id]
    transcripts = [file for file in files if not is_store(file)]
    found: list[ChatCopy] = []

    @cache
    def guess_folder() -> str:
        guesses = (transcript_files.folder_of(file, copies.workspaces) for file in transcripts)
        return next(filter(None, guesses), "")

    @contextmanager
    def copy_in(file: str) -> Iterator[ChatCopy]:
        copy = ChatCopy(copies.id, file, reading if file == path else Reading(), guess_folder)
        try:
            yield copy
        except (apsw.Error, OSError, ValueError) as error:
            # A broken copy must not hide a sound one, but a busy one may be the best and is waited for.
            if file == path or isinstance(error, apsw.BusyError | apsw.LockedError):
                raise
        else:
            found.append(copy)

    if path not in copies.editors and path not in files:
        with copy_in(path) as copy:
            workspace_folders.read(copy)
    # A workspace that merely claims a chat can change its project, but none of its messages.
    only_claimed = bool(found) and not found[0].messages
    for file in copies.editors:
        with copy_in(file) as copy:
            editor.read(copy, copies.workspaces, messages=not only_claimed)
    for file in filter(is_store, files):
        with copy_in(file) as copy:
            cli_store.read(copy, copies.workspaces)
    found.sort(key=lambda copy: (_extent(copy).prompts, bool(copy.messages), copy.path in copies.editors), reverse=True)

    # Transcripts leave much out, so their messages are used only if no database has any.
    use_transcripts = not any(_extent(copy).messages for copy in found)
    databases = len(found)
    folder = next((copy.cwd for copy in found if copy.cwd), "")
    for file in transcripts:
        with copy_in(file) as copy:
            transcript_files.describe(copy)
            if use_transcripts and not only_claimed:
                copy.set_folder(folder or guess_folder())
                copy.model = next((other.model for other in found if other.model), "")
                transcript_files.read(copy)
    best = found[0]
    if use_transcripts:
        best = max(found[databases:], key=lambda copy: (_extent(copy), copy.path), default=best)

    for copy in found:
        best.header = copy.header | best.header
    if copies.parent:
        best.set_parent(copies.parent)
    if only_claimed or (best.path != path and best.path in transcripts):
        best.messages = {}  # A transcript's messages are dated by their file, so only its own item gives them.
    best.best_copy = True
    reading.threads.append(best)
    return reading


class _Extent(NamedTuple):
    prompts: int
    messages: int


def _extent(copy: ChatCopy) -> _Extent:
    """How many prompts, and how many messages in all, still stand."""
    roles = [message["role"] for message in copy.messages.values() if not message.get("abandoned")]
    return _Extent(roles.count("user"), len(roles) - roles.count("usage"))
