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
        "target",
        nargs="?",
        metavar="TARGET",
        help="a private git remote or a folder, which is remembered; or status, to see the state and change nothing",
    )


def sync(args: Args) -> Output:
    """Merge with the target, or with `status` only report."""
    catch_up(args)
    if args.target == "status":
        return _status()
    with progress_bar("Indexing history", 8 << 20) as progress:
        done = syncing.sync(args.target, progress)

    def lines() -> Iterator[str]:
        yield f"Synced with {style.home_relative(done['target'])}"
        yield f"  received  {transferred(done['received'])}"
        yield f"  sent      {transferred(done['sent'])}"
        yield from _withheld(done["withheld"])
        if done["erased"]:
            yield f"  erased    {style.counted(done['erased'], 'file')} there, in whole or in part"
        yield from skipped(
            done["unreadable"], "it is still arriving, damaged or a conflicted copy; if it stays so, delete it"
        )
        yield from received_lines(done["forgotten"])

    return Output(done, lines)


def _withheld(threads: int) -> Iterator[str]:
    if threads:
        yield f"  withheld  {style.counted(threads, 'thread')} with excluded work"


def _status() -> Output:
    state = syncing.status()

    def lines() -> Iterator[str]:
        if state["target"] is None:
            yield "No target is set. Name a private git remote or a folder: `callimachus sync TARGET`."
        else:
            yield f"The target is {style.home_relative(state['target'])}"
            at = state["last_sync"]
            yield f"  last sync {f'{at[:10]} {at[11:16]} UTC' if at else 'none is recorded'}"
        yield f"  waiting   {transferred(state['waiting'])}"
        yield from _withheld(state["withheld"])
        if state["problem"]:
            yield f"It cannot be used: {style.clean(state['problem'])}."

    return Output(state, lines)
