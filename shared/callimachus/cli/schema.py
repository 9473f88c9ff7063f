"""schema: list, print or write the JSON Schemas."""

from __future__ import annotations

from pathlib import Path

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser
from callimachus.cli.publish import whole_path


def schema_options(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a command or an MCP tool; leave it out to list them")
    parser.add_argument("--to", type=whole_path, metavar="DIR", help="write every schema into this folder")


def schema(args: Args) -> Output:
    """Print or write the JSON Schemas of the commands' output."""
    from callimachus.cli.schemas import catalogue

    if args.to:
        if args.name is not None:
            raise core.BadUsage("--to writes every schema", "leave the name out, or redirect the output to a file")
        return _write(args.to)
    if args.name is None:
        found = catalogue.subjects()
        rows = [(subject["name"], subject["kind"]) for subject in found]
        notice = "`callimachus schema NAME` prints one."
        return Output({"results": found}, lambda: style.table(("name", "kind"), rows), notice)
    data = catalogue.named(args.name)
    return Output(data, lambda: [catalogue.as_text(data["schema"])])


def _write(folder: Path) -> Output:
    from callimachus.cli.schemas import catalogue

    written = catalogue.write(folder)
    changed = sum(file["changed"] for file in written)
    line = f"{style.counted(len(written), 'schema')} in {style.home_relative(str(folder))}; {changed} changed."
    return Output({"results": written}, lambda: [line])
