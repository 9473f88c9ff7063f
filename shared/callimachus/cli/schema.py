"""schema."""

from __future__ import annotations

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser
from callimachus.cli.publish import whole_path

if TYPE_CHECKING:
    from callimachus.cli.schemas.shapes import Schema


def schema_options(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a command or an MCP tool; leave it out to list them")
    parser.add_argument("--to", type=whole_path, metavar="DIR", help="write every schema into this folder")


def schema(args: Args) -> Output:
    from callimachus.cli.schemas import catalogue

    if args.to:
        if args.name is not None:
            raise core.BadUsage("--to writes every schema", "leave the name out, or redirect the output to a file")
        return _write(args.to)
    subjects = {subject["name"]: subject for subject in catalogue.subjects()}
    if args.name is None:
        found = list(subjects.values())
        rows = [(subject["name"], subject["kind"]) for subject in found]
        notice = "`callimachus schema NAME` prints one."
        return Output({"results": found}, lambda: style.table(("name", "kind"), rows), notice)
    if args.name == "mcp":
        raise core.BadUsage(
            "`mcp` prints no JSON of its own", "name one of its tools, which `callimachus schema` lists"
        )
    if args.name not in subjects:
        close = "".join(f"did you mean `{other}`? " for other in get_close_matches(args.name, subjects, 1))
        raise core.BadUsage(f"no command or tool is called {args.name!r}", f"{close}`callimachus schema` lists them")
    data: Schema = {**subjects[args.name], "schema": catalogue.of(subjects[args.name])}
    return Output(data, lambda: [catalogue.as_text(data["schema"])])


def _write(folder: Path) -> Output:
    from callimachus.cli.schemas import catalogue

    try:
        written = list(catalogue.write(folder))
    except OSError as error:
        raise core.Failure(f"cannot write {error.filename}: {error.strerror}", "give --to another folder") from None
    changed = sum(file["changed"] for file in written)
    line = f"{style.counted(len(written), 'schema')} in {style.home_relative(str(folder))}; {changed} changed."
    return Output({"results": written}, lambda: [line])
