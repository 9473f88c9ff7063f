"""A parcel: one shared conversation with its subagents, as a JSON file. docs/formats.md describes the fields.

Only the fields named here travel. `made_safe` runs before a parcel leaves and again when it arrives, since the sender's
version may know fewer secrets, and the sender may not be Callimachus at all.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from callimachus import core
from callimachus.sources.tools import opening
from callimachus.text import frame
from callimachus.text.redact import redact

LARGEST = 16 << 20
"""Bytes in one parcel."""
MOST_THREADS = 1000
FILE_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}\.json")
_LONGEST_SPEECH, _LONGEST_OTHER = 100_000, 8000
_MOST_LISTED = 200
_LONGEST_PATH = 1000
_KINDS = ("interjection", "refusal", "answer", "goal", "task", "report", "plan", "note", "attachment")
_ACTIONS = ("shell", "read", "edit", "search", "agent", "recall", "other")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")

_Id = Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
_Time = Annotated[int, Meta(ge=0, lt=1 << 53)]


class Unusable(Exception):
    """A file is no parcel that this version can take in. Its text says why, and quotes nothing of the file."""


class SharedMessage(Struct, omit_defaults=True):
    """As in the archive, but `paths` start at the top of the checkout."""

    id: _Id
    role: Literal["user", "assistant", "tool"]
    at: _Time
    kind: str = ""
    text: str = ""
    context: str = ""
    model: str = ""
    tool: str = ""
    action: str = ""
    purpose: str = ""
    paths: list[str] = []
    added: str = ""
    output: str = ""
    exit: Annotated[int, Meta(gt=-(1 << 32), lt=1 << 32)] | None = None
    failed: bool = False
    commits: list[str] = []
    sidechain: bool = False


class SharedThread(Struct, omit_defaults=True):
    id: _Id
    source: Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9-]{0,29}\Z")]
    native_id: str = ""
    parent: str = ""
    title: str = ""
    branch: str = ""
    pull_request: str = ""
    scripted: bool = False
    messages: list[SharedMessage] = []


class Parcel(Struct):
    v: int
    author: str
    updated_at: _Time
    threads: Annotated[list[SharedThread], Meta(min_length=1, max_length=MOST_THREADS)]
    """The conversation comes first, and each subagent after the thread that started it."""
    remote: str | None = None
    first_commit: str | None = None
    """With `remote`, it names the code's repository."""


class _Version(Struct):
    v: int


def encode(parcel: Parcel) -> bytes:
    """A parcel's file. It is plain text on many lines, so that anyone with access can check what the remote holds."""
    return msgspec.json.format(msgspec.json.encode(parcel), indent=1) + b"\n"


def decode(data: bytes, thread: str) -> Parcel:
    """Read the file that claims to hold a conversation. Its text is not made safe yet."""
    try:
        if msgspec.json.decode(data, type=_Version).v > core.FORMAT:
            raise Unusable("a later version of Callimachus wrote it")
        parcel = msgspec.json.decode(data, type=Parcel)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise Unusable("it is not a shared thread, or is damaged") from None
    ids = [each.id for each in parcel.threads]
    if ids[0] != thread or len(set(ids)) < len(ids):
        raise Unusable("it does not hold the thread that it is named for")
    return parcel


def plain_name(name: str) -> str:
    """An author's name on one short line, without the brackets by which it could end a note's heading."""
    return _line(re.sub(r"[\[\]<>]", " ", name[:200]), 40)


def made_safe(thread: SharedThread, censor: Callable[[str], str] = str) -> SharedThread:
    """A thread without secrets, control sequences, our frame's markers, or text and lists beyond the limits.

    `censor` takes more out of each text.
    """
    return msgspec.structs.replace(
        thread,
        native_id=thread.native_id if re.fullmatch(r"\w[\w.-]{0,99}", thread.native_id, re.ASCII) else thread.id,
        title=_line(censor(thread.title), 200),
        branch=_line(thread.branch, 200),
        pull_request=_line(thread.pull_request, 300) if thread.pull_request.startswith("https://") else "",
        messages=[_safe_message(message, censor) for message in thread.messages],
    )


def _safe_message(message: SharedMessage, censor: Callable[[str], str]) -> SharedMessage:
    def safe(text: str, size: int = _LONGEST_OTHER) -> str:
        # Cleaning comes first, since an invisible character can split a secret.
        return text and frame.defused(redact(opening(censor(frame.clean(text)), size)))

    is_call = message.role == "tool"
    return msgspec.structs.replace(
        message,
        kind=message.kind if message.kind in _KINDS else "",
        text=safe(message.text, _LONGEST_OTHER if is_call else _LONGEST_SPEECH),
        context=safe(message.context),
        model=_line(message.model, 80),
        tool=_line(message.tool, 80),
        action=(message.action if message.action in _ACTIONS else "other") if is_call else "",
        purpose=safe(message.purpose, 300),
        paths=[redact(path) for path in message.paths[:_MOST_LISTED] if _stays_inside(path)],
        added=safe(message.added),
        output=safe(message.output),
        commits=list(filter(_COMMIT.fullmatch, message.commits[:_MOST_LISTED])),
    )


def _line(text: str, size: int) -> str:
    return text and frame.one_line(frame.defused(redact(opening(frame.clean(text), 2000))), size)


def _stays_inside(path: str) -> bool:
    """Whether a path can only name something below the folder that it is put after."""
    if len(path) > _LONGEST_PATH or not path.isprintable() or "\\" in path or path != frame.defused(path):
        return False
    return not core.is_full_path(path) and {"", ".", ".."}.isdisjoint(path.split("/"))
