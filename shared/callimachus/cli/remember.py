"""remember, check, todos, done, and the command that lists each kind of fact."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli.command import Args, Output, Parser, index_for
from callimachus.cli.facts import (
    PROJECT_HELP,
    asking_agent,
    fact_lines,
    listed,
    related_line,
    scope_of,
    trigger_options,
    warn_of,
)
from callimachus.cli.table import CAT_HINT
from callimachus.memory import todos as open_work
from callimachus.memory import view
from callimachus.memory.kinds import KINDS, FactKind
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.memory.view import Checked
from callimachus.threads.filters import Filters, moment

if TYPE_CHECKING:
    from callimachus.memory.editor import Update

_CLOSEST_THREADS = 3


def remember_options(parser: Parser) -> None:
    parser.add_argument("kind", choices=core.FACT_KINDS, help=", or ".join(kind.meaning for kind in KINDS))
    parser.text("text", "what was decided, what bit you, or what to do from now on")
    parser.add_argument("--because", metavar="REASON", help="why")
    parser.add_argument("--replaces", metavar="ID", help="the fact that this one reverses")
    trigger_options(parser)
    parser.flag("--guard", "make a rule stop the first matching command or edit in a conversation")
    parser.add_argument("--quote", metavar="WORDS", help="for an agent that records a rule: the user's exact words")
    parser.flag("--private", "keep it in your journal, out of the repository")
    parser.flag("--share", "share it although it replaces a private or global fact")
    parser.add_argument("--global", dest="everywhere", action="store_true", help="yours alone, in every project")
    parser.project(PROJECT_HELP)


def remember(args: Args) -> Output:
    """Record a fact."""
    from callimachus.memory import documents

    if args.everywhere and args.project:
        raise core.BadUsage("a --global fact has no project", "leave one of the two out")
    where = EVERYWHERE if args.everywhere else scope_of(args)
    fact, notice = _record(args, where)
    if fact["file"] and where.top and documents.has_block(where.top):
        notice += " Run `callimachus agents` to update the managed block."

    def lines() -> Iterator[str]:
        yield from fact_lines(fact)
        if args.replaces and fact["replaces"]:
            yield from related_line("replaces", view.fact_with_id(where, fact["replaces"]))

    return Output(fact, lines, notice)


def _record(args: Args, where: Scope) -> Update:
    from callimachus.memory import record
    from callimachus.memory.authors import author_of_command
    from callimachus.memory.patterns import Triggers

    author = author_of_command()
    triggers = Triggers(args.paths or (), args.commands or ())
    if args.quote and args.kind != "rule":
        raise core.BadUsage("--quote goes with a rule only", "give a reason with --because")
    if args.kind == "rule" and author.origin != "user":
        from callimachus.distill import stated_rules

        if args.guard or args.share:
            remedy = "leave the flag out; they can then run `callimachus rules guard ID` or `memory publish ID`"
            raise core.Failure("only the user may set a guard or share a rule", remedy)
        statement = stated_rules.Statement(
            args.text, args.quote or "", args.because, args.replaces, triggers, args.private
        )
        with index_for(args) as db:
            return stated_rules.add(db, where, statement, author)
    return record.remember(
        where,
        args.kind,
        args.text,
        args.because,
        args.replaces,
        private=args.private,
        share=args.share,
        author=author,
        triggers=triggers,
        guard=args.guard,
    )


def list_facts_options(parser: Parser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help="only those that bear on these words")
    parser.flag("--all", "also those that are not in force")
    parser.limit(50)
    parser.project(PROJECT_HELP)


def list_facts(kind: FactKind, args: Args) -> Output:
    """List or search the facts of the kind that the command is named for."""
    if kind.from_history:
        with index_for(args):
            pass  # Opening the index catches up with history.
    return found_facts(args, kind.name, " ".join(args.query), every_status=args.all)


def __getattr__(name: str) -> Callable[..., Output | None]:
    """Give each kind of fact the two functions that a command has, such as `decisions` and `decisions_options`."""
    for kind in KINDS:
        if name == kind.plural:
            return partial(list_facts, kind)
        if name == f"{kind.plural}_options":
            return list_facts_options
    raise AttributeError(name)


def check_options(parser: Parser) -> None:
    parser.text("proposal", "what you are thinking of doing")
    parser.flag("--hybrid", "by meaning as well as by keyword; needs `callimachus embed`", "-y")
    parser.limit(10)
    parser.project(PROJECT_HELP)


def check(args: Args) -> Output:
    """Show the decisions that bear on a proposal."""
    if not args.proposal:
        raise core.BadUsage("the proposal is empty", "say what you are thinking of doing")
    output = found_facts(args, "decision", args.proposal, hybrid=args.hybrid)
    return output._replace(hint=CAT_HINT) if output.data["results"] else _with_closest_threads(args, output)


def _with_closest_threads(args: Args, output: Output) -> Output:
    """Much is decided in a conversation and never recorded, so those are the next best thing."""
    from callimachus import sources
    from callimachus.cli import hits
    from callimachus.search import finding
    from callimachus.search.query import as_prose
    from callimachus.threads import projects

    folder = scope_of(args).folder
    with index_for(args) as db:
        filters = Filters(project=projects.key_at(db, folder), live=list(sources.live_threads()))
        closest = finding.search(
            db, as_prose(args.proposal), filters, _CLOSEST_THREADS, hybrid=args.hybrid or None
        ).hits
    if not closest:
        return output
    notice = "No recorded decision bears on that. These are the closest conversations."
    return Output({"results": [], "threads": closest}, lambda: hits.lines(closest, notice, fit=True), notice)


def found_facts(args: Args, kind: str, query: str, *, hybrid: bool = False, every_status: bool = False) -> Output:
    scope = scope_of(args)
    agent = asking_agent() if query else None
    found = view.listing(scope, kind, query, args.limit, agent, hybrid=hybrid, every_status=every_status)
    warn_of(found.problems)
    notices = [found.notice] if found.notice else []
    if not found.facts:
        notices.append(f"No {kind} in {scope.root} bears on that." if query else f"No {kind} in {scope.root}.")
        notices.append(f"`callimachus search` looks in conversations, and `remember {kind}` records one.")
    elif len(found.facts) == args.limit and not query:
        notices.append("There may be more: raise -n.")
    return Output({"results": found.facts}, lambda: _checked_lines(found.facts), " ".join(notices))


def _checked_lines(facts: list[Checked]) -> Iterator[str]:
    for fact in facts:
        yield from fact_lines(fact)
        yield from related_line("now", fact["replacement"])


def todos_options(parser: Parser) -> None:
    parser.add_argument(
        "--since", metavar="WHEN", help=f"look back this far (default {open_work.DAYS} days before the last activity)"
    )
    parser.flag("--all", "every project's, as outside a project")
    parser.limit(50)
    parser.project(PROJECT_HELP)


def todos(args: Args) -> Output:
    """List the work that conversations left for later."""
    scope = scope_of(args)
    since = moment(args.since) if args.since else None
    with index_for(args) as db:
        found = open_work.open_around(db, None if args.all else scope, since, named=bool(args.project))[: args.limit]
    window = "that time" if args.since else f"the {open_work.DAYS} days before the last activity"
    notice = (
        "Close one with `callimachus done ID`." if found else f"Nothing is open from {window}. Try --since, or --all."
    )
    return Output({"results": found}, lambda: listed(found), notice)


def done_options(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="a TODO")
    parser.flag("--undo", "open it again")


def done(args: Args) -> Output:
    """Close a TODO, or open it again."""
    with index_for(args) as db:
        todo = open_work.close(db, args.id, not args.undo)
    return Output(todo, lambda: fact_lines(todo))
