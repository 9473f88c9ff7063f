"""The commands that look after the index and the settings: index, embed, stats and config."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, catch_up, index_for, progress_bar, warn_of_idle_settings
from callimachus.indexing.report import IndexReport
from callimachus.store import index, settings, thread_rows
from callimachus.store.index import Problem
from callimachus.threads import exclusion
from callimachus.threads import stats as counting

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes

_PROBLEMS_SHOWN = 10
_WEEKS_SHOWN = 6


def _problem_lines(problems: list[Problem]) -> Iterator[str]:
    for problem in problems[:_PROBLEMS_SHOWN]:
        where = style.home_relative(problem["path"])
        is_partial = problem.get("partial") or problem["source"] is None  # What a damaged archive file holds is kept.
        label = style.paint(style.RED, "skipped part of" if is_partial else "skipped")
        yield f"{label} {where}: {style.one_line(problem['problem'])}"
    if len(problems) > _PROBLEMS_SHOWN:
        yield f"and {len(problems) - _PROBLEMS_SHOWN} more, which --json lists"


def index_options(parser: Parser) -> None:
    parser.flag("--rebuild", "build the cache again from the archive and the agents' files")
    parser.flag("--if-stale", "for scripts: say nothing if nothing is new, and never wait for another indexer")


def index_(args: Args) -> Output:
    """Read new history now, and say how much there was."""
    warn_of_idle_settings()
    notice = None
    report: IndexReport = {"items_read": 0, "threads_changed": 0, "messages_indexed": 0, "problems": []}
    try:
        report = catch_up(rebuild=args.rebuild, wait=0 if args.if_stale else float("inf"))
    except core.Busy:
        notice = "Another process is indexing."
    _judge_anchors()
    with closing(index.open_index()) as db:
        total = thread_rows.count_shown(db)
        if not total and not args.if_stale:
            notice = counting.explain_nothing(db, "")

    def lines() -> Iterator[str]:
        yield from _problem_lines(report["problems"])
        if report["threads_changed"]:
            indexed = style.counted(report["messages_indexed"], "message")
            yield f"Indexed {indexed} in {style.counted(report['threads_changed'], 'thread')}; {total:,} in all."
        elif total and not args.if_stale:
            yield f"Up to date: {style.counted(total, 'thread')}."

    data: shapes.Indexed = {**report, "threads": total}
    return Output(data, lines, notice)


def _judge_anchors() -> None:
    from callimachus.hosts.context import muting
    from callimachus.memory import scope, view

    here = None
    with suppress(OSError):  # The working folder may have been deleted.
        here = scope.at(os.getcwd())
    view.judge_recent(here if here and here.top and not muting.why_silent(here) else None)


def embed_options(parser: Parser) -> None:
    parser.flag("--no-download", "use only a model that is already here")


def embed(args: Args) -> Output:
    """Download the model if need be, and embed every thread."""
    from callimachus.indexing.embed import embed as embed_threads

    with index_for(args), progress_bar("Embedding") as progress:
        done = embed_threads(progress, download=not (args.no_download or args.demo), wait=180)
    pieces, threads = style.counted(done["embedded"], "new piece"), style.counted(done["threads"], "thread")
    summary = f"Embedded {pieces}; {threads} ready."
    return Output(done, lambda: [summary], "`search -y` and the MCP tools now search by meaning too.")


def stats(args: Args) -> Output:
    """Show what is indexed, and what could not be read."""
    with index_for(args) as db:
        found = counting.overall(db)
        notice = None if found["messages"] or found["teammates_threads"] else counting.explain_nothing(db, "")
    if shared := found["teammates_threads"]:
        notice = f"These figures leave out {style.counted(shared, 'thread')} that teammates have shared."
    return Output(found, lambda: _stats_lines(found), notice)


def _stats_lines(found: counting.Stats) -> Iterator[str]:
    if found["messages"]:
        counts = {"thread": found["threads"], "message": found["messages"], "project": found["projects"]}
        held = ", ".join(style.counted(count, noun) for noun, count in counts.items())
        yield f"{style.bold(held)}, {(found['started_at'] or '')[:10]} to {(found['updated_at'] or '')[:10]}\n"
    header = ("agent", "threads", "subagents", "messages", "malformed", "unknown", "last")
    yield from style.table(header, map(_source_row, found["sources"]))
    tokens = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in found["tokens"].items())
    if found["sources"]:
        yield f"\ntokens   {tokens}"
    yield f"data     {counting.size_and_place(found['data_dir'], found['data_bytes'], found['program_bytes'])}"
    yield f"cache    {style.megabytes(found['cache_bytes'])} in {style.home_relative(found['cache_dir'])}"
    if weeks := found["ledger"][-_WEEKS_SHOWN:]:
        yield ""
        rows = [(week["week"], week["briefings"], week["recalls"], week["tool_calls"]) for week in weeks]
        yield from style.table(("week of", "briefings", "recalls", "tool calls"), rows)
    yield from _problem_lines(found["problems"])


def _source_row(source: counting.SourceStats) -> list[str | int]:
    counts = [source["threads"], source["subagents"], source["messages"], source["malformed"], source["unknown"]]
    return [sources.label(source["source"]), *counts, style.when(source["updated_at"])]


def config_options(parser: Parser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "get", "set", "unset", "path"),
        help="list is the default; path prints where the file is",
    )
    parser.add_argument("key", nargs="?", metavar="KEY", help="get, set, unset: a setting, such as briefing.size")
    parser.add_argument("values", nargs="*", metavar="VALUE", help="set: its value; for a list, all of its items")


def config(args: Args) -> Output:
    """List the settings, or show or change one."""
    path = str(core.settings_path())
    needs_key, needs_values = args.action in ("get", "set", "unset"), args.action == "set"
    if bool(args.key) != needs_key or bool(args.values) != needs_values:
        raise core.BadUsage(
            "use `config`, `config path`, `config get KEY`, `config set KEY VALUE` or `config unset KEY`"
        )
    if args.action == "path":
        place: shapes.SettingsPath = {"path": path}
        return Output(place, lambda: [path])
    if args.action == "list":
        entries = settings.listing()
        every: shapes.Settings = {"path": path, "results": entries}
        return Output(every, lambda: _entry_lines(entries, path), "; ".join(settings.warnings()))
    if args.action == "get":
        entry = settings.entry(args.key)
        return Output(entry, lambda: [_value_text(entry)])
    entry = settings.change(args.key, args.values or None)
    lines = [f"{args.key} = {_value_text(entry)}"]
    if (args.action, args.key) != ("set", "exclude.projects") or core.disabled():
        return Output(entry, lambda: lines)
    with closing(index.open_index()) as db:
        changed: shapes.OneSetting = {**entry, "matches": exclusion.count(db, entry["value"])}
    for match in changed["matches"]:
        lines.append(f"  {style.clean(match['pattern'])} matches {style.counted(match['threads'], 'archived thread')}")
    return Output(changed, lambda: lines)


def _value_text(entry: settings.SettingEntry) -> str:
    return json.dumps(entry["value"], ensure_ascii=False)


def _entry_lines(entries: list[settings.SettingEntry], path: str) -> Iterator[str]:
    yield style.dim(f"# {path}")
    meaning = ""
    for entry in entries:
        if entry["meaning"] != meaning:
            meaning = entry["meaning"]
            yield style.dim(f"\n# {meaning}")
        yield f"{entry['key']} = {style.clean(_value_text(entry))}"
