"""The commands that group and mark threads: projects, star, tag and tags."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.memory import purpose
from callimachus.threads import listing, organise, stats, suggestions
from callimachus.threads import projects as grouping


def projects_options(parser: Parser) -> None:
    parser.add_argument(
        "action", nargs="?", default="list", choices=("list", "link", "unlink"), help="list is the default"
    )
    parser.add_argument("old", nargs="?", metavar="OLD_PATH", help="link, unlink: a folder that has moved or vanished")
    parser.add_argument("repo", nargs="?", metavar="REPO", help="link: where its repository is now")


def projects(args: Args) -> Output:
    """List the projects, after linking or unlinking a folder if that is asked for."""
    needs_old, needs_repo = args.action != "list", args.action == "link"
    if bool(args.old) != needs_old or bool(args.repo) != needs_repo:
        raise core.BadUsage("use `projects`, `projects link OLD_PATH REPO` or `projects unlink OLD_PATH`")
    repository = None
    if args.action == "link":
        repository = grouping.link(args.old, args.repo)
    elif args.action == "unlink":
        grouping.unlink(args.old)
    with index_for(args) as db:
        found = purpose.of_projects(db)
        suggested = suggestions.current(db)
        notice = None
        if not found:
            notice = stats.explain_nothing(db, "None of them names a folder.")
        elif repository:
            old = grouping.full_path(args.old)
            if organise.any_thread_under(db, old):
                notice = f"Threads under {old} now belong to {repository.root}."
            else:
                notice = f"Linked, but no thread so far ran under {old}; `callimachus projects` shows their folders."
    return Output({"results": found, "suggested_links": suggested}, lambda: _project_lines(found, suggested), notice)


def _project_lines(found: list[purpose.Described], suggested: list[suggestions.Suggestion]) -> Iterator[str]:
    """A table, with each project's purpose under its row, and then the links that may be missing."""
    if not found:
        return
    header, *rows = style.table(("project", "threads", "last", "folder"), map(_project_row, found))
    yield header
    for row, project in zip(rows, found, strict=True):
        yield row
        for line in style.wrapped(style.one_line(project["purpose"] or ""), "  ", 2):
            yield style.dim(line)
    if suggested:
        yield ""
        yield "These folders are gone, and may belong to a repository here. Run the lines that are right:"
        yield from (f"  {style.one_line(suggestions.command(each))}" for each in suggested)


def _project_row(project: purpose.Described) -> list[str | int]:
    folder = style.home_relative(project["project"])
    if not project["exists"]:
        folder += " (gone)"
    return [project["name"], project["threads"], style.when(project["updated_at"]), folder]


def star_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.flag("--remove", "take the star away")


def star(args: Args) -> Output:
    """Star a thread, or take its star away."""
    with index_for(args) as db:
        thread = organise.star(db, args.id, on=not args.remove)
    return Output(thread, lambda: style.heading(thread))


def tag_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a thread")
    parser.add_argument("tags", nargs="+", metavar="TAG", help="a word to find it by, with --tag")
    parser.flag("--remove", "take these tags away")


def tag(args: Args) -> Output:
    """Tag a thread, or take tags away."""
    with index_for(args) as db:
        thread = organise.tag(db, args.id, args.tags, on=not args.remove)
    return Output(thread, lambda: style.heading(thread))


def tags(args: Args) -> Output:
    """List the tags, with the number of threads that have each."""
    with index_for(args) as db:
        found = listing.tag_counts(db)
    notice = None if found else "No thread has a tag. Add one with `callimachus tag ID TAG`."
    rows = [(row["tag"], row["threads"]) for row in found]
    return Output({"results": found}, lambda: style.table(("tag", "threads"), rows), notice)
