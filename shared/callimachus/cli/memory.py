"""memory, with its actions, and agents."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.cli.facts import PROJECT_HELP, fact_lines, listed, related_line, scope_of, trigger_options, warn_of
from callimachus.memory import layout, overview

if TYPE_CHECKING:
    from callimachus.memory.editor import Editor
    from callimachus.memory.scope import Scope
    from callimachus.memory.share import Change

_ACTIONS = """pin ID: put it first, and guard it from agents. edit ID [TEXT]: reword it. hide ID: retract yours, or
hide another's from you. undo ID: take back what last happened to it. flag ID REASON: mark it as stale or wrong.
review: go through proposals, disputes and flags; `review keep`, `drop` or `publish` takes ids or --all. keep ID: settle
one in its favour. publish [ID...]: write your unshared facts to
this checkout. import: show what others changed. conflicts: have a model look for them. brief [TEXT]: set the
project's purpose. split: keep one file a fact, so that pull requests never conflict"""
_ON_ONE_FACT = ("pin", "edit", "hide", "undo", "flag", "keep")
_SHOWN = 30


def memory_options(parser: Parser) -> None:
    choices = (*_ON_ONE_FACT, "review", "publish", "import", "conflicts", "brief", "split")
    parser.add_argument("action", nargs="?", choices=choices, metavar="ACTION", help=_ACTIONS)
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="what the action takes")
    parser.add_argument("-n", "--limit", type=positive, metavar="N", help="at most N of each kind")
    parser.flag("--write", "also write the shared facts to .callimachus/memory.md")
    parser.add_argument("--because", metavar="REASON", help="edit: the new rationale")
    trigger_options(parser, "edit: ")
    parser.flag("--share", "edit: share the new wording of a private or global fact")
    parser.flag("--remove", "pin, brief: take it away")
    parser.flag("--all", "publish: also your facts that are on other branches. review: every proposal")
    parser.flag("--dry-run", "publish: only list the changes")
    parser.flag("--review", "import: list the changes without marking them as seen")
    parser.project(PROJECT_HELP)


def memory(args: Args) -> Output:
    """Show a project's memory, or carry out the action that was named."""
    if args.action is None:
        return _show(args)
    if args.dry_run and args.action != "publish":
        raise core.BadUsage("--dry-run goes with `memory publish` only")
    if args.share and args.action != "edit":
        raise core.BadUsage("--share goes with `memory edit` only", "`memory publish ID` shares a fact as it is")
    if args.action == "split":
        return _split(args)
    if args.action == "conflicts":
        return _conflicts(args)
    if args.action == "brief":
        return _brief(args)
    if (args.paths or args.commands) and args.action != "edit":
        raise core.BadUsage("--path and --command go with `memory edit` only")
    if args.action == "review":
        from callimachus.cli import review

        if not review.is_about_one_fact(args):
            return review.run(args)
        args.action, *args.words = args.words
    from callimachus.memory.editor import editing

    with editing(scope_of(args)) as editor:
        warn_of(editor.records.problems)
        actions = {"publish": _publish, "import": _import} | dict.fromkeys(_ON_ONE_FACT, _curate)
        return actions[args.action](editor, args)


def _show(args: Args) -> Output:
    scope = scope_of(args)
    with index_for(args) as db:
        found = overview.of(db, scope, args.limit or (None if args.json else _SHOWN))
    warn_of(found["problems"])
    notices = []
    if left_out := overview.unlisted(found):
        notices.append(f"{left_out:,} more: raise -n, or use `check`.")
    elif not found["facts"]:
        notices.append(f'No facts yet in {scope.root}. Record one with `callimachus remember decision "…"`.')
    if count := _pairs_waiting(scope):
        notices.append(f"`callimachus memory review` has {style.counted(count, 'proposal')} from the weekly review.")
    if args.write:
        from callimachus.memory.documents import write_page

        notices.append(f"The shared facts are in {write_page(scope.checkout())['path']}.")

    def lines() -> Iterator[str]:
        if found["purpose"]:
            yield from [*style.wrapped(style.one_line(found["purpose"]), "", 0), ""]
        for title, facts in overview.sections(found).items():
            yield from [style.bold(title), *listed(facts), ""]

    return Output(found, lines, " ".join(notices))


def _pairs_waiting(scope: Scope) -> int:
    if not core.setting("distill.auto"):
        return 0
    from callimachus.memory import pairs
    from callimachus.memory.editor import Editor

    return len(pairs.waiting(Editor(scope)))


def _curate(editor: Editor, args: Args) -> Output:
    from callimachus.memory import curate
    from callimachus.memory.authors import author_of_command
    from callimachus.memory.patterns import Triggers

    if not args.words or (args.words[1:] and args.action not in ("edit", "flag")):
        raise core.BadUsage(f"`memory {args.action}` takes one fact's id", "see `callimachus memory --help`")
    id, text, author = args.words[0], " ".join(args.words[1:]), author_of_command()
    old = editor.find(id)
    triggers = Triggers(args.paths or old["paths"], args.commands or old["commands"])
    fact, notice = curate.apply(
        editor, args.action, id, author, text, args.because, on=not args.remove, shared=args.share, triggers=triggers
    )
    return Output(fact, lambda: fact_lines(fact), notice)


def _conflicts(args: Args) -> Output:
    from callimachus.distill import conflicts

    with index_for(args) as db:
        found = conflicts.find(db, scope_of(args))

    def lines() -> Iterator[str]:
        for conflict in found["results"]:
            yield from fact_lines(conflict)
            yield from related_line("against", conflict["rival"])

    notice = f"Examined {style.counted(found['examined'], 'decision')}; {found['unchanged']:,} had been before. "
    notice += "Nothing was changed: see `callimachus memory review`." if found["results"] else "No new conflict."
    if found["stopped"]:
        notice += f" Stopped: {found['stopped']}."
    return Output(found, lines, notice)


def _brief(args: Args) -> Output:
    from callimachus.distill import brief
    from callimachus.memory import purpose

    scope = scope_of(args)
    if args.words or args.remove:
        saved = purpose.save(scope, "" if args.remove else " ".join(args.words))
    else:
        with index_for(args) as db:
            saved = brief.write(db, scope)
    notice = "The briefing and `projects` show this." if saved["purpose"] else "Removed."
    return Output(saved, lambda: style.wrapped(saved["purpose"] or "", "", 0), notice)


def _change_lines(changes: list[Change]) -> Iterator[str]:
    for change in changes:
        yield from related_line(change["change"], change)
        yield from related_line("was", change["old"])


def _publish(editor: Editor, args: Args) -> Output:
    from callimachus.memory import share
    from callimachus.memory.authors import author_of_command

    author = author_of_command()
    changes = share.publish(editor, args.words, everything=args.all, dry_run=args.dry_run, author=author)
    if changes and not args.dry_run:
        notice = editor.written_notice("Written to .callimachus/memory/")
    else:
        notice = "Nothing was written."
        if not changes:
            notice = "Nothing to publish. --all adds your facts from other branches; a private one goes only by its id."
        if problem := layout.why_unshared(editor.scope.top):
            notice += f" {problem}"
    return Output({"results": changes}, lambda: _change_lines(changes), notice)


def _split(args: Args) -> Output:
    if args.words:
        raise core.BadUsage("`memory split` takes no argument", "name another project with --project")
    done = layout.split(scope_of(args))
    warn_of(done["problems"])
    moved = f"Moved {style.counted(done['moved'], 'line')} in {style.home_relative(done['folder'])} to a file each."
    notice = (
        "Commit .callimachus to finish. Teammates whose Callimachus has no `memory split` will see a note to upgrade "
        "in place of these facts. Run it also on each open branch that adds a fact, so that it merges cleanly."
    )
    return Output(done, lambda: [moved], notice)


def _import(editor: Editor, args: Args) -> Output:
    from callimachus.memory import share

    incoming = share.incoming(editor, mark_seen=not args.review)
    changes = incoming["results"]
    notice = "These apply already. `callimachus memory hide ID` hides one from you." if changes else "Nothing is new."
    return Output(incoming, lambda: _change_lines(changes), notice)


def agents_options(parser: Parser) -> None:
    parser.add_argument("--file", metavar="NAME", help="the file, from the top of the repository")
    parser.flag("--remove", "take the block out")
    parser.flag("--dry-run", "print the block and write nothing")
    parser.project(PROJECT_HELP)


def agents(args: Args) -> Output:
    """Write the shared facts into the managed block of an instruction file."""
    from callimachus.memory import documents

    top = scope_of(args).checkout()
    written = documents.write_block(top, args.file, remove=args.remove, dry_run=args.dry_run)

    def lines() -> Iterator[str]:
        if args.dry_run and not args.remove:
            yield documents.block(top)
        for file in written:
            outcome = "Up to date"
            if file["changed"]:
                outcome = "Would change" if args.dry_run else "Changed"
            yield f"{outcome}: {style.home_relative(file['path'])}"

    return Output({"results": written}, lines)
