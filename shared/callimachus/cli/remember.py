"""remember, decisions, gotchas, check, todos and done."""

from __future__ import annotations

from collections.abc import Iterator

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import PROJECT_HELP, asking_agent, fact_lines, listed, related_line, scope_of, warn_of
from callimachus.memory import todos as open_work
from callimachus.memory import view
from callimachus.memory.scope import EVERYWHERE
from callimachus.memory.view import Checked
from callimachus.threads import projects
from callimachus.threads.filters import moment


def remember_options(parser: Parser) -> None:
    parser.add_argument("kind", choices=core.FACT_KINDS, help="a choice that was settled, or a trap that cost time")
    parser.text("text", "what was decided, or what bit you")
    parser.add_argument("--because", metavar="REASON", help="why")
    parser.add_argument("--replaces", metavar="ID", help="the fact that this one reverses")
    parser.flag("--private", "keep it in your journal, out of the repository")
    parser.add_argument("--global", dest="everywhere", action="store_true", help="yours alone, in every project")
    parser.project(PROJECT_HELP)


def remember(args: Args) -> Output:
    from callimachus.memory import documents, record

    agent = asking_agent()
    author = record.Author("agent", *agent) if agent else record.THE_USER
    if args.everywhere and args.project:
        raise core.BadUsage("a --global fact has no project", "leave one of the two out")
    where = EVERYWHERE if args.everywhere else scope_of(args)
    fact, notice = record.remember(
        where, args.kind, args.text, args.because, args.replaces, private=args.private, author=author
    )
    if fact["file"] and where.top and documents.has_block(where.top):
        notice += " Run `callimachus agents` to update the managed block."

    def lines() -> Iterator[str]:
        yield from fact_lines(fact)
        if args.replaces and fact["replaces"]:
            with view.opened(where) as memory:
                yield from related_line("replaces", memory.get(fact["replaces"]))

    return Output(fact, lines, notice)


def decisions_options(parser: Parser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help="only those that bear on these words")
    parser.flag("--all", "also those that are not in force")
    parser.limit(50)
    parser.project(PROJECT_HELP)


gotchas_options = decisions_options


def decisions(args: Args) -> Output:
    return _facts(args, "decision", " ".join(args.query))


def gotchas(args: Args) -> Output:
    with index_for(args):  # Playbooks come from history.
        return _facts(args, "gotcha", " ".join(args.query))


def check_options(parser: Parser) -> None:
    parser.text("proposal", "what you are thinking of doing")
    parser.flag("--hybrid", "by meaning as well as by keyword; needs `callimachus embed`", "-y")
    parser.limit(10)
    parser.project(PROJECT_HELP)


def check(args: Args) -> Output:
    if not args.proposal:
        raise core.BadUsage("the proposal is empty", "say what you are thinking of doing")
    return _facts(args, "decision", args.proposal)


def _facts(args: Args, kind: str, query: str) -> Output:
    with view.opened(scope_of(args)) as memory:
        if query:
            facts = memory.search(
                query, kind, args.limit, (asking_agent() or [None])[0], hybrid=getattr(args, "hybrid", False)
            )
        else:
            facts = memory.every(kind, args.limit) if args.all else memory.in_force(kind, args.limit)
        found = memory.checked(facts)
    warn_of(memory.problems)
    notice = None
    if not found:
        notice = f"No {kind} in {memory.scope.root}" + " bears on that" * bool(query)
        notice += f". `callimachus search` looks in conversations, and `remember {kind}` records one."
    elif len(found) == args.limit and not query:
        notice = "There may be more: raise -n."
    return Output({"results": found}, lambda: _checked_lines(found), " ".join(filter(None, (memory.notice, notice))))


def _checked_lines(facts: list[Checked]) -> Iterator[str]:
    for fact in facts:
        yield from fact_lines(fact)
        yield from related_line("now", fact["replacement"])
        yield from style.changed_since(fact["changed_files"])


def todos_options(parser: Parser) -> None:
    parser.add_argument("--since", metavar="WHEN", help=f"look back this far (default {open_work.DAYS} days)")
    parser.flag("--all", "every project's, as outside a project")
    parser.limit(50)
    parser.project(PROJECT_HELP)


def todos(args: Args) -> Output:
    scope = scope_of(args)
    with index_for(args) as db:
        key = projects.key_at(db, scope.folder)
        in_project = args.project or scope.top or projects.folders_of(db, key)
        since = moment(args.since) if args.since else None
        found = open_work.open_todos(db, key if in_project and not args.all else None, since)[: args.limit]
    window = "that time" if args.since else f"the last {open_work.DAYS} days"
    notice = (
        "Close one with `callimachus done ID`." if found else f"Nothing is open from {window}. Try --since, or --all."
    )
    return Output({"results": found}, lambda: listed(found), notice)


def done_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a TODO")
    parser.flag("--undo", "open it again")


def done(args: Args) -> Output:
    with index_for(args) as db:
        todo = open_work.close(db, args.id, not args.undo)
    return Output(todo, lambda: fact_lines(todo))
