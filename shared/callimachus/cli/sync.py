"""The `sync` command."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, progress_bar
from callimachus.cli.erasures import received_lines
from callimachus.cli.keep import catch_up, skipped, transferred
from callimachus.upkeep.backup import sync as syncing


def sync_options(parser: Parser) -> None:
    parser.add_argument(
        "target", nargs="?", metavar="TARGET", help="a private git remote or a folder; it is remembered"
    )


def sync(args: Args) -> Output:
    catch_up(args)
    with progress_bar("Indexing history", 8 << 20) as progress:
        done = syncing.sync(args.target, progress)

    def lines() -> Iterator[str]:
        yield f"Synced with {style.home_relative(done['target'])}"
        yield f"  received  {transferred(done['received'])}"
        yield f"  sent      {transferred(done['sent'])}"
        if done["erased"]:
            yield f"  erased    {style.counted(done['erased'], 'file')} there, in whole or in part"
        yield from skipped(
            done["unreadable"], "it is still arriving, damaged or a conflicted copy; if it stays so, delete it"
        )
        yield from received_lines(done["forgotten"])

    return Output(done, lines)
