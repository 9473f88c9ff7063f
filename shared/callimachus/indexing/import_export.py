"""Bring the conversations of a data export into the archive."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TypedDict

from callimachus import core, sources
from callimachus.indexing import ingest, store
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import Progress
from callimachus.sources import exports
from callimachus.sources.transcript import Reading
from callimachus.store import archive


class Imported(TypedDict):
    sources: list[str]
    added: int
    updated: int
    unchanged: int
    skipped: int
    """Empty, forgotten or excluded."""
    malformed: int


def import_export(path: Path, progress: Progress | None = None) -> Imported:
    """Archive the conversations in a claude.ai or ChatGPT export, and index them.

    Only the archive is written here. The cache then follows it, as it would another machine's files.
    """
    reading = Reading()
    counts = Counter[str]()
    names, leftovers = set(), store.Leftovers()
    with core.lock("index", float("inf")):
        for thread in exports.threads(path, reading):
            names.add(thread.source)
            change = ingest.plan_import(thread)
            if change.frames and not (counts["added"] or counts["updated"]):  # Before the first write.
                archive.renew_generation()
            store.write_archive(change, leftovers)
            counts[_outcome(change)] += 1
    if not names:
        raise core.Failure(f"{path} holds no claude.ai or ChatGPT conversation", "give one of their data exports")
    if excluded := names - {source.name for source in sources.enabled()}:
        raise core.Failure(f"{min(excluded)} is in exclude.sources", "take it out and import again")
    refresh(progress)
    return {
        "sources": sorted(names),
        "added": counts["added"],
        "updated": counts["updated"],
        "unchanged": counts["unchanged"],
        "skipped": counts["skipped"],
        "malformed": reading.malformed,
    }


def _outcome(change: ingest.ThreadChange) -> str:
    if not change.header:
        return "skipped"
    if not change.frames:
        return "unchanged"
    return "updated" if change.base else "added"
