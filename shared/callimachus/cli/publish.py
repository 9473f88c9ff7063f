"""export and wiki."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import warn_of
from callimachus.threads import listing
from callimachus.upkeep.wiki import auto_update, folder
from callimachus.upkeep.wiki import export as exporting

_WHY_LEFT = {
    "edited": "edited by hand",
    "obsolete": "edited by hand, and no longer part of the wiki",
    "foreign": "something that is not ours is in its place",
}


def whole_path(text: str) -> Path:
    """An argument as an absolute path. It is resolved while parsing, before --demo changes the working folder."""
    if not text.strip():
        raise argparse.ArgumentTypeError("the path is empty")
    return folder.resolved(text)


def export_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread's id, a unique start of it, or the agent's own id")
    parser.add_argument("-o", "--output", type=whole_path, metavar="FILE", help="write the Markdown to this file")
    parser.add_argument(
        "--vault", type=whole_path, metavar="DIR", help="write a note with front matter into this vault"
    )
    parser.flag("--no-tools", "only the prompts and answers")


def export(args: Args) -> Output:
    """Write a thread as Markdown."""
    if args.output and args.vault:
        raise core.BadUsage("-o and --vault name two places", "give one of them")
    with index_for(args) as db:
        number = listing.find(db, args.id)
        done = exporting.export(db, number, tools=not args.no_tools, file=args.output, vault=args.vault)
    if path := done["path"]:
        return Output(done, lambda: [f"{'Wrote' if done['changed'] else 'Unchanged:'} {style.home_relative(path)}"])
    return Output(done, lambda: [(done["markdown"] or "").removesuffix("\n")])


def wiki_options(parser: Parser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=whole_path, metavar="DIR", help="where (default: the wiki that is kept)"
    )
    parser.flag("--keep", "keep it up to date in the background from now on")
    parser.flag("--private", "also your private and global facts; mind this if the folder is committed or synced")


def wiki(args: Args) -> Output:
    """Write the projects' memory as a folder of Markdown pages."""
    with index_for(args) as db:
        report = auto_update.write_now(db, args.folder, private=args.private, keep=args.keep)
    warn_of(report["problems"])
    notices = []
    if any(left["reason"] != "obsolete" for left in report["left"]):
        notices.append("For a fresh page, move or delete the file and run this again.")
    if not (report["facts"] or report["handoffs"]):
        notices.append("Nothing is recorded yet: `callimachus remember` and `distill` fill it.")
    if Path(report["folder"]) == auto_update.location():
        notices.append("It is kept up to date; `callimachus config unset wiki.folder` stops that.")
    return Output(report, lambda: _report_lines(report), " ".join(notices))


def _report_lines(report: folder.WikiReport) -> Iterator[str]:
    counts = (report["projects"], "project"), (report["facts"], "fact"), (report["handoffs"], "handoff")
    yield f"{style.home_relative(report['folder'])}: {', '.join(style.counted(*count) for count in counts)}"
    written = style.counted(len(report["written"]), "page")
    yield f"{written} written, {report['unchanged']:,} unchanged, {len(report['removed']):,} removed"
    for left in report["left"]:
        yield f"Left as it is: {style.one_line(left['path'])} ({_WHY_LEFT[left['reason']]})"
