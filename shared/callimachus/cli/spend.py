"""cost and report."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.insight.spend.costs import GROUPINGS, Costs, Sum, amount, costs
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.filters import Filters, moment
from callimachus.threads.stats import explain_nothing

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.insight.spend.report import Report

_TOKEN_COLUMNS = ("input", "output", "cache read", "cache write")


def _scope_options(parser: Parser) -> None:
    parser.add_argument("--since", metavar="WHEN", help="days (30), a span (12h, 2w) or a date (2026-03-01)")
    parser.project()


def _scope(db: Db, args: Args) -> Filters:
    project = None if args.project is None else projects.find(db, args.project)
    return Filters(project=project, since=None if args.since is None else moment(args.since))


def cost_options(parser: Parser) -> None:
    parser.add_argument("--by", choices=GROUPINGS, default="model", help="what a row is (default model)")
    _scope_options(parser)
    parser.limit(30)


def cost(args: Args) -> Output:
    with index_for(args) as db:
        filters, folder = _scope(db, args), None
        if args.project:  # A folder as typed may be another worktree than the project's usual one.
            known = index.column(db, "SELECT path FROM projects WHERE key = ?", filters.project)
            folder = projects.full_path(args.project) if os.path.isdir(args.project) or not known else known[0]
        found = costs(db, args.by, filters, folder)
        rows = found["results"]
        shown: shapes.CostRows = {**found, "results": rows[: args.limit], "omitted": len(rows[args.limit :])}
        if not rows:
            return Output(shown, list, explain_nothing(db, "None recorded tokens in that scope."))
    return Output(shown, lambda: _cost_lines(shown, shown["omitted"]))


def _counts(total: Sum) -> list[int]:
    tokens = total["tokens"]
    return [tokens["input"], tokens["output"], tokens["cache_read"], tokens["cache_write"]]


def _cost_lines(found: Costs, omitted: int) -> Iterator[str]:
    by, rows, total = found["by"], found["results"], found["total"]
    size = max(len("estimate"), len(amount(total)))
    if by in ("thread", "commit"):
        for row in rows:
            label = style.one_line(row["label"], style.width() - size - 12)
            yield f"{amount(row):>{size}}  {style.short(row['key'] or ' ' * 8)}  {label}"
            if row["notes"]:
                yield " " * (size + 12) + style.dim(style.one_line(" · ".join(row["notes"])))
        yield f"{amount(total):>{size}}  total of {style.counted(total['threads'], 'thread')}"
    else:
        named: list[tuple[str, Sum]] = [*((style.home_relative(row["label"]), row) for row in rows), ("total", total)]
        size = max(size, *(len(amount(row)) for row in rows))
        header = (by, "threads", *_TOKEN_COLUMNS, "estimate")
        cells: list[list[str | int]] = [[name, row["threads"], *_counts(row), amount(row)] for name, row in named]
        # The table trims text, so amounts are set to the right here.
        lines = style.table(header[:-1], [row[:-1] for row in cells])
        for line, last in zip(lines, [header[-1], *(row[-1] for row in cells)], strict=True):
            yield f"{line}  {last:>{size}}"
    if omitted:
        yield style.dim(f"The total includes {style.counted(omitted, 'more row')}; -n shows more.")
    yield from map(style.dim, _basis(found))


def _basis(found: Costs) -> Iterator[str]:
    prices = found["prices"]
    own = ", and your own" * bool(prices["overridden"])
    yield f"List-price estimates, not a bill. Prices: {prices['source']} of {prices['date']}{own}."
    if unpriced := found["total"]["unpriced"]:
        names = style.one_line(", ".join(unpriced))
        yield f'Unpriced, and left out of the dollars: {names}. Add a [prices."MODEL"] table to the settings file.'


def report_options(parser: Parser) -> None:
    _scope_options(parser)
    parser.add_argument(
        "--png", nargs="?", const="callimachus-report.png", metavar="FILE", help="also draw a 1200x630 card to share"
    )


def report(args: Args) -> Output:
    from callimachus.insight.spend import report as reporting

    if args.png is not None and not args.png.lower().endswith(".png"):
        raise core.BadUsage(f"{args.png!r} does not end in .png", "give a name such as card.png")
    with index_for(args) as db:
        filters = _scope(db, args)
        found = reporting.report(db, filters.project, filters.since)
        notice = None if found["threads"] else explain_nothing(db, "Try a longer --since, or no --project.")
    path = None
    if args.png:
        from callimachus.insight.spend import card

        path = projects.full_path(args.png)
        try:
            Path(path).write_bytes(card.png(found))
        except OSError as error:
            raise core.Failure(f"cannot write {path}: {error.strerror}", "give --png another place") from None
        if not args.json:
            style.warn(f"wrote {path}")
    data: shapes.DrawnReport = {**found, "png": path}
    return Output(data, lambda: _markdown(found), notice)


def _escaped(text: str) -> str:
    """Text from a transcript must not become a link, an image or another cell."""
    return re.sub(r"[\\`*\[\]<|]|(?<![^\W_])_", r"\\\g<0>", style.one_line(text, 200))


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    if rows:
        yield from ("", f"## {title}", "")
        for row in (header, ["---"] * len(header), *rows):
            yield f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else _escaped(cell) for cell in row)} |"


def _markdown(found: Report) -> Iterator[str]:
    spend = found["spend"]
    yield from (f"# Work from {found['start']} to {found['end']}", "")
    days = style.counted(found["active_days"], "active day")
    yield f"{style.counted(found['threads'], 'thread')} and {found['hours']:,.1f} hours on {days}."
    yield from _section(
        "Agents",
        ("Agent", "Threads", "Hours"),
        [(sources.label(row["source"]), row["threads"], f"{row['hours']:,.1f}") for row in found["agents"]],
    )
    if spend["results"]:
        models = [(row["label"], sum(_counts(row)), amount(row)) for row in spend["results"]]
        total = ("Total", sum(_counts(spend["total"])), amount(spend["total"]))
        yield from _section("Spend", ("Model", "Tokens", "Estimate"), [*models, total])
        yield from ("", *map(_escaped, _basis(spend)))
    yield from _section(
        "Top errors",
        ("Error", "Threads", "Fix"),
        [
            (row["error"], row["threads"], row["fix"]["summary"] if row["fix"] else "none found")
            for row in found["errors"]
        ],
    )
    yield from _section(
        "Asked more than once",
        ("Task", "Times", "Newest threads"),
        [
            (row["task"], len(row["threads"]), " ".join(id[:8] for id in row["threads"][:3]))
            for row in found["asked_twice"]
        ],
    )
    yield from _section(
        "Most edited files",
        ("File", "Project", "Threads"),
        [
            (style.home_relative(row["path"]), style.home_relative(row["project"] or ""), row["threads"])
            for row in found["files"]
        ],
    )
    yield from _section(
        "What Callimachus did, in all projects",
        ("Week of", "Briefings", "Recalls", "Tool calls"),
        [(row["week"], row["briefings"], row["recalls"], row["tool_calls"]) for row in found["ledger"]],
    )
