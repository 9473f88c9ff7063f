"""Why a line is as it is: its commit, the threads behind it, and the exchange that wrote it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.insight import commits
from callimachus.insight.provenance import agent_trace, history
from callimachus.insight.provenance.agent_trace import Attribution
from callimachus.insight.provenance.edits import CLOCK_SLACK, TELLING, Edit, Edits, Exchange, exchange, squeezed
from callimachus.insight.provenance.history import Commit
from callimachus.memory import kinds, scope, view
from callimachus.store.index import Db
from callimachus.threads import listing
from callimachus.threads.listing import Thread

_AROUND = 4
"""Lines on each side that tell one `return nil` from another."""
_MOST_THREADS = 5
_BY_TEXT, _BY_RECORD, _BY_EARLY_RECORD = 0.7, 0.9, 0.6
"""Confidences that order the kinds of evidence. They are not measured rates."""


class Behind(Thread, kinds.FactsByKind):
    confidence: float
    evidence: list[str]


class LineThread(Behind):
    exchange: Exchange | None


class Why(TypedDict):
    project: str
    path: str
    line: int
    text: str
    commit: Commit | None
    original_path: str
    original_line: int
    shallow: bool
    """The clone ends at `commit`, so the line may be older."""
    results: list[LineThread]
    agent_trace: list[Attribution]
    notes: list[str]


class Lead(NamedTuple):
    confidence: float
    evidence: list[str]


def behind(db: Db, memory: view.View, id: str, lead: Lead, for_agent: str | None = None) -> Behind:
    thread = listing.describe(db, [listing.find(db, id)])[0]
    facts = memory.from_thread(id, for_agent)
    return {**thread, "confidence": round(lead.confidence, 2), "evidence": lead.evidence, **kinds.grouped(facts)}


def of_line(db: Db, path: str, line: int, for_agent: str | None = None) -> Why:
    lines = _read(path, line)
    real = core.normal_path(os.path.realpath(path))
    top = history.top_of(os.path.dirname(real))
    name = real[len(top) :].lstrip("/")
    origin = history.origin_of(top, name, line)
    commit = history.commits(top, [origin.sha])[0] if origin.sha else None
    until = (commit and core.to_millis(commit["at"])) or core.now()
    shallow = origin.sha in history.cut_off(top)
    links = commits.links(db, top, [origin.sha]) if origin.sha and not shallow else []
    leads = {link.thread: Lead(link.confidence, list(link.evidence)) for link in links}

    def note(thread: str, confidence: float, evidence: str) -> None:
        known = leads.get(thread, Lead(0, []))
        if evidence not in known.evidence:
            leads[thread] = Lead(max(known.confidence, confidence), [*known.evidence, evidence])

    records, notes = agent_trace.read(top)
    attributions = agent_trace.of_line(db, top, records, name, origin, until)
    for found in attributions:
        if found["thread"]:
            note(found["thread"], _BY_RECORD if found["exact"] else _BY_EARLY_RECORD, "an Agent Trace record names it")
    written = _writers(Edits(db, top), {name, origin.path}, lines, line, until, set(leads), newest=not commit)
    for rank, thread in enumerate(written):
        note(thread, _BY_TEXT / (rank + 1), "one of its edits holds this line")

    ranked = sorted(leads, key=lambda id: (id not in written, -leads[id].confidence))[:_MOST_THREADS]
    with view.opened(scope.at(top)) as memory:
        results: list[LineThread] = [
            {
                **behind(db, memory, id, leads[id], for_agent),
                "exchange": exchange(db, written[id]) if id in written else None,
            }
            for id in ranked
        ]
    if shallow:
        notes.append("This clone is shallow, so the line may be older than its commit; `git fetch --unshallow` tells.")
    if not commit and not history.resolved(top, "HEAD"):
        notes.append("This repository has no commits yet, so only the text of edits was compared.")
    if not results:
        notes.append(
            "No thread is known to have written this line. If the project has moved, see `callimachus projects link`."
        )
    return {
        "project": top,
        "path": name,
        "line": line,
        "text": lines[line - 1].removesuffix("\r"),
        "commit": commit,
        "original_path": origin.path,
        "original_line": origin.line,
        "shallow": shallow,
        "results": results,
        "agent_trace": attributions,
        "notes": notes,
    }


def _read(path: str, line: int) -> list[str]:
    if not os.path.isfile(path):
        raise core.Failure(f"{path} is not a file", "`callimachus files PATH` finds threads for one that is gone")
    text = Path(path).read_bytes().decode("utf-8-sig", "replace")
    if "\0" in text[:8000]:
        raise core.Failure(f"{path} is not a text file", "`callimachus files PATH` lists the threads that touched it")
    lines = text.removesuffix("\n").split("\n") if text else []  # As git counts them.
    if not 0 < line <= len(lines):
        remedy = f"give a number from 1 to {len(lines)}" if lines else "it is empty"
        raise core.BadUsage(f"{path} has no line {line}", f"{remedy}")
    return lines


def _writers(
    edits: Edits, names: set[str], lines: list[str], line: int, until: int, linked: set[str], *, newest: bool
) -> dict[str, Edit]:
    """By thread, the edit that wrote a line, likeliest first. Of equal edits the first wrote it and later ones
    repeat it, but what is not committed yet is most likely from the `newest`."""
    before = list(filter(None, map(squeezed, lines[: line - 1])))[-_AROUND:]
    after = list(filter(None, map(squeezed, lines[line - 1 :])))[: _AROUND + 1]  # A blank line goes with the next.

    def holding(candidates: list[Edit], least: int) -> dict[str, Edit]:
        sizes = {
            edit: _shared(edits.lines(edit), before, after) for edit in candidates if edit.at <= until + CLOCK_SLACK
        }
        found: dict[str, Edit] = {}
        for edit in sorted(sizes, key=lambda e: (e.at > until + 1000, -sizes[e], -e.at if newest else e.at, e.message)):
            if sizes[edit] >= least:
                found.setdefault(edit.thread, edit)
        return found

    of_file = [edit for name in names for edit in edits.of_file(name)]
    return (
        holding([edit for edit in of_file if edit.thread in linked], 1)
        or holding(edits.of_threads(linked), TELLING)  # Written under another name, and moved before the commit.
        or holding(of_file, TELLING)
    )


def _shared(written: list[str], before: list[str], after: list[str]) -> int:
    """The characters in the longest unbroken run of lines around `after[0]` that an edit holds."""
    best = 0
    for index, text in enumerate(written):
        if after and text == after[0]:
            earlier = written[max(0, index - _AROUND) : index][::-1]
            best = max(best, _run(written[index : index + len(after)], after) + _run(earlier, before[::-1]))
    return best


def _run(these: list[str], those: list[str]) -> int:
    size = 0
    for this, that in zip(these, those, strict=False):
        if this != that:
            break
        size += len(this)
    return size
