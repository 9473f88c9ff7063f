"""The commands about the agents' own history: sources, import and tasks."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from callimachus import sources as registry
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, progress_bar
from callimachus.indexing import health

_SOURCE_COLUMNS = ("source", "found", "threads", "last", "malformed", "unknown", "where")


def sources(args: Args) -> Output:
    """Show which agents were found, and how well each is read."""
    with index_for(args) as db:
        found = health.of_every_source(db)

    def lines() -> Iterator[str]:
        ordered = sorted(found, key=lambda source: (-source["threads"], not source["found"]))
        yield from style.table(_SOURCE_COLUMNS, map(_source_row, ordered))
        for source in found:
            warnings = [f"{style.home_relative(item['path'])}: {item['problem']}" for item in source["problems"][:3]]
            if source["warning"]:
                warnings.insert(0, source["warning"])
            for warning in warnings:
                yield f"{style.paint(style.RED, source['label'])}: {style.one_line(warning)}"

    return Output({"results": found}, lines)


def _source_row(source: health.Health) -> list[str | int]:
    if source["excluded"]:
        state = "excluded"
    elif source["found"]:
        state = "yes"
    elif source["threads"]:
        state = "archive"
    else:
        state = "no"
    last = style.when(source["updated_at"]) if source["updated_at"] else ""
    paths = source["paths"][:2] if source["found"] else source["paths"][:1]
    where = ", ".join(map(style.home_relative, paths))
    return [source["source"], state, source["threads"], last, source["malformed"], source["unknown"], where]


def import_options(parser: Parser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="the export's zip, its folder or its conversations.json"
    )


def import_(args: Args) -> Output:
    """Import a claude.ai or ChatGPT export."""
    from callimachus.indexing.import_export import import_export

    with progress_bar("Indexing") as progress:
        done = import_export(args.file.expanduser(), progress)
    counts = ", ".join(f"{count:,} {name}" for name, count in done.items() if count and name != "sources")
    origins = " and ".join(map(registry.label, done["sources"]))
    return Output(done, lambda: [f"Conversations from {origins}: {counts}."])


def tasks(args: Args) -> Output:
    """List Claude Desktop's scheduled tasks."""
    from callimachus.threads import scheduled_tasks

    found = scheduled_tasks.listing()
    rows = []
    for task in found:
        state = "on" if task["enabled"] else "off"
        about = (task["description"] or "")[:60]
        rows.append([task["thread"][:8], task["name"], task["schedule"] or "", state, about])
    notice = None if found else "Claude Desktop has no scheduled tasks on this machine."
    return Output({"results": found}, lambda: style.table(("thread", "task", "when", "state", "about"), rows), notice)
