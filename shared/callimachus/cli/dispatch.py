"""Run a command. Start-up is most of a search, so only the command that runs is imported."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack, suppress
from importlib import import_module

import apsw

from callimachus import __version__, core
from callimachus.cli import style
from callimachus.cli.command import Output, Parser
from callimachus.cli.table import CAT_HINT, COMMANDS, PRINT_IDS, overview
from callimachus.indexing.recovery import explain, repairing_caches

_BEFORE_THE_COMMAND = ("--demo", "--json", "--json-version", "--no-refresh", "--no-pager")


def dispatch(words: list[str]) -> int:
    """Run the command that the words name, and turn any fault into one line and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        with suppress(SystemExit):  # argparse has printed the help.
            _run(words)
        sys.stdout.flush()
    except BrokenPipeError:
        with suppress(OSError):  # Or Python complains again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (core.Failure, OSError, apsw.Error) as error:
        style.warn(explain(error))
        return 2 if isinstance(error, core.BadUsage) else 1
    return 0


def _run(words: list[str]) -> None:
    name, rest = "", words
    for position, word in enumerate(words):
        is_a_value = position > 0 and words[position - 1] == "--json-version"
        if word.partition("=")[0] not in _BEFORE_THE_COMMAND and not is_a_value:
            after = words[position + 1 :]
            if word == "help" and after:
                name, rest = after[0], ["--help"]
            else:
                name, rest = word, words[:position] + after
            break
    if name == "uninstall":
        name, rest = "install", [name, *rest]
    if name == "install" and "uninstall" in rest and "keep-transcripts" in rest:
        remedy = "the way back is `callimachus install keep-transcripts --undo`"
        raise core.BadUsage("uninstall does not undo keep-transcripts", remedy)
    if name in ("", "-h", "--help", "help"):
        Output({}, overview).show(as_json=False, paged="--no-pager" not in words)
    elif name in ("-V", "--version"):
        print(f"callimachus {__version__}")
    else:
        _run_command(name, rest)


def parser_for(name: str) -> Parser:
    """Import a command and make its parser. The parsed arguments have the command's function as `run`."""
    if name not in COMMANDS:
        from difflib import get_close_matches

        remedy = "`callimachus --help` lists them"
        if close := get_close_matches(name, COMMANDS, 1):
            remedy = f"did you mean `{close[0]}`? {remedy}"
        raise core.BadUsage(f"there is no command {name!r}", remedy)
    command = COMMANDS[name]
    parser = Parser(name, command.summary, command.example)
    module = import_module(f"{__package__}.{command.module}")
    function = name.replace("-", "_")
    if configure := getattr(module, f"{function}_options", None):
        configure(parser)
    parser.set_defaults(run=getattr(module, f"{function}_", None) or getattr(module, function))
    return parser


def _run_command(name: str, words: list[str]) -> None:
    args = parser_for(name).read(words)
    with ExitStack() as stack:
        if args.demo:
            from callimachus.cli.demo import throwaway_home

            stack.enter_context(throwaway_home())
        if core.disabled() and not COMMANDS[name].when_disabled:
            notice = "Callimachus is off: CALLIMACHUS_DISABLE is set. Nothing was done."
            output = Output({"results": []}, list, notice)
        else:
            output = repairing_caches(lambda: args.run(args))
        if output:
            hint = output.hint or (CAT_HINT if name in PRINT_IDS else "")
            output._replace(hint=hint).show(as_json=args.json, paged=not args.no_pager)
