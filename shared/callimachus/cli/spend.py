"""The `cost` and `report` commands."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.insight.spend.costs import GROUPINGS, Costs, CostSum, amount, costs, money
from callimachus.store.index import Db
from callimachus.threads import projects
from callimachus.threads.filters import Filters, moment
from callimachus.threads.stats import explain_none_of_own

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.insight.spend.report import WorkReport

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
    """Show what conversations cost."""
    with index_for(args) as db:
        found = costs(db, args.by, _scope(db, args), args.project)
        rows = found["results"]
        shown: shapes.CostRows = {**found, "results": rows[: args.limit], "omitted": len(rows[args.limit :])}
        if not rows:
            return Output(shown, list, explain_none_of_own(db, "None recorded tokens in that scope."))
    return Output(shown, lambda: _cost_lines(shown, shown["omitted"]))


def _counts(total: CostSum) -> list[int]:
    tokens = total["tokens"]
    return [tokens["input"], tokens["output"], tokens["cache_read"], tokens["cache_write"]]


def _cost_lines(found: Costs, omitted: int) -> Iterator[str]:
    yield from _cost_list(found) if found["by"] in ("thread", "commit") else _cost_table(found)
    if omitted:
        yield style.dim(f"The total includes {style.counted(omitted, 'more row')}; -n shows more.")
    yield from map(style.dim, _basis(found))


def _cost_list(found: Costs) -> Iterator[str]:
    """Rows whose labels are too long for a table: an amount, an id and a title each."""
    total = found["total"]
    size = max(len("estimate"), len(amount(total)))
    for row in found["results"]:
        label = style.one_line(row["label"], style.width() - size - 12)
        yield f"{amount(row):>{size}}  {style.short(row['key'] or ' ' * 8)}  {label}"
        if row["notes"]:
            yield " " * (size + 12) + style.dim(style.one_line(" · ".join(row["notes"])))
    yield f"{amount(total):>{size}}  total of {style.counted(total['threads'], 'thread')}"


def _cost_table(found: Costs) -> Iterator[str]:
    labels = [*(style.home_relative(row["label"]) for row in found["results"]), "total"]
    sums: list[CostSum] = [*found["results"], found["total"]]
    cells: list[list[str | int]] = [
        [label, row["threads"], *_counts(row)] for label, row in zip(labels, sums, strict=True)
    ]
    lines = style.table((found["by"], "threads", *_TOKEN_COLUMNS), cells)
    # The table trims text, so amounts are set to the right here.
    amounts = ["estimate", *map(amount, sums)]
    size = max(map(len, amounts))
    for line, last in zip(lines, amounts, strict=True):
        yield f"{line}  {last:>{size}}"


def _basis(found: Costs) -> Iterator[str]:
    """The lines that say where the prices come from, and which models have none."""
    prices = found["prices"]
    own = ", and your own" if prices["overridden"] else ""
    yield f"List-price estimates, not a bill. Prices: {prices['source']} of {prices['date']}{own}."
    if logged := found["total"]["logged"]:
        names = style.one_line(", ".join(logged))
        dollars = money(found["total"]["logged_usd"])
        yield f"{dollars} of the total is the cost that agents logged themselves, for: {names}."
    if unpriced := found["total"]["unpriced"]:
        names = style.one_line(", ".join(unpriced))
        yield f'Unpriced, and left out of the dollars: {names}. Add a [prices."MODEL"] table to the settings file.'


def report_options(parser: Parser) -> None:
    _scope_options(parser)
    parser.add_argument(
        "--png", nargs="?", const="callimachus-report.png", metavar="FILE", help="also draw a 1200x630 card to share"
    )


def report(args: Args) -> Output:
    """Sum up a stretch of work."""
    from callimachus.insight.spend import report as reporting

    if args.png is not None and not args.png.lower().endswith(".png"):
        raise core.BadUsage(f"{args.png!r} does not end in .png", "give a name such as card.png")
    with index_for(args) as db:
        filters = _scope(db, args)
        found = reporting.report(db, filters.project, filters.since)
        notice = None if found["threads"] else explain_none_of_own(db, "Try a longer --since, or no --project.")
    path = None
    if args.png:
        from callimachus.insight.spend import card

        path = projects.full_path(args.png)
        card.write(found, path)
        if not args.json:
            style.warn(f"wrote {path}")
    data: shapes.DrawnReport = {**found, "png": path}
    return Output(data, lambda: _markdown(found), notice)


def _escaped(text: str) -> str:
    """Escape Markdown, so that text from a transcript cannot become a link, an image or another cell."""
    return re.sub(r"[\\`*\[\]<|]|(?<![^\W_])_", r"\\\g<0>", style.one_line(text, 200))


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str | int]]) -> Iterator[str]:
    if rows:
        yield from ("", f"## {title}", "")
        for row in (header, ["---"] * len(header), *rows):
            yield f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else _escaped(cell) for cell in row)} |"


def _markdown(found: WorkReport) -> Iterator[str]:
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
