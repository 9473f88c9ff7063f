"""search, recent and files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from callimachus import core, sources
from callimachus import search as searching
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, filters_of, index_for
from callimachus.search import Hit
from callimachus.store import journal
from callimachus.store.index import Db
from callimachus.threads import files as touched
from callimachus.threads import listing
from callimachus.threads.filters import Filters

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes

_FACT_SHARE = 0.6
"""Of a query's weight, that a fact must hold to be mentioned."""
_SPEAKERS = {"user": "you", "assistant": "agent", "tool": "tool"}


def _if_empty(db: Db, results: Sequence[object], advice: str) -> str | None:
    if results:
        return None
    from callimachus.threads.stats import explain_nothing

    return explain_nothing(db, advice)


def search_options(parser: Parser) -> None:
    parser.text("query", 'any words; "quoted words" must occur, and file:PATH keeps threads that touched PATH')
    parser.flag("--hybrid", "by meaning as well as by keyword; needs `callimachus embed`", "-y")
    parser.add_argument("--or", dest="also", action="append", default=[], metavar="QUERY", help="another phrasing")
    parser.filters(10)


def search(args: Args) -> Output:
    with index_for(args) as db:
        found = searching.search(db, args.query, _filters(db, args), args.limit, also=args.also, hybrid=args.hybrid)
    return _shown(found._replace(notice=" ".join(filter(None, (_recorded_on(args), found.notice))) or None))


def _recorded_on(args: Args) -> str | None:
    """Search is of conversations, but the answer may be a fact of the project that the user is in."""
    checkout = core.find_checkout(os.getcwd())
    shared = checkout and os.path.isdir(core.fact_log(checkout.top, "decision").parent)
    if args.project or not (shared or core.journal_files(journal.FACTS)):
        return None
    from callimachus.memory import scope, view

    with view.opened(scope.at(os.getcwd())) as memory:
        facts = memory.related(args.query, 2, share=_FACT_SHARE)
    return " ".join(f"Recorded {f['kind']} {f['id'][:8]}: “{style.one_line(f['text'], 160)}”." for f in facts)


def similar_options(parser: Parser) -> None:
    parser.text("task", "what you are about to do")
    parser.filters(5)


def similar(args: Args) -> Output:
    with index_for(args) as db:
        return _shown(searching.similar(db, args.task, _filters(db, args), args.limit))


def related_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.filters(5)


def related(args: Args) -> Output:
    with index_for(args) as db:
        return _shown(searching.related(db, listing.find(db, args.id), _filters(db, args), args.limit))


def _filters(db: Db, args: Args) -> Filters:
    return filters_of(db, args)._replace(live=list(sources.live_threads()))


def _shown(found: searching.Found) -> Output:
    data: shapes.Hits = {"results": found.hits, "mode": "hybrid" if found.hybrid else "keyword"}
    return Output(data, lambda: hit_lines(found.hits), found.notice)


def hit_lines(hits: list[Hit]) -> Iterator[str]:
    for hit in hits:
        yield from style.heading(hit)
        for snippet in hit["snippets"]:
            speaker = _SPEAKERS[snippet["role"]] if snippet["thread"] == hit["id"] else "subagent"
            yield from style.wrapped(snippet["text"], style.dim(f"{speaker:>8}  "), 10, snippet["highlights"])
        yield from style.changed_since(hit["changed_files"])
        yield ""
    if hits:
        around = "".join(f" --around {snippet['message'][:8]}" for snippet in hits[0]["snippets"][:1])
        yield style.dim(f"Read on: callimachus cat {hits[0]['id'][:8]}{around}")


def recent_options(parser: Parser) -> None:
    parser.filters(20)


def recent(args: Args) -> Output:
    with index_for(args) as db:
        found = listing.recent(db, filters_of(db, args), args.limit)
        notice = _if_empty(db, found, "Try fewer filters.")
    return Output({"results": found}, lambda: (line for thread in found for line in style.heading(thread)), notice)


def files_options(parser: Parser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a file or folder, whole or by its last parts")
    parser.filters(20)


def files(args: Args) -> Output:
    with index_for(args) as db:
        filters = filters_of(db, args)
        if not args.path:
            counts = touched.most_edited(db, filters, args.limit)
            rows = [(row["threads"], row["path"], style.home_relative(row["project"] or "")) for row in counts]
            notice = _if_empty(db, counts, "None of them edited a file.")
            return Output({"results": counts}, lambda: style.table(("threads", "file", "project"), rows), notice)
        found = touched.threads_for(db, args.path, filters, args.limit)
        notice = _if_empty(db, found, "Try the file's name alone; `callimachus cat ID` lists a thread's files.")

    def lines() -> Iterator[str]:
        for thread in found:
            yield from style.heading(thread)
            paths = ", ".join(map(style.home_relative, thread["paths"][:3]))
            more = f" and {len(thread['paths']) - 3} more" * (len(thread["paths"]) > 3)
            yield style.dim(f"{'edited' if thread['edited'] else 'read':>8}  ") + paths + more

    return Output({"results": found}, lines, notice)
