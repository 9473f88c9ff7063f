"""rules: list them, try them on past history, and make one a guard."""

from __future__ import annotations

from callimachus import core
from callimachus.cli.command import Args, Output, Parser
from callimachus.cli.facts import PROJECT_HELP, fact_lines, scope_of, trigger_options
from callimachus.cli.remember import found_facts

_ACTIONS = (
    "only those that bear on these words; or an action. guard ID: have it stop a matching command or edit. "
    "try [ID]: show where one rule, or each, would have arrived in past history"
)


def rules_options(parser: Parser) -> None:
    parser.add_argument("query", nargs="*", metavar="QUERY", help=_ACTIONS)
    parser.flag("--all", "also those that are not in force")
    parser.flag("--remove", "guard: have it only remind")
    trigger_options(parser, "try: a rule that is not recorded; ")
    parser.limit(50)
    parser.project(PROJECT_HELP)


def rules(args: Args) -> Output:
    """List or search the rules, or carry out the action that the first word names."""
    action = args.query[0] if args.query else ""
    if action == "try":
        from callimachus.cli.rules_try import try_rules

        return try_rules(args)
    if args.paths or args.commands:
        raise core.BadUsage("--path and --command go with `rules try`", "`memory edit ID` changes a rule's patterns")
    if action == "guard":
        return _guard(args)
    if args.remove:
        raise core.BadUsage("--remove goes with `rules guard ID`", "`memory hide ID` takes a rule out of force")
    return found_facts(args, "rule", " ".join(args.query), every_status=args.all)


def _guard(args: Args) -> Output:
    from callimachus.memory import guards
    from callimachus.memory.authors import author_of_command
    from callimachus.memory.editor import editing

    if len(args.query) != 2:
        raise core.BadUsage("`rules guard` takes one rule's id", "`callimachus rules` shows ids")
    with editing(scope_of(args)) as editor:
        rule = editor.find(args.query[1])
        fact, notice = guards.set_guard(editor.home_of(rule), rule, not args.remove, author_of_command())
    return Output(fact, lambda: fact_lines(fact), notice)
