"""watch. Looking for changes costs one `stat` a file, so it polls, which also finds agents that appear later."""

from __future__ import annotations

import argparse
import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import apsw

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser
from callimachus.indexing.recovery import explain
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import Report
from callimachus.store import settings
from callimachus.store.index import Problem

_INTERVAL, _SHORTEST, _LONGEST = 2.0, 0.05, 86_400


class Batch(Report):
    at: str
    seconds: float


def _interval(text: str) -> float:
    seconds = math.nan
    with suppress(ValueError):
        seconds = float(text)
    if not _SHORTEST <= seconds <= _LONGEST:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds from {_SHORTEST} to {_LONGEST}")
    return seconds


def watch_options(parser: Parser) -> None:
    parser.add_argument(
        "--interval",
        type=_interval,
        default=_INTERVAL,
        metavar="SECONDS",
        help=f"the pause between looks (default {_INTERVAL:g})",
    )


def watch(args: Args) -> None:
    for doubt in settings.doubts():
        style.warn(doubt)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):  # A pass commits as it goes, so it can stop anywhere.
            if sys.stderr.isatty():
                style.warn("watching for new history; Ctrl-C stops")
            for batch in _batches(args.interval):
                Output(batch, [_line(batch)].copy).show(as_json=args.json)
                sys.stdout.flush()
    finally:
        signal.signal(signal.SIGTERM, usual)


def _batches(interval: float) -> Iterator[Batch]:
    """A fault or a problem that lasts is told once."""
    fault, known = "", list[Problem]()
    while True:
        start = time.monotonic()
        try:
            report = refresh(wait=0)
        except core.Busy:
            pass  # Whatever the lock's holder leaves undone is there at the next look.
        except (core.Failure, OSError, apsw.Error) as error:
            if fault != (fault := explain(error)):
                style.warn(f"{fault} (still watching)")
        else:
            new = [problem for problem in report["problems"] if problem not in known]
            fault, known = "", report["problems"]
            if report["threads_changed"] or new:
                seconds = round(time.monotonic() - start, 3)
                yield {**report, "problems": new, "at": core.iso(core.now()), "seconds": seconds}
        time.sleep(interval)


def _line(batch: Batch) -> str:
    parts = []
    if batch["threads_changed"]:
        messages = style.counted(batch["messages_indexed"], "message")
        parts.append(f"{messages} in {style.counted(batch['threads_changed'], 'thread')} ({batch['seconds']:.2f} s)")
    if problems := batch["problems"]:
        more = f" (and {len(problems) - 1} more; see `callimachus stats`)" * (len(problems) > 1)
        parts.append(f"{style.home_relative(problems[0]['path'])}: {style.one_line(problems[0]['problem'])}{more}")
    return f"{style.dim(time.strftime('%H:%M:%S'))}  {'; '.join(parts)}"
