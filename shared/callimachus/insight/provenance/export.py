"""Write Agent Trace records for the lines of linked commits that a thread's own edits hold."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.insight import commits
from callimachus.insight.provenance import agent_trace, history
from callimachus.insight.provenance.edits import CLOCK_SLACK, TELLING, Edit, Edits, squeezed
from callimachus.store import index
from callimachus.store.index import MESSAGE_BITS, Db

_PROVIDERS = {
    "claude": "anthropic",
    "gpt": "openai",
    "codex": "openai",
    "o3": "openai",
    "o4": "openai",
    "gemini": "google",
}


class Export(TypedDict):
    path: str
    dry_run: bool
    results: list[Json]
    """The new records."""
    already_there: int


def export(db: Db, folder: str, *, dry_run: bool) -> Export:
    top = history.top_of(folder)
    history.require(top, "HEAD")
    path = Path(top, agent_trace.FOLDER, "traces.jsonl")
    agent_trace.content(top, path)  # A dry run refuses what a real one would.
    links = {_id(link): link for link in sorted(commits.links(db, top), key=lambda k: (k.at, k.sha, k.thread))}
    new = _missing(top, set(links))
    shas = sorted({links[id].sha for id in new} - history.cut_off(top))
    added, edits = history.added_lines(top, shas), Edits(db, top)
    made = (_record(db, edits, link, added.get(link.sha, {})) for id, link in links.items() if id in new)
    records = [record for record in made if record["files"]]
    if records and not dry_run:
        with core.lock("agent-trace"):
            still = _missing(top, new)
            records = [record for record in records if record["id"] in still]
            _append(top, path, records)
    return {"path": str(path), "dry_run": dry_run, "results": records, "already_there": len(links) - len(new)}


def _id(link: commits.Link) -> str:
    """The same on every run and machine, which is what keeps a record from being written twice."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{agent_trace.THREAD_URL}{link.thread}#{link.sha}"))


def _missing(top: str, ids: set[str]) -> set[str]:
    return ids - {str(record.get("id")) for record in agent_trace.read(top)[0]}


def _append(top: str, path: Path, records: list[Json]) -> None:
    """Not by replacing the file: other tools' hooks append to it, and take no lock of ours."""
    real = core.inside_repository(top, path)
    real.parent.mkdir(exist_ok=True)
    torn = agent_trace.content(top, path)[-1:] not in (b"", b"\n")
    with real.open("ab") as file:
        file.write(b"\n" * torn + b"".join(map(core.json_line, records)))


def _record(db: Db, edits: Edits, link: commits.Link, added: dict[str, dict[int, str]]) -> Json:
    files = []
    for name, lines in added.items():
        own = [edit for edit in edits.of_file(name) if edit.thread == link.thread and edit.at <= link.at + CLOCK_SLACK]
        written = {line for edit in own for line in edits.lines(edit)}
        if ranges := list(_ranges(lines, written)):
            contributor = {"type": "ai", **_model(db, max(own, key=lambda edit: edit.at))}
            conversation = {"url": agent_trace.THREAD_URL + link.thread, "contributor": contributor, "ranges": ranges}
            files.append({"path": name, "conversations": [conversation]})
    source, native_id = index.rows(db, "SELECT source, native_id FROM threads WHERE id = ?", link.thread)[0]
    # Some sources name a thread by its file, and no path of this machine belongs in a repository.
    session = {} if "/" in native_id or "\\" in native_id else {"session_id": native_id}
    return {
        "version": "0.1.0",
        "id": _id(link),
        "timestamp": core.iso(link.at),
        "vcs": {"type": "git", "revision": link.sha},
        "tool": {"name": source},
        "files": files,
        "metadata": {**session, agent_trace.OURS: {"thread": link.thread, "confidence": link.confidence}},
    }


def _ranges(added: dict[int, str], written: set[str]) -> Iterator[Json]:
    """Runs of added lines that were written, with the blank ones among them. A stray brace is not enough."""
    texts = {number: squeezed(text) for number, text in added.items()}
    held = [number for number, text in texts.items() if not text or text in written]
    for _, group in groupby(enumerate(held), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        filled = [number for number in run if texts[number]]
        whole_hunk = run[0] - 1 not in added and run[-1] + 1 not in added
        if filled and (whole_hunk or sum(len(texts[number]) for number in filled) >= TELLING):
            yield {"start_line": filled[0], "end_line": filled[-1]}


def _model(db: Db, edit: Edit) -> dict[str, str]:
    nearest = "SELECT model FROM messages WHERE id BETWEEN ? AND ? AND model != '' ORDER BY abs(id - ?) LIMIT 1"
    model = db.execute(nearest, (*index.message_range(edit.message >> MESSAGE_BITS), edit.message)).get
    if not model:
        return {}
    provider = _PROVIDERS.get(model.partition("-")[0])
    return {"model_id": f"{provider}/{model}" if provider else model}
