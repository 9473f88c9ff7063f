"""What is indexed, and how well each source could be read."""

from __future__ import annotations

import json
import os
from collections import Counter
from pathlib import Path
from typing import TypedDict, cast

from callimachus import core, sources
from callimachus.store import index, usage_counts
from callimachus.store.index import Db, Problem
from callimachus.threads.listing import Tokens


class SourceStats(TypedDict):
    source: str
    threads: int
    subagents: int
    messages: int
    updated_at: str | None
    records: int
    malformed: int
    unknown: int
    unknown_types: dict[str, int]


class Stats(TypedDict):
    threads: int
    subagents: int
    messages: int
    projects: int
    started_at: str | None
    updated_at: str | None
    tokens: Tokens
    sources: list[SourceStats]
    problems: list[Problem]
    ledger: list[usage_counts.Week]
    data_dir: str
    data_bytes: int
    cache_dir: str
    cache_bytes: int


def nothing_from(source: str) -> SourceStats:
    counts = dict.fromkeys(("threads", "subagents", "messages", "records", "malformed", "unknown"), 0)
    return cast(SourceStats, {"source": source, **counts, "updated_at": None, "unknown_types": {}})


def by_source(db: Db) -> list[SourceStats]:
    found: list[SourceStats] = []
    for name in index.column(db, "SELECT source FROM threads UNION SELECT source FROM items"):
        count, subagents, messages, at = index.rows(
            db,
            "SELECT count(*) FILTER (WHERE NOT subagent), count(*) FILTER (WHERE subagent), total(size), "
            "max(updated_at) FROM threads WHERE source = ? AND size > 0",
            name,
        )[0]
        items = index.rows(db, "SELECT records, malformed, unknown FROM items WHERE source = ?", name)
        unknown = sum((Counter(json.loads(item[2])) for item in items if item[2]), Counter[str]())
        found.append(
            {
                "source": name,
                "threads": count,
                "subagents": subagents,
                "messages": int(messages),
                "updated_at": core.iso(at) if at else None,
                "records": sum(item[0] for item in items),
                "malformed": sum(item[1] for item in items),
                "unknown": unknown.total(),
                "unknown_types": dict(unknown.most_common(10)),
            }
        )
    return found


def problems(db: Db) -> list[Problem]:
    found = index.rows(db, "SELECT source, path, problem FROM items WHERE problem IS NOT NULL")
    return [{"source": source, "path": path, "problem": problem} for source, path, problem in found]


def folder_size(folder: Path) -> int:
    return sum(int(core.stamp(path).partition(":")[0] or 0) for path in folder.rglob("*") if path.is_file())


def overall(db: Db) -> Stats:
    each = by_source(db)
    start, end, projects = index.rows(
        db, "SELECT min(started_at), max(updated_at), count(DISTINCT project) FROM threads WHERE size > 0"
    )[0]
    sums = "SELECT sum(input), sum(output), sum(cache_read), sum(cache_write) FROM messages"
    total = [count or 0 for count in index.rows(db, f"{sums} WHERE NOT inherited AND NOT abandoned")[0]]
    return {
        "threads": sum(source["threads"] for source in each),
        "subagents": sum(source["subagents"] for source in each),
        "messages": sum(source["messages"] for source in each),
        "projects": projects,
        "started_at": core.iso(start) if start else None,
        "updated_at": core.iso(end) if end else None,
        "tokens": {"input": total[0], "output": total[1], "cache_read": total[2], "cache_write": total[3]},
        "sources": each,
        "problems": problems(db),
        "ledger": usage_counts.weeks(),
        "data_dir": str(core.data_dir()),
        "data_bytes": folder_size(core.data_dir()),
        "cache_dir": str(core.cache_dir()),
        "cache_bytes": folder_size(core.cache_dir()),
    }


def explain_nothing(db: Db, advice: str) -> str:
    """For an empty result: what is indexed and what to try, or else where we looked."""
    held = index.rows(
        db, "SELECT source, count(*), min(started_at), max(updated_at) FROM threads WHERE size > 0 GROUP BY 1"
    )
    if not held:
        places = [root for source in sources.enabled() for root in source.roots([os.getcwd()])[:1]]
        looked = ", ".join(places[:3]) + " and others" * (len(places) > 3)
        return (
            "No agent history was found. To try a made-up one, add --demo. "
            f"Looked in {looked or 'nothing, since every source is excluded'}; `callimachus sources` lists every "
            "place, and `callimachus config set roots.SOURCE FOLDER` adds one."
        )
    counts = ", ".join(f"{count} from {sources.label(name)}" for name, count, _, _ in held)
    start, end = core.iso(min(row[2] for row in held)), core.iso(max(row[3] for row in held))
    return f"Nothing found. Threads indexed: {counts} ({start[:10]} to {end[:10]}). {advice}"
