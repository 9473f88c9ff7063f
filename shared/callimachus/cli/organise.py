"""projects, star, tag and tags."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.memory import purpose
from callimachus.store import index, marks
from callimachus.threads import listing, stats
from callimachus.threads import projects as grouping


def projects_options(parser: Parser) -> None:
    parser.add_argument(
        "action", nargs="?", default="list", choices=("list", "link", "unlink"), help="list is the default"
    )
    parser.add_argument("old", nargs="?", metavar="OLD_PATH", help="link, unlink: a folder that has moved or vanished")
    parser.add_argument("repo", nargs="?", metavar="REPO", help="link: where its repository is now")


def projects(args: Args) -> Output:
    if (bool(args.old), bool(args.repo)) != {"list": (False, False), "link": (True, True), "unlink": (True, False)}[
        args.action
    ]:
        raise core.BadUsage("use `projects`, `projects link OLD_PATH REPO` or `projects unlink OLD_PATH`")
    notice = None
    if args.action == "link":
        repository = grouping.link(args.old, args.repo)
        notice = f"Threads under {grouping.full_path(args.old)} now belong to {repository.root}."
    elif args.action == "unlink":
        grouping.unlink(args.old)
    with index_for(args) as db:
        found = purpose.of_projects(db)
        if args.action == "link":
            old = grouping.full_path(args.old)
            folders = index.column(db, "SELECT cwd FROM threads UNION SELECT root FROM threads")
            if not any(core.is_within(core.normal_path(folder), old) for folder in folders if folder):
                notice = f"Linked, but no thread so far ran under {old}; `callimachus projects` shows their folders."
        notice = notice if found else stats.explain_nothing(db, "None of them names a folder.")
    rows = [
        (
            p["name"],
            p["threads"],
            style.when(p["updated_at"]),
            style.home_relative(p["project"]) + " (gone)" * (not p["exists"]),
        )
        for p in found
    ]

    def lines() -> Iterator[str]:
        purposes = [None, *(project["purpose"] for project in found)]
        for line, text in zip(style.table(("project", "threads", "last", "folder"), rows), purposes, strict=False):
            yield line
            yield from map(style.dim, style.wrapped(style.one_line(text or ""), "  ", 2))

    return Output({"results": found}, lines, notice)


def star_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.flag("--remove", "take the star away")


def star(args: Args) -> Output:
    with index_for(args) as db:
        number = listing.find(db, args.id)
        marks.star(listing.id_of(db, number), not args.remove)
        thread = listing.describe(db, [number])[0]
    return Output(thread, lambda: style.heading(thread))


def tag_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.add_argument("tags", nargs="+", metavar="TAG", help="a word to find it by, with --tag")
    parser.flag("--remove", "take these tags away")


def tag(args: Args) -> Output:
    with index_for(args) as db:
        number = listing.find(db, args.id)
        marks.tag(listing.id_of(db, number), args.tags, not args.remove)
        thread = listing.describe(db, [number])[0]
    return Output(thread, lambda: style.heading(thread))


def tags(args: Args) -> Output:
    with index_for(args) as db:
        found = listing.tag_counts(db)
    notice = None if found else "No thread has a tag. Add one with `callimachus tag ID TAG`."
    rows = [(row["tag"], row["threads"]) for row in found]
    return Output({"results": found}, lambda: style.table(("tag", "threads"), rows), notice)
