"""search, recent and files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from callimachus import files as touched
from callimachus import search as searching
from callimachus import sources, threads
from callimachus.cache import Db
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, filters_of, index_for
from callimachus.search import Hit

_SPEAKERS = {"user": "you", "assistant": "agent", "tool": "tool"}


def _if_empty(db: Db, results: Sequence[object], advice: str) -> str | None:
    if results:
        return None
    from callimachus.stats import explain_nothing

    return explain_nothing(db, advice)


def search_options(parser: Parser) -> None:
    parser.text("query", 'any words; "quoted words" must occur, and file:PATH keeps threads that touched PATH')
    parser.filters(10)


def search(args: Args) -> Output:
    with index_for(args) as db:
        filters = filters_of(db, args)._replace(live=list(sources.live_threads()))
        found = searching.search(db, args.query, filters, args.limit)
    return Output({"results": found.hits}, lambda: hit_lines(found.hits), found.notice)


def hit_lines(hits: list[Hit]) -> Iterator[str]:
    for hit in hits:
        yield from style.heading(hit)
        for snippet in hit["snippets"]:
            speaker = _SPEAKERS[snippet["role"]] if snippet["thread"] == hit["id"] else "subagent"
            yield from style.wrapped(snippet["text"], style.dim(f"{speaker:>8}  "), 10, snippet["highlights"])
        yield ""
    if hits:
        around = "".join(f" --around {snippet['message'][:8]}" for snippet in hits[0]["snippets"][:1])
        yield style.dim(f"Read on: callimachus cat {hits[0]['id'][:8]}{around}")


def recent_options(parser: Parser) -> None:
    parser.filters(20)


def recent(args: Args) -> Output:
    with index_for(args) as db:
        found = threads.recent(db, filters_of(db, args), args.limit)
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
