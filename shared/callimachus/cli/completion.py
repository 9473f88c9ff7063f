"""The command that prints a shell's completion script: completion.

Every script holds the same table, so that Tab starts no program. It works out where the cursor is, and looks that
place up:

    ""                 before the command      "search -"         at one of its options
    "search --source"  at an option's value    "config 1"         at its second argument ("tag *": at any later one)

The scripts are our own because those of shtab do not complete `--option=value` in bash, zsh or PowerShell.
"""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import sources
from callimachus.cli.command import Args, Output, Parser
from callimachus.cli.completion_scripts import SCRIPTS
from callimachus.cli.dispatch import parser_for
from callimachus.cli.table import COMMANDS
from callimachus.store import settings
from callimachus.text.frame import one_line

_PATH_METAVARS = {"FILE", "FILE:LINE", "DIR", "FOLDER", "PATH", "OLD_PATH", "REPO", "PROJECT"}


class Completion(TypedDict):
    shell: str
    script: str


class _Offer(NamedTuple):
    """What Tab offers at one place."""

    words: dict[str, str]
    """Each with its description, if it has one."""
    files: bool = False


_Table = dict[str, _Offer]


def _open_choices() -> dict[str, list[str]]:
    """The values that a command checks by itself, which argparse therefore does not know.

    A key is an argument's `dest`, with the command's name before it unless it holds for every command.
    """
    from callimachus.distill.engines.registry import ENGINES
    from callimachus.hosts import agents

    return {
        "source": list(sources.SOURCES),
        "config key": settings.keys(),
        "engine name": list(ENGINES),
        "hook host": [host.name for host in agents.with_hooks()],
        "install only": list(agents.NAMES),
        "mcp host": list(agents.NAMES),
        "resume agent": [source.name for source in sources.SOURCES.values() if source.start],
        "schema name": list(COMMANDS),
    }


def _places(command: str, choices: dict[str, list[str]]) -> _Table:
    """One command's part of the table."""
    table: _Table = {}
    options: dict[str, str] = {}
    position = 0
    for action in parser_for(command)._actions:
        if action.help == argparse.SUPPRESS:
            continue
        words = action.choices or choices.get(f"{command} {action.dest}") or choices.get(action.dest, ())
        is_path = action.type is Path or action.metavar in _PATH_METAVARS or action.dest == "file"
        offer = _Offer(dict.fromkeys(map(str, words), ""), is_path)
        for option in action.option_strings:
            options[option] = one_line(action.help or "", 80)
            if action.nargs != 0:  # Even with nothing to offer: its value must not be counted as an argument.
                table[f"{command} {option}"] = offer
        if not action.option_strings:
            if offer.words or offer.files:
                repeats = action.nargs in ("*", "+")
                table[f"{command} *" if repeats else f"{command} {position}"] = offer
            position += 1
    table[f"{command} -"] = _Offer(options)
    return table


def _table() -> _Table:
    commands = _Offer({name: command.summary for name, command in COMMANDS.items()})
    first = {"--help": "list the commands", "--version": "print the version", "--demo": "use a small made-up history"}
    table = {"": commands, " -": _Offer(first), "help 0": commands}
    choices = _open_choices()
    for command in COMMANDS:
        table.update(_places(command, choices))
    return table


def _places_by_offer(table: _Table) -> Iterator[tuple[list[str], _Offer]]:
    """Each offer once, with all the places that make it."""
    for offer in {repr(offer): offer for offer in table.values()}.values():
        yield [place for place in table if table[place] == offer], offer


def _sh_cases(table: _Table, entry: Callable[[str, str], str]) -> Iterator[str]:
    for places, offer in _places_by_offer(table):
        words = shlex.join(entry(word, about) for word, about in offer.words.items())
        pattern = "|".join(map(shlex.quote, places))
        files = "1" if offer.files else ""
        yield f"    {pattern}) offered=({words}) files={files} ;;"


def _fish_text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _fish_cases(table: _Table) -> Iterator[str]:
    for places, offer in _places_by_offer(table):
        # To `case`, even a quoted * is a wildcard.
        yield "        case " + " ".join(_fish_text(place.replace("*", "\\*")) for place in places)
        if offer.words:
            pairs = " ".join(_fish_text(text) for pair in offer.words.items() for text in pair)
            yield f"            printf '%s\\t%s\\n' {pairs}"
        if offer.files:
            yield "            __fish_complete_path $argv[2]"


def _powershell_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _powershell_cases(table: _Table) -> Iterator[str]:
    for place, offer in table.items():
        words = ", ".join(_powershell_text(f"{word}\t{about or word}") for word, about in offer.words.items())
        yield f"    $table[{_powershell_text(place)}] = @{{ Words = @({words}) }}"


_CASES: dict[str, Callable[[_Table], Iterator[str]]] = {
    "bash": lambda table: _sh_cases(table, lambda word, _: word),
    "zsh": lambda table: _sh_cases(table, lambda word, about: f"{word}:{about}".removesuffix(":")),
    "fish": _fish_cases,
    "powershell": _powershell_cases,
}


def completion_options(parser: Parser) -> None:
    parser.add_argument("shell", choices=list(_CASES), help="the shell that the script is for")


def completion(args: Args) -> Output:
    """Print the script for one shell."""
    script = SCRIPTS[args.shell].replace("@CASES@", "\n".join(_CASES[args.shell](_table())))
    result: Completion = {"shell": args.shell, "script": script}
    return Output(result, script.splitlines)
