"""A keystroke in the picker, beside a whole search of fast-resume's, on the same history in the same run.

    uv run benchmarks/picker.py HOME --fast-resume PATH

The picker runs in a pseudo-terminal (not on Windows). A keystroke lasts until the last byte of the screen that answers
it: the list, its quotes and the preview.
"""

import argparse
import os
import pty
import select
import statistics
import subprocess
import termios
import time
from pathlib import Path

from harness import CALLIMACHUS, isolated, seconds
from speed import ROUNDS, TWO_WORDS

QUIET = 0.2
"""Seconds without output, after which the screen counts as finished. The picker's fuller search waits for 0.3."""


def until_finished(terminal: int, quiet: float = QUIET) -> float:
    """Read what is painted, and return when its last byte came."""
    select.select([terminal], [], [], 30)
    while True:
        os.read(terminal, 1 << 16)
        last = time.perf_counter()
        if not select.select([terminal], [], [], quiet)[0]:
            return last


def keystroke(terminal: int, key: str) -> float:
    start = time.perf_counter()
    os.write(terminal, key.encode())
    return until_finished(terminal) - start


def one_visit(query: str, folder: Path) -> list[float]:
    """Open the picker at 80 by 24, type a query, and return the time of each letter that starts a search."""
    terminal, its_end = pty.openpty()
    termios.tcsetwinsize(its_end, (24, 80))
    variables = {**os.environ, "TERM": "xterm-256color"}
    with subprocess.Popen([CALLIMACHUS, "search"], stdin=its_end, stdout=its_end, cwd=folder, env=variables) as picker:
        until_finished(terminal, quiet=1)
        times = [keystroke(terminal, letter) for letter in query]
        picker.terminate()
    os.close(terminal)
    os.close(its_end)
    # A word's first letter is not searched for, and would flatter the figure.
    return [took for position, took in enumerate(times) if position and query[position - 1] != " "]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--fast-resume", required=True, help="the fr program")
    args = parser.parse_args()
    peer = [args.fast_resume, "--list", "--limit", "10"]
    ours: list[float] = []
    theirs: list[float] = []
    with isolated(args.home) as home:
        seconds([*peer, "first"])
        seconds([CALLIMACHUS, "index"])
        for query in TWO_WORDS * ROUNDS:
            theirs.append(seconds([*peer, query]))
            ours += one_visit(query, home)
    whole_search = statistics.median(theirs)
    print(f"fast-resume's whole search: {whole_search * 1000:.1f} ms")
    for name, took in (("median", statistics.median(ours)), ("ninth decile", statistics.quantiles(ours, n=10)[-1])):
        print(f"{len(ours)} keystrokes, {name}: {took * 1000:.1f} ms   ÷ fast-resume {took / whole_search:.2f}")


if __name__ == "__main__":
    main()
