"""sources, import and tasks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from callimachus import sources as registry
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, progress_bar
from callimachus.indexing import health
from callimachus.text.redact import redact


def sources(args: Args) -> Output:
    with index_for(args) as db:
        found = health.of_every_source(db)

    def row(source: health.Health) -> tuple[str | int, ...]:
        state = "excluded" if source["excluded"] else "yes" if source["found"] else "no"
        state = "archive" if state == "no" and source["threads"] else state
        last = style.when(source["updated_at"]) if source["updated_at"] else ""
        where = ", ".join(map(style.home_relative, source["paths"][: 2 if source["found"] else 1]))
        return source["source"], state, source["threads"], last, source["malformed"], source["unknown"], where

    def lines() -> Iterator[str]:
        ordered = sorted(found, key=lambda source: (-source["threads"], not source["found"]))
        yield from style.table(
            ("source", "found", "threads", "last", "malformed", "unknown", "where"), map(row, ordered)
        )
        for source in found:
            troubles = [f"{style.home_relative(p['path'])}: {p['problem']}" for p in source["problems"][:3]]
            for trouble in filter(None, [source["warning"], *troubles]):
                yield f"{style.paint('31', source['label'])}: {style.one_line(trouble)}"

    return Output({"results": found}, lines)


def import_options(parser: Parser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="the export's zip, its folder or its conversations.json"
    )


def import_(args: Args) -> Output:
    from callimachus.indexing.import_export import import_export

    with progress_bar("Indexing") as progress:
        done = import_export(args.file.expanduser(), progress)
    counts = ", ".join(f"{count:,} {name}" for name, count in done.items() if count and name != "sources")
    return Output(done, lambda: [f"Conversations from {' and '.join(map(registry.label, done['sources']))}: {counts}."])


def tasks(args: Args) -> Output:
    from callimachus.sources import claude_desktop

    source = registry.SOURCES[claude_desktop.SOURCE]
    roots = list(filter(os.path.exists, source.roots())) if source in registry.enabled() else []
    found = claude_desktop.tasks(roots)
    for task in found:
        task["prompt"], task["description"] = (
            redact(task["prompt"] or "") or None,
            redact(task["description"] or "") or None,
        )
    rows = [
        (
            t["thread"][:8],
            t["name"],
            t["schedule"] or "",
            "on" if t["enabled"] else "off",
            (t["description"] or "")[:60],
        )
        for t in found
    ]
    notice = None if found else "Claude Desktop has no scheduled tasks on this machine."
    return Output({"results": found}, lambda: style.table(("thread", "task", "when", "state", "about"), rows), notice)
