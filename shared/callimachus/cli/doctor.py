"""The `doctor` command: print what each check found."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, progress_bar
from callimachus.hosts.doctor import examine, secrets

_COLOURS = {"ok": "32", "note": "33", "fault": "1;31"}
_INDENT = 18


def doctor_options(parser: Parser) -> None:
    parser.flag("--deep", "also read the whole archive and cache, and hold them against each other")
    parser.flag("--secrets", "instead, list the agents' own transcripts that hold secrets, by kind and never by value")


def doctor(args: Args) -> Output:
    """Examine the installation and print the findings."""
    if args.secrets:
        return _secrets(args)
    with progress_bar("Examining") as progress:
        found = examine(thorough=args.deep, progress=progress)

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


def _secrets(args: Args) -> Output:
    if args.deep:
        raise core.BadUsage("--secrets and --deep are different examinations", "run them one after the other")
    with progress_bar("Reading transcripts") as progress:
        found = secrets.scan(progress)

    def kinds(counts: list[secrets.KindCount]) -> str:
        return ", ".join(f"{count['kind']} ({count['count']})" for count in counts)

    def lines() -> Iterator[str]:
        for file in found["files"]:
            yield style.clean(file["path"])
            yield from style.wrapped(kinds(file["secrets"]), "  ", 2)
        for problem in found["problems"]:
            yield style.one_line(f"Not read in full: {problem['path']}: {problem['problem']}")
        read = style.counted(found["files_read"], "file")
        if found["files"]:
            yield ""
            yield from style.wrapped(
                f"Secrets are in {len(found['files'])} of {read}: {kinds(found['secrets'])}.", "", 0
            )
        else:
            yield f"No secret was found in {read}."

    advice = (
        "Replace those that are real at their providers: deleting a file does not make a key safe. "
        "Examples and test values are listed too. Callimachus's own archive is redacted."
    )
    return Output(found, lines, advice if found["files"] else None)
