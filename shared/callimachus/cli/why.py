"""The `why`, `audit-pr` and `trace` commands."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import listed
from callimachus.insight.provenance.repository import ShownCommit
from callimachus.insight.provenance.why import LineThread, Why, of_line
from callimachus.memory import kinds
from callimachus.threads import projects

_COMMITS_SHOWN = 5


def why_options(parser: Parser) -> None:
    parser.add_argument(
        "place",
        metavar="FILE:LINE|NAME",
        help="a line of a file as it is now, or a function or class, such as Store.save or store.py:save",
    )


def why(args: Args) -> Output:
    """Show the commits and the conversations behind a line or a symbol."""
    place = re.fullmatch(r"(.+?):(\d{1,9})(?:[:-]\d+)?:?", args.place)  # A column or a last line may follow.
    if not place:
        return _why_symbol(args)
    with index_for(args) as db:
        found = of_line(db, projects.full_path(place[1]), int(place[2]))
    return Output(found, lambda: _why_lines(found))


def _why_symbol(args: Args) -> Output:
    from callimachus.insight.provenance import repository, symbol_history

    file, colon, name = args.place.replace("::", ".").rpartition(":")
    if not name.strip() or (not colon and ("/" in name or os.path.exists(name))):
        raise core.BadUsage(f"{args.place!r} has no line number", "give FILE:LINE or FILE:NAME, such as src/auth.py:42")
    with index_for(args) as db:
        if os.path.isfile(path := projects.full_path(file or ".")):
            found = symbol_history.in_file(db, path, name)
        else:
            found = symbol_history.of_name(db, repository.top_of(os.getcwd()), args.place)

    def lines() -> Iterator[str]:
        yield style.bold(style.one_line(f"{found['path']}:{found['line']}-{found['end_line']} {found['symbol']}"))
        for commit in found["commits"][:_COMMITS_SHOWN]:
            yield from _commit_line(commit)
        if found["facts"]:
            yield from ["", *listed(found["facts"])]
        yield from _findings(found)

    return Output(found, lines)


def _commit_line(commit: ShownCommit) -> Iterator[str]:
    return _labelled(
        "commit", f"{commit['sha'][:8]} {commit['subject']} · {commit['author']} · {style.when(commit['at'])}"
    )


def _labelled(label: str, text: str, size: int = 400) -> Iterator[str]:
    return style.wrapped(style.one_line(text, size), style.dim(f"{label:>8}  "), 10)


def _why_lines(found: Why) -> Iterator[str]:
    yield style.bold(style.one_line(f"{found['path']}:{found['line']}")) + "  " + style.one_line(found["text"], 200)
    if commit := found["commit"]:
        yield from _commit_line(commit)
    else:
        yield from _labelled("commit", "not committed yet")
    if found["original_path"] != found["path"]:
        yield from _labelled("then", f"{found['original_path']}:{found['original_line']}")
    for record in found["agent_trace"]:
        parts = (
            record["contributor"],
            record["model"],
            record["tool"],
            record["url"],
            None if record["exact"] else "approximate",
        )
        yield from _labelled("trace", " · ".join(filter(None, parts)))
    yield from _findings(found)


def _findings(found: Why) -> Iterator[str]:
    for thread in found["results"]:
        yield ""
        yield from _thread_lines(thread)
    if exchange := next((thread["exchange"] for thread in found["results"] if thread["exchange"]), None):
        yield ""
        yield style.dim(f"Read on: callimachus cat {exchange['thread'][:8]} --around {exchange['edit']['id'][:8]}")
    yield from (style.dim(style.one_line(note)) for note in found["notes"])


def _thread_lines(thread: LineThread) -> Iterator[str]:
    yield from style.heading(thread)
    yield from _labelled(f"{thread['confidence']:.0%}", "; ".join(thread["evidence"]))
    if exchange := thread["exchange"]:
        for label, message in ((style.speaker("user", thread), exchange["prompt"]), ("agent", exchange["before"])):
            yield from _labelled(label, message["text"] if message else "")
        yield from _labelled("edit", ", ".join(map(style.home_relative, exchange["edit"].get("paths", []))))
        yield from _labelled("agent", exchange["answer"]["text"] if exchange["answer"] else "")
    yield from listed(kinds.flattened(thread))


def _repository(parser: Parser) -> None:
    parser.add_argument("repo", nargs="?", default=".", metavar="REPO", help="a folder in the repository (default .)")


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,\n]", text) if item.strip()]


def audit_pr_options(parser: Parser) -> None:
    _repository(parser)
    for name, example, help in (
        ("--changed-files", "A,B", "paths from the repository's root (default: those of the commits)"),
        ("--shas", "X,Y", "the change's commits"),
    ):
        parser.add_argument(name, type=_items, action="extend", default=[], metavar=example, help=help)
    parser.add_argument("--base", metavar="REF", help="take the commits that HEAD has and REF does not")
    parser.flag("--private", "also your own facts and TODOs, which the repository does not hold")
    parser.limit(5)
    parser.set_defaults(json=True)  # The bundle is for a program or a model to read.


def audit_pr(args: Args) -> Output:
    """Print what history knows about a change, as one JSON object."""
    from callimachus.insight.provenance.audit import of_change

    if not (args.changed_files or args.shas or args.base):
        raise core.BadUsage("no change is named", "name the change with --base REF, or with --shas and --changed-files")
    with index_for(args) as db:
        found = of_change(
            db,
            projects.full_path(args.repo),
            args.changed_files,
            args.shas,
            args.base,
            args.limit,
            private=args.private,
        )
    empty = not found["commits"] and not found["files"]
    return Output(found, list, f"HEAD has no commit that {args.base} lacks." if empty else None)


def trace_options(parser: Parser) -> None:
    parser.add_argument("action", choices=["export"], help="add records to .agent-trace/traces.jsonl")
    _repository(parser)
    parser.flag("--dry-run", "show what would be added, and write nothing")


def trace(args: Args) -> Output:
    """Write Agent Trace records for the linked commits."""
    from callimachus.insight.provenance.export import export

    with index_for(args) as db:
        done = export(db, projects.full_path(args.repo), dry_run=args.dry_run)

    def lines() -> Iterator[str]:
        rows = [
            (record["vcs"]["revision"][:8], record["timestamp"][:10], record["tool"]["name"], len(record["files"]))
            for record in done["results"]
        ]
        yield from style.table(("commit", "date", "agent", "files"), rows)
        added = f"{'Would add' if args.dry_run else 'Added'} {style.counted(len(rows), 'record')}"
        yield f"{added} to {style.home_relative(done['path'])}, which had {done['already_there']:,} of ours."

    if done["incomplete"]:
        left_out = style.counted(done["incomplete"], "linked commit")
        return Output(done, lines, f"This partial clone lacks changes of {left_out}, so no record is made for those.")
    nothing = not done["results"] and not done["already_there"]
    return Output(done, lines, "No commit holds a thread's edits; see `callimachus commits`." if nothing else None)
