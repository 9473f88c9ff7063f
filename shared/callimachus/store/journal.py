"""The topics of the journal, and the types of their fields. docs/formats.md says what the fields mean.

The names are file names in every user's data folder, so they never change.
"""

import json
from collections.abc import Callable

from callimachus import core
from callimachus.core import Json, Topic

_TEXT_OR_NULL = str | None
_PROJECT = dict.fromkeys(("root", "remote", "first_commit", "replaced"), _TEXT_OR_NULL)
_TIME = rb'"(?:at|recorded)": ?"([^"]+)"'


def _after(*names: str) -> Callable[[], int]:
    """Make a topic's `not_before`, so that a new record follows all that the named topics hold.

    The latest record wins, and the clock of the machine that wrote an earlier one may be ahead of ours.
    """

    def not_before() -> int:
        paths = (path for name in names for path in core.journal_files(Topic(name, {})))
        times = {time for path in paths for time in core.compiled(_TIME).findall(path.read_bytes())}
        newest_first = (core.to_millis(time.decode("ascii", "replace")) for time in sorted(times, reverse=True))
        return next(filter(None, newest_first), 0) + 1

    return not_before


def time_after(seen: str | None) -> str:
    """The present time, or one just after `seen` if that came from a clock that is ahead."""
    return core.iso(max(core.now(), (core.to_millis(seen) or 0) + 1))


FACTS = Topic(
    "facts",
    {
        **_PROJECT,
        **dict.fromkeys(("type", "id", "kind", "text", "origin", "retracts"), str),
        **dict.fromkeys(("thread", "rival", "replaces", "rationale", "agent", "branch", "in_favour_of"), _TEXT_OR_NULL),
        **dict.fromkeys(("cites", "proposed"), _TEXT_OR_NULL),
        **dict.fromkeys(("ids", "paths", "commands", "draws_on", "pairs", "states"), list),
    },
    _after("facts"),
)
PURPOSE = Topic("purpose", {**_PROJECT, "text": str}, _after("purpose"))
TODOS = Topic("todos", {"id": str}, _after("todos"))
MARKS = Topic("marks", {"type": str, "thread": str, "tag": str}, _after("marks"))
LINKS = Topic("links", {**_PROJECT, "folder": str}, _after("links"))
MUTED = Topic("muted", _PROJECT, _after("muted"))
TOMBSTONES = Topic(
    "tombstones",
    {
        **_PROJECT,
        **dict.fromkeys(("fact", "snapshot", "messages", "speech"), str),
        **dict.fromkeys(("thread", "replaces"), _TEXT_OR_NULL),
        **dict.fromkeys(("since", "until"), int),
    },
    # One erases what a model wrote before it, and those of one `forget` are told from the rest by their time.
    _after("facts", "distilled", "learned", "tombstones"),
)
DISTILLED = Topic("distilled", {"thread": str, "through": int, "pieces": list, "todos": list}, _after("distilled"))
LEARNED = Topic("learned", {**_PROJECT, "thread": str, "batch": str, "passages": list}, _after("learned"))
ATTEMPTS = Topic("attempts", {"thread": str})
CONSENTS = Topic("consents", {"id": str})
SPENT = Topic("spent", {"thread": _TEXT_OR_NULL})
BACKUPS = Topic("backups", {"file": str, "target": str, "folder": str, "machine": str})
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
