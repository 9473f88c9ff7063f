"""Print lines, through the user's pager if they would scroll off a terminal."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

from callimachus.cli import style


def screen() -> os.terminal_size | None:
    """The size of the terminal that a person reads and types at. None if there is none, or if it does not say."""
    if not (sys.stdout.isatty() and sys.stdin.isatty()) or os.environ.get("TERM") == "dumb":
        return None
    with suppress(OSError, ValueError):
        if all(size := os.get_terminal_size(sys.stdout.fileno())):
            return size
    return None


def rows_of(line: str, columns: int) -> int:
    """How many rows of a terminal a printed line takes."""
    return sum(max(1, -(-style.cells(part) // columns)) for part in line.split("\n"))


def show(lines: Iterable[str]) -> None:
    """Print lines that fit the screen, with the shell's prompt after them, and page any others."""
    rest, size = iter(lines), screen()
    first: list[str] = []
    rows = 0
    for line in rest if size else ():
        first.append(line)
        if size and (rows := rows + rows_of(line, size.columns)) >= size.lines:
            page(chain(first, rest))
            return
    for line in chain(first, rest):
        print(line)


def _command() -> list[str]:
    """The pager's words. There are none if the user wants no pager, or if it is not installed."""
    import shlex
    import shutil

    named = os.environ.get("CALLIMACHUS_PAGER", os.environ.get("PAGER"))
    if named is None:
        return next(([found] for name in ("less", "more") if (found := shutil.which(name))), [])
    with suppress(ValueError):
        words = [word.strip('"') for word in shlex.split(named, posix=os.name != "nt")]
        if not words:
            return []
        if found := shutil.which(words[0]):
            return [found, *words[1:]]
    style.warn(f"the pager {named!r} cannot be started; correct PAGER, or set CALLIMACHUS_PAGER")
    return []


def can_stay() -> bool:
    """Whether `page` can be relied on to wait for a key. Only less can be told to."""
    return any(os.path.basename(program).startswith("less") for program in _command()[:1])


def page(lines: Iterable[str], *, stay: bool = False) -> None:
    """Show lines in the pager, as they are made. With `stay`, it waits for a key even if they fit the screen."""
    import signal
    import subprocess

    if not (command := _command()):
        for line in lines:
            print(line)
        return
    # less shows colours only with R. F has it leave at once if all fits, and X leaves the text on the screen.
    options = f"{os.environ.get('LESS', '' if stay else '-FX')} -R {'-+F' if stay else ''}".strip()
    sys.stdout.flush()
    pager = subprocess.Popen(
        command, stdin=subprocess.PIPE, env=os.environ | {"LESS": options}, encoding="utf-8", errors="replace"
    )
    assert pager.stdin
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pager's while it has the terminal.
    try:
        with suppress(BrokenPipeError):  # The user left before the end.
            pager.stdin.writelines(f"{line}\n" for line in lines)
    finally:
        with suppress(OSError):
            pager.stdin.close()
        pager.wait()
        signal.signal(signal.SIGINT, interrupt)
