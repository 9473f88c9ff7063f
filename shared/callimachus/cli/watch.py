"""The command that indexes history as it is written: watch."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from contextlib import suppress

from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, warn_of_idle_settings
from callimachus.indexing.watch import Batch as Batch
from callimachus.indexing.watch import Watcher

# The pause between looks, in seconds.
_USUAL, _SHORTEST, _LONGEST = 2.0, 0.05, 86_400


def _interval(text: str) -> float:
    with suppress(ValueError):
        if _SHORTEST <= float(text) <= _LONGEST:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from {_SHORTEST} to {_LONGEST}")


def watch_options(parser: Parser) -> None:
    parser.add_argument(
        "--interval",
        type=_interval,
        default=_USUAL,
        metavar="SECONDS",
        help=f"the pause between looks (default {_USUAL:g})",
    )


def watch(args: Args) -> None:
    """Print a line for each batch of new history, until Ctrl-C or SIGTERM."""
    warn_of_idle_settings()
    watcher = Watcher(on_fault=lambda fault: style.warn(f"{fault} (still watching)"))
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):  # A pass commits as it goes, so it can stop anywhere.
            if sys.stderr.isatty():
                style.warn("watching for new history; Ctrl-C stops")
            while True:
                if batch := watcher.look():
                    _show(batch, as_json=args.json)
                time.sleep(args.interval)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _show(batch: Batch, *, as_json: bool) -> None:
    parts = []
    if batch["threads_changed"]:
        messages = style.counted(batch["messages_indexed"], "message")
        parts.append(f"{messages} in {style.counted(batch['threads_changed'], 'thread')} ({batch['seconds']:.2f} s)")
    if batch["problems"]:
        parts.append(style.first_problem(batch["problems"]))
    line = f"{style.dim(time.strftime('%H:%M:%S'))}  {'; '.join(parts)}"
    Output(batch, lambda: [line]).show(as_json=as_json)
    sys.stdout.flush()
