"""The commands that find threads: search, similar, related, recent and files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from callimachus import sources
from callimachus.cli import hits, style
from callimachus.cli.command import Args, Output, Parser, Unstated, filters_of, index_for
from callimachus.memory import mentions
from callimachus.search import finding
from callimachus.store.index import Db
from callimachus.threads import files as touched
from callimachus.threads import listing, projects
from callimachus.threads.filters import Filters

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.memory.model import Fact


def _notice_if_empty(db: Db, results: Sequence[object], advice: str) -> str | None:
    if results:
        return None
    from callimachus.threads.stats import explain_nothing

    return explain_nothing(db, advice)


def search_options(parser: Parser) -> None:
    parser.text(
        "query", 'any words; "quoted words" must occur, and file:PATH keeps threads that touched PATH', optional=True
    )
    parser.flag("--interactive", "open the picker on the query; with no query it opens anyway", "-i")
    parser.flag("--hybrid", "by meaning too, however well the words match; needs `callimachus embed`", "-y")
    parser.add_argument("--keyword", dest="hybrid", action="store_false", help="by words alone, even with vectors")
    parser.set_defaults(hybrid=None)
    parser.add_argument("--or", dest="also", action="append", default=[], metavar="QUERY", help="another phrasing")
    parser.flag("--mine", "only what you typed yourself")
    parser.add_argument("--thread", metavar="ID", help="list the matching messages of this one thread")
    parser.filters(10)


def search(args: Args) -> Output | None:
    """Find threads by a query, and mention any fact of this project that matches it closely."""
    if args.interactive or args.query is None:
        from callimachus.cli import carry_on

        return carry_on.pick_and_resume(args, "search", "QUERY")
    with index_for(args) as db:
        filters = _filters(db, args)._replace(own_words=args.mine)
        if args.thread:
            filters = filters.inside(listing.find(db, args.thread))
        found = finding.search(db, args.query, filters, args.limit, also=args.also, hybrid=args.hybrid)
    facts = [] if args.project or args.thread else mentions.for_query(args.query, os.getcwd())
    notices = list(map(_mention, facts))
    if found.notice:
        notices.append(found.notice)
    return _hits_output(found._replace(notice=" ".join(notices)), args)


def _mention(fact: Fact) -> str:
    from callimachus.memory import render

    line = f"Recorded {fact['kind']} {fact['id'][:8]}: “{style.one_line(fact['text'], 160)}”"
    return render.with_code_warning(fact, line)


def similar_options(parser: Parser) -> None:
    parser.text("task", "what you are about to do")
    parser.filters(5)


def similar(args: Args) -> Output:
    """Find earlier work like a task."""
    with index_for(args) as db:
        return _hits_output(finding.similar(db, args.task, _filters(db, args), args.limit), args)


def related_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.filters(5)


def related(args: Args) -> Output:
    """Find other threads on a thread's subject."""
    with index_for(args) as db:
        return _hits_output(finding.related(db, listing.find(db, args.id), _filters(db, args), args.limit), args)


def _filters(db: Db, args: Args) -> Filters:
    """The user's filters and project, and the thread of the agent that asks, which has its own words in context."""
    return filters_of(db, args)._replace(live=list(sources.live_threads()), here=projects.key_here(db))


def _hits_output(found: finding.Found, args: Args) -> Output:
    data: shapes.Hits = {"results": found.hits, "mode": "hybrid" if found.hybrid else "keyword"}
    return Output(
        data, lambda: hits.lines(found.hits, found.notice, fit=isinstance(args.limit, Unstated)), found.notice
    )


def recent_options(parser: Parser) -> None:
    parser.filters(20)


def recent(args: Args) -> Output:
    """List the newest threads, each with what came of it."""
    from callimachus.insight import outcomes

    with index_for(args) as db:
        found = outcomes.recent(db, filters_of(db, args), args.limit)
        notice = _notice_if_empty(db, found, "Try fewer filters.")

    def lines() -> Iterator[str]:
        for thread in found:
            yield from style.heading(thread)
            if headline := outcomes.headline(thread["outcome"]):
                yield " " * style.MARGIN + style.one_line(headline, style.width() - style.MARGIN)

    return Output({"results": found}, lines, notice)


def files_options(parser: Parser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a file or folder, whole or by its last parts")
    parser.filters(20)


def files(args: Args) -> Output:
    """List the threads that touched a path, or with no path the most edited files."""
    with index_for(args) as db:
        return _threads_of_file(db, args) if args.path else _most_edited_files(db, args)


def _most_edited_files(db: Db, args: Args) -> Output:
    found = touched.most_edited(db, filters_of(db, args), args.limit)
    rows = [(file["threads"], file["path"], style.home_relative(file["project"] or "")) for file in found]
    notice = _notice_if_empty(db, found, "None of them edited a file.")
    return Output({"results": found}, lambda: style.table(("threads", "file", "project"), rows), notice)


def _threads_of_file(db: Db, args: Args) -> Output:
    found = touched.threads_for(db, args.path, filters_of(db, args), args.limit)
    notice = _notice_if_empty(db, found, "Try the file's name alone; `callimachus cat ID` lists a thread's files.")

    def lines() -> Iterator[str]:
        for thread in found:
            yield from style.heading(thread)
            paths = [style.home_relative(path) for path in thread["paths"]]
            yield style.label("edited" if thread["edited"] else "read") + style.first_few(paths, 3)

    return Output({"results": found}, lines, notice)
