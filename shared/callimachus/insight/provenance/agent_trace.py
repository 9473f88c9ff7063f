"""Read Agent Trace records, from any tool, and find those that speak of a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.insight.provenance import repository
from callimachus.insight.provenance.edits import CLOCK_SLACK
from callimachus.insight.provenance.repository import LineOrigin
from callimachus.sources.values import as_dict, as_text
from callimachus.store import git, index, thread_rows, working_tree
from callimachus.store.index import Db

FOLDER = ".agent-trace"
METADATA_KEY = "dev.callimachus"
"""Our key in a record's `metadata`."""
THREAD_URL = "callimachus://thread/"
_LARGEST_FILE = 64 << 20
_MOST_BLAMES = 12


class Attribution(TypedDict):
    """What one Agent Trace record says about a line."""

    record: str | None
    at: str | None
    tool: str | None
    contributor: str
    model: str | None
    url: str | None
    thread: str | None
    exact: bool
    """False for a record made before the commit, since when its lines may have shifted."""


class _LineRange(NamedTuple):
    """A range of lines that a record attributes to a conversation."""

    record: Json
    conversation: Json
    path: str
    first: int
    last: int
    contributor: Json

    @property
    def revision(self) -> str:
        revision = as_text(as_dict(self.record.get("vcs")).get("revision")).lower()
        return revision if re.fullmatch(r"[0-9a-f]{7,64}", revision) else ""


def content(top: str, path: Path) -> bytes:
    """The bytes of a file of records, or none if it is missing.

    It fails for one that is too large or lies outside the repository.
    """
    real = working_tree.inside_repository(top, path)
    if not real.exists():
        return b""
    if not real.is_file() or real.stat().st_size > _LARGEST_FILE:
        raise core.Failure(f"{path} is not a file of at most {_LARGEST_FILE >> 20} MB", "move it away or trim it")
    return real.read_bytes()


def read(top: str) -> tuple[list[Json], list[str]]:
    """Read a repository's records.

    It returns them, and a sentence for each file that could not be read. Lines that are not JSON are skipped.
    """
    records: list[Json] = []
    problems = []
    for path in sorted(Path(top, FOLDER).glob("*.json*")):
        if path.suffix not in (".json", ".jsonl"):
            continue
        try:
            data = content(top, path)
        except (core.Failure, OSError) as error:
            problems.append(f"{error}.")
            continue
        text = core.decode_text(data, "replace")
        for piece in text.split("\n") if path.suffix == ".jsonl" else [text]:
            with suppress(ValueError, RecursionError):
                value = json.loads(piece)
                records += _objects(value if isinstance(value, list) else [value])
    return records, problems


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _line_ranges(record: Json, top: str) -> Iterator[_LineRange]:
    # Some hooks write a flat record, which is its own single range.
    flat = {"path": record.get("file_path"), "conversations": [{"ranges": [record], "contributor": {"type": "ai"}}]}
    for file in _objects(record.get("files", [flat])):
        path = core.normal_path(as_text(file.get("path"))).removeprefix(f"{top}/").removeprefix("./")
        for conversation in _objects(file.get("conversations")):
            for span in _objects(conversation.get("ranges")):
                first, last = span.get("start_line"), span.get("end_line")
                if isinstance(first, int) and isinstance(last, int) and 0 < first <= last:
                    who = as_dict(span.get("contributor") or conversation.get("contributor"))
                    yield _LineRange(record, conversation, path, first, last, who)


def of_line(db: Db, top: str, records: list[Json], path: str, origin: LineOrigin, until: int) -> list[Attribution]:
    """What the records say about one line, newest first.

    `path` is the file's present name, and `until` is the time of the line's commit.
    """
    claims = [claim for record in records for claim in _line_ranges(record, top) if claim.path in (path, origin.path)]
    if not claims:
        return []
    claims.sort(key=lambda claim: core.to_millis(claim.record.get("timestamp")) or 0, reverse=True)
    parent = git.resolve(top, f"{origin.sha}^" if origin.sha else "HEAD") or ""
    previous = git.last_commit_of(top, parent, origin.path) if parent else None
    since = previous.committed_at + 1000 if previous else 0
    found: list[Attribution] = []
    blames = 0
    for claim in claims:
        at, revision = core.to_millis(claim.record.get("timestamp")) or 0, claim.revision
        covers = claim.path == origin.path and claim.first <= origin.line <= claim.last
        ours = METADATA_KEY in as_dict(claim.record.get("metadata"))
        exact = True
        if revision and (origin.sha or "").startswith(revision):
            applies = covers
        elif ours:  # It names only lines that its own commit added.
            applies = False
        elif parent.startswith(revision):  # A hook records each edit as it is made, under HEAD or no revision.
            applies = covers and since <= at <= until + CLOCK_SLACK
            exact = False
        elif origin.sha and at >= until and blames < _MOST_BLAMES:  # Trace a later record back to the line's commit.
            blames += 1
            applies = origin in repository.blame(top, claim.path, claim.first, claim.last, revision)
        else:
            applies = False
        if applies and (attribution := _attribution(db, claim, exact=exact)) not in found:
            found.append(attribution)
    return found


def _attribution(db: Db, claim: _LineRange, *, exact: bool) -> Attribution:
    record, url = claim.record, as_text(claim.conversation.get("url"))
    metadata, at = as_dict(record.get("metadata")), core.to_millis(record.get("timestamp"))
    last = url.rpartition("/")[2].removesuffix(".jsonl").removesuffix(".json")
    # A Codex transcript's name ends in its id.
    names = [last, last[-36:], metadata.get("conversation_id"), metadata.get("session_id"), record.get("session_id")]
    return {
        "record": as_text(record.get("id")) or None,
        "at": core.iso(at) if at else None,
        "tool": as_text(as_dict(record.get("tool")).get("name") or record.get("tool")) or None,
        "contributor": as_text(claim.contributor.get("type")) or "unknown",
        "model": as_text(claim.contributor.get("model_id")) or None,
        "url": url or None,
        "thread": _conversation_named(db, [as_text(name) for name in names]),
        "exact": exact,
    }


def _conversation_named(db: Db, names: list[str]) -> str | None:
    """The id of the conversation of the first name that is a thread's id or native id."""
    number = db.execute(
        "SELECT t.no FROM json_each(?) n JOIN shown_threads t ON n.value IN (t.id, t.native_id, t.shared_as) "
        "ORDER BY t.author NOTNULL, n.key LIMIT 1",
        (index.as_list(filter(None, names)),),
    ).get
    return None if number is None else thread_rows.conversation_of(db, number).id
