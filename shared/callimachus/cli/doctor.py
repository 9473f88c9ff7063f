"""The `doctor` command: print what each check found."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser
from callimachus.hosts.doctor import examine

_COLOURS = {"ok": "32", "note": "33", "fault": "1;31"}
_INDENT = 18


def doctor_options(parser: Parser) -> None:
    parser.flag("--deep", "also read the whole archive and cache, and hold them against each other")


def doctor(args: Args) -> Output:
    found = examine(thorough=args.deep)

    def lines() -> Iterator[str]:
        for finding in found["results"]:
            label = f"{style.paint(_COLOURS[finding['state']], finding['state'].ljust(6))} {finding['check']:<11}"
            yield from style.wrapped(style.one_line(finding["text"]), label, _INDENT)
            if finding["fix"]:
                yield from map(style.dim, style.wrapped(f"fix: {finding['fix']}", " " * _INDENT, _INDENT))

    if found["healthy"]:
        return Output(found, lines, "No fault was found.")
    Output(found, lines).show(as_json=args.json)
    faults = sum(finding["state"] == "fault" for finding in found["results"])
    raise core.Failure(f"found {style.counted(faults, 'fault')}", "the report gives each one's fix")
