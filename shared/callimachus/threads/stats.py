"""What is indexed, and how well each source could be read."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import TypedDict, cast

from callimachus import core, sources
from callimachus.store import index, usage_counts
from callimachus.store.index import Db, Problem
from callimachus.text.human import home_relative, megabytes
from callimachus.threads.listing import Tokens, tokens_between

_PROGRAMS = ("plugin", "command", "uv")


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
    teammates_threads: int
    """The other figures count only the user's own."""
    started_at: str | None
    updated_at: str | None
    tokens: Tokens
    sources: list[SourceStats]
    problems: list[Problem]
    ledger: list[usage_counts.Week]
    data_dir: str
    data_bytes: int
    program_bytes: int
    """The part of `data_bytes` that the installer put there: the plugin, the command's packages and uv."""
    cache_dir: str
    cache_bytes: int


def nothing_from(source: str) -> SourceStats:
    """The figures of a source that has no history."""
    counts = dict.fromkeys(("threads", "subagents", "messages", "records", "malformed", "unknown"), 0)
    return cast(SourceStats, {"source": source, **counts, "updated_at": None, "unknown_types": {}})


def by_source(db: Db) -> list[SourceStats]:
    """For each source with history, how much is indexed and how much could not be read."""
    found: list[SourceStats] = []
    for name in index.column(db, "SELECT source FROM threads WHERE author IS NULL UNION SELECT source FROM items"):
        count, subagents, messages, at = index.rows(
            db,
            "SELECT count(*) FILTER (WHERE NOT subagent), count(*) FILTER (WHERE subagent), total(size), "
            "max(updated_at) FROM own_threads WHERE source = ?",
            name,
        )[0]
        records, malformed, unknown = 0, 0, Counter[str]()
        for read, bad, types in index.rows(db, "SELECT records, malformed, unknown FROM items WHERE source = ?", name):
            records += read
            malformed += bad
            unknown.update(json.loads(types or "{}"))
        found.append(
            {
                "source": name,
                "threads": count,
                "subagents": subagents,
                "messages": int(messages),
                "updated_at": core.iso(at) if at else None,
                "records": records,
                "malformed": malformed,
                "unknown": unknown.total(),
                "unknown_types": dict(unknown.most_common(10)),
            }
        )
    return found


def problems(db: Db) -> list[Problem]:
    """The items that could not be read when they were last tried."""
    found = index.rows(db, "SELECT source, path, problem, malformed FROM items WHERE problem IS NOT NULL")
    return [
        {"source": source, "path": path, "problem": problem, "partial": malformed > 0}
        for source, path, problem, malformed in found
    ]


def folder_size(folder: Path) -> int:
    return sum(int(core.stamp(path).partition(":")[0] or 0) for path in folder.rglob("*") if path.is_file())


def program_size(folder: Path) -> int:
    """How much of a folder is the programs that the installer put there, which dwarf most histories."""
    return sum(folder_size(folder / name) for name in _PROGRAMS)


def size_and_place(folder: str, size: int, programs: int) -> str:
    """How much a folder holds, with the installed programs told apart."""
    text = f"{megabytes(size - programs)} in {home_relative(folder)}"
    return f"{text}, beside {megabytes(programs)} of installed programs" if programs else text


def overall(db: Db) -> Stats:
    """All that `stats` shows."""
    each = by_source(db)
    start, end, projects = index.rows(
        db, "SELECT min(started_at), max(updated_at), count(DISTINCT project) FROM own_threads"
    )[0]
    no_tokens = Tokens(input=0, output=0, cache_read=0, cache_write=0)
    return {
        "threads": sum(source["threads"] for source in each),
        "subagents": sum(source["subagents"] for source in each),
        "messages": sum(source["messages"] for source in each),
        "projects": projects,
        "teammates_threads": index.column(db, "SELECT count(*) FROM shown_threads WHERE author IS NOT NULL")[0],
        "started_at": core.iso(start) if start else None,
        "updated_at": core.iso(end) if end else None,
        "tokens": tokens_between(db, 0, 1 << 62) or no_tokens,
        "sources": each,
        "problems": problems(db),
        "ledger": usage_counts.weeks(),
        "data_dir": str(core.data_dir()),
        "data_bytes": folder_size(core.data_dir()),
        "program_bytes": program_size(core.data_dir()),
        "cache_dir": str(core.cache_dir()),
        "cache_bytes": folder_size(core.cache_dir()),
    }


def explain_none_of_own(db: Db, advice: str) -> str:
    """As `explain_nothing`, for a result in which only the user's own threads count."""
    has_teammates = index.column(db, "SELECT 1 FROM shown_threads WHERE author IS NOT NULL LIMIT 1")
    return explain_nothing(db, f"Those that teammates shared do not count. {advice}" if has_teammates else advice)


def explain_nothing(db: Db, advice: str) -> str:
    """The notice for an empty result: what is indexed and what to try or, if nothing is, where we looked."""
    held = index.rows(db, "SELECT source, count(*), min(started_at), max(updated_at) FROM shown_threads GROUP BY 1")
    if not held:
        places = [root for source in sources.enabled() for root in source.roots([os.getcwd()])[:1]]
        looked = ", ".join(places[:3])
        if len(places) > 3:
            looked += " and others"
        return (
            "No agent history was found. To try a made-up one, add --demo. "
            f"Looked in {looked or 'nothing, since every source is excluded'}; `callimachus sources` lists every "
            "place, and `callimachus config set roots.SOURCE FOLDER` adds one."
        )
    counts = ", ".join(f"{count} from {sources.label(name)}" for name, count, _, _ in held)
    start = core.iso(min(first for _, _, first, _ in held))
    end = core.iso(max(last for _, _, _, last in held))
    return f"Nothing found. Threads indexed: {counts} ({start[:10]} to {end[:10]}). {advice}".rstrip()
