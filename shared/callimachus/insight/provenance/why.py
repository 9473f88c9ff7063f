"""Why a line is as it is: its commit, the threads behind it, and the exchange that wrote it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight import commits
from callimachus.insight.provenance import agent_trace, repository
from callimachus.insight.provenance.agent_trace import Attribution
from callimachus.insight.provenance.edits import (
    CLOCK_SLACK,
    SHORTEST_MATCH,
    EditExchange,
    ProjectEdits,
    ThreadEdit,
    comparable,
    exchange_of,
)
from callimachus.insight.provenance.repository import ShownCommit
from callimachus.memory import kinds, scope, view
from callimachus.store import archive, git, thread_rows
from callimachus.store.index import Db
from callimachus.threads import listing
from callimachus.threads.listing import Thread

_NEIGHBOURS = 4
"""Lines on each side that tell one `return nil` from another."""
_MOST_THREADS = 5
BY_TEXT, _BY_RECORD, _BY_EARLY_RECORD = 0.7, 0.9, 0.6
"""Confidences that order the kinds of evidence. They are not measured rates."""


class LinkedThread(Thread, kinds.FactsByKind):
    """A conversation behind some code, with the evidence for that and the facts that were recorded in it."""

    confidence: float
    evidence: list[str]


class LineThread(LinkedThread):
    exchange: EditExchange | None


class Why(TypedDict):
    project: str
    path: str
    line: int
    text: str
    commit: ShownCommit | None
    original_path: str
    original_line: int
    shallow: bool
    """The clone ends at `commit`, so the line may be older."""
    partial: bool
    """A partial clone lacks the file's versions before `commit`, so the line may be older."""
    results: list[LineThread]
    agent_trace: list[Attribution]
    notes: list[str]


class Support(NamedTuple):
    """How sure we are that a conversation is behind some code, and why."""

    confidence: float
    evidence: list[str]


def linked_thread(db: Db, memory: view.View, id: str, support: Support, for_agent: str | None = None) -> LinkedThread:
    """Describe a conversation with its evidence, and the facts from it that the reader may see. A rule that names no
    code is left out, since it explains none."""
    number = listing.find(db, id)
    thread = listing.describe(db, [number])[0]
    id = thread_rows.numbered(db, number).shared_as or id
    facts = [
        fact for fact in memory.from_thread(id, for_agent) if fact["kind"] != "rule" or fact["paths"] or fact["anchors"]
    ]
    return {**thread, "confidence": round(support.confidence, 2), "evidence": support.evidence, **kinds.grouped(facts)}


def of_line(db: Db, path: str, line: int, for_agent: str | None = None) -> Why:
    """Find the commit and the conversations behind one line of a file as it is now.

    The evidence is the commit's links, Agent Trace records, and edits that hold the line's text.
    """
    lines = _lines_of(path, line)
    real = core.normal_path(os.path.realpath(path))
    top = repository.top_of(os.path.dirname(real))
    name = real[len(top) :].lstrip("/")
    origin = repository.origin_of(top, name, line)
    commit = git.commits_named(top, [origin.sha])[0] if origin.sha else None
    until = commit.committed_at if commit else core.now()
    shallow = origin.sha in repository.shallow_ends(top)
    writing_commits = [origin.sha] if origin.sha and origin.exact and not shallow else []
    links = commits.links(db, top, writing_commits) if writing_commits else []
    candidates = {link.thread: Support(link.confidence, list(link.evidence)) for link in links}

    def add_evidence(thread: str, confidence: float, evidence: str) -> None:
        known = candidates.get(thread, Support(0, []))
        if evidence not in known.evidence:
            candidates[thread] = Support(max(known.confidence, confidence), [*known.evidence, evidence])

    records, notes = agent_trace.read(top)
    attributions = agent_trace.of_line(db, top, records, name, origin, until)
    for found in attributions:
        if found["thread"]:
            add_evidence(
                found["thread"], _BY_RECORD if found["exact"] else _BY_EARLY_RECORD, "an Agent Trace record names it"
            )
    writers = _writers(
        ProjectEdits(db, top), {name, origin.path}, lines, line, until, set(candidates), newest=not commit
    )
    for rank, thread in enumerate(writers):
        add_evidence(thread, BY_TEXT / (rank + 1), "one of its edits holds this line")

    # Threads whose edits hold the line come first.
    ranked = sorted(candidates, key=lambda id: (id not in writers, -candidates[id].confidence))[:_MOST_THREADS]
    with view.opened(scope.at(top), judging=True) as memory:
        results: list[LineThread] = [
            {
                **linked_thread(db, memory, id, candidates[id], for_agent),
                "exchange": exchange_of(db, writers[id]) if id in writers else None,
            }
            for id in ranked
        ]
    if shallow:
        notes.append("This clone is shallow, so the line may be older than its commit; `git fetch --unshallow` tells.")
    if not origin.exact:
        notes.append(
            "This partial clone lacks older versions of the file, so the line may be older than its commit. "
            "Nothing was fetched; `git blame` on the file fetches them."
        )
    elif note := commits.partial_clone_note(db, top, writing_commits):
        notes.append(note)
    if not commit and not git.resolve(top, "HEAD"):
        notes.append("This repository has no commits yet, so only the text of edits was compared.")
    if not results:
        notes.append(
            "No thread is known to have written this line. If the project has moved, see `callimachus projects link`."
        )
        if archive.teams():
            notes.append("If a teammate wrote it and has shared the thread, `callimachus team sync` brings it.")
    return {
        "project": top,
        "path": name,
        "line": line,
        "text": lines[line - 1].removesuffix("\r"),
        "commit": repository.shown(commit) if commit else None,
        "original_path": origin.path,
        "original_line": origin.line,
        "shallow": shallow,
        "partial": not origin.exact,
        "results": results,
        "agent_trace": attributions,
        "notes": notes,
    }


def _lines_of(path: str, line: int) -> list[str]:
    """The lines of a text file. It fails unless the file has the line that was asked for."""
    if not os.path.isfile(path):
        raise core.Failure(f"{path} is not a file", "`callimachus files PATH` finds threads for one that is gone")
    data = Path(path).read_bytes()
    text = core.decode_text(data, "replace")
    if b"\0" in data[:8000]:  # Git's own test, by which UTF-16 is not text either.
        raise core.Failure(f"{path} is not a text file", "`callimachus files PATH` lists the threads that touched it")
    lines = text.removesuffix("\n").split("\n") if text else []  # As git counts them.
    if not 0 < line <= len(lines):
        remedy = f"give a number from 1 to {len(lines)}" if lines else "it is empty"
        raise core.BadUsage(f"{path} has no line {line}", remedy)
    return lines


def _writers(
    edits: ProjectEdits, names: set[str], lines: list[str], line: int, until: int, linked: set[str], *, newest: bool
) -> dict[str, ThreadEdit]:
    """For each conversation, its edit that wrote a line, likeliest first.

    Of equal edits, the first wrote the line and later ones repeat it. With `newest` the last is taken instead, which
    suits a line that is not committed yet.
    """
    before = comparable(lines[: line - 1])[-_NEIGHBOURS:]
    after = comparable(lines[line - 1 :])[: _NEIGHBOURS + 1]  # A blank line goes with the next.

    def holding(candidates: list[ThreadEdit], shortest: int) -> dict[str, ThreadEdit]:
        in_time = [edit for edit in candidates if edit.at <= until + CLOCK_SLACK]
        sizes = {edit: _matched_size(edits.lines(edit), before, after) for edit in in_time}

        def rank(edit: ThreadEdit) -> tuple[bool, int, int, int]:
            is_after_the_commit = edit.at > until + 1000
            return is_after_the_commit, -sizes[edit], -edit.at if newest else edit.at, edit.message

        found: dict[str, ThreadEdit] = {}
        for edit in sorted(sizes, key=rank):
            if sizes[edit] >= shortest:
                found.setdefault(edit.thread, edit)
        return found

    of_file = [edit for name in names for edit in edits.of_file(name)]
    return (
        holding([edit for edit in of_file if edit.thread in linked], 1)
        or holding(edits.of_threads(linked), SHORTEST_MATCH)  # Written under another name, and moved before the commit.
        or holding(of_file, SHORTEST_MATCH)
    )


def _matched_size(written: list[str], before: list[str], after: list[str]) -> int:
    """The characters in the longest unbroken run of lines around `after[0]` that an edit holds."""
    best = 0
    for position, text in enumerate(written):
        if after and text == after[0]:
            forwards = _common_start(written[position : position + len(after)], after)
            backwards = _common_start(written[max(0, position - _NEIGHBOURS) : position][::-1], before[::-1])
            best = max(best, forwards + backwards)
    return best


def _common_start(these: list[str], those: list[str]) -> int:
    """The characters in the lines with which both lists begin."""
    size = 0
    for this, that in zip(these, those, strict=False):
        if this != that:
            break
        size += len(this)
    return size
