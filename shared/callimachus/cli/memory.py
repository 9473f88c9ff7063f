"""memory, with its actions, and agents."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.cli.facts import PROJECT_HELP, asking_agent, fact_lines, listed, related_line, scope_of, warn_of
from callimachus.memory import overview

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes
    from callimachus.memory.record import Book
    from callimachus.memory.share import Change

_ACTIONS = """pin ID: put it first, and guard it from agents. edit ID [TEXT]: reword it. hide ID: retract yours, or
hide another's from you. undo ID: take back what last happened to it. flag ID REASON: mark it as stale or wrong.
review: list disputes and flags. keep ID: settle one in its favour. publish [ID...]: write your unshared facts to
this checkout. import: show what others changed. conflicts: have a model look for them. brief [TEXT]: set the
project's purpose"""
_ON_ONE_FACT = ("pin", "edit", "hide", "undo", "flag", "keep")
_SHOWN = 30


def memory_options(parser: Parser) -> None:
    choices = (*_ON_ONE_FACT, "review", "publish", "import", "conflicts", "brief")
    parser.add_argument("action", nargs="?", choices=choices, metavar="ACTION", help=_ACTIONS)
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="what the action takes")
    parser.add_argument("-n", "--limit", type=positive, metavar="N", help="at most N of each kind")
    parser.flag("--write", "also write the shared facts to .callimachus/memory.md")
    parser.add_argument("--because", metavar="REASON", help="edit: the new rationale")
    parser.flag("--remove", "pin, brief: take it away")
    parser.flag("--all", "publish: also your facts that are on other branches")
    parser.flag("--dry-run", "publish: only list the changes")
    parser.flag("--review", "import: list the changes without marking them as seen")
    parser.project(PROJECT_HELP)


def memory(args: Args) -> Output:
    if args.action is None:
        return _show(args)
    if args.dry_run and args.action != "publish":
        raise core.BadUsage("--dry-run goes with `memory publish` only")
    if args.action in ("conflicts", "brief"):
        return _conflicts(args) if args.action == "conflicts" else _brief(args)
    if args.action == "review" and args.words:
        args.action, *args.words = args.words
        if args.action not in ("keep", "undo", "hide"):
            raise core.BadUsage("use `memory review keep ID`, `memory review undo ID` or `memory review hide ID`")
    from callimachus.memory import record

    with record.editing(scope_of(args)) as book:
        warn_of(book.ledger.problems)
        return {"review": _review, "publish": _publish, "import": _import}.get(args.action, _curate)(book, args)


def _top(args: Args) -> str:
    scope = scope_of(args)
    if not scope.top:
        raise core.Failure(f"{scope.root} is not in a git repository, so it has no shared memory", "run `git init`")
    return scope.top


def _show(args: Args) -> Output:
    scope = scope_of(args)
    with index_for(args) as db:
        found = overview.of(db, scope, args.limit or (None if args.json else _SHOWN))
    warn_of(found["problems"])
    notices = []
    if left_out := found["facts"] - len(found["decisions"]) - len(found["gotchas"]):
        notices.append(f"{left_out:,} more: raise -n, or use `check`.")
    elif not found["facts"]:
        notices.append(f'No facts yet in {scope.root}. Record one with `callimachus remember decision "…"`.')
    if args.write:
        from callimachus.memory.documents import write_page

        notices.append(f"The shared facts are in {write_page(_top(args))['path']}.")

    def lines() -> Iterator[str]:
        yield from [*style.wrapped(style.one_line(found["purpose"]), "", 0), ""] if found["purpose"] else ()
        for title, facts in (
            ("Decisions", found["decisions"]),
            ("Gotchas", found["gotchas"]),
            ("TODOs", found["todos"]),
        ):
            yield from [style.bold(title), *listed(facts), ""] if facts else ()

    return Output(found, lines, " ".join(notices))


def _curate(book: Book, args: Args) -> Output:
    from callimachus.memory import curate, record

    if not args.words or (args.words[1:] and args.action not in ("edit", "flag")):
        raise core.BadUsage(f"`memory {args.action}` takes one fact's id", "see `callimachus memory --help`")
    target, text, agent = book.find(args.words[0]), " ".join(args.words[1:]), asking_agent()
    author = record.Author("agent", *agent) if agent else record.THE_USER
    if args.action != "flag" and not agent:
        book = book.home_of(target)
    fact, notice = {
        "pin": lambda: curate.pin(book, target, not args.remove),
        "edit": lambda: curate.edit(book, target, text, args.because, author),
        "flag": lambda: curate.flag(book, target, text, author),
        "hide": lambda: curate.hide(book, target),
        "undo": lambda: curate.undo(book, target),
        "keep": lambda: curate.keep(book, target),
    }[args.action]()
    return Output(fact, lambda: fact_lines(fact), notice)


def _review(book: Book, args: Args) -> Output:
    from callimachus.memory import curate

    items = curate.review(book)

    def lines() -> Iterator[str]:
        for item in items:
            yield from fact_lines(item)
            yield from related_line("replaces", item["old"])

    notice = "Settle each with `callimachus memory review keep ID`, `undo ID` or `hide ID`."
    return Output({"results": items}, lines, notice if items else "Nothing needs review.")


def _conflicts(args: Args) -> Output:
    from callimachus.distill import conflicts, engines

    if not engines.current():
        raise core.Failure("finding conflicts takes a model", "choose one with `callimachus engine use`")
    with index_for(args) as db:
        found = conflicts.find(db, scope_of(args))

    def lines() -> Iterator[str]:
        for conflict in found["results"]:
            yield from fact_lines(conflict)
            yield from related_line("against", conflict["rival"])

    notice = f"Examined {style.counted(found['examined'], 'decision')}; {found['unchanged']:,} had been before. "
    notice += "Nothing was changed: see `callimachus memory review`." if found["results"] else "No new conflict."
    return Output(found, lines, notice + f" Stopped: {found['stopped']}." * bool(found["stopped"]))


def _brief(args: Args) -> Output:
    from callimachus.distill import brief, engines
    from callimachus.memory import purpose

    scope = scope_of(args)
    if args.words or args.remove:
        text = purpose.save(scope, "" if args.remove else " ".join(args.words))
    elif not engines.current():
        raise core.Failure(
            "no engine is set", 'write it yourself, `memory brief "…"`, or see `callimachus engine --help`'
        )
    else:
        with index_for(args) as db:
            text = brief.write(db, scope)
    notice = "The briefing and `projects` show this." if text else "Removed."
    data: shapes.Purpose = {"project": scope.root, "purpose": text or None}
    return Output(data, lambda: style.wrapped(text, "", 0), notice)


def _change_lines(changes: list[Change]) -> Iterator[str]:
    for change in changes:
        yield from related_line(change["change"], change)
        yield from related_line("was", change["old"])


def _publish(book: Book, args: Args) -> Output:
    from callimachus.memory import share

    changes = share.publish(book, args.words, everything=args.all, dry_run=args.dry_run)
    notice = "Nothing was written." if args.dry_run else "Written to .callimachus/memory/; commit it to share it."
    if not changes:
        notice = "Nothing to publish. --all adds your facts from other branches; a private one goes only by its id."
    return Output({"results": changes}, lambda: _change_lines(changes), notice)


def _import(book: Book, args: Args) -> Output:
    from callimachus.memory import share

    changes = share.incoming(book, mark_seen=not args.review)
    notice = "These apply already. `callimachus memory hide ID` hides one from you." if changes else "Nothing is new."
    data: shapes.Incoming = {"results": changes, "problems": book.ledger.problems}
    return Output(data, lambda: _change_lines(changes), notice)


def agents_options(parser: Parser) -> None:
    parser.add_argument("--file", metavar="NAME", help="the file, from the top of the repository")
    parser.flag("--remove", "take the block out")
    parser.flag("--dry-run", "print the block and write nothing")
    parser.project(PROJECT_HELP)


def agents(args: Args) -> Output:
    from callimachus.memory import documents

    top = _top(args)
    written = documents.write_block(top, args.file, remove=args.remove, dry_run=args.dry_run)

    def lines() -> Iterator[str]:
        if args.dry_run and not args.remove:
            yield documents.block(top)
        for file in written:
            outcome = "Up to date" if not file["changed"] else "Would change" if args.dry_run else "Changed"
            yield f"{outcome}: {style.home_relative(file['path'])}"

    return Output({"results": written}, lines)
