"""Write Agent Trace records for the lines of linked commits that a thread's own edits hold."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.insight import commits
from callimachus.insight.provenance import agent_trace, repository
from callimachus.insight.provenance.edits import CLOCK_SLACK, SHORTEST_MATCH, ProjectEdits, ThreadEdit, without_spacing
from callimachus.store import git, index, thread_rows, working_tree
from callimachus.store.index import MESSAGE_BITS, Db

_PROVIDERS = {
    "claude": "anthropic",
    "gpt": "openai",
    "codex": "openai",
    "o3": "openai",
    "o4": "openai",
    "gemini": "google",
}


class TraceExport(TypedDict):
    path: str
    dry_run: bool
    results: list[Json]
    """The new records."""
    already_there: int
    incomplete: int
    """Linked commits that were left out because a partial clone lacks some of their changes."""


def export(db: Db, folder: str, *, dry_run: bool) -> TraceExport:
    """Add a record to the repository's `.agent-trace/traces.jsonl` for each link that has none yet."""
    top = repository.top_of(folder)
    repository.require_commit(top, "HEAD")
    path = Path(top, agent_trace.FOLDER, "traces.jsonl")
    agent_trace.content(top, path)  # A dry run refuses what a real one would.
    oldest_first = sorted(commits.links(db, top), key=lambda link: (link.at, link.sha, link.thread))
    links = {_id(link): link for link in oldest_first}
    new = _missing(top, set(links))
    shas = sorted({links[id].sha for id in new} - repository.shallow_ends(top))
    # A record is never written twice, so one made from part of a commit would stay wrong.
    patches = {patch.sha: patch.files for patch in git.patches(top, shas) if patch.whole}
    edits = ProjectEdits(db, top)
    records = [
        record
        for id, link in links.items()
        if id in new and (record := _record(db, edits, link, patches.get(link.sha, [])))
    ]
    if records and not dry_run:
        with core.lock("agent-trace"):
            still_new = _missing(top, new)  # Another export may have run meanwhile.
            records = [record for record in records if record["id"] in still_new]
            _append(top, path, records)
    return {
        "path": str(path),
        "dry_run": dry_run,
        "results": records,
        "already_there": len(links) - len(new),
        "incomplete": len(shas) - len(patches),
    }


def _id(link: commits.CommitLink) -> str:
    """A record's id. It is the same on every run and machine, which keeps a record from being written twice."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{agent_trace.THREAD_URL}{link.thread}#{link.sha}"))


def _missing(top: str, ids: set[str]) -> set[str]:
    return ids - {str(record.get("id")) for record in agent_trace.read(top)[0]}


def _append(top: str, path: Path, records: list[Json]) -> None:
    """Append records in place.

    Replacing the file could lose what other tools' hooks append, since they take no lock of ours.
    """
    real = working_tree.inside_repository(top, path)
    real.parent.mkdir(exist_ok=True)
    data = b"".join(map(core.json_line, records))
    existing = agent_trace.content(top, path)
    if existing and not existing.endswith(b"\n"):
        data = b"\n" + data
    with real.open("ab") as file:
        file.write(data)


def _record(db: Db, edits: ProjectEdits, link: commits.CommitLink, patches: list[git.FilePatch]) -> Json | None:
    """The record for one link, or None for a teammate's conversation and one that wrote none of its lines."""
    files = []
    for name, lines in patches:
        own = [edit for edit in edits.of_file(name) if edit.thread == link.thread and edit.at <= link.at + CLOCK_SLACK]
        written = {line for edit in own for line in edits.lines(edit)}
        if ranges := list(_ranges(lines, written)):
            contributor = {"type": "ai", **_model(db, max(own, key=lambda edit: edit.at))}
            conversation = {"url": agent_trace.THREAD_URL + link.thread, "contributor": contributor, "ranges": ranges}
            files.append({"path": name, "conversations": [conversation]})
    thread = thread_rows.with_id(db, link.thread)
    if not files or thread is None or thread.author:
        return None
    # Some sources name a thread by its file, and no path of this machine belongs in a repository.
    session = {} if "/" in thread.native_id or "\\" in thread.native_id else {"session_id": thread.native_id}
    return {
        "version": "0.1.0",
        "id": _id(link),
        "timestamp": core.iso(link.at),
        "vcs": {"type": "git", "revision": link.sha},
        "tool": {"name": thread.source},
        "files": files,
        "metadata": {**session, agent_trace.METADATA_KEY: {"thread": link.thread, "confidence": link.confidence}},
    }


def _ranges(added: dict[int, str], written: set[str]) -> Iterator[Json]:
    """The runs of added lines that are among those `written`, with the blank lines inside them.

    A short run, such as a stray brace, counts only if it is a whole hunk.
    """
    texts = {number: without_spacing(text) for number, text in added.items()}
    held = [number for number, text in texts.items() if not text or text in written]
    for run in _consecutive(held):
        filled = [number for number in run if texts[number]]
        whole_hunk = run[0] - 1 not in added and run[-1] + 1 not in added
        if filled and (whole_hunk or sum(len(texts[number]) for number in filled) >= SHORTEST_MATCH):
            yield {"start_line": filled[0], "end_line": filled[-1]}


def _consecutive(numbers: list[int]) -> list[list[int]]:
    """Split ascending numbers where there is a gap: 1, 2, 5 becomes [1, 2] and [5]."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return runs


def _model(db: Db, edit: ThreadEdit) -> dict[str, str]:
    """The `model_id` field for an edit, from the nearest message that names a model. It is empty if none does."""
    nearest = "SELECT model FROM messages WHERE id BETWEEN ? AND ? AND model != '' ORDER BY abs(id - ?) LIMIT 1"
    model = db.execute(nearest, (*index.message_range(edit.message >> MESSAGE_BITS), edit.message)).get
    if not model:
        return {}
    provider = _PROVIDERS.get(model.partition("-")[0])
    return {"model_id": f"{provider}/{model}" if provider else model}
