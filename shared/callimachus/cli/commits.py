"""The `commits` command."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from callimachus import sources
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.insight import commits as linking

_NOTHING = (
    "No commit here is linked to a thread. If the work was done in another folder, "
    "run `callimachus projects link OLD_FOLDER REPO`."
)


def commits_options(parser: Parser) -> None:
    parser.add_argument("repo", nargs="?", default=".", metavar="REPO", help="a repository (default: this one)")
    parser.limit(20)


def commits(args: Args) -> Output:
    with index_for(args) as db:
        found = linking.linked(db, args.repo, args.limit)
        lacking = linking.partial_clone_note(db, args.repo)
    return Output({"results": found}, lambda: _lines(found), lacking or (None if found else _NOTHING))


def _lines(found: list[linking.LinkedCommit]) -> Iterator[str]:
    for (sha, subject, at), links in groupby(found, lambda link: (link["sha"], link["subject"], link["at"])):
        yield f"{sha[:8]}  {style.bold(style.one_line(subject, style.width() - 26))}  {style.dim(style.when(at))}"
        for link in links:
            thread = link["thread"]
            parts = (
                thread["author"] and f"shared by {thread['author']}",
                sources.label(thread["source"]),
                thread["title"],
            )
            title = style.one_line(" · ".join(filter(None, parts)), style.width() - 22)
            yield f"{link['confidence']:>8.0%}  {style.short(thread['id'])}  {title}"
            yield from map(style.dim, style.wrapped("; ".join(link["evidence"]), " " * 20, 20))
        yield ""
