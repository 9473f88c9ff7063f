"""The topics of the journal, and the types of their fields. docs/formats.md says what the fields mean.

The names are file names in every user's data folder, so they never change.
"""

import json
from collections.abc import Callable

from callimachus import core
from callimachus.core import Json, Topic

_TEXT_OR_NULL = str | None
_PROJECT = {"root": _TEXT_OR_NULL, "remote": _TEXT_OR_NULL}

FACTS = Topic(
    "facts",
    {
        **_PROJECT,
        **dict.fromkeys(("type", "id", "kind", "text", "origin", "retracts"), str),
        **dict.fromkeys(("thread", "rival", "replaces", "rationale", "agent", "branch", "in_favour_of"), _TEXT_OR_NULL),
        "ids": list,
    },
)
PURPOSE = Topic("purpose", {**_PROJECT, "text": str})
TODOS = Topic("todos", {"id": str})
MARKS = Topic("marks", {"type": str, "thread": str, "tag": str})
LINKS = Topic("links", {**_PROJECT, "folder": str})
MUTED = Topic("muted", _PROJECT)
TOMBSTONES = Topic(
    "tombstones",
    {
        **_PROJECT,
        **dict.fromkeys(("fact", "snapshot", "messages", "speech"), str),
        **dict.fromkeys(("thread", "replaces"), _TEXT_OR_NULL),
        **dict.fromkeys(("since", "until"), int),
    },
)
DISTILLED = Topic("distilled", {"thread": str, "through": int, "pieces": list, "todos": list})
ATTEMPTS = Topic("attempts", {"thread": str})
CONSENTS = Topic("consents", {"id": str})
SPENT = Topic("spent", {"thread": _TEXT_OR_NULL})
BACKUPS = Topic("backups", {"file": str, "target": str})
PUBLISHED = Topic("published", {"wiki": str, "export": str, "thread": str})


def erase(topic: Topic, must_go: Callable[[Json], bool]) -> None:
    """Rewrite a topic without some records, as only forgetting does. A torn line goes too: it could hold anything."""

    def stays(line: bytes) -> bool:
        try:
            record = json.loads(line)
        except ValueError:
            return False
        return not (isinstance(record, dict) and must_go(record))

    with core.lock("journal"):
        for path in core.journal_files(topic):
            core.remove_drafts(path.parent)
            data = path.read_bytes()
            if (kept := b"".join(line + b"\n" for line in data.split(b"\n") if stays(line))) != data:
                core.replace_file(path, kept)
