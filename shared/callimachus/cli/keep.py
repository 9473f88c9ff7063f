"""The `backup` and `restore` commands."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, progress_bar
from callimachus.cli.erasures import received_lines
from callimachus.threads import projects
from callimachus.upkeep.backup import backup as backups
from callimachus.upkeep.backup.merge import Transferred


def transferred(counts: Transferred) -> str:
    """The counts in words, or "nothing new"."""
    nouns = {"thread": counts["threads"], "journal record": counts["journal_records"], "snapshot": counts["snapshots"]}
    return ", ".join(style.counted(count, noun) for noun, count in nouns.items() if count) or "nothing new"


def skipped(names: list[str], cause: str) -> Iterator[str]:
    """One line for each file that was left alone."""
    return (f"{style.paint('31', 'skipped')} {style.one_line(name)}: {cause}" for name in names)


def catch_up(args: Args) -> None:
    """Index new history before it is copied. The demo is refused."""
    if args.demo:
        raise core.BadUsage("--demo would mix a made-up history into your copies", "leave it out")
    with index_for(args):
        pass


def backup_options(parser: Parser) -> None:
    default = backups.DEFAULT_FOLDER
    parser.add_argument("--to", metavar="DIR", default=default, help=f"the folder to write it in (default {default})")


def backup(args: Args) -> Output:
    """Make a backup."""
    folder = Path(projects.full_path(args.to))
    if folder.exists() and not folder.is_dir():
        raise core.BadUsage(f"{folder} is a file", "--to takes a folder")
    catch_up(args)
    made = backups.make(folder)
    size = f"{style.counted(made['threads'], 'thread')}, {style.megabytes(made['bytes'])}"
    damage = f"{style.counted(len(made['damaged']), 'archive file')} had damage; see `callimachus doctor --deep`."
    lines = [f"Wrote and verified {style.home_relative(made['file'])} ({size})."]
    return Output(made, lambda: lines, damage if made["damaged"] else None)


def restore_options(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="a .zip that `callimachus backup` wrote")


def restore(args: Args) -> Output:
    """Merge a backup into the data folder."""
    with progress_bar("Indexing history", 8 << 20) as progress:
        done = backups.restore(Path(projects.full_path(args.file)), progress)

    def lines() -> Iterator[str]:
        yield f"Merged the backup of {style.clean(done['made_at'][:10])}: {transferred(done['gained'])}."
        if done["settings"]:
            yield f"Took these settings from it: {style.clean(', '.join(done['settings']))}."
        yield from skipped(done["unreadable"], "nothing in it can be read")
        yield from received_lines(done["forgotten"])

    return Output(done, lines)
